"""Gaussian-process regression of many outputs, made for one quick query at a time."""

from dataclasses import dataclass, replace

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import vector_kernel
from barchan.storage import stored
from barchan.surrogate.gaussian_process.covariance import (
    Hyperparameters,
    covariance_formula,
    covariances,
    warp_inputs,
)
from barchan.surrogate.gaussian_process.likelihood import FAMILIES, fit_hyperparameters
from barchan.surrogate.gaussian_process.process import GaussianProcess


@stored("regression", "hyperparameters inputs edges coefficients mean")
@dataclass(frozen=True, eq=False)
class Regression:
    """The posterior means of D outputs in G groups, each group with a Gaussian process of its own.

    Attributes
    ----------
    hyperparameters : array of shape (G, 2 Q + 4)
        Packed.
    inputs : array of shape (G, Q, P)
        The training parameters on each group's warped axes.
    edges : array of shape (G + 1,)
        Group g holds the outputs `edges[g]:edges[g + 1]`.
    coefficients : array of shape (D, P)
    mean : array of shape (D,)
    """

    hyperparameters: Floats
    inputs: Floats
    edges: Integers
    coefficients: Floats
    mean: Floats

    @classmethod
    def fit(
        cls,
        params: Floats,
        groups: list[Floats],
        known: Floats | None = None,
        families: tuple[int, ...] = FAMILIES,
    ) -> "Regression":
        """Regress each of `groups`, arrays (P, D_g), on `params` (P, Q), with `known` or new priors."""
        means = [group.mean(axis=0) for group in groups]
        centred = [group - mean for group, mean in zip(groups, means, strict=True)]
        if known is None:
            known = np.array(
                [fit_hyperparameters(params, each, None, families)[0].packed() for each in centred]
            )
        processes = [GaussianProcess(params, Hyperparameters.unpack(packed)) for packed in known]
        return cls(
            known,
            np.array([process.inputs for process in processes]),
            np.cumsum([0] + [group.shape[1] for group in groups]),
            np.ascontiguousarray(np.hstack(list(map(GaussianProcess.solve, processes, centred))).T),
            np.concatenate(means),
        )

    def scaled(self, factors: Floats) -> "Regression":
        """The regression of the outputs times `factors` (D,)."""
        return replace(self, coefficients=self.coefficients * factors[:, None], mean=self.mean * factors)

    def __call__(self, params: Floats) -> Floats:
        """The outputs (M, D) at `params` (M, Q)."""
        return _regress(params, self.hyperparameters, self.inputs, self.edges, self.coefficients, self.mean)

    def formula(self, point: Floats) -> Floats:
        """The outputs (D,) at one `point` (Q,), for export."""
        groups = zip(
            np.split(self.coefficients, self.edges[1:-1]), self.inputs, self.hyperparameters, strict=True
        )
        outputs = [
            coefficients @ covariance_formula(point, inputs, Hyperparameters.unpack(packed))
            for coefficients, inputs, packed in groups
            if len(coefficients)
        ]
        return self.mean + np.concatenate(outputs)


@vector_kernel
def _regress(
    params: Floats,
    hyperparameters: Floats,
    inputs: Floats,
    edges: Integers,
    coefficients: Floats,
    mean: Floats,
) -> Floats:
    outputs = np.empty((len(params), len(mean)))
    for group in range(len(hyperparameters)):
        packed = hyperparameters[group]
        similarity = covariances(warp_inputs(params, packed), inputs[group], packed)
        for query in range(len(params)):
            for output in range(edges[group], edges[group + 1]):
                total = 0.0
                for index in range(similarity.shape[1]):
                    total += coefficients[output, index] * similarity[query, index]
                outputs[query, output] = mean[output] + total
    return outputs
