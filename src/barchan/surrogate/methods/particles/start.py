"""A start for the joint fit: optimal transport carries one set of particles to every snapshot."""

import numpy as np
from scipy.spatial import KDTree

from barchan.geometry import Measure
from barchan.geometry.period import shortest_offsets
from barchan.geometry.pooling import barycentric_projection
from barchan.geometry.quantise import quantise
from barchan.runtime.arrays import Floats
from barchan.solvers.simplex import solve_balanced
from barchan.surrogate.methods.particles.normalised import NormalisedSnapshots, salient
from barchan.surrogate.methods.particles.settings import Settings

# The integral of the kernel over the unit ball, by dimension.
_KERNEL_MASS = {1: 256 / 315, 2: np.pi / 5, 3: 512 * np.pi / 3465}
# Each snapshot is thinned to this many points for its transport problem.
_CLOUD_POINTS = 800
# The first round transports from one snapshot, and the second from the mean of the results.
_ROUNDS = 2
# With fewer values to pin each attribute down, particles would fit the nodes and ripple between them.
_VALUES_AN_ATTRIBUTE = 4


def transport_start(snapshots: NormalisedSnapshots, settings: Settings, rng: np.random.Generator) -> Floats:
    """Attributes (P, N, K) of about as many particles as the `settings` ask for.

    Each component's rises and dips are transported apart, and share the particles by their size.
    """
    ndim, components = snapshots.ndim, snapshots.departures.shape[2]
    masses = (
        np.array([np.sign(field) * salient(field) for field in snapshots.departures])
        * snapshots.volumes[:, None]
    )
    masses /= np.exp(snapshots.frames[:, -1, None, None])
    channels = [(component, sign) for component in range(components) for sign in (1, -1)]
    sizes = np.array([np.maximum(sign * masses[..., component], 0).sum() for component, sign in channels])
    shares = np.sqrt(sizes) * (sizes > 0.03 * sizes.max())
    attributes = ndim * (ndim + 3) // 2 + components
    count = min(
        settings.particles,
        int(np.sum(abs(snapshots.departures) > 1e-3)) // (_VALUES_AN_ATTRIBUTE * attributes),
    )
    parts = []
    for (component, sign), share in zip(channels, shares, strict=True):
        if share > 0:
            channel = np.maximum(sign * masses[..., component], 0)
            own = max(round(count * share / shares.sum()), 1)
            positions, weights = _carry(snapshots, channel, own, _ROUNDS * settings.transport, rng)
            part = np.zeros((*positions.shape[:2], attributes))
            part[..., :ndim] = positions
            part[..., ndim : 2 * ndim] = np.log(settings.width * _spacing(positions))[:, None]
            part[..., component - components] = (
                sign * np.outer(channel.sum(axis=1), weights) / _KERNEL_MASS[ndim]
            )
            parts.append(part)
    return np.concatenate(parts, axis=1)


def _carry(
    snapshots: NormalisedSnapshots, masses: Floats, count: int, rounds: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Where particles lie (P, N, d), in each snapshot's frame, and their shares (N,) of `masses` (P, n)."""
    totals = masses.sum(axis=1)
    filled = np.flatnonzero(totals > 1e-3 * totals.max())
    clouds = {int(index): _cloud(snapshots, int(index), masses[index], rng) for index in filled}
    full = np.flatnonzero(totals >= 0.5 * np.median(totals[filled]))
    central = int(full[np.argmin(np.square(snapshots.params[full] - 0.5).sum(axis=1))])
    # Placed by the root of the density, so that the tails get particles too.
    rooted = _cloud(snapshots, central, np.sqrt(masses[central] * snapshots.volumes), rng)
    reference = quantise(rooted, count, rng).points
    owners = KDTree(reference).query(clouds[central].points)[1]
    weights = np.bincount(owners, clouds[central].masses, len(reference)) + 0.01 / len(reference)
    weights /= weights.sum()
    positions = np.tile(reference, (len(masses), 1, 1))
    for _ in range(rounds):
        images = np.array([_images(reference, weights, cloud) for cloud in clouds.values()])
        positions[:] = reference = images.mean(axis=0)
        positions[filled] = images
    return positions, weights


def _cloud(snapshots: NormalisedSnapshots, index: int, masses: Floats, rng: np.random.Generator) -> Measure:
    """A snapshot's masses in its own frame, with unit total, thinned by systematic sampling."""
    order = snapshots.blocks.order
    marks = np.floor(np.cumsum(masses[order]) * (_CLOUD_POINTS / masses.sum()) + rng.random())
    counts = np.diff(marks, prepend=0)
    centre, log_spread = snapshots.frames[index, :-1].reshape(2, -1)
    offsets = shortest_offsets(snapshots.points[order[counts > 0]] - centre, snapshots.periods)
    return Measure(offsets / np.exp(log_spread), counts[counts > 0] / counts.sum())


def _images(reference: Floats, weights: Floats, cloud: Measure) -> Floats:
    return barycentric_projection(
        solve_balanced(reference, weights, cloud.points, cloud.masses), cloud.points
    )


def _spacing(positions: Floats) -> Floats:
    """(N,) each particle's distance to its neighbours, but no more than suits one that stands alone."""
    _, count, ndim = positions.shape
    some = positions[:: max(len(positions) // 16, 1)]
    gaps = np.array([KDTree(cloud).query(cloud, range(2, ndim + 2))[0].mean(axis=1) for cloud in some])
    return np.clip(np.median(gaps, axis=0), 0.5 / count ** (1 / ndim), 1.5)
