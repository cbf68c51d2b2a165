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
from barchan.surrogate.methods.particles.kernel_bank import CONSTANT_NOISES, Bank, predict

# The cost, in nats, of a snapshot in which a track's feature is hidden, merged or gone.
_MISS = 1.5
# The share of detections that belong to no track, and how many detections estimate their density.
_CLUTTER, _REFERENCES = 0.2, 200
# A hypothesis that trails by this many nats does not recover.
_HOPELESS = 30.0


class Sightings(NamedTuple):
    """The D detections of one snapshot.

    Attributes
    ----------
    descriptors : array of shape (D, A)
        The d coordinates of the centre, and then those of the feature's appearance.
    variances : array of shape (D,)
        The noise in each one's appearance, on top of the kernel's. A neighbour hardly moves a centre.
    prices : array of shape (D,)
        The log likelihood of each as clutter, which a track must better to gain by it.
    """

    descriptors: Floats
    variances: Floats
    prices: Floats

    def take(self, some: Integers) -> "Sightings":
        return Sightings(self.descriptors[some], self.variances[some], self.prices[some])


class Hypotheses(NamedTuple):
    """B tracks through P snapshots.

    Attributes
    ----------
    picks : array of shape (B, P)
        The detection in each snapshot, or -1.
    descriptors, variances : arrays of shape (B, P, A) and (B, P)
        Those of the picks, with centres unwrapped. A miss has infinite variance.
    kernels : array of shape (B, A)
        The kernel of the bank that suits each descriptor best.
    gains : array of shape (B,)
    """

    picks: Integers
    descriptors: Floats
    variances: Floats
    kernels: Integers
    gains: Floats

    def take(self, some: Integers) -> "Hypotheses":
        return self._make(each[some] for each in self)


def log_densities(descriptors: Floats, variances: Floats) -> Floats:
    """(D,) the log density of each of `descriptors` (D, A) among the others.

    Where all features look alike, a likeness then earns a track nothing, and its path alone decides.
    """
    others = np.arange(0, len(variances), -(-len(variances) // _REFERENCES))
    squares = np.square(descriptors[:, None] - descriptors[others]).sum(axis=2)
    squares[others, np.arange(len(others))] = np.inf
    spreads = variances[:, None] + variances[others] + 2 * np.square(CONSTANT_NOISES)[:, None, None]
    densities = np.exp(-squares / (2 * spreads)) / (2 * np.pi * spreads) ** (descriptors.shape[1] / 2)
    return np.log1p(densities.mean(axis=2).max(axis=0))


def search(
    params: Floats,
    bank: Bank,
    sightings: list[Sightings],
    periods: Floats,
    root: int,
    width: int,
) -> Hypotheses:
    """Up to `width` tracks through each detection of snapshot `root`. The centres have `periods` (d,)."""
    ndim, descriptors = len(periods), sightings[root].descriptors.shape[1]
    distances = np.square(params[:, None] - params).sum(axis=2)
    order, count = _growing_order(distances, root), len(sightings[root].variances)
    picks = np.full((count, len(params)), -1)
    values, extra = np.zeros((*picks.shape, descriptors)), np.full(picks.shape, np.inf)
    picks[:, root] = np.arange(count)
    values[:, root], extra[:, root], _ = sightings[root]
    # For each descriptor and kernel, the negative log likelihood so far; and what picks and misses cost.
    costs, paid = np.zeros((count, descriptors, len(bank[1])), dtype=np.float32), np.zeros(count)
    for done, row in enumerate(order[1:], 1):
        earlier = order[:done][np.argsort(distances[row, order[:done]], kind="stable")]
        means, centre_variances, look_variances = _predict_parts(bank, values, extra, ndim, earlier, row)
        expected = np.take_along_axis(means, costs.argmin(axis=2)[..., None], axis=2)[..., 0]
        indices, options = _images(
            sightings[row].descriptors, expected, np.pad(periods, (0, descriptors - ndim))
        )
        spreads = look_variances[:, None, None] + sightings[row].variances[indices, None, None].astype(
            np.float32
        )
        grown = np.square(options.astype(np.float32)[..., None] - means[:, None])
        for part, variances in (
            (grown[:, :, :ndim], centre_variances[:, None, None]),
            (grown[:, :, ndim:], spreads),
        ):
            part /= 2 * variances
            part += np.log(2 * np.pi * variances) / 2
        grown += costs[:, None]
        # The last choice is always to miss.
        fees = np.append(sightings[row].prices[indices] + np.log(_CLUTTER), _MISS)
        totals = np.column_stack([grown.min(axis=3).sum(axis=2), costs.min(axis=2).sum(axis=1)])
        parents, choices = _prune(totals + paid[:, None] + fees, picks[:, root], width)
        picks, values, extra = picks[parents], values[parents], extra[parents]
        costs, paid = costs[parents], paid[parents] + fees[choices]
        hit = choices < len(indices)
        chosen = parents[hit], choices[hit]
        picks[hit, row], values[hit, row], costs[hit] = indices[chosen[1]], options[chosen], grown[chosen]
        extra[hit, row] = sightings[row].variances[picks[hit, row]]
    return Hypotheses(picks, values, extra, costs.argmin(axis=2), -costs.min(axis=2).sum(axis=1) - paid)


def interpolate(params: Floats, bank: Bank, tracks: Hypotheses, ndim: int) -> Floats:
    """The descriptors (B, P, A) of the `tracks`, predicted wherever they have a miss."""
    filled = tracks.descriptors.copy()
    for row in np.flatnonzero((tracks.picks < 0).any(axis=0)):
        nearest, missed = np.argsort(np.square(params - params[row]).sum(axis=1)), tracks.picks[:, row] < 0
        means = _predict_parts(bank, tracks.descriptors, tracks.variances, ndim, nearest, row)[0]
        filled[missed, row] = np.take_along_axis(means, tracks.kernels[..., None], axis=2)[missed, :, 0]
    return filled


def _predict_parts(
    bank: Bank, values: Floats, extra: Floats, ndim: int, earlier: Integers, row: int
) -> tuple[Floats, Floats, Floats]:
    """The means (B, A, M) in snapshot `row`, and the variances (B, M) of the centre and of the appearance."""
    centres = predict(*bank, values[..., :ndim].copy(), np.where(extra < np.inf, 0, extra), earlier, row)
    looks = predict(*bank, values[..., ndim:].copy(), extra, earlier, row)
    return np.hstack([centres[0], looks[0]]), centres[1], looks[1]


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
