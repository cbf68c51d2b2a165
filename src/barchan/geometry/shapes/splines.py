"""Smooth displacements of all space, from those of a few control points."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers

# Control points that coincide must not make the system singular. This moves none by a visible amount.
JITTER = 1e-11
_ROWS_AT_ONCE = 4096


def similarity(points: Floats, controls: Floats, length: float) -> Floats:
    """(k, m) the Matérn 3/2 kernel. Over distances well below `length` it is the cubic spline's."""
    from scipy.spatial.distance import cdist

    distances = cdist(points / length, controls / length)
    return (1 + distances) * np.exp(-distances)


def interpolate(controls: Floats, values: Floats, points: Floats, length: float) -> Floats:
    """The smoothest function with `values` (m, ...) at the `controls` (m, d), at `points` (k, d)."""
    gram = similarity(controls, controls, length) + JITTER * np.eye(len(controls))
    weights = np.linalg.solve(gram, values.reshape(len(values), -1))
    blocks = np.array_split(points, -(-len(points) // _ROWS_AT_ONCE))
    result = np.concatenate([similarity(block, controls, length) @ weights for block in blocks])
    return result.reshape(len(points), *values.shape[1:])


def spread_out(points: Floats, count: int) -> Integers:
    """Up to `count` of the `points`, each as far as can be from those before it."""
    chosen: list[int] = []
    gaps = np.full(len(points), np.inf)
    while len(chosen) < count and gaps.max() > 0:
        chosen.append(int(gaps.argmax()))
        np.minimum(gaps, np.square(points - points[chosen[-1]]).sum(axis=1), out=gaps)
    return np.array(chosen, dtype=int)
