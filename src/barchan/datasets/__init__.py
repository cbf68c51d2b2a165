"""Studies with known answers, to try the estimators on."""

from barchan.datasets.atmosphere import plume
from barchan.datasets.collider import jets
from barchan.datasets.finite_elements import heat, mass_transfer
from barchan.datasets.laser import hot_spot
from barchan.datasets.problem import Problem
from barchan.datasets.shapes import ellipses
from barchan.datasets.vortices import vortex_pair

__all__ = ["Problem", "ellipses", "heat", "hot_spot", "jets", "mass_transfer", "plume", "vortex_pair"]
