"""Studies with known answers, to try the estimators on."""

from barchan.datasets.advection import periodic_blob, slotted_disc, swarm, vortex_street
from barchan.datasets.atmosphere import plume
from barchan.datasets.collider import jets
from barchan.datasets.euler import shock_bubble
from barchan.datasets.finite_elements import heat, mass_transfer
from barchan.datasets.inviscid_burgers import burgers
from barchan.datasets.laser import hot_spot
from barchan.datasets.problem import Problem
from barchan.datasets.shapes import ellipses
from barchan.datasets.shocks import shock_reflection, sod_tube
from barchan.datasets.vortices import vortex_pair

__all__ = [
    "Problem",
    "burgers",
    "ellipses",
    "heat",
    "hot_spot",
    "jets",
    "mass_transfer",
    "periodic_blob",
    "plume",
    "shock_bubble",
    "shock_reflection",
    "slotted_disc",
    "sod_tube",
    "swarm",
    "vortex_pair",
    "vortex_street",
]
