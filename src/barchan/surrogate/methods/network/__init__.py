"""A small neural field over the coordinates and the parameters."""

from barchan.surrogate.methods.network.field import NeuralField
from barchan.surrogate.methods.network.method import candidates, fit_neural_field

__all__ = ["NeuralField", "candidates", "fit_neural_field"]
