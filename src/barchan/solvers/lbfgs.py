"""L-BFGS in float32 for a fixed number of steps. SciPy's costs more a step than our objectives do."""

from collections.abc import Callable

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import vector_kernel
from barchan.solvers.dot import dot

_MEMORY = 6
_SUFFICIENT_DECREASE = 1e-4
_MOST_BACKTRACKS = 12


def lbfgs(objective: Callable[[Floats], tuple[float, Floats]], start: Floats, steps: int) -> Floats:
    """Lower `objective`, which returns a value and a gradient, and whose curvature should be near one.

    Every step lowers the value, so the result is never worse than `start`; it need not be a minimum.
    """
    point = start
    value, gradient = objective(point)
    moves, changes = np.zeros((2, _MEMORY, len(point)), dtype=np.float32)
    curvatures, stored = np.zeros(_MEMORY), 0
    for _ in range(steps):
        move = _direction(gradient, moves, changes, curvatures, stored)
        for _ in range(_MOST_BACKTRACKS):
            trial = point + move
            trial_value, trial_gradient = objective(trial)
            if trial_value < value + _SUFFICIENT_DECREASE * min(float(move @ gradient), 0):
                break
            move *= 0.3
        else:
            break
        change = trial_gradient - gradient
        if (curvature := move @ change) > 0:
            slot = stored % _MEMORY
            moves[slot], changes[slot], curvatures[slot] = move, change, curvature
            stored += 1
        point, value, gradient = trial, trial_value, trial_gradient
    return point


@vector_kernel
def _update(vector: Floats, keep: float, addition: Floats, factor: float) -> None:
    for index in range(len(vector)):
        vector[index] = np.float32(keep) * vector[index] + np.float32(factor) * addition[index]


@vector_kernel
def _direction(gradient: Floats, moves: Floats, changes: Floats, curvatures: Floats, stored: int) -> Floats:
    """The two-loop recursion over the last `stored` moves and changes of gradient."""
    direction = gradient.copy()
    shares = np.empty(_MEMORY)
    oldest, scale = max(stored - _MEMORY, 0), 0.05
    for step in range(stored - 1, oldest - 1, -1):
        slot = step % _MEMORY
        shares[slot] = dot(moves[slot], direction) / curvatures[slot]
        _update(direction, 1.0, changes[slot], -shares[slot])
        if step == stored - 1:
            scale = curvatures[slot] / dot(changes[slot], changes[slot])
    _update(direction, -scale, gradient, 0.0)
    for step in range(oldest, stored):
        slot = step % _MEMORY
        _update(direction, 1.0, moves[slot], -shares[slot] - dot(changes[slot], direction) / curvatures[slot])
    return direction
