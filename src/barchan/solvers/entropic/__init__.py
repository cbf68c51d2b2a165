"""Entropic transport in both geometries, by Sinkhorn's iteration."""

from barchan.solvers.entropic.solve import LARGEST_PROBLEM, entropic_optimum, solve_entropic

__all__ = ["LARGEST_PROBLEM", "entropic_optimum", "solve_entropic"]
