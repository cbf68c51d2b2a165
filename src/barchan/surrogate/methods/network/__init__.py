"""A small neural field over the coordinates and the parameters."""

from barchan.surrogate.methods.network.method import candidates

__all__ = ["candidates"]
