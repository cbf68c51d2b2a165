"""LDA, nearest neighbours and the SVM in one form: class scores = basis(inputs) @ weights + offsets.

LDA's inputs are principal components. The other two take distances to the training samples, so that one
matrix serves all their settings. Each weighs the classes equally, however rare one is.
"""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar, TypeAlias

import numpy as np
from sklearn import config_context
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.storage import stored

# The leading components often classify better than all of them, because the rest are mostly noise.
FEW_COMPONENTS, MANY_COMPONENTS = 32, 256


@stored("discriminant", "components shrinkage standardised")
@dataclass(frozen=True)
class Discriminant:
    """Linear discriminant analysis, with the covariance shrunk towards a sphere.

    With `standardised`, every entry of the vectors is first scaled to one variance, so that small ones
    count too, as growth does at large kappa.
    """

    name: ClassVar[str] = "lda"
    on_distances: ClassVar[bool] = False
    components: int
    shrinkage: float
    standardised: bool = False

    def basis(self, inputs: Floats) -> Floats:
        return inputs.astype(float)

    def solve(self, inputs: Floats, classes: Integers) -> tuple[Floats, Floats]:
        count = classes.max() + 1
        model = LinearDiscriminantAnalysis("lsqr", self.shrinkage, priors=np.full(count, 1 / count))
        model.fit(self.basis(inputs), classes)
        return model.coef_.T, model.intercept_


@stored("neighbours", "components k")
@dataclass(frozen=True)
class Neighbours:
    """A vote of the k nearest training samples."""

    name: ClassVar[str] = "knn"
    on_distances: ClassVar[bool] = True
    standardised: ClassVar[bool] = False
    components: int | None
    k: int

    def basis(self, inputs: Floats) -> Booleans:
        return inputs <= np.partition(inputs, self.k - 1, axis=1)[:, self.k - 1, None]

    def solve(self, inputs: Floats, classes: Integers) -> tuple[Floats, Floats]:
        counts = np.bincount(classes)
        return np.diag(counts.mean() / counts / self.k)[classes], np.zeros(len(counts))


@stored("support_vectors", "components kernel gamma C")
@dataclass(frozen=True)
class SupportVectors:
    """An SVM for each class against the rest, with kernel exp(-gamma d) or exp(-gamma d^2).

    The distance d is in units of the root mean square distance between training samples.
    """

    name: ClassVar[str] = "svm"
    on_distances: ClassVar[bool] = True
    standardised: ClassVar[bool] = False
    components: int | None
    kernel: str
    gamma: float
    C: float

    def basis(self, inputs: Floats) -> Floats:
        exponent = -self.gamma * inputs
        if self.kernel == "gaussian":
            exponent *= inputs
        return np.exp(exponent, out=exponent)

    def solve(self, inputs: Floats, classes: Integers) -> tuple[Floats, Floats]:
        kernel = np.empty(inputs.shape)
        for rows in gen_batches(len(inputs), 32):  # A few rows stay in the cache, and need no second matrix.
            kernel[rows] = self.basis(inputs[rows])
        targets = range(classes.max() + 1) if classes.max() > 1 else [1]
        weights, offsets = np.zeros((len(classes), len(targets))), np.zeros(len(targets))
        for column, target in enumerate(targets):
            model = SVC(C=self.C, kernel="precomputed", class_weight="balanced")
            with config_context(assume_finite=True):
                model.fit(kernel, classes == target)
            weights[model.support_, column], offsets[column] = model.dual_coef_[0], model.intercept_[0]
        return weights, offsets


Method: TypeAlias = Discriminant | Neighbours | SupportVectors
METHOD_NAMES = (Discriminant.name, Neighbours.name, SupportVectors.name)


def settings_to_try(rank: int, rarest: int) -> list[Method]:
    """Every method's settings, for vectors of this rank whose rarest class has `rarest` samples."""
    reductions = (None, FEW_COMPONENTS) if rank > FEW_COMPONENTS else (None,)
    sizes = sorted({min(FEW_COMPONENTS, rank), min(MANY_COMPONENTS, rank)})
    counts = [k for k in (45, 25, 15, 9, 5, 3, 1) if k <= rarest]
    kernels = (("laplacian", 1.0), ("laplacian", 3.0), ("gaussian", 1.0), ("gaussian", 4.0))
    return [
        *(Discriminant(*setting) for setting in product(sizes, (0.1, 0.5, 0.001), (False, True))),
        *(Neighbours(*setting) for setting in product(reductions, counts)),
        *(
            SupportVectors(components, *kernel, cost)
            for components, kernel, cost in product(reductions, kernels, (3.0, 1.0, 30.0))
        ),
    ]


def margins(method: Method, inputs: Floats, weights: Floats, offsets: Floats) -> Floats:
    """(n, classes) how far each class's score is ahead of the best of the others."""
    scores = method.basis(inputs) @ weights + offsets
    if scores.shape[1] == 1:
        return np.hstack([-scores, scores])
    second, best = np.split(np.sort(scores, axis=1)[:, -2:], 2, axis=1)
    return scores - np.where(scores == best, second, best)
