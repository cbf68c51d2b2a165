"""Matching features across snapshots so that their paths are smooth in the parameters, not short.

The shortest matching, which is optimal transport's, swaps features that pass each other. This is multiple
hypothesis tracking instead: a search proposes tracks, and an integer program picks the best that share
no detection. The matching is unbalanced, so features may be born, fade, merge and leave.
"""

from typing import NamedTuple

import numpy as np

from barchan.geometry.period import shortest_offsets
from barchan.runtime.arrays import Floats, Integers
from barchan.surrogate.methods.particles.hypotheses import (
    Hypotheses,
    Sightings,
    interpolate,
    log_densities,
    search,
)
from barchan.surrogate.methods.particles.kernel_bank import kernel_bank
from barchan.surrogate.methods.particles.priors import within_seen
from barchan.surrogate.methods.particles.segmentation import MOST_FEATURES, Detections

# The hypotheses kept for each track, times the snapshots: few runs leave many matchings open, and many few.
_BEAM, _NARROWEST_BEAM = 1200, 8
# The first searches may take any detection, and later ones only those that no track explains yet.
_OPEN_SEARCHES, _MOST_SEARCHES = 2, 10
# A later search that gains fewer nats than this is the last.
_PROGRESS = 3.0
# Fewer detections fit any smooth path.
_SHORTEST = 3
# How far a detection's log spreads and log height are off: at best, and for each unit of its contact.
_SHAPE_ERROR, _CONTACT_ERROR = 0.005, 0.15
# A feature that is expected within this many spreads of a detection may be merged in it.
_MERGED = 2.5


class Track(NamedTuple):
    """One feature in P snapshots.

    Attributes
    ----------
    picks : array of shape (P,)
        Its detection in each snapshot, or -1.
    frames : array of shape (P, 2 d + 1)
        Unwrapped round periodic axes, and regressed where it has no detection.
    covers : array of shape (P,)
        Its detection, or the one that it is merged in, or -1.
    """

    picks: Integers
    frames: Floats
    covers: Integers


def find_tracks(params: Floats, detections: list[Detections], periods: Floats) -> list[Track]:
    """The features that the detections show, the most often seen first."""
    (sightings, extent, typical), ndim = _describe(detections, len(periods)), len(periods)
    bank, width = kernel_bank(params), max(_BEAM // len(params), _NARROWEST_BEAM)
    offered = everything = [np.arange(len(each.frames)) for each in detections]
    pool: list[Hypotheses] = []
    tracks: list[Track] = []
    unused, gain = np.ones(len(params), dtype=bool), 0.0
    for attempt in range(_MOST_SEARCHES):
        clear = np.array(
            [(1 - each.contacts[some]).sum() for each, some in zip(detections, offered, strict=True)]
        )
        if not (clear * unused).any():
            break
        root = int(np.argmax(clear * unused - 0.1 * np.square(params - 0.5).mean(axis=1)))
        unused[root] = False
        pool.append(
            search(params, bank, list(map(Sightings.take, sightings, offered)), periods / extent, root, width)
        )
        for row, some in enumerate(offered):
            pool[-1].picks[:, row] = np.append(some, -1)[pool[-1].picks[:, row]]
        best = _pack(Hypotheses._make(map(np.concatenate, zip(*pool, strict=True))))
        if not len(best.gains) or (attempt >= _OPEN_SEARCHES and best.gains.sum() < gain + _PROGRESS):
            break
        gain, frames = best.gains.sum(), interpolate(params, bank, best, ndim)[..., : 2 * ndim + 1] + typical
        frames[..., :ndim] *= extent
        frames[..., -1] += frames[..., ndim:-1].sum(axis=2)
        tracks = [
            _track(picks, path, detections, periods) for picks, path in zip(best.picks, frames, strict=True)
        ]
        if attempt + 1 >= _OPEN_SEARCHES:
            # The weakest track is searched for again too, now that the others are out of its way.
            settled = np.delete([each.covers for each in tracks], best.gains.argmin(), axis=0)
            offered = list(map(np.setdiff1d, everything, settled.T))
    return sorted(tracks, key=lambda track: np.count_nonzero(track.picks < 0))


def _describe(detections: list[Detections], ndim: int) -> tuple[list[Sightings], Floats, Floats]:
    """Descriptors (centre, log spreads, log height, direction), the centre's unit, and the mean taken off."""
    frames, directions, contacts = map(np.concatenate, zip(*(each[1:] for each in detections), strict=True))
    centres, log_spreads = frames[:, :ndim], frames[:, ndim:-1]
    # Features that hardly move must not have their jitter magnified.
    extent = np.maximum(np.ptp(centres, axis=0), 10 * np.exp(np.median(log_spreads, axis=0)))
    shapes = np.column_stack([log_spreads, frames[:, -1] - log_spreads.sum(axis=1)])
    variances, typical = np.square(_CONTACT_ERROR * contacts) + _SHAPE_ERROR**2, shapes.mean(axis=0)
    prices = log_densities(shapes, variances) + log_densities(directions, variances)
    everything = Sightings(np.hstack([centres / extent, shapes - typical, directions]), variances, prices)
    rows = np.split(np.arange(len(frames)), np.cumsum([len(each.frames) for each in detections[:-1]]))
    return list(map(everything.take, rows)), extent, np.pad(typical, (ndim, 0))


def _pack(pool: Hypotheses) -> Hypotheses:
    """The hypotheses of the greatest total gain among which no detection is taken twice."""
    from scipy.optimize import LinearConstraint, milp
    from scipy.sparse import coo_array

    useful = np.flatnonzero((pool.gains > 0) & ((pool.picks >= 0).sum(axis=1) >= _SHORTEST))
    if len(useful):
        tracks, rows = np.nonzero(pool.picks[useful] >= 0)
        taken = coo_array(
            (np.ones(len(rows)), (rows * 2 * MOST_FEATURES + pool.picks[useful][tracks, rows], tracks))
        )
        # A limit on nodes, unlike one on time, gives the same answer on every machine.
        options = {"node_limit": 50, "presolve": False}
        result = milp(
            -pool.gains[useful],
            integrality=1,
            constraints=LinearConstraint(taken, ub=1),
            bounds=(0, 1),
            options=options,
        )
        useful = useful[result.x > 0.5]
    return pool.take(useful)


def _track(picks: Integers, frames: Floats, detections: list[Detections], periods: Floats) -> Track:
    ndim, seen, covers = len(periods), picks >= 0, picks.copy()
    frames = within_seen(frames, seen)
    for row in np.flatnonzero(~seen):
        others = detections[row].frames
        offsets = shortest_offsets(others[:, :ndim] - frames[row, :ndim], periods) / np.exp(
            others[:, ndim:-1]
        )
        covers[row] = np.argmin(np.append(_MERGED, np.linalg.norm(offsets, axis=1))) - 1
    return Track(picks, frames, covers)
