"""Weighted means within groups of particles."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.solvers.solution import Solution


def pooled(groups: Integers, weights: Floats, values: Floats, count: int = 0) -> tuple[Floats, Floats]:
    """Each group's total weight, and its weighted mean of the (n, d) values; zeros where it has no weight."""
    totals = np.bincount(groups, weights, count).astype(float, copy=False)
    shares = weights / np.where(totals > 0, totals, 1)[groups]
    return totals, np.stack([np.bincount(groups, shares * column, count) for column in values.T], axis=1)


def barycentric_projection(plan: Solution, targets: Floats) -> Floats:
    """(n, d) the mean of the (m, d) `targets` to which a plan sends each source; zero if it sends nothing."""
    return pooled(plan.rows, plan.flows, targets[plan.columns], len(plan.source_potential))[1]
