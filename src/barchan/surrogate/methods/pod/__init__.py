"""Proper orthogonal decomposition, with a Gaussian process on the coefficients."""

from barchan.surrogate.methods.pod.method import candidates

__all__ = ["candidates"]
