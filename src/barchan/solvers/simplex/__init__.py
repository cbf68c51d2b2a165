"""Exact transport for the squared Euclidean cost, by a network simplex run from coarse to fine."""

from barchan.solvers.simplex.solve import solve_balanced

__all__ = ["solve_balanced"]
