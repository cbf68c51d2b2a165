"""A Gaussian process conditioned on a set of points."""

from functools import cached_property

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.surrogate.gaussian_process.covariance import QUADRATIC, Hyperparameters, covariances, warp_inputs

# Relative to the largest covariance or eigenvalue, smaller ones are lost in rounding.
_ROUNDING = 1e-13


class GaussianProcess:
    """A process of unit variance that is observed at `points` (P, Q) of the unit cube."""

    def __init__(self, points: Floats, hyperparameters: Hyperparameters) -> None:
        self.hyperparameters, self._packed = hyperparameters, hyperparameters.packed()
        self.inputs = warp_inputs(points, self._packed)

    def covariances(self, queries: Floats) -> Floats:
        """The prior covariances (M, P) between `queries` (M, Q) and the points."""
        return covariances(warp_inputs(queries, self._packed), self.inputs, self._packed)

    def gram(self) -> Floats:
        """The prior covariance (P, P) of the noisy values at the points."""
        matrix = covariances(self.inputs, self.inputs, self._packed)
        noise, trend = np.exp([self.hyperparameters.log_noise, self.hyperparameters.log_trend])
        matrix.flat[:: len(matrix) + 1] += noise + _ROUNDING * trend
        return matrix

    @cached_property
    def cholesky(self) -> Floats:
        """The lower factor of `gram`, with as much more noise as rounding makes necessary."""
        from scipy.linalg.lapack import dpotrf

        matrix, jitter = self.gram(), _ROUNDING
        while (result := dpotrf(matrix, lower=True))[1] and jitter < 1:
            matrix.flat[:: len(matrix) + 1] *= 1 + jitter
            jitter *= 10
        return result[0]

    def solve(self, values: Floats) -> Floats:
        """The coefficients (P, D) on `covariances` that give the posterior mean for `values` (P, D)."""
        from scipy.linalg.lapack import dpotrs

        return dpotrs(self.cholesky, values, lower=True)[0]

    def explained(self, queries: Floats) -> Floats:
        """A matrix E (P, M) such that the observations lower the covariance at `queries` by E'E."""
        from scipy.linalg.lapack import dtrtrs

        return dtrtrs(self.cholesky, self.covariances(queries).T, lower=True)[0]

    def variance(self, queries: Floats) -> Floats:
        """The posterior variance (M,) at `queries` (M, Q), without noise."""
        known, squares = self.hyperparameters, np.square(warp_inputs(queries, self._packed))
        prior = np.square(np.exp(-2 * known.log_lengths) @ squares) if known.family == QUADRATIC else 1
        prior = prior + np.exp(known.log_trend) * (1 + squares.sum(axis=0))
        return np.maximum(prior - np.square(self.explained(queries)).sum(axis=0), 0)

    def whitening(self) -> Floats:
        """A matrix W (P, r) such that `covariances(queries) @ W @ z` is a prior draw if z is white noise."""
        variances, vectors = np.linalg.eigh(covariances(self.inputs, self.inputs, self._packed))
        kept = variances > _ROUNDING * variances[-1]
        return vectors[:, kept] / np.sqrt(variances[kept])
