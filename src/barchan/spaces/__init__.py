"""Wasserstein and Hellinger-Kantorovich geometry behind one interface."""

from barchan.spaces.convolutional import convolutional_barycenter
from barchan.spaces.energy_mover import EnergyMover
from barchan.spaces.geodesic import Geodesic
from barchan.spaces.gradient import Gradient
from barchan.spaces.hellinger_kantorovich import HellingerKantorovich
from barchan.spaces.matrix import solve
from barchan.spaces.space import Space
from barchan.spaces.tangent import Tangent
from barchan.spaces.transport import Transport
from barchan.spaces.wasserstein import Wasserstein

__all__ = [
    "EnergyMover",
    "Geodesic",
    "Gradient",
    "HellingerKantorovich",
    "Space",
    "Tangent",
    "Transport",
    "Wasserstein",
    "convolutional_barycenter",
    "solve",
]
