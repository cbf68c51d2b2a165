"""Classifying measures in linearised transport space, with the length scale chosen by validation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from barchan.embedding.base import SHARED_KEYS, CollectionEstimator
from barchan.embedding.linear import LinearEmbedding
from barchan.embedding.methods import METHOD_NAMES
from barchan.embedding.orientation import oriented
from barchan.embedding.tuning import DecisionRule, Tuner, make_folds, rates
from barchan.geometry import Domain, Measure
from barchan.geometry.collection import Samples, as_measures
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.progress import task
from barchan.spaces import HellingerKantorovich, Wasserstein
from barchan.storage import stored

# The distances between all training samples are held in memory: 12 bytes a pair at the peak.
MAX_TRAINING_SAMPLES = 30_000
_FEWEST_IN_A_CLASS = 3
_KAPPAS_PER_RADIUS = (4, 2, 1, 0.5, 0.25)


@stored(
    "transport_classifier",
    SHARED_KEYS
    + "kappas classifiers mirror pos_label reference domain_ classes_ positive_ results_ best_index_ "
    "embedding_ rule_",
)
@dataclass(eq=False, repr=False)
class TransportClassifier(ClassifierMixin, CollectionEstimator):
    """Sweep kappa for LDA, nearest neighbours and an SVM on linearised transport, and keep the best.

    Settings and winner are chosen by cross-validation within the training samples, for the mean of
    balanced accuracy and ROC AUC. X is as for `LinearEmbedding`.

    Parameters
    ----------
    kappas : list of floats, optional
        Length scales of Hellinger-Kantorovich, in your units; `inf` is Wasserstein. By default `inf`, and
        five from 4 down to 1/4 times the root mean square radius of the data.
    classifiers : list of "lda", "knn" and "svm"
    mirror : bool, default False
        Set it if a sample's mirror image along any axis has the same label. Samples are then flipped to
        be skewed the same way, which makes fewer of them go further.
    pos_label : optional
        Of two classes, the one whose TPR and FPR are reported; by default the last in sorted order.
    reference, grid, n_points, unit_mass, n_jobs, random_state
        As for `LinearEmbedding`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    domain_ : Grid, Mesh or None
        The domain of the training samples. New images must have its shape.
    positive_ : the class whose TPR and FPR are reported
    results_ : list of dicts
        For each kappa and classifier: `kappa`, `classifier`, its `settings` and `validation` score, and
        with a test set its `tpr`, `fpr`, `balanced_accuracy` and `roc_auc` there.
    best_index_ : int
        The winner's place in `results_`.
    embedding_ : LinearEmbedding
        The winner's embedding.

    Examples
    --------
    >>> clouds = [bc.Measure([[x, 0], [x, 1]]) for x in (0, 1, 2, 7, 8, 9)]
    >>> model = bc.TransportClassifier([np.inf]).fit(clouds, ["left"] * 3 + ["right"] * 3)
    >>> model.predict([bc.Measure([[6, 0]])]).tolist()
    ['right']
    """

    kappas: Sequence[float] | None = None
    classifiers: Sequence[str] = METHOD_NAMES
    _: KW_ONLY
    mirror: bool = False
    pos_label: str | float | None = None
    reference: Measure | ArrayLike | None = None
    grid: Domain | None = None

    def fit(
        self, X: Samples, y: ArrayLike, *, X_test: Samples | None = None, y_test: ArrayLike | None = None
    ) -> Self:
        """Run the sweep. A test set adds each candidate's figures to `results_`, and affects no choice."""
        measures = self._measures(X, reset=True)
        self._find_classes(y, len(measures))
        classes = self._encoded(y, len(measures))
        tests = [] if X_test is None else self._measures(X_test)
        truth = self._encoded(y_test, len(tests)) if tests else None
        self.results_: list[dict[str, Any]] = []
        for embedding, test_vectors, rule, score in self._sweep(measures, classes, tests):
            if all(score > row["validation"] for row in self.results_):
                self.best_index_, self.embedding_, self.rule_ = len(self.results_), embedding, rule
            row = {"kappa": embedding.space_.kappa, "classifier": rule.method.name}
            row |= {"settings": asdict(rule.method), "validation": score}
            self.results_.append(row if truth is None else row | self._rates(truth, rule(test_vectors)))
        return self

    def predict(self, X: Samples) -> np.ndarray:
        """(k,) the label of each of k samples."""
        scores = self.margins(X)
        return self.classes_[scores.argmax(1)]

    def margins(self, X: Samples) -> Floats:
        """(k, n_classes) how far each class's score is ahead of the best of the others."""
        check_is_fitted(self, "rule_")
        return self.rule_(np.asarray(self.embedding_.transform(self._measures(X))))

    def decision_function(self, X: Samples) -> Floats:
        """As `margins`; of two classes only the second's, with shape (k,)."""
        scores = self.margins(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def evaluate(self, X: Samples, y: ArrayLike) -> dict[str, float]:
        """The `tpr`, `fpr`, `balanced_accuracy` and `roc_auc` on labelled samples.

        With more than two classes each is set against the rest, and the figures are their means.
        """
        return self.rates(self.margins(X), y)

    def rates(self, margins: Floats, y: ArrayLike) -> dict[str, float]:
        """`evaluate` for margins that are already computed."""
        return self._rates(self._encoded(y, len(margins)), margins)

    def _sweep(
        self, measures: list[Measure], classes: Integers, tests: list[Measure]
    ) -> Iterator[tuple[LinearEmbedding, Floats, DecisionRule, float]]:
        names = [self.classifiers] if isinstance(self.classifiers, str) else list(self.classifiers)
        if not names or not set(names) <= set(METHOD_NAMES):
            raise InputError(f"Choose classifiers from {', '.join(METHOD_NAMES)}, not {names}.")
        kappas = _default_kappas(measures) if self.kappas is None else np.ravel(self.kappas).tolist()
        if not kappas or not all(isinstance(kappa, Real) for kappa in kappas):
            raise InputError(
                f"kappas must be a list of lengths, with inf for Wasserstein, not {self.kappas}."
            )
        spaces = [Wasserstein() if kappa == math.inf else HellingerKantorovich(kappa) for kappa in kappas]
        folds = make_folds(classes, self.random_state)
        with task("Sweeping kappa", len(spaces)) as advance:
            for space in spaces:
                embedding = LinearEmbedding(space, **self._shared_params(LinearEmbedding)).fit(measures)
                vectors, test_vectors = np.split(
                    np.asarray(embedding.transform(measures + tests)), [len(measures)]
                )
                tuner = Tuner(vectors, classes, folds, self.n_jobs)
                yield from ((embedding, test_vectors, *tuner.tune(name)) for name in names)
                advance(1)

    def _measures(self, X: Samples, reset: bool = False) -> list[Measure]:
        measures = as_measures(self._validated(X, reset), self.grid if reset else self.domain_, "X")
        if reset:
            self.domain_: Domain | None = self.grid or measures[0].domain
        return [oriented(measure) for measure in measures] if self.mirror else measures

    def _find_classes(self, y: ArrayLike, count: int) -> None:
        labels = _checked_labels(y, count)
        check_classification_targets(labels)
        self.classes_, counts = np.unique(labels, return_counts=True)
        if len(counts) < 2:
            raise InputError(f"Classifying takes two classes, but there is one class, {labels[0]}.")
        if counts.min() < _FEWEST_IN_A_CLASS:
            raise InputError(
                f"Class {self.classes_[counts.argmin()]} has {counts.min()} training samples, and validation "
                f"takes {_FEWEST_IN_A_CLASS}. Add some, or leave the class out."
            )
        if count > MAX_TRAINING_SAMPLES:
            raise InputError(
                f"{count:,} training samples are more than the limit of {MAX_TRAINING_SAMPLES:,}. "
                "Hold out more of them, or embed them and train a classifier of your own on the vectors."
            )
        self.positive_ = self.classes_[-1] if self.pos_label is None else self.pos_label
        if self.positive_ not in self.classes_.tolist():
            raise InputError(f"The positive class {self.pos_label!r} is not in {self.classes_.tolist()}.")

    def _encoded(self, y: ArrayLike | None, count: int) -> Integers:
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        labels = _checked_labels(y, count).tolist()
        if unknown := [label for label in labels if label not in places]:
            raise InputError(f"The label {unknown[0]!r} is not among the training labels, {list(places)}.")
        if len(set(labels)) < 2:
            raise InputError("TPR, FPR and ROC AUC take samples of at least two classes. Add some.")
        return np.array([places[label] for label in labels])

    def _rates(self, truth: Integers, margins: Floats) -> dict[str, float]:
        return rates(truth, margins, self.classes_.tolist().index(self.positive_))


def _checked_labels(y: ArrayLike | None, count: int) -> np.ndarray:
    labels = column_or_1d(y, warn=True)
    if len(labels) != count:
        raise InputError(f"There are {len(labels)} labels for {count} samples. Give one for each.")
    for index, label in enumerate(labels.tolist()):
        if not isinstance(label, str | Real) or label != label:
            raise InputError(f"Sample {index} has no label: y[{index}] is {label}. Label it or leave it out.")
    return np.array(labels.tolist())


def _default_kappas(measures: list[Measure]) -> list[float]:
    """Round lengths about the root mean square radius of the mean sample."""
    sample = [measure for measure in measures[:: len(measures) // 500 + 1] if measure.total]
    origin = measures[0].points[:1].sum(0)
    offsets = ((each.masses / each.total, each.points - origin) for each in sample)
    first, second = np.mean([(shares @ points, shares @ points**2) for shares, points in offsets], axis=0)
    radius = math.sqrt(max((second - first**2).sum(), 0)) or 1.0
    return [math.inf, *(float(f"{radius * factor:.2g}") for factor in _KAPPAS_PER_RADIUS)]
