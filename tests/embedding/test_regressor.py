import numpy as np
import pytest
from pytest import approx
from sklearn import kernel_ridge, metrics, neighbors
from sklearn.model_selection import cross_val_score

import barchan as bc
from barchan.embedding.methods import KernelRidge, NeighbourMean, outputs


def small(*arguments, **options):
    return bc.TransportRegressor(*arguments, **{"n_points": 6, "n_jobs": 1} | options)


@pytest.fixture
def study(rng):
    """Copies of one shape, with their shifts and masses."""
    shape, shifts, masses = rng.normal(size=(6, 2)), rng.uniform(-2, 2, (60, 2)), rng.uniform(1, 3, 60)
    clouds = [bc.Measure(shape + shift, np.full(6, mass)) for shift, mass in zip(shifts, masses, strict=True)]
    return clouds, shifts, masses


def test_a_linear_target_is_recovered_beyond_the_training_range(study):
    clouds, shifts, _ = study
    model = small([np.inf]).fit(clouds, 1e6 + shifts @ [3, -1])
    assert model.results_[model.best_index_]["regressor"] == "ridge"
    far = bc.Measure(clouds[0].points - shifts[0] + [10, 0])
    assert model.predict([far]) - 1e6 == approx([30], rel=1e-4)


def test_a_curved_target_goes_to_the_kernel_and_the_figures_are_scikit_learns(study, tmp_path):
    clouds, shifts, _ = study
    targets = (shifts**2).sum(axis=1)
    model = small([np.inf]).fit(clouds[:45], targets[:45], X_test=clouds[45:], y_test=targets[45:])
    model.save(tmp_path / "model.barchan")
    best, predicted = (
        model.results_[model.best_index_],
        bc.load(tmp_path / "model.barchan").predict(clouds[45:]),
    )
    assert (best["regressor"], best["r2"]) == ("kernel", approx(1, abs=0.01))
    oracles = {
        "r2": metrics.r2_score,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }
    expected = {name: approx(oracle(targets[45:], predicted)) for name, oracle in oracles.items()}
    assert {name: best[name] for name in oracles} == expected == model.evaluate(clouds[45:], targets[45:])


def test_the_sweep_finds_the_geometry_that_sees_mass(study):
    clouds, _, masses = study
    model = small([np.inf, 20.0], ["ridge"])
    assert cross_val_score(model, clouds, masses, cv=2).min() > 0.95
    blind, seeing = model.fit(clouds, masses).results_
    assert blind["validation"] < 0.2 < 0.95 < seeing["validation"]


def test_the_methods_agree_with_scikit_learn(rng):
    known, new, targets = rng.random((30, 3)), rng.random((5, 3)), np.r_[np.zeros(15), rng.random(15)]
    within, between = (metrics.pairwise_distances(points, known) for points in (known, new))
    for method, oracle in (
        (NeighbourMean(None, 3), neighbors.KNeighborsRegressor(3)),
        (KernelRidge(None, "gaussian", 2.0, 0.1), kernel_ridge.KernelRidge(0.1, kernel="rbf", gamma=2.0)),
    ):
        expected = targets.mean() + oracle.fit(known, targets - targets.mean()).predict(new)
        assert outputs(method, between, *method.solve(within, targets)) == approx(expected)


@pytest.mark.parametrize(
    ("count", "targets", "message"),
    [
        (6, range(5), "each of 6 samples"),
        (6, [0, 1, np.nan, 3, 4, 5], r"y\[2\] is NaN"),
        (4, range(4), "takes 5"),
    ],
)
def test_bad_input_is_named(study, count, targets, message):
    with pytest.raises(bc.InputError, match=message):
        small().fit(study[0][:count], targets)
