"""Proper orthogonal decomposition on the fixed mesh, with regressed coefficients."""

from dataclasses import dataclass, replace

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.storage import stored
from barchan.surrogate.gaussian_process import FAMILIES, Regression
from barchan.surrogate.snapshots import Snapshots

# Eigenvalues below this share of their sum are rounding.
_NEGLIGIBLE_ENERGY = 1e-13
_NODES_AT_ONCE = 16_384


def principal_scores(products: Floats, lost_energy: float = _NEGLIGIBLE_ENERGY) -> tuple[Floats, Floats]:
    """From the products (P, P) of centred rows: their scores (P, r), and the mix (r, P) for the modes."""
    energies, vectors = np.linalg.eigh(products)
    energies, vectors = np.maximum(energies[::-1], 0), vectors[:, ::-1]
    tail = np.cumsum(energies[::-1])[::-1]
    rank = max(int(np.count_nonzero(tail > lost_energy * tail[0])), 1)
    sizes = np.sqrt(energies[:rank])
    return vectors[:, :rank] * sizes, (vectors[:, :rank] / np.where(sizes > 0, sizes, np.inf)).T


def query_seconds(snapshots: Snapshots, rank: int) -> float:
    """Roughly how long one query of `rank` modes of these snapshots takes."""
    return 5e-6 + (snapshots.values[0].size + len(snapshots)) * (4 + rank) * 1.5e-10


@stored("pod", "mean modes coefficients")
@dataclass(frozen=True, eq=False)
class Modes:
    """A field as a mean (n, C) plus modes (r, n, C) whose coefficients are regressed on the parameters."""

    mean: Floats
    modes: Floats
    coefficients: Regression

    @classmethod
    def fit(
        cls,
        snapshots: Snapshots,
        most_modes: int | None = None,
        alone: int = 0,
        families: tuple[int, ...] = FAMILIES,
    ) -> "Modes":
        """Decompose in the volume-weighted norm, a slab of nodes at a time to spare memory.

        The first `alone` modes each get hyperparameters of their own, and the others share theirs.
        """
        values, volumes = snapshots.values, snapshots.domain.volumes
        mean = values.mean(axis=0, dtype=np.float64)
        slabs = [slice(start, start + _NODES_AT_ONCE) for start in range(0, len(mean), _NODES_AT_ONCE)]
        products = np.zeros((len(values), len(values)))
        for slab in slabs:
            rows = ((values[:, slab] - mean[slab]) * np.sqrt(volumes[slab, None])).reshape(len(values), -1)
            products += rows @ rows.T
        scores, mix = principal_scores(products)
        scores, mix = scores[:, :most_modes], mix[:most_modes]
        # With coefficients of order one, the modes have the size of the field, whatever the units of volume.
        size = abs(scores).max() or 1.0
        modes = np.empty((len(mix), *mean.shape), dtype=values.dtype)
        for slab in slabs:
            modes[:, slab] = np.tensordot(size * mix, values[:, slab] - mean[slab], axes=1)
        groups = [group for group in np.hsplit(scores / size, range(1, alone + 1)) if group.size]
        return cls(mean, modes, Regression.fit(snapshots.params, groups, families=families))

    def __call__(self, params: Floats) -> Floats:
        weights = self.coefficients(params).astype(self.modes.dtype, copy=False)
        return (weights @ self.modes.reshape(len(self.modes), -1)).reshape(-1, *self.mean.shape) + self.mean

    def formula(self, point: Floats) -> Floats:
        weights = self.coefficients.formula(point).astype(self.modes.dtype)
        return (weights @ self.modes.reshape(len(self.modes), -1)).reshape(self.mean.shape) + self.mean

    def scaled(self, factor: float) -> "Modes":
        """The model of the field times `factor`."""
        factors = np.full(len(self.modes), factor)
        return replace(self, mean=self.mean * factor, coefficients=self.coefficients.scaled(factors))

    def at(self, nodes: Integers) -> "Modes":
        return replace(self, mean=self.mean[nodes], modes=np.ascontiguousarray(self.modes[:, nodes]))

    def describe(self) -> str:
        return f"POD with {len(self.modes)} modes"
