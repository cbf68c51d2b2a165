"""The strongest POD that validation can find: what every model is compared with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers, on_lattice
from barchan.storage import storable
from barchan.surrogate.covariance import MATERN_5_2
from barchan.surrogate.evidence import FAMILIES
from barchan.surrogate.fitted import Fit
from barchan.surrogate.modes import Modes
from barchan.surrogate.regression import Regression
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import Fold, cross_validate, held_out_error

# Sizes must differ by more than the first factor for normalising to matter, and by less than the second.
_SIZE_RATIOS = (1.2, 1e6)


@storable
@dataclass(frozen=True, eq=False)
class NormalisedModes:
    """A `level` (C,) plus modes of unit-norm snapshots, times their regressed size."""

    shapes: Modes
    log_size: Regression
    level: Floats

    @classmethod
    def fit(cls, snapshots: Snapshots, families: tuple[int, ...]) -> "NormalisedModes":
        level, sizes = snapshots.level, _sizes(snapshots)
        values = snapshots.values - level.astype(snapshots.values.dtype)
        values /= sizes[:, None, None]
        log_size = Regression.fit(
            snapshots.params, [on_lattice(np.log(sizes / sizes.max()))[:, None]], families=families
        )
        return cls(
            Modes.fit(replace(snapshots, values=values), families=families).scaled(sizes.max()),
            log_size,
            level,
        )

    def __call__(self, params: Floats) -> Floats:
        fields = self.shapes(params)
        fields *= np.exp(self.log_size(params))[:, :, None]
        fields += self.level
        return fields

    def at(self, nodes: Integers) -> "NormalisedModes":
        """The same model on some of the nodes."""
        return replace(self, shapes=self.shapes.at(nodes))


class Baseline(NamedTuple):
    """A way to fit POD, and its folds on the validation sample."""

    method: Callable[[Snapshots], Modes | NormalisedModes]
    folds: list[Fold]

    @classmethod
    def choose(cls, sample: Snapshots, n_jobs: int | None) -> "Baseline":
        """Try plain and normalised snapshots, each with the likeliest kernel and with a cautious one."""
        sizes = _sizes(sample)
        uneven = _SIZE_RATIOS[0] * sizes.min() < sizes.max() < _SIZE_RATIOS[1] * sizes.min()
        fitters: list[Callable[..., Modes | NormalisedModes]] = [Modes.fit, NormalisedModes.fit]
        methods = [
            partial(fit, families=kernels)
            for fit in fitters[: 1 + uneven]
            for kernels in ((MATERN_5_2,), FAMILIES)
        ]
        entries = (cls(method, cross_validate(method, sample, n_jobs)) for method in methods)
        return min(entries, key=lambda entry: held_out_error(entry.folds, sample, sample.level))

    def fit(self, snapshots: Snapshots) -> Fit:
        """Fit to all the snapshots."""
        model = self.method(snapshots)
        modes = model if isinstance(model, Modes) else model.shapes
        return Fit(model, f"POD with {len(modes.modes)} modes", self.folds, modes.coefficients.priors)


def _sizes(snapshots: Snapshots) -> Floats:
    shares = snapshots.domain.volumes / snapshots.domain.volumes.sum()
    return np.sqrt([(shares @ np.square(field - snapshots.level)).sum() for field in snapshots.values])
