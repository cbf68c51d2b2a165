"""Random studies of small features that jump by more than their width from run to run."""

from functools import partial

import numpy as np

import barchan as bc
from barchan.datasets.designs import scattered_runs, series_runs
from barchan.geometry.period import period_lengths, shortest_offsets

PROFILES = {
    "blob": lambda radius: np.exp(-(radius**2) / 2),
    "disc": lambda radius: (1 + np.tanh(3 * (1.6 - radius))) / 2,
    "ring": lambda radius: np.exp(-2 * (radius - 1.8) ** 2),
}
KINDS = {
    "two equal": {"count": 2, "runs": 8, "equal": True},
    "three": {"count": 3, "runs": 10},
    "five equal": {"count": 5, "runs": 12, "equal": True},
    "eight": {"count": 8, "runs": 20},
    "wavy paths": {"count": 4, "runs": 24, "wavy": True},
    "four parameters": {"count": 3, "runs": 30, "parameters": 4},
    "discs and rings": {"count": 4, "runs": 14, "profiles": ("disc", "ring"), "width": 0.028},
    "turning ellipses": {"count": 3, "runs": 16, "ellipses": True},
    "both signs": {"count": 4, "runs": 12, "signed": True},
    "born and fading": {"count": 4, "runs": 20, "fading": True},
    "background": {"count": 3, "runs": 12, "background": True},
    "noise": {"count": 3, "runs": 12, "noise": 0.005},
    "1-D": {"count": 3, "runs": 16, "ndim": 1, "width": 0.008},
    "3-D": {"count": 3, "runs": 12, "ndim": 3, "width": 0.04},
    "mesh": {"count": 4, "runs": 12, "mesh": True},
    "periodic": {"count": 3, "runs": 16, "periodic": True},
    "time series": {"count": 4, "runs": 5, "times": 7},
}


def swarm(kind, seed):
    """One study of a kind, whose features and runs the seed draws."""
    return _swarm(np.random.default_rng([seed, *kind.encode()]), seed, **KINDS[kind])


def _swarm(rng, seed, count, runs, parameters=2, ndim=2, times=0, noise=0.0, background=False, **options):
    nodes = {1: 600, 2: 96, 3: 32}[ndim]
    axis = (np.arange(nodes) + 0.5) / nodes
    domain = bc.Grid(*[axis] * ndim, period=1 if options.get("periodic") else None)
    if options.get("mesh"):
        domain = bc.Mesh(domain.points + rng.uniform(-0.4, 0.4, domain.points.shape) / nodes, domain.volumes)
    ranges = dict.fromkeys([*"abc"[: parameters - 1], "time"], (0.0, 1.0))
    features = [_feature(rng, domain, parameters, index, **options) for index in range(count)]

    def solve(**run):
        point = np.array(list(run.values()))
        field = sum(feature(point) for feature in features)
        if background:
            x, y = domain.points.T
            field += 2 + 0.5 * point[0] * x + 0.3 * (1 + point[-1]) * np.sin(3 * y + x)
        return field.reshape(domain.shape)

    design = series_runs(ranges, times, runs, 4, seed) if times else scattered_runs(ranges, runs, 16, seed)
    study = bc.datasets.Problem(domain, "u", ranges, solve, *design)
    study.train_fields += noise * rng.standard_normal(study.train_fields.shape)
    return study


def _feature(rng, domain, parameters, index, width=0.022, profiles=("blob",), **options):
    """A function from the parameters to one feature's field."""
    path, profile = (
        _path(rng, domain, parameters, options.get("wavy")),
        PROFILES[profiles[index % len(profiles)]],
    )
    variety = 0 if options.get("equal") else 1
    size, height = width * (1 + variety * rng.uniform(-0.2, 0.3)), 1 + variety * rng.uniform(-0.5, 0.5)
    swelling, growth = variety * rng.uniform(-0.25, 0.25, (2, parameters))
    sign, angle = (-1) ** index if options.get("signed") else 1, rng.uniform(0, np.pi)
    fades = [
        lambda t: 1,
        lambda t: np.clip(2 * t - 0.5, 0, None) ** 2 / 1.5,
        lambda t: 1 - t,
        lambda t: np.exp(-4 * t),
    ]
    fade = fades[index % 4 if options.get("fading") else 0]

    def field(point):
        offsets = shortest_offsets(domain.points - path(point), period_lengths(domain.period, domain.ndim))
        if options.get("ellipses"):
            turned = (offsets @ [1, 1j]) * np.exp(1j * (angle + 1.2 * point[-1]))
            offsets = np.column_stack([turned.real / 1.7, turned.imag * 1.1])
        radius = np.linalg.norm(offsets, axis=1) / (size * (1 + swelling @ (point - 0.5)))
        return sign * height * fade(point[-1]) * (1 + growth @ (point - 0.5)) * profile(radius)

    return field


def _path(rng, domain, parameters, wavy):
    """A curved path across the box, or more than once round a periodic one. Time moves it most."""
    linear = rng.normal(size=(domain.ndim, parameters)) * np.append(np.full(parameters - 1, 0.4), 1)
    quadratic = 0.4 * rng.normal(size=(domain.ndim, parameters))
    phases = rng.uniform(0, 2 * np.pi, domain.ndim)

    def raw(point):
        return (
            linear @ point
            + point[-1] * (quadratic @ point)
            + bool(wavy) * 0.4 * np.sin(5 * point[-1] + point[0] + phases)
        )

    places = np.array([*map(raw, rng.random((200, parameters)))])
    span = rng.uniform(0.4, 0.72, domain.ndim) * (2 if domain.period else 1)
    start = 0.14 + rng.random(domain.ndim) * (0.72 - span)
    return partial(
        lambda low, scale, point: start + (raw(point) - low) * scale,
        places.min(axis=0),
        span / np.ptp(places, axis=0),
    )
