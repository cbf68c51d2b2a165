"""Gaussian-process regression of many outputs, made for one quick query at a time."""

from dataclasses import dataclass, replace

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import vector_kernel
from barchan.storage import storable
from barchan.surrogate.covariance import bend, covariances, gram
from barchan.surrogate.evidence import FAMILIES, choose_prior


@storable
@dataclass(frozen=True, eq=False)
class Regression:
    """D outputs in G groups, each group with its own prior.

    Attributes
    ----------
    priors : array of shape (G, H)
    sites : array of shape (G, Q, P)
        The training parameters on each prior's bent axes.
    edges : array of shape (G + 1,)
        Group g holds the outputs `edges[g]:edges[g + 1]`.
    coefficients : array of shape (D, P)
    mean : array of shape (D,)
    """

    priors: Floats
    sites: Floats
    edges: Integers
    coefficients: Floats
    mean: Floats

    @classmethod
    def fit(
        cls,
        params: Floats,
        groups: list[Floats],
        priors: list[Floats] | None = None,
        families: tuple[int, ...] = FAMILIES,
    ) -> "Regression":
        """Regress each of `groups`, arrays (P, D_g), on `params` (P, Q). Priors not given are chosen."""
        means = [group.mean(axis=0) for group in groups]
        centred = [group - mean for group, mean in zip(groups, means, strict=True)]
        if priors is None:
            priors = [choose_prior(params, group, families=families) for group in centred]
        solved = [
            np.linalg.solve(gram(params, prior), group) for prior, group in zip(priors, centred, strict=True)
        ]
        return cls(
            np.array(priors),
            np.array([bend(params, prior) for prior in priors]),
            np.cumsum([0] + [group.shape[1] for group in groups]),
            np.ascontiguousarray(np.hstack(solved).T),
            np.concatenate(means),
        )

    def scaled(self, factors: Floats) -> "Regression":
        """The regression of the outputs times `factors` (D,)."""
        return replace(self, coefficients=self.coefficients * factors[:, None], mean=self.mean * factors)

    def __call__(self, params: Floats) -> Floats:
        """The outputs (M, D) at `params` (M, Q)."""
        return _regress(params, self.priors, self.sites, self.edges, self.coefficients, self.mean)


@vector_kernel
def _regress(
    params: Floats, priors: Floats, sites: Floats, edges: Integers, coefficients: Floats, mean: Floats
) -> Floats:
    outputs = np.empty((len(params), len(mean)))
    for group in range(len(priors)):
        similarity = covariances(bend(params, priors[group]), sites[group], priors[group])
        for query in range(len(params)):
            for output in range(edges[group], edges[group + 1]):
                total = 0.0
                for site in range(similarity.shape[1]):
                    total += coefficients[output, site] * similarity[query, site]
                outputs[query, output] = mean[output] + total
    return outputs


def group_modes(scores: Floats, alone: int) -> list[Floats]:
    """Split the columns of `scores`: the first `alone` stand alone, and the rest share a group."""
    return [group for group in np.hsplit(scores, range(1, alone + 1)) if group.size]
