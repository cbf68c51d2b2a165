"""Exact transport by a network simplex: from coarse to fine between points, or on a matrix of costs."""

from barchan.solvers.simplex.matrices import solve_matrix
from barchan.solvers.simplex.solve import solve_balanced

__all__ = ["solve_balanced", "solve_matrix"]
