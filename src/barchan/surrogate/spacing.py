"""How far a query is from the training snapshots."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.storage import stored
from barchan.surrogate.gaussian_process import MATERN_3_2, GaussianProcess, Hyperparameters
from barchan.surrogate.subsets import drawn_rows

# Distances to more runs than this would slow queries, and hardly differ.
_MOST_RUNS = 1_000
# A query is supported within twice the runs' usual spacing, and always within this share of the ranges.
_LEAST_REACH = 0.15
# At this length the posterior deviation depends on the gaps between runs alone, as a spline's error does.
_LOG_LENGTH = np.log(3.0)


def _some(rows: Floats) -> Floats:
    return rows[drawn_rows(len(rows), _MOST_RUNS)]


@stored("support", "boxes reach")
@dataclass(frozen=True, eq=False)
class Support:
    """The part of the unit cube within `reach` of a run. A run spans a box (2, Q): a point, or its times."""

    boxes: Floats
    reach: float

    @classmethod
    def of(cls, params: Floats, runs: Integers) -> "Support":
        order = np.argsort(runs, kind="stable")
        starts = np.flatnonzero(np.diff(runs[order], prepend=-1))
        boxes = _some(
            np.stack([end.reduceat(params[order], starts) for end in (np.minimum, np.maximum)], axis=1)
        )
        centres = boxes.mean(axis=1)
        gaps = np.sort([np.linalg.norm(centres - centre, axis=1) for centre in centres])
        return cls(boxes, max(2 * float(np.median(gaps[:, min(2, len(gaps) - 1)])), _LEAST_REACH))

    def remoteness(self, params: Floats) -> Floats:
        """(M,) the distance to the nearest run in units of `reach`, or 1 for any query within reach."""
        return np.sqrt([squared_gap(point, self.boxes, self.reach**2) for point in params]) / self.reach


@kernel
def squared_gap(point: Floats, boxes: Floats, enough: float) -> float:
    """The squared distance from `point` to the nearest of the `boxes`, but no less than `enough`."""
    least = np.inf
    for box in range(len(boxes)):
        total = 0.0
        for axis in range(len(point)):
            total += max(boxes[box, 0, axis] - point[axis], point[axis] - boxes[box, 1, axis], 0.0) ** 2
        if total <= enough:
            return enough
        least = min(least, total)
    return least


@stored("spacing", "runs log_lengths axis times")
@dataclass(frozen=True, eq=False)
class Spacing:
    """The distinct `runs` (R, Q'), without the `axis` along which they all have the same saved `times`."""

    runs: Floats
    log_lengths: Floats
    axis: int | None
    times: Floats

    @classmethod
    def of(cls, params: Floats, axis: int | None, log_lengths: Floats) -> "Spacing":
        """`log_lengths` (Q,) say how slowly the field changes along each axis."""
        lengths = log_lengths if axis is None else np.delete(log_lengths, axis)
        # Lengths from a few runs are unsure, so only half of their differences is believed.
        lengths = _LOG_LENGTH + np.minimum(lengths - lengths.min(), 3) / 2
        return cls(np.empty(0), lengths, axis, np.empty(0)).given(params)

    def given(self, params: Floats) -> "Spacing":
        """The same measure of distance, from the snapshots at `params` (P, Q)."""
        times = self.times if self.axis is None else np.unique(params[:, self.axis])
        return replace(self, runs=_some(np.unique(self._without_time(params), axis=0)), times=times)

    @property
    def is_regular(self) -> bool:
        """Whether the runs are evenly spaced in some parameter."""
        steps = (np.diff(np.unique(column)) for column in self.runs.T)
        return any(len(each) > 1 and np.ptp(each) < 0.01 * each.mean() for each in steps)

    def _without_time(self, params: Floats) -> Floats:
        return params if self.axis is None else np.delete(params, self.axis, axis=1)

    @cached_property
    def process(self) -> GaussianProcess:
        prior = Hyperparameters(self.log_lengths, 0 * self.log_lengths, log_noise=-25.0, family=MATERN_3_2)
        return GaussianProcess(self.runs, prior)

    def distances(self, params: Floats) -> Floats:
        """(M, 2) how far `params` (M, Q) are from the runs and from the saved times, as power functions."""
        distances = np.zeros((len(params), 2))
        distances[:, 0] = np.sqrt(self.process.variance(self._without_time(params)))
        if self.axis is not None:
            time = params[:, self.axis]
            after = np.clip(np.searchsorted(self.times, time), 1, len(self.times) - 1)
            start, end = self.times[after - 1], self.times[after]
            distances[:, 1] = abs((time - start) * (end - time)) / np.sqrt(end - start)
        return distances
