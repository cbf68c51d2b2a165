"""Many small problems in one kernel call.

A small solve lasts about as long as a thread takes to get the interpreter lock back, so threads that solve
them one by one mostly wait. Only plain cases are solved here, and to the same bits as by the front doors.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import kernel
from barchan.solvers.forest.dense import solve_dense
from barchan.solvers.forest.solve import LARGE_KAPPA, LARGEST_GAP, span
from barchan.solvers.simplex.clouds import solve_clouds
from barchan.solvers.solution import Solution

Problem = tuple[Floats, Floats, Floats, Floats]

_MOST_COORDINATES = 1200


def is_small(source_points: Floats, target_points: Floats) -> bool:
    """Whether a batch takes this pair. On a line a sort is quicker."""
    if source_points.shape[1] == 1 or not (source_points.size and target_points.size):
        return False
    return source_points.size + target_points.size <= _MOST_COORDINATES


def solve_batch(problems: Sequence[Problem], kappa: float) -> list[Solution | None]:
    """The exact solution of each small (x, a, y, b), or None where it must be left to a front door.

    Infinite `kappa` means balanced transport.
    """
    points = [cloud for problem in problems for cloud in problem[::2]]
    masses = np.concatenate([each for problem in problems for each in problem[1::2]])
    packed = np.concatenate(points), masses, np.cumsum([0, *map(len, points)]), np.zeros(1, np.bool_)
    found = _balanced(*packed) if kappa == math.inf else _unbalanced(*packed, kappa)
    return [Solution(*fields) if done else None for done, fields in found]


@kernel
def _balanced(points: Floats, masses: Floats, starts: Integers, stop: Booleans) -> list[Any]:
    found = []
    for k in range(0, len(starts) - 1, 2):
        first, middle, last = starts[k], starts[k + 1], starts[k + 2]
        x, a, y, b = points[first:middle], masses[first:middle], points[middle:last], masses[middle:last]
        result = solve_clouds(x, a, y, b, stop)
        found.append((result[7] and result[5] < np.inf, result[:7]))
    return found


@kernel
def _unbalanced(points: Floats, masses: Floats, starts: Integers, stop: Booleans, kappa: float) -> list[Any]:
    found, no_arcs = [], np.zeros((2, 0), np.int64)
    for k in range(0, len(starts) - 1, 2):
        first, middle, last = starts[k], starts[k + 1], starts[k + 2]
        x, a, y, b = points[first:middle], masses[first:middle], points[middle:last], masses[middle:last]
        flip = len(a) < len(b)
        x, a, y, b = (y, b, x, a) if flip else (x, a, y, b)
        if kappa > LARGE_KAPPA * span(x, a, y, b) * (last - first) ** 0.25:
            found.append((False, (starts, starts, a, a, a, 0.0, 0.0)))
            continue
        i, j, flows, f, g, cost, gap = solve_dense(x, a, y, b, kappa, no_arcs, stop)
        i, j, f, g = (j, i, g, f) if flip else (i, j, f, g)
        found.append((gap < LARGEST_GAP, (i, j, flows, f, g, cost, gap)))
    return found
