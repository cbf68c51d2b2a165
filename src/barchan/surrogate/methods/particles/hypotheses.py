"""A beam search for the tracks that may start at given detections, scored by Gaussian-process evidence.

A track takes one detection, or none, from each snapshot. Its gain is the log of how much likelier those
detections' descriptors are as smooth functions of the parameters than as unrelated draws. Each descriptor
is judged under whichever of a bank of kernels suits it best.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from barchan.geometry.period import shortest_offsets
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import step, vector_kernel

# Descriptors have a range of about one. The kernels' lengths, in the unit cube, span wavy to nearly straight.
_LENGTHS = (0.25, 0.6, 1.5, 5.0)
_SLOPE = 0.6
# Measuring on a fine grid, on a coarse mesh, and for a constant also on a feature whose shape flickers.
_NOISES, _CONSTANT_NOISES = (0.001, 0.015), (0.001, 0.005, 0.025, 0.12)
# The cost, in nats, of a snapshot in which a track's feature is hidden, merged or gone.
_MISS = 1.5
# Each prediction rests on this many earlier snapshots (Vecchia's approximation), near ones above all.
_CONDITIONED = 16
# A hypothesis that trails by this many nats does not recover.
_HOPELESS = 30.0


class Sightings(NamedTuple):
    """The D detections of one snapshot: their descriptors (D, A) and extra noise variances (D,)."""

    descriptors: Floats
    variances: Floats


class Hypotheses(NamedTuple):
    """B tracks: the detection (B, P) in each snapshot or -1, unwrapped descriptors (B, P, A), and gains."""

    picks: Integers
    descriptors: Floats
    gains: Floats


def kernel_bank(params: Floats) -> tuple[Floats, Floats]:
    """The covariances (P, P, M) of M kernels without their noise, and the noises' variances (M,).

    A descriptor may be constant, or linear or curved in one parameter or in all, or curved in one alone.
    """
    centred = params - 0.5
    products, squares = centred[:, None] * centred, np.square(centred[:, None] - centred)
    subsets = [
        slice(None),
        *(slice(axis, axis + 1) for axis in range(params.shape[1]) if params.shape[1] > 1),
    ]
    kernels = [products[..., axes].sum(axis=2) for axes in subsets]
    for axes, length in product(subsets, _LENGTHS):
        curved = length**2 * np.exp(squares[..., axes].sum(axis=2) / (-2 * length**2))
        kernels += [curved] if axes == slice(None) else [curved, curved + kernels[0]]
    pairs = [*product(kernels, _NOISES), *product([0 * kernels[0]], _CONSTANT_NOISES)]
    return 1 + _SLOPE**2 * np.dstack([pair[0] for pair in pairs]), np.square([pair[1] for pair in pairs])


def search(
    params: Floats,
    bank: tuple[Floats, Floats],
    sightings: list[Sightings],
    periods: Floats,
    root: int,
    width: int,
) -> Hypotheses:
    """Up to `width` tracks through each detection of snapshot `root`. Descriptors have `periods` (A,)."""
    covariances, noises = bank
    distances = np.square(params[:, None] - params).sum(axis=2)
    order, count = _growing_order(distances, root), len(sightings[root].variances)
    picks = np.full((count, len(params)), -1)
    values, extra = np.zeros((*picks.shape, len(periods))), np.full(picks.shape, np.inf)
    picks[:, root], (values[:, root], extra[:, root]) = np.arange(count), sightings[root]
    # For each descriptor and kernel, the negative log likelihood so far.
    costs, misses = np.zeros((count, len(periods), len(noises)), dtype=np.float32), np.zeros(count)
    for done, row in enumerate(order[1:], 1):
        earlier = order[:done][np.argsort(distances[row, order[:done]], kind="stable")]
        means, variances = _predict(covariances, noises, values, extra, earlier, row)
        expected = np.take_along_axis(means, costs.argmin(axis=2)[..., None], axis=2)[..., 0]
        indices, options = _images(sightings[row].descriptors, expected, periods)
        spreads = variances[:, None, None] + sightings[row].variances[indices, None, None].astype(np.float32)
        grown = np.square(options.astype(np.float32)[..., None] - means[:, None]) / (2 * spreads)
        grown += costs[:, None] + np.log(2 * np.pi * spreads) / 2
        # The last choice is always to miss.
        totals = np.column_stack([grown.min(axis=3).sum(axis=2), costs.min(axis=2).sum(axis=1) + _MISS])
        parents, choices = _prune(totals + _MISS * misses[:, None], picks[:, root], width)
        picks, values, extra = picks[parents], values[parents], extra[parents]
        costs, misses = costs[parents], misses[parents]
        hit = choices < len(indices)
        chosen = parents[hit], choices[hit]
        picks[hit, row], values[hit, row], costs[hit] = indices[chosen[1]], options[chosen], grown[chosen]
        extra[hit, row] = sightings[row].variances[picks[hit, row]]
        misses += ~hit
    return Hypotheses(picks, values, -costs.min(axis=2).sum(axis=1) - _MISS * misses)


def _growing_order(distances: Floats, root: int) -> Integers:
    """The snapshots from `root` on, each the nearest to those before it, so that predictions stay sharp."""
    order, gaps = [root], distances[root].copy()
    for _ in distances[1:]:
        gaps[order] = np.inf
        order.append(int(gaps.argmin()))
        gaps = np.minimum(gaps, distances[order[-1]])
    return np.array(order)


def _images(descriptors: Floats, expected: Floats, periods: Floats) -> tuple[Integers, Floats]:
    """The detections (E,) and their periodic images (B, E, A) on either side of `expected` (B, A)."""
    offsets = shortest_offsets(descriptors - expected[:, None], periods)
    turns = np.array([*product(*([0, period] if period else [0] for period in periods))])
    images = expected[:, None, None] + offsets[:, :, None] - np.sign(offsets)[:, :, None] * turns
    return np.arange(len(descriptors)).repeat(len(turns)), images.reshape(len(expected), -1, len(periods))


def _prune(totals: Floats, seeds: Integers, width: int) -> tuple[Integers, Integers]:
    """The rows and columns of the lowest `totals` (B, E + 1) among the hypotheses of each seed."""
    flat, groups = totals.ravel(), seeds.repeat(totals.shape[1])
    order = np.lexsort((flat, groups))
    firsts = np.searchsorted(groups[order], groups[order])
    kept = (np.arange(len(order)) - firsts < width) & (flat[order] < flat[order[firsts]] + _HOPELESS)
    return np.divmod(order[kept], totals.shape[1])


@vector_kernel
def _predict(
    covariances: Floats, noises: Floats, values: Floats, extra: Floats, earlier: Integers, row: int
) -> tuple[Floats, Floats]:
    """The predictive means (B, A, M) and variances (B, M) in snapshot `row`, under each kernel."""
    count, _, descriptors = values.shape
    means = np.empty((count, descriptors, len(noises)), dtype=np.float32)
    variances = np.empty((count, len(noises)), dtype=np.float32)
    rows = np.empty(len(earlier) + 1, dtype=np.int64)
    matrix = np.empty((_CONDITIONED + 1, _CONDITIONED + 1 + descriptors, len(noises)))
    for track in range(count):
        last = _choose_rows(extra[track], earlier, rows)
        rows[last] = row
        for first in range(last + 1):
            for second in range(first, last + 1):
                for kind in range(len(noises)):
                    matrix[first, second, kind] = covariances[rows[first], rows[second], kind]
            for kind in range(len(noises)):
                matrix[first, first, kind] += noises[kind] + (
                    extra[track, rows[first]] if first < last else 0
                )
            for index in range(descriptors):
                for kind in range(len(noises)):
                    matrix[first, last + 1 + index, kind] = values[track, rows[first], index]
        _eliminate(matrix, last, last + 1 + descriptors)
        for kind in range(len(noises)):
            variances[track, kind] = matrix[last, last, kind]
            for index in range(descriptors):
                means[track, index, kind] = -matrix[last, last + 1 + index, kind]
    return means, variances


@step
def _choose_rows(extra: Floats, earlier: Integers, rows: Integers) -> int:
    """List in `rows` the nearest snapshots that show a track, and ever sparser far ones; count them."""
    seen = 0
    for row in earlier:
        rows[seen] = row
        seen += extra[row] < np.inf
    for index in range(_CONDITIONED if seen > _CONDITIONED else 0):
        rows[index] = rows[index + int((seen - _CONDITIONED) * (index / (_CONDITIONED - 1)) ** 3)]
    return min(seen, _CONDITIONED)


@vector_kernel
def _eliminate(matrix: Floats, last: int, columns: int) -> None:
    """Gaussian elimination on M upper triangles at once. It conditions row `last` on those above."""
    ratios = np.empty(matrix.shape[2])
    for pivot in range(last):
        for row in range(pivot + 1, last + 1):
            for kind in range(len(ratios)):
                ratios[kind] = matrix[pivot, row, kind] / matrix[pivot, pivot, kind]
            for column in range(row, columns):
                target, source = matrix[row, column], matrix[pivot, column]
                for kind in range(len(ratios)):
                    target[kind] -= ratios[kind] * source[kind]
