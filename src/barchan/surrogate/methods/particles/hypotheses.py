"""A beam search for the tracks that may start at given detections, scored by Gaussian-process evidence.

In each snapshot a track takes a detection as its own, or is merged in one, or is absent. Its gain is the
log of how much likelier its descriptors are as smooth functions of the parameters than as unrelated draws.
Each descriptor is judged under whichever kernel of a bank suits it best.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from barchan.geometry.period import shortest_offsets
from barchan.runtime.arrays import Floats, Integers
from barchan.surrogate.methods.particles.kernel_bank import Bank, predict

# The cost, in nats, of being absent from a snapshot: if the nearest one shows the feature, and if not.
_VANISHES, _STAYS_AWAY = 5.0, 0.7
# A hypothesis that trails by this many nats does not recover.
_HOPELESS = 30.0
# A detection in which features are merged has at least this much more log amount than one of them.
_LEAST_COMPANY = 0.1
# The columns of a sighting's variances.
CENTRE, APPEARANCE = range(2)


class Sightings(NamedTuple):
    """E ways in which one snapshot may show a feature.

    Attributes
    ----------
    detections : array of shape (E,)
    descriptors : array of shape (E, A)
        The d coordinates of the centre, and then those of the appearance: d log spreads, a height, and more.
    variances : array of shape (E, 2)
        The noise in the centre and in the appearance, on top of the kernel's. That of the appearance is
        infinite if the feature is merged with others in the detection.
    prices : array of shape (E,)
        In nats, what a track must gain to be the better for taking each.
    """

    detections: Integers
    descriptors: Floats
    variances: Floats
    prices: Floats

    def take(self, some: Integers) -> "Sightings":
        return type(self)._make(each[some] for each in self)


class Hypotheses(NamedTuple):
    """B tracks through P snapshots.

    Attributes
    ----------
    detections, descriptors, variances : arrays of shape (B, P), (B, P, A) and (B, P, 2)
        Those of the sightings, with centres unwrapped. An absence has detection -1 and infinite variances.
    kernels : array of shape (B, A)
        The kernel of the bank that suits each descriptor best.
    gains : array of shape (B,)
    """

    detections: Integers
    descriptors: Floats
    variances: Floats
    kernels: Integers
    gains: Floats

    def take(self, some: Integers) -> "Hypotheses":
        return type(self)._make(each[some] for each in self)

    @property
    def picks(self) -> Integers:
        """(B, P) the detections that each track has to itself, and -1 elsewhere."""
        return np.where(self.variances[..., APPEARANCE] < np.inf, self.detections, -1)


def search(
    params: Floats, bank: Bank, sightings: list[Sightings], periods: Floats, root: int, width: int
) -> Hypotheses:
    """Up to `width` tracks through each detection of snapshot `root`. The centres have `periods` (d,)."""
    seeds = sightings[root].take(np.flatnonzero(sightings[root].variances[:, APPEARANCE] < np.inf))
    (count, size), ndim = seeds.descriptors.shape, len(periods)
    taken = np.full((count, len(params)), -1)
    values, noises = np.zeros((*taken.shape, size)), np.full((*taken.shape, 2), np.inf)
    taken[:, root], values[:, root], noises[:, root], _ = seeds
    # The negative log likelihood of each descriptor under each kernel, and the prices paid, so far.
    costs, paid = np.zeros((count, size, len(bank[1])), dtype=np.float32), np.zeros(count)
    distances = np.square(params[:, None] - params).sum(axis=2)
    order = _growing_order(distances, root)
    for done, row in enumerate(order[1:], 1):
        earlier = order[:done][np.argsort(distances[row, order[:done]], kind="stable")]
        means, variances = _predict(bank, values, noises, ndim, earlier, row)
        expected = np.take_along_axis(means, costs.argmin(axis=2)[..., None], axis=2)[..., 0]
        options, images = _images(sightings[row], expected, np.pad(periods, (0, size - ndim)))
        grown = costs[:, None] + _surprisal(images, options.variances, means, variances, ndim)
        # The last choice is always to be absent.
        absence = np.where(taken[:, earlier[0]] < 0, _STAYS_AWAY, _VANISHES)
        prices = (
            np.column_stack([options.prices + _overflow(options, expected, ndim), absence]) + paid[:, None]
        )
        totals = np.column_stack([grown.min(axis=3).sum(axis=2), costs.min(axis=2).sum(axis=1)]) + prices
        parents, choices = _prune(totals, taken[:, root], width)
        taken, values, noises = taken[parents], values[parents], noises[parents]
        costs, paid, shown = costs[parents], prices[parents, choices], choices < len(options.prices)
        parents, choices = parents[shown], choices[shown]
        taken[shown, row], noises[shown, row] = options.detections[choices], options.variances[choices]
        values[shown, row], costs[shown] = images[parents, choices], grown[parents, choices]
    return Hypotheses(taken, values, noises, costs.argmin(axis=2), -costs.min(axis=2).sum(axis=1) - paid)


def posterior_means(params: Floats, bank: Bank, tracks: Hypotheses, ndim: int) -> Floats:
    """The descriptors (B, P, A) that the `tracks` most likely have, whether they are seen or not."""
    result = np.empty_like(tracks.descriptors)
    for row, point in enumerate(params):
        nearest = np.argsort(np.square(params - point).sum(axis=1), kind="stable")
        means = _predict(bank, tracks.descriptors, tracks.variances, ndim, nearest, row)[0]
        result[:, row] = np.take_along_axis(means, tracks.kernels[..., None], axis=2)[..., 0]
    return result


def _predict(
    bank: Bank, values: Floats, noises: Floats, ndim: int, earlier: Integers, row: int
) -> tuple[Floats, Floats]:
    """The means (B, A, M) in snapshot `row`, and the variances (2, B, M) of the centre and the appearance."""
    means, variances = zip(
        *(
            predict(*bank, part.copy(), noises[..., column].copy(), earlier, row)
            for column, part in enumerate(np.dsplit(values, [ndim]))
        ),
        strict=True,
    )
    return np.hstack(means), np.array(variances)


def _surprisal(images: Floats, noises: Floats, means: Floats, variances: Floats, ndim: int) -> Floats:
    """(B, E, A, M) minus the log density of each option's descriptors; 0 for those that it does not show."""
    result = np.square(images.astype(np.float32)[..., None] - means[:, None])
    for column, part in enumerate(np.dsplit(result, [ndim])):
        spreads = variances[column, :, None, None] + noises[:, column, None, None].astype(np.float32)
        part /= 2 * spreads
        part += np.where(spreads < np.inf, np.log(2 * np.pi * spreads) / 2, 0)
    return result


