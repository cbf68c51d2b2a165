import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score

import barchan as bc
from barchan.geometry.alignment import oriented

LABELS = np.array(["light", "heavy"] * 12)


@pytest.fixture
def clouds(rng):
    """The classes differ only in mass, which Wasserstein cannot see."""
    return [bc.Measure(rng.normal(size=(6, 2)), np.full(6, 1 + 3 * (label == "heavy"))) for label in LABELS]


def small(*arguments, **options):
    return bc.TransportClassifier(*arguments, **{"n_points": 8, "n_jobs": 1} | options)


def test_the_sweep_finds_the_geometry_that_sees_the_difference(clouds):
    model = small([np.inf, 3.0]).fit(clouds[:16], LABELS[:16], X_test=clouds[16:], y_test=LABELS[16:])
    assert [(row["kappa"], row["classifier"]) for row in model.results_] == [
        (kappa, name) for kappa in (np.inf, 3) for name in ("lda", "knn", "svm")
    ]
    best = model.results_[model.best_index_]
    assert (best["kappa"], best["balanced_accuracy"]) == (3, 1)
    assert model.evaluate(clouds[16:], LABELS[16:]).items() <= best.items()
    assert ((model.decision_function(clouds) > 0) == (LABELS == "light")).all()


def test_neither_the_test_set_nor_the_threads_sway_the_result(clouds):
    alone = small([np.inf], "knn").fit(clouds, LABELS)
    misled = clone(alone).set_params(n_jobs=2).fit(clouds, LABELS, X_test=clouds[:9], y_test=LABELS[1:10])
    assert alone.results_[0].items() <= misled.results_[0].items()
    np.testing.assert_array_equal(alone.margins(clouds), misled.margins(clouds))


@pytest.mark.parametrize("name", ["lda", "knn", "svm"])
def test_three_classes_of_images_survive_saving(tmp_path, name):
    digits = load_digits(n_class=3)
    model = small([2.0], [name], n_points=16).fit(digits.images[:45], digits.target[:45])
    model.save(tmp_path / "digits.barchan")
    loaded, new = bc.load(tmp_path / "digits.barchan"), digits.images[45:105]
    np.testing.assert_array_equal(loaded.decision_function(new), model.decision_function(new))
    assert loaded.score(new, digits.target[45:105]) > 0.9
    assert loaded.results_ == model.results_


def test_it_cross_validates_on_flat_rows():
    rows, labels = load_digits(n_class=2, return_X_y=True)
    model = small([np.inf], ["lda"], grid=bc.Grid.of_pixels((8, 8)))
    assert cross_val_score(model, rows[:30], labels[:30], cv=2, scoring="roc_auc").min() > 0.95


def test_default_kappas_follow_the_units_of_the_data():
    rings = [bc.Measure(1e7 + 1e3 * np.array([[0, 1], [0, -1]])[:, :: (-1) ** k]) for k in range(6)]
    model = small(classifiers=["knn"]).fit(rings, LABELS[:6])
    assert [row["kappa"] for row in model.results_] == [np.inf, 4000, 2000, 1000, 500, 250]


def test_the_example_tags_jets_and_draws_them(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "jet_tagging.py"))
    best = example["main"](tmp_path, n_jets=150, kappas=[0.3])
    assert best["roc_auc"] > 0.75
    assert (tmp_path / "jet-tagging.png").read_bytes().startswith(b"\x89PNG")


def test_a_few_doses_can_be_classes(clouds):
    doses = np.where(LABELS == "heavy", 2.5, 0.5)
    assert small([3.0], "lda").fit(clouds, doses).predict(clouds).tolist() == doses.tolist()


def test_with_align_a_jet_gets_one_score_wherever_it_lies_and_however_it_is_turned(rng):
    jets, labels = bc.datasets.jets()
    jets, labels = jets[:30], labels[:30]
    moved = []
    for jet, angle in zip(jets, rng.uniform(0, 7, 30), strict=True):
        points = jet.points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
        points += rng.uniform([-2, 2.5], [2, 3.5])
        moved.append(bc.Measure(np.c_[points[:, 0], np.angle(np.exp(1j * points[:, 1]))], jet.masses))
    model = small([np.inf], "lda", align=True, mirror=True, period=(None, 2 * np.pi)).fit(moved, labels)
    np.testing.assert_allclose(model.margins(moved), model.margins(jets), atol=1e-4)


def test_mirror_images_get_one_orientation(rng):
    image, points = rng.random((6, 7)), rng.normal(size=(9, 2))
    points -= points.mean(0)
    for first, second in [
        (bc.Measure.from_field(image), bc.Measure.from_field(image[::-1])),
        (bc.Measure(points), bc.Measure(points * [1, -1])),
    ]:
        np.testing.assert_allclose(oriented(first).points, oriented(second).points)
        np.testing.assert_allclose(oriented(first).masses, oriented(second).masses)


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({}, LABELS[1:], "23 labels for 24 samples"),
        ({}, [None, *LABELS[1:]], "Sample 0 has no label"),
        ({}, ["odd", *LABELS[1:]], "Class odd has 1 training"),
        ({}, np.linspace(0, 1, 24), "continuous.*regress"),
        ({}, np.arange(24), "continuous.*regress"),
        ({}, ["same"] * 24, "one class"),
        ({"kappas": [-1]}, LABELS, "kappa"),
        ({"kappas": []}, LABELS, "kappas"),
        ({"classifiers": ["forest"]}, LABELS, "lda, knn, svm"),
        ({"pos_label": "W"}, LABELS, "positive class 'W'"),
    ],
)
def test_bad_input_is_named(clouds, options, labels, message):
    with pytest.raises(bc.InputError, match=message):
        small(**options).fit(clouds, labels)
