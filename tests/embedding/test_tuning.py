import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from barchan.embedding.methods import Discriminant, Neighbours, SupportVectors, outputs
from barchan.embedding.tuning import Tuner, make_folds, rates


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("method", "oracle"),
    [
        (Discriminant(4, 0.1), LinearDiscriminantAnalysis("lsqr", 0.1)),
        (Neighbours(None, 5), KNeighborsClassifier(5)),
        (SupportVectors(None, "gaussian", 0.3, 3.0), SVC(C=3, gamma=0.3)),
        (
            SupportVectors(None, "laplacian", 0.3, 3.0),
            SVC(C=3, kernel=lambda a, b: np.exp(-0.3 * cdist(a, b))),
        ),
    ],
)
def test_each_method_predicts_as_scikit_learn_does(rng, method, oracle, n_classes):
    classes = np.arange(60) % n_classes
    train, new = rng.normal(size=(2, 60, 4)) + np.eye(4)[classes]
    if isinstance(oracle, SVC):
        oracle = OneVsRestClassifier(oracle.set_params(class_weight="balanced"))
    expected = oracle.fit(train, classes).predict(new)
    if not isinstance(method, Discriminant):
        train, new = cdist(train, train), cdist(new, train)
    np.testing.assert_array_equal(outputs(method, new, *method.solve(train, classes)).argmax(1), expected)


def test_rates_of_two_classes_by_hand():
    scores = np.array([-3, -2, -1, 2, 1, -0.5])
    truth, both = np.array([0, 0, 0, 0, 1, 1]), np.column_stack([-scores, scores])
    assert rates(truth, both) == {"tpr": 0.5, "fpr": 0.25, "balanced_accuracy": 0.625, "roc_auc": 0.75}
    assert rates(truth, both, 0) == {"tpr": 0.75, "fpr": 0.5, "balanced_accuracy": 0.625, "roc_auc": 0.75}


def test_rates_of_three_classes_are_means_of_one_against_the_rest(rng):
    truth, scores = rng.integers(3, size=50), rng.dirichlet(np.ones(3), 50)
    found = rates(truth, scores)
    (true_negatives, false_positives), _ = metrics.multilabel_confusion_matrix(
        truth, scores.argmax(1)
    ).transpose(1, 2, 0)
    assert found["fpr"] == pytest.approx(np.mean(false_positives / (false_positives + true_negatives)))
    assert found["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(truth, scores.argmax(1))
    )
    assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, scores, multi_class="ovr"))


def test_lda_finds_a_tiny_entry_among_many_large_ones(rng):
    classes = np.arange(600) % 2
    vectors = rng.normal(size=(600, 8)) @ rng.normal(size=(8, 40))
    vectors[:, 0] = 1e-4 * (4 * classes + rng.normal(size=600))
    rule, score = Tuner(vectors, classes, make_folds(classes, 0), 1).tune("lda")
    assert rule.method.standardised
    assert score > 0.95


def test_folds_of_a_large_set_keep_all_of_a_rare_class():
    classes = (np.arange(20_000) % 1000 == 0).astype(int)
    for train, held in make_folds(classes, 0):
        assert (len(train), len(held), classes[train].sum(), classes[held].sum()) == (4000, 1000, 16, 4)
        assert not set(train) & set(held)


@pytest.mark.parametrize("name", ["lda", "knn", "svm"])
def test_settings_tuned_on_a_part_are_fitted_to_all(rng, monkeypatch, name):
    monkeypatch.setattr("barchan.embedding.tuning._TUNING_SAMPLES", 40)
    classes = np.arange(100) % 2
    vectors = rng.normal(size=(100, 3)) + 2 * classes[:, None]
    rule, score = Tuner(vectors, classes, make_folds(classes, 0), 1).tune(name)
    points = rule.projection(vectors)
    inputs = cdist(points, points) if rule.method.on_distances else points
    expected = outputs(rule.method, inputs, *rule.method.solve(inputs, classes))
    np.testing.assert_allclose(rule(vectors), expected, atol=0.02)
    assert score > 0.85


@pytest.mark.parametrize("name", ["lda", "knn", "svm"])
def test_a_rare_class_is_not_drowned_and_noise_is_not_learned(rng, name):
    classes = (np.arange(200) % 10 == 0).astype(int)
    train, new, noise = rng.normal(size=(3, 200, 3))
    shift, folds = 1.5 * classes[:, None], make_folds(classes, 0)
    rule, _ = Tuner(1e-9 * (train + shift), classes, folds, 1).tune(name)
    assert rates(classes, rule(1e-9 * (new + shift)))["balanced_accuracy"] > 0.78
    assert Tuner(noise, classes, folds, 1).tune(name)[1] < 0.7
