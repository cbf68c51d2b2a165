"""Where the joint fit starts: from all features in one frame, or from a frame for each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from barchan.geometry.period import shortest_offsets
from barchan.runtime.arrays import Booleans, Floats
from barchan.surrogate.gaussian_process import Hyperparameters, Regression
from barchan.surrogate.methods.particles.normalised import NormalisedSnapshots
from barchan.surrogate.methods.particles.priors import frame_priors, rough_priors
from barchan.surrogate.methods.particles.segmentation import Detections
from barchan.surrogate.methods.particles.settings import Settings
from barchan.surrogate.methods.particles.start import transport_start
from barchan.surrogate.methods.particles.tracking import Track, find_tracks
from barchan.surrogate.subsets import drawn_rows

# Matching holds a bank of covariances between all pairs of snapshots.
MOST_TRACKED = 150
# A feature fades if its height varies by more than this logarithm.
_FADING = np.log(5)


class Feature(NamedTuple):
    """Its frames (P, 2 d + 1) and their priors, its attributes (P, N, K), and where it shows (P,)."""

    frames: Floats
    priors: list[Hyperparameters]
    attributes: Floats
    visible: Booleans


def one_feature(
    snapshots: NormalisedSnapshots, settings: Settings, rng: np.random.Generator
) -> list[Feature]:
    """Each whole snapshot as a single feature."""
    attributes = transport_start(snapshots, settings, rng)
    frames = _unwrapped_frames(snapshots) if snapshots.periods.any() else snapshots.frames
    return [Feature(frames, frame_priors(snapshots.params, frames), attributes, np.ones(len(frames), bool))]


def _unwrapped_frames(snapshots: NormalisedSnapshots) -> Floats:
    """The frames, each moved by the whole periods that make their path smoothest."""
    params, frames, ndim = snapshots.params, snapshots.frames.copy(), snapshots.ndim
    rows = drawn_rows(len(params), MOST_TRACKED)
    whole = [Detections(rows[:0], frames[[row]], np.empty((1, 0)), np.zeros(1)) for row in rows]
    for track in find_tracks(params[rows], whole, snapshots.periods)[:1]:
        path = Regression.fit(params[rows], np.hsplit(track.frames[:, :ndim], ndim))(params)
        frames[:, :ndim] = path + shortest_offsets(frames[:, :ndim] - path, snapshots.periods)
    return frames


def tracked_features(
    snapshots: NormalisedSnapshots, detections: list[Detections], settings: Settings, rng: np.random.Generator
) -> list[Feature]:
    """A feature for each track through the detections, all with equally many particles."""
    tracks = find_tracks(snapshots.params, detections, snapshots.periods)
    features = [_along(track, snapshots, detections, settings, rng) for track in tracks]
    count = max((each.attributes.shape[1] for each in features), default=0)
    return [each._replace(attributes=_padded(each.attributes, count)) for each in features]


def _along(
    track: Track,
    snapshots: NormalisedSnapshots,
    detections: list[Detections],
    settings: Settings,
    rng: np.random.Generator,
) -> Feature:
    """Transport starts the particles where the feature is seen alone. Elsewhere they take their mean."""
    seen = np.flatnonzero(track.picks >= 0)
    own = np.array([detections[row].labels == track.picks[row] for row in seen])
    departures = snapshots.departures[seen] * own[..., None]
    alone = replace(
        snapshots, params=snapshots.params[seen], departures=departures, frames=track.frames[seen]
    )
    known = transport_start(alone, settings, rng)
    attributes = np.tile(known.mean(axis=0), (len(track.picks), 1, 1))
    attributes[seen] = known
    visible = track.hosts >= 0
    beyond_faces = abs(track.frames[:, : snapshots.ndim]) > snapshots.box[:, 1]
    outside = beyond_faces[:, snapshots.periods == 0].any(axis=1)
    frames, masses = track.frames, attributes[..., -departures.shape[2] :]
    masses[~visible & ~outside] = 0
    log_heights = frames[:, -1] - frames[:, snapshots.ndim : -1].sum(axis=1)
    if not (visible | outside).all() or np.ptp(log_heights) > _FADING:
        # A height that falls to zero has no smooth logarithm, so the particles' own masses carry it.
        log_shares = log_heights - log_heights.max()
        frames[:, -1] -= log_shares
        masses *= np.exp(log_shares)[:, None, None]
    return Feature(frames, rough_priors(snapshots.params, frames), attributes, visible)


def _padded(attributes: Floats, count: int) -> Floats:
    """With more particles, which have no mass yet."""
    return np.pad(attributes, [(0, 0), (0, count - attributes.shape[1]), (0, 0)])
