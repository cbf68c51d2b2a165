"""Smooth functions of the parameters, in coordinates in which an optimiser makes quick progress."""

from collections.abc import Sequence

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.surrogate.gaussian_process import GaussianProcess, Hyperparameters

MOST_INDUCING_POINTS = 500


class WhitenedProcesses:
    """G groups of D functions, each group with a Gaussian-process prior, as variables for an optimiser.

    A group's functions are `mean + process.covariances(params) @ mixing @ weights`, and a priori the weights
    are independent. Each variable is a weight times the root of its curvature in the loss plus the penalty.

    Parameters
    ----------
    params : array of shape (P, Q)
        The first `MOST_INDUCING_POINTS` of these are the inducing points.
    priors : sequence of G Hyperparameters
    values : array of shape (G, P, D)
        Where the functions start.
    curvature, stiffness : arrays of shape (G, D)
        The loss's curvature in each value, and the penalty on each squared weight.
    ridge : float
        The start is smoothed by this many times the penalty.
    """

    def __init__(
        self,
        params: Floats,
        priors: Sequence[Hyperparameters],
        values: Floats,
        curvature: Floats,
        stiffness: Floats,
        ridge: float,
    ) -> None:
        self.processes = [GaussianProcess(params[:MOST_INDUCING_POINTS], prior) for prior in priors]
        self.mean = values.mean(axis=1, keepdims=True)
        self.mixing, features = _whiten(self.processes, params)
        curvature, stiffness = curvature[:, None], stiffness[:, None]
        in_loss = np.square(features).sum(axis=1)[..., None] * curvature
        steps = (in_loss + stiffness) ** -0.5
        weights = features.mT @ (values - self.mean) * curvature / (in_loss + ridge * stiffness)
        self.start = (weights / steps).astype(np.float32).ravel()
        self._features, self._steps = features.astype(np.float32), steps.astype(np.float32)
        self._penalties = (stiffness * steps**2).astype(np.float32).ravel()
        self._mean = self.mean.astype(np.float32)

    def weights(self, variables: Floats) -> Floats:
        """The weights (G, r, D) that these variables stand for."""
        return variables.reshape(self._steps.shape) * self._steps

    def values(self, variables: Floats) -> Floats:
        """The functions (G, P, D) at the training parameters."""
        return self._features @ self.weights(variables) + self._mean

    def pull_back(self, variables: Floats, by_values: Floats) -> tuple[float, Floats]:
        """The penalty, and its gradient plus that of a loss whose gradient in the values is `by_values`."""
        pull = self._penalties * variables
        return float(pull @ variables) / 2, pull + (self._features.mT @ by_values * self._steps).ravel()


def _whiten(processes: list[GaussianProcess], params: Floats) -> tuple[Floats, Floats]:
    """The mixings (G, I, r), and the orthogonal features (G, P, r) that they give; zeros pad a lower rank."""
    crosses = np.array([process.covariances(params) for process in processes])
    mixings = [process.whitening() for process in processes]
    if len(params) > MOST_INDUCING_POINTS:
        mixings = [
            mixing @ np.linalg.svd(cross @ mixing, full_matrices=False)[2].T
            for mixing, cross in zip(mixings, crosses, strict=True)
        ]
    rank = max(mixing.shape[1] for mixing in mixings)
    padded = np.array([np.pad(mixing, [(0, 0), (0, rank - mixing.shape[1])]) for mixing in mixings])
    return padded, crosses @ padded
