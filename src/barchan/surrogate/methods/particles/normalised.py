"""The snapshots as the particles see them: without background, and without units."""

from dataclasses import dataclass, replace

import numpy as np

from barchan.geometry import Domain
from barchan.geometry.extent import spanned_axes
from barchan.geometry.period import period_lengths, shortest_offsets
from barchan.runtime.arrays import Booleans, Floats, Integers, round_to_24_bits
from barchan.solvers.splat.blocks import Blocks
from barchan.surrogate.bounds import ON_BOUND, find_bounds
from barchan.surrogate.gaussian_process import Regression
from barchan.surrogate.methods.particles.background import Background
from barchan.surrogate.snapshots import Snapshots

# As a share of the largest departure of all.
_EMPTY = 1e-5


@dataclass(frozen=True, eq=False)
class NormalisedSnapshots:
    """Departures from the background, of order one, on coordinates in which features are of size one.

    Attributes
    ----------
    params
        As in `Snapshots`.
    points, volumes : arrays of shape (n, d) and (n,)
    departures : array of shape (P, n, C)
    frames : array of shape (P, 2 d + 1)
        The centre, log spread and log amount of each snapshot's features.
    bounds : pair of floats
        A departure at or beyond one of these lies on a bound of the field.
    box : array of shape (d, 2)
        The ends of the whole domain.
    periods : array of shape (d,)
        Zero along an axis that is not periodic.
    axes, origin, lengths : arrays of shape (d,)
        The user's coordinates along `axes` are `origin + lengths * points`. The domain is flat along others.
    level, scale : array of shape (C,), and float
        Over a constant background, the user's values are `level + scale * departures`.
    """

    params: Floats
    points: Floats
    volumes: Floats
    departures: Floats
    frames: Floats
    bounds: tuple[float, float]
    box: Floats
    periods: Floats
    axes: Integers
    origin: Floats
    lengths: Floats
    level: Floats
    scale: float
    blocks: Blocks

    @classmethod
    def of(cls, snapshots: Snapshots, background: Background, whole: Domain) -> "NormalisedSnapshots | None":
        """Normalise `snapshots`, on some nodes of the `whole` domain. None if they show no feature."""
        level, varies, departures = background
        scale = float(abs(departures).max())
        if scale <= 1e-6 * np.ptp(snapshots.values):
            return None
        departures = round_to_24_bits(departures / scale)
        low, high = whole.points.min(axis=0), whole.points.max(axis=0)
        axes = np.flatnonzero(spanned_axes(whole.points))
        if len(axes) == 0:
            return None
        period = period_lengths(whole.period, whole.ndim)[axes]
        origin, extent = (low + high)[axes] / 2, np.where(period > 0, period, (high - low)[axes])
        periods = np.sign(period)
        points = round_to_24_bits((snapshots.domain.points[:, axes] - origin) / extent)
        volumes = _volumes_in_box(snapshots.domain.volumes, whole.volumes.sum())
        aspect = np.exp(
            _frames(snapshots.params, points, volumes, departures, periods)[:, len(axes) : -1].mean(axis=0)
        )
        points, periods, volumes = points / aspect, periods / aspect, volumes / aspect.prod()
        bounds = (find_bounds(snapshots)[0] - level[0]) / scale + [ON_BOUND, -ON_BOUND]
        plain = not varies and len(level) == 1
        return cls(
            snapshots.params,
            points,
            volumes,
            departures,
            _frames(snapshots.params, points, volumes, departures, periods),
            tuple(round_to_24_bits(np.clip(bounds, -2, 2))) if plain else (-2.0, 2.0),
            np.outer(1 / aspect, [-0.5, 0.5]),
            periods,
            axes,
            origin,
            extent * aspect,
            level,
            scale,
            Blocks.of(points),
        )

    @property
    def ndim(self) -> int:
        return self.points.shape[1]

    def take(self, rows: Integers | Booleans) -> "NormalisedSnapshots":
        """Some of the snapshots."""
        return replace(
            self, params=self.params[rows], departures=self.departures[rows], frames=self.frames[rows]
        )

    def energies(self) -> Floats:
        """(P,) each snapshot's squared norm, or the mean one's if it is empty, as in the relative error."""
        energies = np.einsum("pnc,pnc,n->p", self.departures, self.departures, self.volumes)
        return np.where(_is_empty(self.departures), energies.mean() or 1.0, energies)


def _volumes_in_box(volumes: Floats, total: float) -> Floats:
    return np.exp(round_to_24_bits(np.log(volumes / total)))


def salient(departure: Floats) -> Floats:
    """The magnitudes (n, C) of a snapshot's departures, less what may be noise."""
    size = abs(departure)
    return np.maximum(size - min(3 * np.median(size), 0.1 * size.max()), 0)


def _is_empty(departures: Floats) -> Booleans:
    return abs(departures).max(axis=(1, 2)) < _EMPTY


def frame_of(points: Floats, volumes: Floats, masses: Floats, periods: Floats) -> Floats:
    """The centre, log spread and log amount (2 d + 1,) of `masses` in cells of these `volumes`."""
    shares, anchor = masses / masses.sum(), np.zeros(len(periods))
    for axis in np.flatnonzero(periods):
        turn = periods[axis] / (2 * np.pi)
        anchor[axis] = turn * np.angle(shares @ np.exp(1j * points[:, axis] / turn))
    offsets = shortest_offsets(points - anchor, periods) if periods.any() else points
    centre, cell = shares @ offsets, shares @ volumes ** (2 / len(periods)) / 12
    variance = np.maximum(shares @ offsets**2 - centre**2, 0) + cell
    return np.concatenate([anchor + centre, np.log(variance) / 2, [np.log(masses.sum())]])


def _frames(params: Floats, points: Floats, volumes: Floats, departures: Floats, periods: Floats) -> Floats:
    """An empty snapshot has no frame of its own, and gets the one that the others predict."""
    empty = _is_empty(departures)
    frames = np.empty((len(departures), 2 * points.shape[1] + 1))
    for row in np.flatnonzero(~empty):
        frames[row] = frame_of(points, volumes, salient(departures[row]).sum(axis=1) * volumes, periods)
    if empty.any():
        frames[empty] = Regression.fit(params[~empty], list(frames[~empty].T[:, :, None]))(params[empty])
    return frames