def _overflow(options: Sightings, expected: Floats, ndim: int) -> Floats:
    """(B, E) the price of being merged in a detection no larger than the feature is `expected` to be."""
    own, host = (
        each[:, ndim : 2 * ndim].sum(axis=1) + 2 * np.log(np.maximum(each[:, 2 * ndim], 1e-9))
        for each in (expected, options.descriptors)
    )
    return _VANISHES * ((host < own[:, None] + _LEAST_COMPANY) & (options.variances[:, APPEARANCE] == np.inf))


def _growing_order(distances: Floats, root: int) -> Integers:
    """The snapshots from `root` on, each the nearest to those before it, so that predictions stay sharp."""
    order, gaps = [root], distances[root].copy()
    for _ in distances[1:]:
        gaps[order] = np.inf
        order.append(int(gaps.argmin()))
        gaps = np.minimum(gaps, distances[order[-1]])
    return np.array(order)


def _images(sightings: Sightings, expected: Floats, periods: Floats) -> tuple[Sightings, Floats]:
    """The sightings, once for each periodic image (B, E, A) on either side of what is `expected` (B, A)."""
    offsets = shortest_offsets(sightings.descriptors - expected[:, None], periods)
    turns = np.array([*product(*([0, period] if period else [0] for period in periods))])
    images = expected[:, None, None] + offsets[:, :, None] - np.sign(offsets)[:, :, None] * turns
    repeated = sightings.take(np.arange(len(sightings.prices)).repeat(len(turns)))
    return repeated, images.reshape(len(expected), -1, len(periods))


def _prune(totals: Floats, seeds: Integers, width: int) -> tuple[Integers, Integers]:
    """The rows and columns of the lowest `totals` (B, E + 1) among the hypotheses of each seed."""
    flat, groups = totals.ravel(), seeds.repeat(totals.shape[1])
    order = np.lexsort((flat, groups))
    firsts = np.searchsorted(groups[order], groups[order])
    kept = (np.arange(len(order)) - firsts < width) & (flat[order] < flat[order[firsts]] + _HOPELESS)
    return np.divmod(order[kept], totals.shape[1])
