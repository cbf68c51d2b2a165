"""Classifying measures in linearised transport space, with the length scale chosen by validation."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from barchan.embedding.methods import CLASSIFIER_NAMES
from barchan.embedding.supervised import SWEEP_KEYS, SupervisedEstimator, checked_methods
from barchan.embedding.tuning import rates
from barchan.geometry.collection import Samples
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.storage import stored

_FEWEST_IN_A_CLASS = 3


@stored("transport_classifier", SWEEP_KEYS + "classifiers pos_label classes_ positive_")
@dataclass(eq=False, repr=False)
class TransportClassifier(ClassifierMixin, SupervisedEstimator):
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
    period : list of float or None, optional
        The length of each periodic axis, as for `Wasserstein`.
    pos_label : optional
        Of two classes, the one whose TPR and FPR are reported; by default the last in sorted order.
    reference, grid, n_points, unit_mass, align, signed, n_jobs, random_state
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

    classifiers: Sequence[str] = CLASSIFIER_NAMES
    _: KW_ONLY
    pos_label: str | float | None = None

    def fit(
        self, X: Samples, y: ArrayLike, *, X_test: Samples | None = None, y_test: ArrayLike | None = None
    ) -> Self:
        """Run the sweep. A test set adds each candidate's figures to `results_`, and affects no choice."""
        names = checked_methods(self.classifiers, CLASSIFIER_NAMES, "classifiers")
        samples = self._prepared(X, reset=True)
        self._find_classes(y, len(samples))
        classes = self._encoded(y, len(samples))
        tests = [] if X_test is None else self._prepared(X_test)
        truth = self._encoded(y_test, len(tests)) if tests else classes[:0]
        self._sweep(samples, classes, ("classifier", names), tests, partial(self._rates, truth))
        return self

    def predict(self, X: Samples) -> np.ndarray:
        """(k,) the label of each of k samples."""
        scores = self.margins(X)
        return self.classes_[scores.argmax(1)]

    def margins(self, X: Samples) -> Floats:
        """(k, n_classes) how far each class's score is ahead of the best of the others."""
        return self._outputs(X)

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

    def _find_classes(self, y: ArrayLike, count: int) -> None:
        labels = _checked_labels(y, count)
        refuse_continuous(labels)
        self.classes_, counts = np.unique(labels, return_counts=True)
        if len(counts) < 2:
            raise InputError(f"Classifying takes two classes, but there is one class, {labels[0]}.")
        if counts.min() < _FEWEST_IN_A_CLASS:
            raise InputError(
                f"Class {self.classes_[counts.argmin()]} has {counts.min()} training samples, and validation "
                f"takes {_FEWEST_IN_A_CLASS}. Add some, or leave the class out."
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


def refuse_continuous(labels: ArrayLike) -> None:
    """Refuse numbers that mostly differ from sample to sample, which are a quantity and not classes."""
    values = np.asarray(labels)
    counts = np.unique(values, return_counts=True)[1]
    if values.dtype.kind in "iuf" and len(counts) > 2 and np.mean(counts < _FEWEST_IN_A_CLASS) > 0.5:
        raise InputError(
            f"The labels are continuous, with {len(counts):,} values among {len(values):,} samples. "
            "Predict them with barchan regress or TransportRegressor, or group them into classes."
        )
