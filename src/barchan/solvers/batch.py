"""Many small problems in one kernel call.

A small solve lasts about as long as a thread takes to get the interpreter lock back, so threads that solve
them one by one mostly wait. Only plain cases are solved here, and to the same bits as by the entry points.
"""

import math
from collections.abc import Sequence

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import inline, kernel
from barchan.solvers.forest.dense import solve_dense
from barchan.solvers.forest.solve import LARGEST_GAP, box_diagonal, starts_from_wasserstein
from barchan.solvers.simplex.clouds import solve_clouds
from barchan.solvers.solution import Fields, Solution

Problem = tuple[Floats, Floats, Floats, Floats]

_MOST_COORDINATES = 1200


def is_small(source_points: Floats, target_points: Floats) -> bool:
    """Whether a batch takes this pair. On a line a sort is quicker."""
    if source_points.shape[1] == 1 or not (source_points.size and target_points.size):
        return False
    return source_points.size + target_points.size <= _MOST_COORDINATES


def solve_batch(problems: Sequence[Problem], kappa: float) -> list[Solution | None]:
    """The exact solution of each small (x, a, y, b), or None where it must be left to an entry point.

    Infinite `kappa` means balanced transport.
    """
    # Orient each pair as `solve_unbalanced` does, with the larger measure as the source.
    flips = [kappa < math.inf and len(a) < len(b) for _, a, _, b in problems]
    arrays = [each[2:] + each[:2] if flip else each for each, flip in zip(problems, flips, strict=True)]
    points = [cloud for problem in arrays for cloud in problem[::2]]
    masses = np.concatenate([each for problem in arrays for each in problem[1::2]])
    packed = np.concatenate(points), masses, np.cumsum([0, *map(len, points)]), np.zeros(1, np.bool_)
    found = _balanced(*packed) if kappa == math.inf else _unbalanced(*packed, kappa)
    solutions = [Solution(*fields) if fields[-1] < LARGEST_GAP else None for fields in found]
    return [
        each and (each.transposed() if flip else each) for each, flip in zip(solutions, flips, strict=True)
    ]


@inline
def _problem(points: Floats, masses: Floats, starts: Integers, k: int) -> Problem:
    first, middle, last = starts[2 * k], starts[2 * k + 1], starts[2 * k + 2]
    return points[first:middle], masses[first:middle], points[middle:last], masses[middle:last]


@kernel
def _balanced(points: Floats, masses: Floats, starts: Integers, stop: Booleans) -> list[Fields]:
    found = []
    for k in range(len(starts) // 2):
        x, a, y, b = _problem(points, masses, starts, k)
        found.append(solve_clouds(x, a, y, b, stop))
    return found


@kernel
def _unbalanced(
    points: Floats, masses: Floats, starts: Integers, stop: Booleans, kappa: float
) -> list[Fields]:
    found, no_arcs = [], np.zeros((2, 0), np.int64)
    for k in range(len(starts) // 2):
        x, a, y, b = _problem(points, masses, starts, k)
        if starts_from_wasserstein(kappa, box_diagonal(x, a, y, b), len(a) + len(b)):
            found.append((starts, starts, a, a, a, 0.0, np.inf))
        else:
            found.append(solve_dense(x, a, y, b, kappa, no_arcs, stop))
    return found
