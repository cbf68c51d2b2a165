"""Smooth functions of the parameters, in coordinates in which an optimiser makes quick progress."""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.surrogate.gaussian_process import GaussianProcess, Hyperparameters

MOST_INDUCING_POINTS = 500


class WhitenedProcess:
    """D functions that share a Gaussian-process prior, as variables for an optimiser.

    The functions are `mean + process.covariances(params) @ mixing @ weights`, and a priori the weights are
    independent. Each variable is a weight times the root of its curvature in the loss plus the penalty.

    Parameters
    ----------
    params : array of shape (P, Q)
        The first `MOST_INDUCING_POINTS` of these are the inducing points.
    prior : Hyperparameters
    values : array of shape (P, D)
        Where the functions start.
    curvature, stiffness : arrays of shape (D,)
        The loss's curvature in each value, and the penalty on each squared weight.
    ridge : float
        The start is smoothed by this many times the penalty.
    """

    def __init__(
        self,
        params: Floats,
        prior: Hyperparameters,
        values: Floats,
        curvature: Floats,
        stiffness: Floats,
        ridge: float,
    ) -> None:
        self.process, self.mean = GaussianProcess(params[:MOST_INDUCING_POINTS], prior), values.mean(axis=0)
        cross, self.mixing = self.process.covariances(params), self.process.whitening()
        if len(params) > MOST_INDUCING_POINTS:
            self.mixing = self.mixing @ np.linalg.svd(cross @ self.mixing, full_matrices=False)[2].T
        features = cross @ self.mixing
        in_loss = np.outer(np.square(features).sum(axis=0), curvature)
        steps = (in_loss + stiffness) ** -0.5
        weights = features.T @ (values - self.mean) * curvature / (in_loss + ridge * stiffness)
        self.start = (weights / steps).astype(np.float32).ravel()
        self._features, self._steps = features.astype(np.float32), steps.astype(np.float32)
        self._penalties = (stiffness * steps**2).astype(np.float32).ravel()
        self._mean = self.mean.astype(np.float32)

    def weights(self, variables: Floats) -> Floats:
        """The weights (r, D) that these variables stand for."""
        return variables.reshape(self._steps.shape) * self._steps

    def values(self, variables: Floats) -> Floats:
        """The functions (P, D) at the training parameters."""
        return self._features @ self.weights(variables) + self._mean

    def pull_back(self, variables: Floats, by_values: Floats) -> tuple[float, Floats]:
        """The penalty, and its gradient plus that of a loss whose gradient in the values is `by_values`."""
        pull = self._penalties * variables
        return float(pull @ variables) / 2, pull + (self._features.T @ by_values * self._steps).ravel()
