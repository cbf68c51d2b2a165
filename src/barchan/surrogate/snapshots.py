"""One field's training snapshots, in the layout that every model fits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from barchan.geometry import Domain, Mesh
from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.errors import InputError
from barchan.surrogate.subsets import drawn_rows

_FEATURE_LEVEL = 0.1
# This many snapshots show well enough where the fields vary.
_SURVEYED = 500


@dataclass(frozen=True, eq=False)
class Snapshots:
    """P snapshots of a field of C components on n nodes, with no holes.

    Attributes
    ----------
    params : array of shape (P, Q)
        The varying parameters, scaled to the unit cube.
    values : array of shape (P, n, C)
        Float32 or float64, as given.
    domain : Grid or Mesh
        The user's domain, or a Mesh of some of its nodes.
    runs : array of shape (P,)
        The run that each snapshot belongs to.
    rows : array of shape (P,)
        Which of the study's snapshots these are.
    nodes : array of shape (n,), optional
        If these are some nodes of other snapshots, which.
    time_axis : int, optional
        The parameter, usually time, along which each run is a series.
    bounds : array of shape (C, 2), optional
        The floor and the ceiling, once they are settled.
    conserved : bool, optional
        Whether the user declares the total conserved; None leaves it to be found.
    """

    params: Floats
    values: Floats
    domain: Domain
    runs: Integers
    rows: Integers
    nodes: Integers | None = None
    time_axis: int | None = None
    bounds: Floats | None = None
    conserved: bool | None = None

    def __len__(self) -> int:
        return len(self.params)

    def take(self, rows: Integers) -> "Snapshots":
        """The snapshots with these increasing indices. Taking all of them copies nothing."""
        if len(rows) == len(self):
            return self
        return replace(
            self, **{name: getattr(self, name)[rows] for name in ("params", "values", "runs", "rows")}
        )

    def thinned_rows(self, limit: int | None) -> Integers:
        """At most about `limit` rows: evenly spread times of every run, with its first and last."""
        if limit is None or len(self) <= limit:
            return np.arange(len(self))
        axis = self.time_axis
        if axis is None or 3 * len(np.unique(self.runs)) > limit:
            return np.sort(drawn_rows(len(self), limit))
        order = np.lexsort((self.params[:, axis], self.runs))
        kept = [
            run[np.linspace(0, len(run) - 1, max(len(run) * limit // len(self), 2)).round().astype(int)]
            for run in np.split(order, np.flatnonzero(np.diff(self.runs[order])) + 1)
        ]
        return np.unique(np.concatenate(kept))

    def at(self, nodes: Integers, chances: Floats | float = 1.0) -> "Snapshots":
        """The snapshots on some nodes, each of which was drawn with that chance."""
        domain = Mesh.of_nodes(self.domain, nodes, chances)
        return replace(self, values=self.values.take(nodes, axis=1), domain=domain, nodes=nodes)

    @cached_property
    def levels(self) -> Floats:
        """(P, C) the value that each snapshot has away from its features."""
        return np.array([background_level(field) for field in self.values])

    @cached_property
    def level(self) -> Floats:
        """(C,) the most common value of all the snapshots together."""
        step = max(self.values.shape[1] * len(self) // 8192, 1) | 1
        picks = np.unravel_index(np.arange(0, len(self) * self.values.shape[1], step), self.values.shape[:2])
        return background_level(self.values[picks])

    def sampled(self, size: int) -> "Snapshots":
        """The snapshots on about `size` nodes, drawn where fields vary, with volumes that keep integrals."""
        volumes = self.domain.volumes
        if len(volumes) <= size:
            return self
        activity = np.zeros(len(volumes))
        for field in self.values[:: -(-len(self) // _SURVEYED)]:
            energy = np.square(field - background_level(field)).sum(axis=1)
            np.maximum(activity, energy / (energy @ volumes or 1), out=activity)
        interest = np.sqrt(activity) * volumes
        share = 0.8 * interest / (interest.sum() or 1) + 0.2 * volumes / volumes.sum()
        chance = np.minimum(size * share, 1)
        nodes = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
        return self.at(nodes, chance[nodes])


def background_level(field: Floats) -> Floats:
    """The most common value (C,) of a field (n, C), found by keeping the narrowest half of its values."""
    levels = []
    for column in field[:: max(len(field) // 4096, 1) | 1].T:
        ordered = np.sort(column).astype(np.float64)
        for _ in range(4):
            half = len(ordered) // 2
            start = np.argmin(ordered[half:] - ordered[: len(ordered) - half])
            ordered = ordered[start : start + half + 1]
        levels.append(ordered[len(ordered) // 2])
    return np.array(levels)


def feature_nodes(field: Floats) -> Booleans:
    """Where a field (n, C) departs from its background by over a tenth of the most that it does."""
    departure = np.linalg.norm(field - background_level(field), axis=1)
    return departure >= _FEATURE_LEVEL * departure.max()


def norms(fields: Iterable[Floats], volumes: Floats) -> Floats:
    """(M,) the root mean square of each of the fields (M, n, C), weighted by volume."""
    squares = [volumes @ np.square(field, dtype=np.float64).sum(axis=1) for field in fields]
    return np.sqrt(np.array(squares) / volumes.sum())


def variations(fields: Floats, volumes: Floats, usual: float | None = None) -> Floats:
    """(M,) the norm of each of the fields (M, n, C) less its mean over the domain.

    A field that is nearly uniform gets a tenth of the `usual` variation, by default that of these fields.
    """
    means = np.array([volumes @ field for field in fields]) / volumes.sum()
    own = norms(map(np.subtract, fields, means), volumes)
    if usual is None:
        # Fields that are all uniform vary from one to another alone, and below this it is rounding.
        usual = max(own.mean(), 1e-3 * np.linalg.norm(means.std(axis=0)), 1e-9 * abs(means).max()) or 1.0
    return np.maximum(own, 0.1 * usual)


def relative_errors(predicted: Floats, true: Floats, volumes: Floats) -> Floats:
    """Volume-weighted relative L2 error of each of the fields (M, n, C).

    A field that is zero throughout has no size of its own, and is measured against the mean size.
    """
    sizes = norms(true, volumes)
    return norms(map(np.subtract, predicted, true), volumes) / np.where(sizes > 0, sizes, sizes.mean() or 1.0)


def named_fields(fields: Any) -> dict[str | None, Any]:
    """Fields by name; a bare array has the name None."""
    if not isinstance(fields, Mapping):
        return {None: fields}
    if not fields:
        raise InputError("fields is empty. Give at least one field.")
    return {str(name): values for name, values in fields.items()}
