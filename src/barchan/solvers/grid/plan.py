"""A sparse plan with exact marginals, made by moving mass along one axis at a time."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel


class Arcs(NamedTuple):
    """Flows between flat positions in the source and in the target."""

    rows: Integers
    columns: Integers
    flows: Floats


def axiswise_plan(source: Floats, target: Floats, intermediates: list[Floats]) -> Arcs:
    """Carry `source` to `target` along the first axis, then the second, and so on.

    Within a line the cheapest way is to keep the order, so the intermediate images fix the whole plan.
    `intermediates` estimates them and is emptied. Any estimates give a feasible plan; good ones a cheap one.
    """
    origins: Integers = np.flatnonzero(source).astype(np.int32)
    places, flows = origins, source.ravel()[origins]
    for axis, size in enumerate(target.shape):
        before, after = math.prod(target.shape[:axis]), math.prod(source.shape[axis + 1 :])
        bins = target.reshape(before, size, -1).sum(axis=2)
        origins, flows, starts, totals = _sort_into_lines(
            origins, places, flows, before, source.shape[axis], after
        )
        if axis < target.ndim - 1:
            bins = _fit_marginals(intermediates.pop(0).reshape(before, size, after), totals, bins)
        origins, places, flows = _monotone_plans(origins, flows, starts, bins, after)
    return Arcs(origins, places, flows)


def improve_plan(source: Floats, target: Floats, arcs: Arcs) -> Arcs:
    """A plan that is no dearer: the same arcs reversed, and made monotone along the other lines."""
    intermediates: list[np.ndarray] = []
    for axis in range(1, source.ndim):
        rest, size = math.prod(source.shape[axis:]), math.prod(target.shape[axis:])
        places = arcs.rows // rest * size + arcs.columns % size
        intermediates.append(np.bincount(places, arcs.flows, source.size // rest * size))
    del arcs, places
    columns, rows, flows = axiswise_plan(target, source, intermediates)
    return Arcs(rows, columns, flows)


def _fit_marginals(image: Floats, totals: Floats, wanted: Floats) -> Floats:
    """An intermediate image, changed so that its lines sum to `totals` and its slices to `wanted`."""
    before, size, after = image.shape
    sums = image.sum(axis=1, keepdims=True)
    image = image / np.where(sums > 0, sums, 1.0) * totals.reshape(sums.shape)
    held = image.sum(axis=2).ravel()
    start, end, flows = _monotone_plans(
        np.arange(len(held), dtype=np.int32), held, np.arange(before + 1) * size, wanted, 1
    )
    shift = csr_array((flows / held[start], (end, start)), shape=(len(held), len(held)))
    shifted = (shift @ image.reshape(-1, after)).reshape(image.shape)
    return np.ascontiguousarray(shifted.swapaxes(1, 2)).reshape(-1, size)


@kernel
def _sort_into_lines(
    origins: Integers, places: Integers, flows: Floats, before: int, size: int, after: int
) -> tuple[Integers, Floats, Integers, Floats]:
    """Sort arcs along the middle axis of (before, size, after); add where lines start, and their sums."""
    ranks = np.empty(before * size * after, np.int32)
    for slab in range(before):
        for node in range(size):
            for column in range(after):
                ranks[(slab * size + node) * after + column] = (slab * after + column) * size + node
    ends = np.zeros(len(ranks) + 1, np.int32)
    for place in places:
        ends[ranks[place] + 1] += 1
    for rank in range(len(ranks)):
        ends[rank + 1] += ends[rank]
    starts, totals = np.empty(before * after + 1, np.int64), np.zeros(before * after)
    for line in range(len(starts)):
        starts[line] = ends[line * size]
    sorted_origins, sorted_flows = np.empty(len(places), np.int32), np.empty(len(places))
    for k in range(len(places)):
        rank = ranks[places[k]]
        sorted_origins[ends[rank]], sorted_flows[ends[rank]] = origins[k], flows[k]
        ends[rank] += 1
    for line in range(len(totals)):
        for k in range(starts[line], starts[line + 1]):
            totals[line] += sorted_flows[k]
    return sorted_origins, sorted_flows, starts, totals


@kernel
def _monotone_plans(
    origins: Integers, masses: Floats, starts: Integers, bins: Floats, after: int
) -> tuple[Integers, Integers, Floats]:
    """The north-west corner rule on each line. The last bin takes what rounding leaves over."""
    size = bins.shape[1]
    most = len(masses) + bins.size
    parts, places, flows = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most)
    count = 0
    for line in range(len(bins)):
        last = size - 1
        while last >= 0 and bins[line, last] == 0:
            last -= 1
        first_place = line // after * size * after + line % after
        j, room = -1, 0.0
        for k in range(starts[line], starts[line + 1] if last >= 0 else 0):
            left = masses[k]
            while left > 0:
                while room <= 0:
                    j += 1
                    room = bins[line, j] if j < last else np.inf
                flow = min(left, room)
                parts[count], places[count], flows[count] = origins[k], first_place + j * after, flow
                count += 1
                left -= flow
                room -= flow
    return parts[:count], places[:count], flows[:count]
