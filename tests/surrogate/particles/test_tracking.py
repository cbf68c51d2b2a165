"""Features that jump by more than their width, pass each other, merge, fade and wrap round."""

import numpy as np
import pytest

import barchan as bc
from barchan.surrogate.bounds import find_bounds
from barchan.surrogate.fitting import prepare
from barchan.surrogate.gaussian_process import QUADRATIC, Regression, fit_hyperparameters, fit_quadratic
from barchan.surrogate.methods.particles import candidates, features
from barchan.surrogate.protocol import Effort

X = np.arange(400) / 400
TIMES = np.linspace(0, 1, 11)
BETWEEN = (TIMES[1:] + TIMES[:-1]) / 2


def bump(places, heights=1.0, width=0.008):
    offsets = (X - np.reshape(places, (-1, 1)) + 0.5) % 1 - 0.5
    return np.reshape(heights, (-1, 1)) * np.exp(-0.5 * (offsets / width) ** 2)


def snapshots_of(fields, period=None):
    return prepare(bc.Grid(X, period=period), TIMES, fields)[2][0].snapshots


def tracked(snapshots):
    return [each for each in candidates(snapshots, 0, 1) if each.name == "tracked features"]


LINES = {
    "equals that merge and pass": lambda t: bump(0.1 + 0.8 * t) + bump(0.9 - 0.8 * t),
    "opposites that pass": lambda t: bump(0.1 + 0.8 * t) - bump(0.8 - 0.6 * t**2, 0.5),
    "one is born": lambda t: bump(0.1 + 0.3 * t) + bump(0.9 - 0.4 * t, np.maximum(t - 0.3, 0) ** 2),
    "periodic": lambda t: bump(0.1 + 2.3 * t) + bump(0.45 - 1.4 * t, 0.6),
}


@pytest.mark.parametrize("name", LINES)
def test_features_are_followed_between_snapshots(name):
    snapshots = snapshots_of(LINES[name](TIMES), 1 if name == "periodic" else None)
    model = tracked(snapshots)[0].fit(snapshots, Effort(True, 1))
    assert model.trajectories.n_frames == 2
    # The fit leaves it to clipping to keep a bound.
    fields = np.clip(model(BETWEEN[:, None])[..., 0], *find_bounds(snapshots)[0])
    np.testing.assert_allclose(fields, LINES[name](BETWEEN), atol=0.01)
    np.testing.assert_allclose(model.formula(BETWEEN[4:5]), model(BETWEEN[4:5, None])[0], atol=1e-4)


def test_a_single_feature_is_unwrapped():
    snapshots = snapshots_of(bump(2.6 * TIMES, width=0.03), period=1)
    model = candidates(snapshots, 0, 1)[-1].fit(snapshots, Effort(True, 1))
    np.testing.assert_allclose(model(BETWEEN[:, None])[..., 0], bump(2.6 * BETWEEN, width=0.03), atol=0.01)


def test_tracking_declines_one_feature_and_a_texture(rng):
    assert not tracked(snapshots_of(bump(0.1 + 0.8 * TIMES)))
    assert not tracked(snapshots_of(rng.normal(size=(len(TIMES), len(X)))))


def test_a_fold_is_matched_without_the_snapshots_that_it_holds_out(monkeypatch):
    snapshots, matched = snapshots_of(LINES["opposites that pass"](TIMES)), []
    find_tracks = features.find_tracks
    monkeypatch.setattr(features, "find_tracks", lambda *all: matched.append(all[0]) or find_tracks(*all))
    training = snapshots.take(np.arange(len(TIMES)) % 3 != 1)
    tracked(snapshots)[0].fit(training, Effort(False, 1))
    np.testing.assert_array_equal(matched, [training.params])


def test_the_swarm_is_predicted_from_eight_runs(tmp_path):
    study = bc.datasets.swarm()
    bc.Surrogate(study.domain, method="joint").fit(study.train_params, study.train_fields).save(
        tmp_path / "m"
    )
    model = bc.load(tmp_path / "m")
    assert "in 3 features" in model.summaries_[0].method
    assert model.errors(study.test_params, study.test_fields).mean() < 0.005


def test_a_quadratic_is_recognised_and_a_wave_is_not(rng):
    points, queries = rng.random((8, 2)), rng.random((5, 2))

    def cost_over_stationary(values):
        values = (values - values.mean())[:, None]
        return fit_quadratic(points, values)[1] - fit_hyperparameters(points, values)[1]

    assert cost_over_stationary(points.prod(axis=1)) < 0 < cost_over_stationary(np.sin(5 * points[:, 0]))
    products = points.prod(axis=1, keepdims=True)
    prior = fit_quadratic(points, products - products.mean())[0]
    assert prior.family == QUADRATIC
    regression = Regression.fit(points, [products], prior.packed()[None])
    np.testing.assert_allclose(regression(queries)[:, 0], queries.prod(axis=1), atol=1e-6)
    np.testing.assert_allclose(regression.formula(queries[0]), regression(queries)[0], atol=1e-9)
