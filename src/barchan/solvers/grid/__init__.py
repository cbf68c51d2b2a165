"""W2 between images on rectilinear grids, in near-linear time and with a certified error."""

from barchan.solvers.grid.solve import solve_on_grids

__all__ = ["solve_on_grids"]
