"""Three classifiers and three regressors in one form: scores = basis(inputs) @ weights + offsets.

The linear methods' inputs are principal components. The others take distances to the training samples, so
that one matrix serves all their settings. Each classifier weighs the classes equally, however rare one is.
"""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar, TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn import config_context, linear_model
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC
from sklearn.utils import gen_batches

from barchan.runtime.arrays import Booleans, Floats
from barchan.storage import stored

# The leading components often classify better than all of them, because the rest are mostly noise.
FEW_COMPONENTS, MANY_COMPONENTS = 32, 256
# Distances are in single precision, and a smaller penalty would not keep a large kernel matrix definite.
_KERNEL_PENALTIES = (1.0, 0.1, 0.005, 1e-4)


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

    def solve(self, inputs: Floats, classes: np.ndarray) -> tuple[Floats, Floats]:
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
        return _are_nearest(self.k, inputs)

    def solve(self, inputs: Floats, classes: np.ndarray) -> tuple[Floats, Floats]:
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
        return _kernel(self.kernel, self.gamma, inputs)

    def solve(self, inputs: Floats, classes: np.ndarray) -> tuple[Floats, Floats]:
        kernel = _gram_matrix(self.kernel, self.gamma, inputs)
        targets = range(classes.max() + 1) if classes.max() > 1 else [1]
        weights, offsets = np.zeros((len(classes), len(targets))), np.zeros(len(targets))
        for column, target in enumerate(targets):
            model = SVC(C=self.C, kernel="precomputed", class_weight="balanced")
            with config_context(assume_finite=True):
                model.fit(kernel, classes == target)
            weights[model.support_, column], offsets[column] = model.dual_coef_[0], model.intercept_[0]
        return weights, offsets


@stored("ridge", "components penalty standardised")
@dataclass(frozen=True)
class Ridge:
    """Linear regression, with a penalty in units of the vectors' mean squared distance."""

    name: ClassVar[str] = "ridge"
    on_distances: ClassVar[bool] = False
    components: int
    penalty: float
    standardised: bool

    def basis(self, inputs: Floats) -> Floats:
        return inputs.astype(float)

    def solve(self, inputs: Floats, targets: np.ndarray) -> tuple[Floats, Floats]:
        model = linear_model.Ridge(self.penalty * len(inputs)).fit(self.basis(inputs), targets)
        return model.coef_, np.array([model.intercept_])


@stored("neighbour_mean", "components k")
@dataclass(frozen=True)
class NeighbourMean:
    """The mean target of the k nearest training samples."""

    name: ClassVar[str] = "neighbours"
    on_distances: ClassVar[bool] = True
    standardised: ClassVar[bool] = False
    components: int | None
    k: int

    def basis(self, inputs: Floats) -> Floats:
        nearest = _are_nearest(self.k, inputs)
        return nearest / nearest.sum(axis=1, keepdims=True)

    def solve(self, inputs: Floats, targets: np.ndarray) -> tuple[Floats, Floats]:
        return targets, np.zeros(1)


@stored("kernel_ridge", "components kernel gamma penalty")
@dataclass(frozen=True)
class KernelRidge:
    """Kernel ridge regression about the mean target, with the kernels of `SupportVectors`."""

    name: ClassVar[str] = "kernel"
    on_distances: ClassVar[bool] = True
    standardised: ClassVar[bool] = False
    components: int | None
    kernel: str
    gamma: float
    penalty: float

    def basis(self, inputs: Floats) -> Floats:
        return _kernel(self.kernel, self.gamma, inputs)

    def solve(self, inputs: Floats, targets: np.ndarray) -> tuple[Floats, Floats]:
        kernel = _gram_matrix(self.kernel, self.gamma, inputs)
        kernel[np.diag_indices(len(kernel))] += self.penalty
        # The transpose is in Fortran's order, so LAPACK factorises it in place.
        factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
        return cho_solve(factor, targets - targets.mean(), check_finite=False), targets.mean(keepdims=True)


def _are_nearest(k: int, distances: Floats) -> Booleans:
    return distances <= np.partition(distances, k - 1, axis=1)[:, k - 1, None]


def _kernel(name: str, gamma: float, distances: Floats) -> Floats:
    exponent = -gamma * distances
    if name == "gaussian":
        exponent *= distances
    return np.exp(exponent, out=exponent)


def _gram_matrix(name: str, gamma: float, distances: Floats) -> Floats:
    matrix = np.empty(distances.shape)
    for rows in gen_batches(len(distances), 32):  # A few rows stay in the cache, and need no second matrix.
        matrix[rows] = _kernel(name, gamma, distances[rows])
    return matrix


Method: TypeAlias = Discriminant | Neighbours | SupportVectors | Ridge | NeighbourMean | KernelRidge
CLASSIFIER_NAMES = (Discriminant.name, Neighbours.name, SupportVectors.name)
REGRESSOR_NAMES = (Ridge.name, NeighbourMean.name, KernelRidge.name)


def settings_to_try(rank: int, rarest: int) -> list[Method]:
    """Every method's settings, for vectors of this rank. No more than `rarest` neighbours are tried."""
    reductions = (None, FEW_COMPONENTS) if rank > FEW_COMPONENTS else (None,)
    sizes = sorted({min(FEW_COMPONENTS, rank), min(MANY_COMPONENTS, rank)})
    counts = [k for k in (45, 25, 15, 9, 5, 3, 1) if k <= rarest]
    kernels = (("laplacian", 1.0), ("laplacian", 3.0), ("gaussian", 1.0), ("gaussian", 4.0))
    smooth = (
        ("laplacian", 0.3),
        ("gaussian", 0.05),
        ("gaussian", 0.25),
        ("gaussian", 1.0),
        ("gaussian", 4.0),
    )
    return [
        *(Discriminant(*setting) for setting in product(sizes, (0.1, 0.5, 0.001), (False, True))),
        *(Neighbours(*setting) for setting in product(reductions, counts)),
        *(
            SupportVectors(components, *kernel, cost)
            for components, kernel, cost in product(reductions, kernels, (3.0, 1.0, 30.0))
        ),
        *(Ridge(sizes[-1], *setting) for setting in product((10.0**-k for k in range(1, 8)), (False, True))),
        *(NeighbourMean(*setting) for setting in product(reductions, counts)),
        *(
            KernelRidge(components, *kernel, penalty)
            for components, kernel, penalty in product(reductions, smooth, _KERNEL_PENALTIES)
        ),
    ]


def outputs(method: Method, inputs: Floats, weights: Floats, offsets: Floats) -> Floats:
    """A regressor's predictions (n,), or how far each class is ahead of the best other (n, classes)."""
    scores = method.basis(inputs) @ weights + offsets
    if scores.ndim == 1:
        return scores
    if scores.shape[1] == 1:
        return np.hstack([-scores, scores])
    second, best = np.split(np.sort(scores, axis=1)[:, -2:], 2, axis=1)
    return scores - np.where(scores == best, second, best)
