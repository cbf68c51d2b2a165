"""Ordering P clouds so that particles of one index follow each other (eqs. 10 to 12)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from barchan.runtime.arrays import Floats, Integers, checked_count, finite_array
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import parallel_map
from barchan.runtime.progress import task
from barchan.solvers.simplex import solve_balanced
from barchan.storage import stored


@stored("matching", "clouds orders")
@dataclass(frozen=True, eq=False)
class Matching:
    """P clouds of N particles, reordered so that `clouds[:, n]` is the trajectory of particle n.

    Attributes
    ----------
    clouds : array of shape (P, N, d)
    orders : array of shape (P, N)
        Where each particle stood in the clouds as given.
    """

    clouds: Floats
    orders: Integers

    @classmethod
    def of(cls, clouds: Floats, orders: Integers) -> "Matching":
        """The matching that puts `clouds` in these orders."""
        return cls(np.take_along_axis(clouds, orders[..., None], axis=1), orders)

    @property
    def cost(self) -> float:
        """The squared distances between matched particles, summed over all pairs of clouds (eq. 11)."""
        return len(self.clouds) * float(np.square(self.clouds - self.clouds.mean(axis=0)).sum())

    @cached_property
    def lower_bound(self) -> float:
        """The cost if each pair of clouds could have its own best assignment. No matching costs less.

        It takes P (P - 1) / 2 assignments, so it is computed when first read.
        """

        def least_cost(pair: tuple[Floats, Floats]) -> float:
            return np.square(pair[0] - pair[1][assign(*pair)]).sum()

        return float(sum(parallel_map(least_cost, list(combinations(self.clouds, 2)), -1, "Bounding")))


def checked_clouds(clouds: ArrayLike) -> Floats:
    """Clouds as an array of shape (P, N, d)."""
    stack = finite_array(clouds, "clouds")
    if stack.ndim != 3 or not stack.size:
        raise InputError(f"clouds must have shape (P, N, d), with d = 1 on a line, not {stack.shape}.")
    return stack


def assign(source: ArrayLike, target: ArrayLike) -> Integers:
    """The order of `target` (N, d) that has the least summed squared distance from `source` (N, d).

    Examples
    --------
    >>> from barchan.surrogate.matched import assign
    >>> assign([[0, 0], [0, 5]], [[1, 5], [1, 0]]).tolist()
    [1, 0]
    """
    source, target = finite_array(source, "source"), finite_array(target, "target")
    if source.ndim != 2 or source.shape != target.shape or not source.size:
        raise InputError(f"Give two clouds of one shape (N, d), not {source.shape} and {target.shape}.")
    masses = np.full(len(source), 1 / len(source))
    plan = solve_balanced(source, masses, target, masses)
    # An exact plan between equal masses is a permutation, but for arcs that carry rounding errors.
    whole = plan.flows > masses[0] / 2
    return plan.columns[whole][np.argsort(plan.rows[whole])]


def match(clouds: ArrayLike, *, tol: float = 1e-3, max_iter: int = 50) -> Matching:
    """Match clouds by alternating exact assignments.

    The cost is P times the summed squared distance to the mean cloud, so assigning one cloud to the
    mean of the others can only lower it. On a line, where it sorts, and for two clouds the result
    is the optimum; otherwise the problem is NP-hard, and `lower_bound` says how much could be left.

    Parameters
    ----------
    clouds : array of shape (P, N, d)
    tol, max_iter : float, int
        Stop when a sweep over the clouds gains less than this share of the cost of their shapes
        (that of their centres is the same for any matching), or after this many sweeps.

    Examples
    --------
    >>> from barchan.surrogate.matched import match
    >>> matching = match([[[0, 0], [0, 5]], [[1, 5], [1, 0]], [[2, 0], [2, 5]]])
    >>> matching.clouds[:, 0].tolist(), matching.cost, matching.lower_bound
    ([[0.0, 0.0], [1.0, 0.0], [2.0, 0.0]], 12.0, 12.0)
    """
    stack = checked_clouds(clouds)
    checked_count(max_iter, "max_iter", 1)
    if stack.shape[2] == 1:
        return Matching.of(stack, stack[..., 0].argsort(axis=1, kind="stable"))
    shapes = stack - stack.mean(axis=1, keepdims=True)
    orders = np.tile(np.arange(stack.shape[1]), (len(stack), 1))
    # The first sweep adds the clouds one by one, so that no unmatched cloud blurs the mean.
    placed = np.zeros_like(shapes)
    placed[0], cost = shapes[0], np.inf
    with task("Matching", None):
        for sweep in range(max_iter if len(stack) > 2 else 1):
            others = placed.sum(axis=0)
            for index in range(0 if sweep else 1, len(stack)):
                others -= placed[index]
                orders[index] = assign(others / (len(stack) - 1 if sweep else index), shapes[index])
                placed[index] = shapes[index, orders[index]]
                others += placed[index]
            before, cost = cost, Matching(placed, orders).cost
            if before - cost <= tol * cost:
                break
    return Matching.of(stack, orders)
