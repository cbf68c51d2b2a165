import numpy as np
import pytest

import barchan as bc
from barchan.surrogate.methods import oscillation
from barchan.surrogate.phase import find_phase
from barchan.surrogate.protocol import Effort
from barchan.surrogate.snapshots import Snapshots

X = np.linspace(0, 1, 40)


def frequency(speed):
    return 2 * np.pi * (3 + 2 * speed + 0.5 * speed**2)


def wake(params):
    """A wave with a harmonic, in which all runs were in phase before the first time that was saved."""
    speed, time = params.T[:, :, None]
    angle = frequency(speed) * (time + 0.6) - 7 * X
    return (X * (1 + speed) * (np.sin(angle) + 0.4 * np.cos(2 * angle)))[..., None]


def series(function, times=np.linspace(0, 1, 41)):  # noqa: B008
    params = np.array([(speed, time) for speed in np.linspace(0, 1, 6) for time in times])
    runs = np.repeat(np.arange(6), len(times))
    return Snapshots(params, function(params), bc.Grid(X), runs, np.arange(len(params)), time_axis=1)


def test_the_frequency_and_the_common_origin_are_found(rng):
    phase, speeds = find_phase(series(wake, np.sort(rng.random(60)))), np.array([[0.1, 0], [0.55, 0]])
    np.testing.assert_allclose(phase.frequency(speeds), frequency(speeds[:, :1]), rtol=2e-3)
    assert phase.origin == pytest.approx(-0.6, abs=0.011)


@pytest.mark.parametrize(
    "function",
    [
        lambda params: np.exp(-(((X - params[:, 1:]) / 0.1) ** 2))[..., None],
        lambda params: np.tanh((X - params[:, 1:] * (1 + params[:, :1])) / 0.05)[..., None],
        lambda params: np.random.default_rng(0).random((len(params), 40, 1)),
        lambda params: params[:, :1, None] + 0 * X[:, None],
    ],
)
def test_what_does_not_recur_has_no_phase(function):
    assert find_phase(series(function)) is None


def test_runs_that_drift_apart_are_interpolated_in_phase(rng):
    snapshots, params = series(wake), rng.random((20, 2))
    model = oscillation.candidates(snapshots, 0, 1)[0].fit(snapshots, Effort(True, 1))
    assert np.linalg.norm(model(params) - wake(params)) < 0.02 * np.linalg.norm(wake(params))
    steps = 1e-5 * np.eye(2)
    slopes = (model(params[0] + steps) - model(params[0] - steps)) / 2e-5
    np.testing.assert_allclose(model.jacobian(params[:1])[0], slopes, atol=1e-3 * abs(slopes).max())
    np.testing.assert_allclose(model.formula(params[0]), model(params[:1])[0], atol=1e-5)


def test_the_default_follows_the_phase():
    snapshots = series(wake, np.linspace(0, 1, 25))
    model = bc.Surrogate(snapshots.domain, "joint").fit(snapshots.params, snapshots.values[..., 0])
    params = np.array([[0.3, 0.51], [0.7, 0.91]])
    assert "phase" in model.summaries_[0].method
    assert model.errors(params, wake(params)[..., 0]).max() < 0.02
