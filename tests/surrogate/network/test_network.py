import numpy as np
import pytest
from scipy.stats import qmc

import barchan as bc
from barchan.surrogate.methods import network
from barchan.surrogate.methods.network import adaptive, ensemble
from barchan.surrogate.methods.network.sampling import draw_samples
from barchan.surrogate.protocol import Effort
from barchan.surrogate.snapshots import Snapshots

PARAMS, UNSEEN = qmc.Sobol(2, rng=0).random(16), 0.1 + 0.8 * qmc.Sobol(2, rng=1).random(8)


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(ensemble, "steps_for", lambda values, usual: 700)


def front(points, params):
    """(M, n, 2) a tilted front of varying height, and a smooth second component."""
    place, height = params.T[:, :, None]
    across = points[:, 0] + 0.2 * points[:, 1:].sum(axis=1) - 0.35 - 0.4 * place
    return np.stack([(1 + height) * np.tanh(across / 0.03), points[:, 0] * height], axis=2)


def fitted(domain, values, final=False, n_jobs=1):
    snapshots = Snapshots(PARAMS, values, domain, np.arange(16), np.arange(16))
    return network.candidates(snapshots, 0, n_jobs)[0].fit(snapshots, Effort(final, n_jobs))


def error(predicted, true):
    return np.linalg.norm(predicted - true) / np.linalg.norm(true)


@pytest.mark.parametrize("shape", [(120,), (40, 8), (30, 4, 4)])
def test_a_front_is_found_between_the_runs(shape):
    grid = bc.Grid(*(np.linspace(0, 1, size) for size in shape))
    model = fitted(grid, front(grid.points, PARAMS))
    assert error(model(UNSEEN), front(grid.points, UNSEEN)) < 0.02


def test_units_and_offsets_change_nothing():
    x = np.linspace(0, 1, 60)
    values = front(x[:, None], PARAMS)
    plain = fitted(bc.Grid(x), values)(UNSEEN)
    other = fitted(bc.Mesh(np.column_stack([500 + 8 * x, 0 * x + 3]), 0 * x + 7), 300 + 1024 * values)(UNSEEN)
    assert error((other - 300) / 1024, plain) < 0.01


def test_derivatives_are_those_of_the_field():
    grid = bc.Grid(np.linspace(0, 1, 70))
    model = fitted(grid, front(grid.points, PARAMS), final=True)
    steps = 1e-3 * np.eye(2)
    differences = np.array([(model(row + steps) - model(row - steps)) / 2e-3 for row in UNSEEN])
    assert len(model.field.members) > 1
    assert error(model.jacobian(UNSEEN), differences) < 2e-3


def test_the_field_joins_up_across_a_periodic_axis():
    def wave(x, params):
        return np.exp(4 * np.cos(2 * np.pi * (x - params[:, :1])) - 4)[..., None]

    x = np.arange(50) / 50
    field = fitted(bc.Grid(x, period=1.0), wave(x, PARAMS)).field
    here, beyond = (field.on(x[:, None] + shift)(UNSEEN) for shift in (0, 2))
    np.testing.assert_allclose(beyond, here, atol=1e-5)
    assert error(here, wave(x, UNSEEN)) < 0.05


def test_samples_estimate_the_relative_error(rng):
    """Steep places are drawn more often, and their weights undo that."""
    x = np.linspace(0, 1, 300) ** 2
    grid, values = bc.Grid(x), front(x[:, None], PARAMS) * np.arange(1, 17)[:, None, None]
    samples, _, scaling = draw_samples(PARAMS, [grid] * 16, list(values), 40_000, rng)
    shares = grid.volumes / grid.volumes.sum()
    variances = shares @ np.square(values - (shares @ values)[:, None]).sum(axis=2).T
    variances += 0.02 * np.median(variances)
    expected = np.mean(shares @ np.square(values - scaling.level).sum(axis=2).T / variances)
    found = np.mean(samples.weights * np.square(samples.targets).sum(axis=1))
    assert found == pytest.approx(expected, rel=0.01)
    assert np.mean(samples.weights < 0.5 * np.median(samples.weights)) > 0.2


@pytest.mark.parametrize("disagreement", [0, np.inf])
def test_the_result_does_not_depend_on_threads(disagreement, monkeypatch):
    monkeypatch.setattr(ensemble, "steps_for", lambda values, usual: 40)
    monkeypatch.setattr(ensemble, "SMALL_MESH", 10)
    monkeypatch.setattr(ensemble, "_DISAGREEMENT", disagreement)
    grid = bc.Grid(np.linspace(0, 1, 40))
    one, two = (fitted(grid, front(grid.points, PARAMS), True, n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one(UNSEEN), two(UNSEEN))


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_skipping_keeps_its_tolerance_at_other_parameters(ndim, rng):
    """On scattered nodes, some of them doubled."""
    points = rng.random((9_000, ndim)) * [1, 0.5, 0.1][:ndim]
    points[:300] = points[300:600]
    values = front(points, PARAMS)
    exact = fitted(bc.Mesh(points, np.ones(9_000)), values)
    quick = adaptive.skip_smooth_regions(exact, rng.random((32, 2)), np.ptp(values))
    params = rng.random((60, 2))
    fields, evaluated = quick.counted(params)
    assert abs(fields - exact(params)).max() < adaptive.TOLERANCE * np.ptp(values)
    assert evaluated < {1: 0.2, 2: 0.5, 3: 0.7}[ndim] * 60 * 9_000


def test_a_spike_between_coarse_nodes_is_not_skipped(rng):
    """A network built by hand, whose gate opens on a few nodes only, and which is flat elsewhere."""
    grid = bc.Grid(np.linspace(0, 1, 6_000))
    field = fitted(grid, front(grid.points, PARAMS)[..., :1]).field
    weights = np.zeros((1, 2, 16, 16), np.float32)
    weights[0, 0, 1:3, 1:3] = 5_000 * np.array([[1, -1], [-1, 1]])
    weights[0, 1, :3, 0], weights[0, 1, 0, 4] = (10, -5, -5), 1
    exact = type(field)(weights, field.encoding, np.zeros(1), 1.0, 0.01).on(grid.points)
    params = rng.random((200, 2))
    assert 0 < (exact(params) > 0.5).sum(axis=1).min() <= (exact(params) > 0.5).sum(axis=1).max() < 8
    quick = adaptive.skip_smooth_regions(exact, rng.random((64, 2)), 1.0)
    assert abs(quick(params) - exact(params)).max() < adaptive.TOLERANCE


def test_a_saved_network_predicts_as_before(tmp_path):
    grid = bc.Grid(np.linspace(0, 1, 100), np.linspace(0, 0.3, 60))
    values = front(grid.points, PARAMS)[..., 0].reshape(16, 100, 60)
    model = bc.Surrogate(grid, "network").fit(PARAMS, values)
    model.save(tmp_path / "front.barchan")
    predicted = bc.load(tmp_path / "front.barchan").predict(UNSEEN)
    np.testing.assert_array_equal(predicted, model.predict(UNSEEN))
    assert error(predicted.ravel(), front(grid.points, UNSEEN)[..., 0].ravel()) < 0.02
    probed = model.predict_at(UNSEEN, grid.points[::7])
    assert abs(probed - predicted.reshape(8, -1)[:, ::7]).max() < adaptive.TOLERANCE * np.ptp(values)
