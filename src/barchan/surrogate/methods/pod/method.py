"""The ways of fitting POD among which validation chooses."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from barchan.runtime.arrays import Floats, Integers, round_to_24_bits
from barchan.storage import stored
from barchan.surrogate.gaussian_process import FAMILIES, MATERN_5_2, Regression
from barchan.surrogate.modes import Modes, query_seconds
from barchan.surrogate.protocol import Candidate, Effort
from barchan.surrogate.snapshots import Snapshots

# Norms must differ by more than the first factor for normalising to matter, and by less than the second.
_NORM_RATIOS = (1.2, 1e6)


@stored("normalised_pod", "shapes log_size level")
@dataclass(frozen=True, eq=False)
class NormalisedModes:
    """A `level` (C,) plus modes of unit-norm snapshots, times their regressed norm."""

    shapes: Modes
    log_size: Regression
    level: Floats

    def __call__(self, params: Floats) -> Floats:
        fields = self.shapes(params)
        fields *= np.exp(self.log_size(params))[:, :, None]
        fields += self.level
        return fields

    def formula(self, point: Floats) -> Floats:
        return self.shapes.formula(point) * np.exp(self.log_size.formula(point)) + self.level

    def at(self, nodes: Integers) -> "NormalisedModes":
        return replace(self, shapes=self.shapes.at(nodes))

    def describe(self) -> str:
        return self.shapes.describe()


def candidates(snapshots: Snapshots, random_state: int | None, n_jobs: int | None) -> list[Candidate]:
    """Plain and normalised snapshots, each with a cautious kernel and with the likeliest one."""
    norms, seconds = _norms(snapshots), query_seconds(snapshots, len(snapshots))
    uneven = _NORM_RATIOS[0] * norms.min() < norms.max() < _NORM_RATIOS[1] * norms.min()
    return [
        Candidate("POD", partial(fit, families), seconds, fit_seconds=0.0)
        for fit in (_fit_plain, _fit_normalised)[: 1 + uneven]
        for families in ((MATERN_5_2,), FAMILIES)
    ]


def _fit_plain(families: tuple[int, ...], snapshots: Snapshots, effort: Effort) -> Modes:
    return Modes.fit(snapshots, families=families)


def _fit_normalised(families: tuple[int, ...], snapshots: Snapshots, effort: Effort) -> NormalisedModes:
    level, norms = snapshots.level, _norms(snapshots)
    values = snapshots.values - level.astype(snapshots.values.dtype)
    values /= norms[:, None, None]
    logs = round_to_24_bits(np.log(norms / norms.max()))[:, None]
    shapes = Modes.fit(replace(snapshots, values=values), families=families).scaled(norms.max())
    return NormalisedModes(shapes, Regression.fit(snapshots.params, [logs], families=families), level)


def _norms(snapshots: Snapshots) -> Floats:
    shares = snapshots.domain.volumes / snapshots.domain.volumes.sum()
    return np.sqrt([(shares @ np.square(field - snapshots.level)).sum() for field in snapshots.values])
