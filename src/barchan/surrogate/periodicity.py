"""Finding periodic axes that the user has not declared, from snapshots that run on across opposite faces."""

import numpy as np

from barchan.geometry import Domain
from barchan.geometry.extent import rounding
from barchan.runtime.arrays import Floats, Integers

# A second difference across the seam takes this many layers of nodes at each face, if the last repeats.
_LAYERS = 4
# Of squared differences across a seam: how far they may exceed, or fall short of, those beside it.
_ROUGHER, _FLATTER = 4.0, 0.05
# Neighbouring layers of a resolved field are correlated by at least this, and those of noise are not.
_CORRELATED = 0.7
# Faces that vary by less than this share of the field's range show nothing crossing them.
_QUIET = 0.02
# This many snapshots are evidence enough.
_SNAPSHOTS = 200


def with_detected_period(domain: Domain, values: Floats) -> Domain:
    """The domain, periodic along each axis across whose ends the snapshots `values` (P, n, C) run on.

    A period that was declared is left as it is. Opposite faces must have matching layers of nodes.
    """
    if domain.period:
        return domain
    values = values[:: -(-len(values) // _SNAPSHOTS)]
    period = tuple(_period_along(domain.points, axis, values) for axis in range(domain.ndim))
    return domain.with_period(period) if any(period) else domain


def _period_along(points: Floats, axis: int, values: Floats) -> float | None:
    tolerance = rounding(points).max()
    low, high = (_layers(points, axis, sign, tolerance) for sign in (1, -1))
    layers, across = high[::-1] + low, np.delete(points, axis, axis=1)
    if len({len(layer) for layer in layers}) > 1 or not len(low[-1]):
        return None
    places = points[[layer[0] for layer in layers], axis]
    if places[0] <= places[-1] or np.ptp(across[np.array(layers)], axis=0).max(initial=0) > tolerance:
        return None
    stack = np.array([values[:, layer].astype(np.float64) for layer in layers])
    stack -= stack.mean(axis=1, keepdims=True)
    if abs(stack[_LAYERS]).max() <= _QUIET * np.ptp(values):
        return None
    span, steps = np.ptp(places), np.diff(places)
    if _runs_on(stack[1:-1]):
        return float(span + (steps[_LAYERS - 2] + steps[_LAYERS]) / 2)
    repeats = _energy(stack[_LAYERS] - stack[_LAYERS - 1]) < _FLATTER * _energy(stack[1] - stack[2])
    # On either side of a mirror, which is no seam, the layers are equal too.
    is_mirror = _energy(stack[_LAYERS + 1] - stack[_LAYERS - 2]) < _FLATTER * _energy(stack[1] - stack[2])
    return float(span) if repeats and not is_mirror and _runs_on(stack[[0, 1, 2, 4, 5, 6]]) else None


def _layers(points: Floats, axis: int, sign: int, tolerance: float) -> list[Integers]:
    """The nodes of the layers from one face inwards, each in the order of its other coordinates."""
    depths = sign * points[:, axis]
    layers: list[Integers] = []
    for _ in range(_LAYERS):
        nodes = np.flatnonzero((depths <= depths.min() + tolerance) & (depths < np.inf))
        keys = np.rint(points[nodes] / (100 * tolerance))
        keys[:, axis] = 0
        layers.append(nodes[np.lexsort(keys.T)])
        depths[nodes] = np.inf
    return layers


def _runs_on(layers: Floats) -> bool:
    """Whether layers (6, P, m, C) change across the middle as they do beside it: no rougher or flatter."""
    first, second = ([_energy(each) for each in np.diff(layers, order, axis=0)] for order in (1, 2))
    return (
        second[1] + second[2] <= _ROUGHER * (second[0] + second[3])
        and first[2] > _FLATTER * (first[1] + first[3]) / 2
        and first[2] < (1 - _CORRELATED) * _energy(layers[2:4])
    )


def _energy(values: Floats) -> float:
    return float(np.square(values).sum())
