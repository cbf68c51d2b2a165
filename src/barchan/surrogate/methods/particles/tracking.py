"""Matching features across snapshots so that their paths are smooth in the parameters, not short.

The shortest matching, which is optimal transport's, swaps features that pass each other. This is multiple
hypothesis tracking instead: a search proposes tracks, and an integer program picks the best that share
no detection. The matching is unbalanced, so features may be born, fade, merge and leave.
"""

from typing import NamedTuple

import numpy as np

from barchan.geometry.period import shortest_offsets
from barchan.runtime.arrays import Floats, Integers
from barchan.surrogate.gaussian_process import Hyperparameters, Regression
from barchan.surrogate.methods.particles.hypotheses import Hypotheses, Sightings, kernel_bank, search
from barchan.surrogate.methods.particles.priors import frame_priors
from barchan.surrogate.methods.particles.segmentation import MOST_FEATURES, Detections

# The hypotheses kept for each track, times the snapshots: few runs leave many matchings open, and many few.
_BEAM = 1200
# The first searches may take any detection, and later ones only those that no track explains yet.
_OPEN_SEARCHES, _MOST_SEARCHES = 2, 8
# Fewer detections fit any smooth path.
_SHORTEST = 3
# How far a detection's descriptors are off, for each unit of its contact.
_CONTACT_ERROR = 0.15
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
    priors : list of Hyperparameters
        One for each column of the frames.
    covers : array of shape (P,)
        Its detection, or the one that it is merged in, or -1.
    """

    picks: Integers
    frames: Floats
    priors: list[Hyperparameters]
    covers: Integers


def find_tracks(params: Floats, detections: list[Detections], periods: Floats) -> list[Track]:
    """The features that the detections show, the most often seen first."""
    sightings, wraps, extent = _describe(detections, periods)
    bank, width = kernel_bank(params), max(_BEAM // len(params), 8)
    free = everything = [np.arange(len(each.frames)) for each in detections]
    pool: list[Hypotheses] = []
    roots: list[int] = []
    tracks: dict[bytes, Track] = {}
    for attempt in range(_MOST_SEARCHES):
        offered = everything if attempt < _OPEN_SEARCHES else free
        merits = np.array(
            [(1 - each.contacts[some]).sum() for each, some in zip(detections, offered, strict=True)]
        )
        merits[roots] = 0
        if np.count_nonzero(merits) < (_SHORTEST if roots else 1):
            break
        roots.append(int(np.argmax(merits - 0.1 * np.square(params - 0.5).mean(axis=1))))
        subsets = [
            Sightings(each[0][some], each[1][some]) for each, some in zip(sightings, offered, strict=True)
        ]
        found = search(params, bank, subsets, wraps, roots[-1], width)
        for row, some in enumerate(offered):
            found.picks[:, row] = np.append(some, -1)[found.picks[:, row]]
        pool.append(found)
        best = _pack(Hypotheses(*map(np.concatenate, zip(*pool, strict=True))))
        known, tracks = tracks, {}
        for picks, descriptors in zip(best.picks, best.descriptors, strict=True):
            centres = descriptors[:, : len(periods)] * extent
            tracks[picks.tobytes()] = known.get(picks.tobytes()) or _complete(
                params, detections, periods, picks, centres
            )
        if attempt >= _OPEN_SEARCHES and tracks.keys() == known.keys():
            break
        free = [
            np.setdiff1d(some, [each.covers[row] for each in tracks.values()])
            for row, some in enumerate(everything)
        ]
    return sorted(tracks.values(), key=lambda track: np.count_nonzero(track.picks < 0))


def _describe(detections: list[Detections], periods: Floats) -> tuple[list[Sightings], Floats, Floats]:
    """Descriptors (centre, log spreads, log height, direction), their periods, and the centres' unit."""
    ndim, frames = len(periods), np.vstack([each.frames for each in detections])
    extent = np.maximum(np.ptp(frames[:, :ndim], axis=0), 10 * np.exp(np.median(frames[:, ndim:-1], axis=0)))

    def describe(each: Detections) -> Sightings:
        log_spreads = each.frames[:, ndim:-1]
        log_heights = each.frames[:, -1] - log_spreads.sum(axis=1)
        columns = [each.frames[:, :ndim] / extent, log_spreads, log_heights, each.directions]
        return Sightings(np.column_stack(columns), np.square(_CONTACT_ERROR * each.contacts))

    sightings = list(map(describe, detections))
    mean = np.vstack([each.descriptors for each in sightings]).mean(axis=0)
    mean[:ndim] = 0
    wraps = np.pad(periods / extent, (0, len(mean) - ndim))
    return [Sightings(each.descriptors - mean, each.variances) for each in sightings], wraps, extent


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
    return Hypotheses(pool.picks[useful], pool.descriptors[useful], pool.gains[useful])


def _complete(
    params: Floats, detections: list[Detections], periods: Floats, picks: Integers, centres: Floats
) -> Track:
    """The track with these detections, at these unwrapped `centres` (P, d)."""
    ndim, seen = len(periods), picks >= 0
    frames, covers = np.empty((len(params), 2 * ndim + 1)), picks.copy()
    frames[seen] = [detections[row].frames[picks[row]] for row in np.flatnonzero(seen)]
    frames[:, :ndim] = centres
    priors = frame_priors(params[seen], frames[seen])
    if not seen.all():
        packed = np.array([prior.packed() for prior in priors])
        frames[~seen] = Regression.fit(params[seen], list(frames[seen].T[:, :, None]), packed)(params[~seen])
        frames[:, ndim:] = np.clip(
            frames[:, ndim:], frames[seen, ndim:].min(axis=0), frames[seen, ndim:].max(axis=0)
        )
    for row in np.flatnonzero(~seen):
        others = detections[row].frames
        offsets = shortest_offsets(others[:, :ndim] - frames[row, :ndim], periods) / np.exp(
            others[:, ndim:-1]
        )
        covers[row] = np.argmin(np.append(_MERGED, np.linalg.norm(offsets, axis=1))) - 1
    return Track(picks, frames, priors, covers)
