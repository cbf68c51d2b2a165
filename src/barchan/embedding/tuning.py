"""Choosing each method's settings on plain vectors by cross-validation, and fitting the choice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from joblib import effective_n_jobs
from sklearn.decomposition import PCA
from sklearn.metrics import euclidean_distances, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold

from barchan.embedding.methods import MANY_COMPONENTS, Method, outputs, settings_to_try
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.parallel import parallel_map
from barchan.storage import stored

Folds = list[tuple[Integers, Integers]]
InputKey = tuple[bool, bool, int | None]

_FOLDS = 5
# Tuning on more takes much longer, and hardly changes the choice. Kernel ridge is cubic in their number.
_TUNING_SAMPLES, _REGRESSION_TUNING_SAMPLES = 5000, 2000
# After each fold the worst two thirds of the settings are dropped, once this many samples are validated.
_SAMPLES_BEFORE_PRUNING = 500
_ROWS_AT_ONCE = 2000
_LEAST_SPREAD = 1e-6
# Each thread holds a kernel matrix of its own.
_MOST_THREADS = 4


@stored("projection", "centre scale axes")
@dataclass(eq=False)
class Projection:
    """Vectors centred, scaled so that the root mean square distance between them is 1, and put on axes."""

    centre: Floats
    scale: Floats
    axes: Floats | None

    def __call__(self, vectors: Floats) -> Floats:
        scaled = (vectors - self.centre) / self.scale
        return (scaled if self.axes is None else scaled @ self.axes.T).astype(np.float32)


@stored("decision_rule", "method projection anchors weights offsets")
@dataclass(eq=False)
class DecisionRule:
    """A fitted method. `anchors` are the training vectors that its distances go to."""

    method: Method
    projection: Projection
    anchors: Floats | None
    weights: Floats
    offsets: Floats

    def __call__(self, vectors: Floats) -> Floats:
        """Predictions (n,), or margins (n, classes), of which the predicted class has the largest."""
        blocks = np.split(vectors, range(_ROWS_AT_ONCE, len(vectors), _ROWS_AT_ONCE))
        return np.concatenate([self._outputs(self.projection(block)) for block in blocks])

    def _outputs(self, points: Floats) -> Floats:
        inputs = points if self.anchors is None else euclidean_distances(points, self.anchors)
        return outputs(self.method, inputs, self.weights, self.offsets)


def rates(classes: Integers, scores: Floats, positive: int = 1) -> dict[str, float]:
    """TPR, FPR, balanced accuracy and ROC AUC from (n, classes) margins.

    With two classes the rates are those of `positive`. With more, each class is set against the rest, and the
    figures are means over the classes that occur.
    """
    predicted, present = scores.argmax(1), np.unique(classes)
    chosen = [positive] if scores.shape[1] == 2 else present
    return {
        "tpr": float(np.mean([np.mean(predicted[classes == k] == k) for k in chosen])),
        "fpr": float(np.mean([np.mean(predicted[classes != k] == k) for k in chosen])),
        "balanced_accuracy": float(np.mean([np.mean(predicted[classes == k] == k) for k in present])),
        "roc_auc": float(np.mean([roc_auc_score(classes == k, scores[:, k]) for k in chosen])),
    }


def make_folds(targets: np.ndarray, random_state: int | None) -> Folds:
    """Folds for float targets, or stratified ones for integer classes. Of a large set they use a part."""
    rng = np.random.default_rng(random_state)
    if _are_continuous(targets):
        kept: Integers = rng.permutation(len(targets))[:_REGRESSION_TUNING_SAMPLES]
        splits = KFold(_FOLDS).split(kept)
    else:
        kept = _most_of_rare_classes(targets, rng)
        splits = StratifiedKFold(min(_FOLDS, np.bincount(targets[kept]).min())).split(kept, targets[kept])
    return [(np.sort(kept[train]), np.sort(kept[held])) for train, held in splits]


def _are_continuous(targets: np.ndarray) -> bool:
    return targets.dtype.kind == "f"


def _most_of_rare_classes(classes: Integers, rng: np.random.Generator) -> Integers:
    """The samples to tune on. Those left out come from the most common classes."""
    members = [rng.permutation(np.flatnonzero(classes == k)) for k in range(classes.max() + 1)]
    ranks = np.concatenate([np.arange(len(each)) for each in members])
    return np.concatenate(members)[np.argsort(ranks, kind="stable")[: max(_TUNING_SAMPLES, 3 * len(members))]]


class Tuner:
    """The training vectors of one embedding, with the distance matrices that all settings share."""

    def __init__(self, vectors: Floats, targets: np.ndarray, folds: Folds, n_jobs: int | None) -> None:
        self._vectors, self._targets = vectors, targets
        self._tuned_on = np.sort(np.concatenate(folds[0]))
        self._folds = [[np.searchsorted(self._tuned_on, part) for part in fold] for fold in folds]
        self._n_jobs = min(effective_n_jobs(n_jobs), _MOST_THREADS)
        self._rank = min(MANY_COMPONENTS, len(vectors) - 1, vectors.shape[1])
        self._projections: dict[bool, Projection] = {}
        self._cached_inputs: dict[InputKey, Floats] = {}

    def tune(self, name: str) -> tuple[DecisionRule, float]:
        """The named method, fitted to all vectors with its best settings, and its validation score."""
        targets = self._targets[self._tuned_on]
        classes = np.zeros(len(targets), int) if _are_continuous(targets) else targets
        rarest = min(np.bincount(classes[train]).min() for train, _ in self._folds)
        methods = [each for each in settings_to_try(self._rank, rarest) if each.name == name]
        scores, seen = np.zeros(len(methods)), 0
        for train, held in self._folds:
            scores += self._validate(methods, targets, train, held)
            seen += len(held)
            order = np.argsort(-scores, kind="stable")[: len(methods) // 3 + 1]
            if seen >= _SAMPLES_BEFORE_PRUNING:
                methods, scores = [methods[index] for index in order], scores[order]
        return self._fit(methods[scores.argmax()]), float(scores.max()) / len(self._folds)

    def _projection(self, method: Method) -> Projection:
        if method.standardised not in self._projections:
            self._projections[method.standardised] = _principal_axes(
                self._vectors, self._rank, method.standardised
            )
        whole = self._projections[method.standardised]
        return replace(
            whole, axes=None if method.components is None else cast(Floats, whole.axes)[: method.components]
        )

    def _inputs(self, method: Method, vectors: Floats) -> Floats:
        points = self._projection(method)(vectors)
        return euclidean_distances(points) if method.on_distances else points

    def _tuning_inputs(self, method: Method) -> Floats:
        key = _input_key(method)
        if key not in self._cached_inputs:
            self._cached_inputs[key] = self._inputs(method, self._vectors[self._tuned_on])
        return self._cached_inputs[key]

    def _validate(
        self, methods: Sequence[Method], targets: np.ndarray, train: Integers, held: Integers
    ) -> list[float]:
        blocks = {}
        for key, method in {_input_key(method): method for method in methods}.items():
            inputs = self._tuning_inputs(method)
            inputs = inputs.take(train, 1) if method.on_distances else inputs
            blocks[key] = inputs[train], inputs[held]
        score = partial(_score, blocks, targets[train], targets[held], float(targets.var()))
        return parallel_map(score, methods, self._n_jobs, "Tuning")

    def _fit(self, method: Method) -> DecisionRule:
        saw_all = len(self._tuned_on) == len(self._vectors)
        inputs = self._tuning_inputs(method) if saw_all else self._inputs(method, self._vectors)
        weights, offsets = method.solve(inputs, self._targets)
        projection = self._projection(method)
        if not method.on_distances:
            return DecisionRule(method, projection, None, weights, offsets)
        # A classifier needs only the samples with weight. A mean of neighbours needs targets of 0 too.
        used = weights.any(axis=1) if weights.ndim > 1 else slice(None)
        return DecisionRule(method, projection, projection(self._vectors[used]), weights[used], offsets)


def _principal_axes(vectors: Floats, count: int, standardised: bool) -> Projection:
    centre, spread = vectors.mean(0), vectors.std(0)
    # An entry that varies only by rounding must not be blown up.
    scale = np.maximum(spread, _LEAST_SPREAD * spread.max() or 1) if standardised else np.ones(1)
    scale *= np.sqrt(2) * np.linalg.norm(spread / scale) or 1
    solver = "covariance_eigh" if len(centre) <= min(len(vectors), 2000) else "auto"
    with np.errstate(invalid="ignore"):  # Identical samples have no variance to explain.
        pca = PCA(count, copy=False, svd_solver=solver, random_state=0).fit((vectors - centre) / scale)
    return Projection(centre, scale, pca.components_)


def _input_key(method: Method) -> InputKey:
    """Methods with equal keys take the same inputs, which are so computed once."""
    return method.on_distances, method.standardised, method.components


def _score(
    blocks: dict[InputKey, tuple[Floats, Floats]],
    known: np.ndarray,
    truth: np.ndarray,
    variance: float,
    method: Method,
) -> float:
    """R² against all targets' variance; or the mean of balanced accuracy and ROC AUC, which is less noisy."""
    train, held = blocks[_input_key(method)]
    predicted = outputs(method, held, *method.solve(train, known))
    if _are_continuous(truth):
        return float(1 - np.mean((predicted - truth) ** 2) / (variance or 1))
    found = rates(truth, predicted)
    return (found["balanced_accuracy"] + found["roc_auc"]) / 2
