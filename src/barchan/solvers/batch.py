"""Many small problems in one kernel call.

A small solve lasts about as long as a thread takes to get the interpreter lock back, so threads that solve
them one by one mostly wait. Only plain cases are solved here, and to the same bits as by the entry points.
Each function takes problems (x, a, y, b), and returns None for any that must be left to an entry point.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.jit import inline, kernel
from barchan.solvers.forest.dense import solve_dense
from barchan.solvers.forest.solve import box_diagonal, starts_from_wasserstein
from barchan.solvers.ground import SMALLEST_COST, Ground, simplified
from barchan.solvers.simplex.clouds import solve_clouds
from barchan.solvers.simplex.greedy import solve_stored
from barchan.solvers.simplex.matrix import dense_matrix
from barchan.solvers.simplex.small import from_matrix, matrix_problem
from barchan.solvers.simplex.solve import MATRIX_DIMENSIONS, suits_small_matrix
from barchan.solvers.solution import LARGEST_GAP, Fields, Solution

Problem = tuple[Floats, Floats, Floats, Floats]
Solutions = list[Solution | None]

_MOST_COORDINATES = 1200


def is_small(source_points: Floats, target_points: Floats) -> bool:
    """Whether a batch takes this pair. On a line a sort is quicker."""
    if source_points.shape[1] == 1 or not (source_points.size and target_points.size):
        return False
    return source_points.size + target_points.size <= _MOST_COORDINATES


def balanced_batch(problems: Sequence[Problem], ground: Ground | None) -> Solutions:
    """As `solve_balanced`."""
    solutions: Solutions = [None] * len(problems)
    if problems[0][0].shape[1] >= MATRIX_DIMENSIONS:
        return solutions
    quadratic = [k for k, (x, _, y, _) in enumerate(problems) if not (ground and simplified(x, y, ground))]
    for k, solution in zip(quadratic, _run(_quadratic, [problems[k] for k in quadratic], 0), strict=True):
        solutions[k] = solution
    if ground:
        others = [
            k for k in sorted({*range(len(problems))} - {*quadratic}) if suits_small_matrix(*problems[k][::2])
        ]
        for k, solution in zip(others, matrix_batch([problems[k] for k in others], ground), strict=True):
            solutions[k] = solution if solution and solution.cost > SMALLEST_COST else None
    return solutions


def matrix_batch(problems: Sequence[Problem], ground: Ground, radius: float = 0.0) -> Solutions:
    """As `solve_by_matrix`."""
    return _run(_by_matrix, problems, 1, *ground, radius)


def unbalanced_batch(problems: Sequence[Problem], kappa: float, periods: Floats) -> Solutions:
    """As `solve_unbalanced`."""
    return _run(_unbalanced, problems, -1, kappa, periods)


def _run(solve: Callable[..., list[Fields]], problems: Sequence[Problem], way: int, *rest: Any) -> Solutions:
    """Pack the problems for a kernel, with the smaller measure first (`way` 1), last (-1) or as it is (0)."""
    if not problems:
        return []
    flips = [way * len(a) > way * len(b) for _, a, _, b in problems]
    arrays = [each[2:] + each[:2] if flip else each for each, flip in zip(problems, flips, strict=True)]
    points = [cloud for problem in arrays for cloud in problem[::2]]
    masses = np.concatenate([each for problem in arrays for each in problem[1::2]])
    found = solve(np.concatenate(points), masses, np.cumsum([0, *map(len, points)]), np.zeros(1, bool), *rest)
    solutions = (Solution(*each) if each[6] < LARGEST_GAP and each[5] < np.inf else None for each in found)
    return [each.transposed() if each and flip else each for each, flip in zip(solutions, flips, strict=True)]


@inline
def _problem(points: Floats, masses: Floats, starts: Integers, k: int) -> Problem:
    first, middle, last = starts[2 * k], starts[2 * k + 1], starts[2 * k + 2]
    return points[first:middle], masses[first:middle], points[middle:last], masses[middle:last]


@kernel
def _quadratic(points: Floats, masses: Floats, starts: Integers, stop: Booleans) -> list[Fields]:
    found = []
    for k in range(len(starts) // 2):
        x, a, y, b = _problem(points, masses, starts, k)
        found.append(solve_clouds(x, a, y, b, None, stop))
    return found


@kernel
def _by_matrix(
    points: Floats, masses: Floats, starts: Integers, stop: Booleans, p: float, periods: Floats, radius: float
) -> list[Fields]:
    found = []
    for k in range(len(starts) // 2):
        x, a, y, b = _problem(points, masses, starts, k)
        costs, supply, demand, i, j = matrix_problem(x, a, y, b, p, periods, radius)
        if costs.size:
            found.append(from_matrix(solve_stored(dense_matrix(costs), supply, demand, stop), i, a, j, b))
        else:
            found.append((i, j, a, a, b, 0.0, np.inf))
    return found


@kernel
def _unbalanced(
    points: Floats, masses: Floats, starts: Integers, stop: Booleans, kappa: float, periods: Floats
) -> list[Fields]:
    found, no_arcs = [], np.zeros((2, 0), np.int64)
    for k in range(len(starts) // 2):
        x, a, y, b = _problem(points, masses, starts, k)
        if starts_from_wasserstein(kappa, box_diagonal(x, a, y, b), len(a) + len(b)):
            found.append((starts, starts, a, a, a, 0.0, np.inf))
        else:
            found.append(solve_dense(x, a, y, b, kappa, periods, no_arcs, stop))
    return found
