"""From the folds' errors to the error that the final model makes on a new query.

A held-out run is farther from its fold's runs than a typical query is from all of them, above all on the
edge of the design, and a withheld time lies in a double gap. So each held-out error is split into a floor,
which the fold makes on its own snapshots too, and an excess, which is scaled by the distance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.storage import stored
from barchan.surrogate.protocol import OnlineModel
from barchan.surrogate.snapshots import norms
from barchan.surrogate.validation import NEW_RUN, NEW_TIME, Fold, Validation

# The excess grows as a power of the distance: none for noise, and more the smoother the field is. The
# prior on that exponent, and its limit, matched the true errors best on 77 fits.
_EXPONENT, _EXPONENT_SPREAD, _STEEPEST = 1.5, 0.35, 1.8
# All withheld times are equally far from the others, so their exponent cannot be regressed.
_TIME_EXPONENT = 1.3
# A run that nearly repeats another says little about the growth, so no distance counts as less than this
# share of a typical one.
_NEAREST = 0.1
# With this many runs, the excess is taken to shrink to no less than this share of its held-out median. That
# guards against errors that are noise, such as a shock's place within a cell, when the exponent cannot tell.
_MANY_RUNS, _LEAST_SHARE = 8, 1 / 4


@stored("expected_error", "floor nuggets rates exponents typical")
@dataclass(frozen=True, eq=False)
class ExpectedError:
    """A `floor`, plus an excess for the distance from the runs and one for that from the saved times.

    Each is its rate times the distance, in units of the `typical` one, to the power of its exponent.
    A nugget is a part of an excess that does not grow beyond the typical distance, nor shrink short of it.
    """

    floor: float
    nuggets: Floats
    rates: Floats
    exponents: Floats
    typical: Floats

    @classmethod
    def of(cls, folds: Sequence[Fold], validation: Validation) -> "ExpectedError":
        _, *parts = zip(*(fold.split for fold in folds), strict=True)
        rows, kinds, distances = map(np.concatenate, parts)
        errors = np.concatenate([fold.errors for fold in folds])
        floors, rough = np.repeat(
            [(fold.floor, fold.roughness) for fold in folds], list(map(len, parts[0])), axis=0
        ).T
        excess, returned = _beyond(errors, rough), _beyond(np.minimum(errors, rough), floors)
        nuggets = [
            returned[kinds == kind].sum() / max(np.sum(kinds == kind), 1) for kind in (NEW_RUN, NEW_TIME)
        ]
        # An error near 100% has saturated, and shrinks less than others when the distance does.
        excess /= np.sqrt(np.maximum(1 - excess**2, 0.1))
        floor = float(np.mean([fold.floor for fold in folds]))
        typical = validation.typical_distances.mean(axis=0) + 1e-30
        runs = validation.snapshots.runs[rows]
        scaled = np.hypot(distances / typical, _NEAREST)
        new = kinds == NEW_RUN
        by_run = _run_means(scaled[new, NEW_RUN], runs[new]), _run_means(excess[new], runs[new])
        exponents = np.array([_exponent(*by_run, rough.mean()), _TIME_EXPONENT])
        ratios = excess[:, None] / scaled**exponents
        means = [_run_means(ratios[kinds == kind, kind], runs[kinds == kind]) for kind in (NEW_RUN, NEW_TIME)]
        # In a power mean, one run that had to be extrapolated cannot outweigh all the others.
        rates = [np.mean(np.sqrt(each)) ** 2 if len(each) else 0.0 for each in means]
        if len(by_run[1]) >= _MANY_RUNS:
            rates[NEW_RUN] = max(rates[NEW_RUN], _LEAST_SHARE * np.median(by_run[1]))
        return cls(floor, np.array(nuggets), np.array(rates), exponents, typical)

    def __call__(self, distances: Floats) -> Floats:
        """The errors (M,), relative to the field's variation, at `distances` (M, 2)."""
        scaled = np.hypot(distances / self.typical, _NEAREST)
        excess = np.square(self.rates * scaled**self.exponents).sum(axis=1)
        nugget = (self.nuggets * np.minimum(3 * scaled, 1)).max(axis=1)
        return np.sqrt(self.floor**2 + nugget**2 + excess / (1 + excess))

    def mean(self, validation: Validation, runs: bool = True, times: bool = True) -> float:
        """The mean error of typical queries, at new `runs` or at known ones, and likewise for `times`."""
        part = replace(self, rates=self.rates * [runs, times], nuggets=self.nuggets * [runs, times])
        return float(part(validation.typical_distances).mean())

    def of_final(self, floor: float, optimism: float, ripple: float) -> "ExpectedError":
        """For the final model, which has its own `floor`. Its error is at least the `ripple`."""
        nuggets = np.maximum(self.nuggets, _beyond(np.array([ripple, 0]), optimism * self.rates))
        return replace(self, floor=floor, nuggets=nuggets, rates=optimism * self.rates)

    def in_fold(self, fold: Fold) -> Floats:
        """(S,) the errors to expect of a fold on its split's rows."""
        return replace(self, floor=fold.floor)(fold.split.distances)


def ripple(model: OnlineModel, validation: Validation) -> float:
    """The error that no fold can see, if evenly spaced runs move a feature by whole cells.

    A fit may then be right at the nodes and wrong between them. Moved by part of a cell it zigzags from node
    to node, which a high-pass filter finds at typical queries but not at the snapshots.
    """
    from scipy.spatial import KDTree

    sample, points = validation.sample, validation.sample.domain.points
    if not validation.spacing.is_regular or len(points) <= 2 * points.shape[1]:
        return 0.0
    neighbours = KDTree(points).query(points, range(2, 2 * points.shape[1] + 2))[1]
    # At the boundary the neighbours lie to one side, and the filter lets slopes through.
    lopsided = np.linalg.norm(points[neighbours].mean(axis=1) - points, axis=1)
    inner = lopsided < 0.01 * np.linalg.norm(points[neighbours[:, 0]] - points, axis=1)

    def zigzag(params: Floats) -> float:
        fields, valid = model(params), inner
        for _ in range(3):
            fields = (fields - fields[:, neighbours].mean(axis=2)) / 2
            valid = valid & valid[neighbours].all(axis=1)
        return float(norms(fields * valid[:, None], sample.domain.volumes).mean() / validation.sizes.mean())

    between, at = zigzag(validation.typical_queries[:16]), zigzag(sample.params[:: -(-len(sample) // 16)])
    # The filter passes only the finest part of a ripple.
    return 1.5 * (between - at) if between > 2 * at else 0.0


def _beyond(errors: Floats, floors: Floats) -> Floats:
    return np.sqrt(np.maximum(errors**2 - floors**2, 0))


def _run_means(values: Floats, runs: Integers) -> Floats:
    _, run, counts = np.unique(runs, return_inverse=True, return_counts=True)
    return np.bincount(run, values) / counts


def _exponent(distances: Floats, excess: Floats, floor: float) -> float:
    """The posterior mean of the slope of the runs' log excess on their log distance."""
    clear = excess > 0.3 * floor + 1e-12
    if clear.sum() < 4:
        return _EXPONENT
    x, y = (np.log(each[clear]) - np.log(each[clear]).mean() for each in (distances, excess))
    scatter = (y @ y - (x @ y) ** 2 / (x @ x + 1e-9) + 0.1) / (len(x) - 2)
    slope = (x @ y / scatter + _EXPONENT / _EXPONENT_SPREAD**2) / (x @ x / scatter + 1 / _EXPONENT_SPREAD**2)
    return float(np.clip(slope, 0, _STEEPEST))
