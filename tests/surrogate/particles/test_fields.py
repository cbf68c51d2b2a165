"""The kinds of field that `Surrogate` follows, each against its formula."""

import numpy as np
import pytest

import barchan as bc

X = np.linspace(0, 1, 128)
SQUARE = bc.Grid(np.linspace(0, 1, 25), np.linspace(0, 1, 25))
U, V = SQUARE.points.T.reshape(2, *SQUARE.shape)


def bump(place, width=0.04):
    return np.exp(-(((X - place) / width) ** 2))


def blob(x, y, width=0.1):
    return np.exp(-((U - x) ** 2 + (V - y) ** 2) / width**2)


def fit(domain, study):
    return bc.Surrogate(domain, "joint").fit(study.params, study.fields)


def test_a_moving_pulse_is_predicted_where_pod_gives_ghosts(pulse_model, pulses):
    assert pulse_model.errors(pulses.new_params, pulses.new_fields).mean() < 0.005
    assert pulse_model.baseline().errors(pulses.new_params, pulses.new_fields).mean() > 0.05
    (summary,) = pulse_model.summaries_
    assert "moving particles" in summary.method
    assert summary.validation_error < summary.pod_error / 10


@pytest.mark.parametrize(
    ("formula", "tolerance"),
    [
        pytest.param(lambda a, b: bump(0.5 - 0.35 * a) + (1 + b) * bump(0.5 + 0.35 * a), 0.05, id="splits"),
        pytest.param(lambda a, b: max(a - 0.1, 0) * bump(0.2 + 0.6 * b), 0.1, id="appears from nothing"),
        pytest.param(lambda a, b: np.exp(-9 * a) * bump(0.2 + 0.6 * b), 0.01, id="fades by decades"),
        pytest.param(lambda a, b: (1 + b) * bump(0.3 + 0.75 * a), 0.03, id="leaves"),
        pytest.param(lambda a, b: (1 + b) / (1 + np.exp((X - 0.2 - 0.6 * a) / 0.01)), 0.02, id="front"),
        pytest.param(lambda a, b: 9 * b + np.tanh((X - 0.2 - 0.6 * a) / 0.02), 0.005, id="front on a level"),
    ],
)
def test_features_that_change_their_kind(formula, tolerance, line, make_study):
    study = make_study(formula)
    assert fit(line, study).errors(study.new_params, study.new_fields).mean() < tolerance


@pytest.mark.parametrize(
    "background", [lambda b: 293.0, lambda b: 280 + 30 * b, lambda b: 293 + 20 * (1 + b) * X**2]
)
def test_a_hot_spot_is_right_relative_to_its_rise(background, line, make_study):
    study = make_study(lambda a, b: background(b) + 2 * bump(0.2 + 0.6 * a))
    assert abs(fit(line, study).predict(study.new_params) - study.new_fields).max() < 0.1


def test_a_signed_field_keeps_its_zero_total(line, make_study):
    study = make_study(lambda a, b: (1 + b) * (X - 0.25 - 0.5 * a) * bump(0.25 + 0.5 * a))
    model = fit(line, study)
    fields = model.predict(study.new_params)
    assert model.errors(study.new_params, study.new_fields).mean() < 0.02
    assert (abs(fields.sum(axis=1)) < 1e-6 * abs(fields).sum(axis=1)).all()


def test_a_plateau_keeps_its_bounds_and_its_volume(line, make_study):
    def slug(a, b):
        ends = 0.1 + 0.5 * a + np.array([[0], [0.15 + 0.1 * b]])
        return np.subtract(*np.clip((X - ends) * 127 / 3 + 0.5, 0, 1)) * (1 + 2e-5) - 1e-5

    study = make_study(slug)
    fields = fit(line, study).predict(study.new_params)
    assert (fields.min(), fields.max()) == (0, 1)
    np.testing.assert_allclose(fields.sum(axis=1), study.new_fields.sum(axis=1), rtol=2e-4)
    assert abs(fields - study.new_fields).mean() < 0.005


def test_nothing_leaks_through_a_wall(make_study):
    study = make_study(
        lambda a, b: np.where(V == 0.5, np.nan, (V < 0.5) * blob(0.2 + 0.6 * a, 0.35 + 0.1 * b))
    )
    model = fit(SQUARE, study)
    fields = model.predict(study.new_params)
    assert np.isnan(fields[:, V == 0.5]).all()
    assert (fields[:, (V > 0.5) & (abs(U - 0.5) < 0.3)] == 0).all()
    # Past the ends of the stretch that the runs touched, the wall is not known.
    assert abs(fields[:, V > 0.5]).max() < 1e-3
    assert model.errors(study.new_params, study.new_fields).mean() < 0.03


def test_a_vector_field_on_a_mesh_in_three_dimensions(make_study, rng):
    points = rng.random((2000, 3)) * [1, 0.5, 0.5]

    def swirl(a):
        offsets = points - [0.2 + 0.6 * a, 0.25, 0.25]
        return np.cross(offsets, [0, 0, 1]) * np.exp(-(offsets**2).sum(axis=1, keepdims=True) / 0.1**2)

    study = make_study(swirl, 1, 8)
    model = fit(bc.Mesh(points, np.full(2000, 0.25 / 2000)), study)
    assert model.predict([0.5]).shape == (2000, 3)
    assert model.errors(study.new_params, study.new_fields).mean() < 0.1


def test_a_curve_in_space_with_a_flat_axis(make_study):
    angles = 6 * X
    ring = bc.Mesh(np.column_stack([np.cos(angles), np.sin(angles), np.full(128, 0.3)]), np.ones(128))
    study = make_study(lambda a, b: (1 + b) * bump(0.2 + 0.4 * a))
    assert fit(ring, study).errors(study.new_params, study.new_fields).mean() < 0.03


def test_it_becomes_pod_where_nothing_moves(line, make_study):
    study = make_study(lambda a, b: a * np.sin(5 * X) + np.exp(a * b) * X)
    model = fit(line, study)
    assert model.summaries_[0].method.startswith("POD")
    assert model.errors(study.new_params, study.new_fields).mean() < 1e-3


def test_two_snapshots_give_one_bump_halfway(line):
    field = bc.Surrogate(line, "joint").fit([0, 1], [bump(0.3), bump(0.7)]).predict([0.5])
    np.testing.assert_allclose(field, bump(0.5), atol=0.02)


def test_a_field_that_never_changes_is_returned(line):
    for field in (np.zeros(128), np.full(128, 7.0), bump(0.5)):
        model = bc.Surrogate(line, "joint").fit(np.arange(4), np.tile(field, (4, 1)))
        np.testing.assert_allclose(model.predict([1.5]), field, atol=1e-9)


def test_units_do_not_matter(pulse_model, pulses, line):
    def other(params):
        return params * [1e-6, 3600] + [0, 100_000]

    model = bc.Surrogate(bc.Grid(1e3 * line.x - 77), "joint").fit(
        other(pulses.params), 273.15 + 1.8 * pulses.fields
    )
    converted = (model.predict(other(pulses.new_params)) - 273.15) / 1.8
    np.testing.assert_allclose(converted, pulse_model.predict(pulses.new_params), atol=1e-5)


def test_threads_do_not_matter(pulse_model, pulses, line):
    model = bc.Surrogate(line, "joint", n_jobs=1).fit(pulses.params, pulses.fields)
    np.testing.assert_array_equal(model.predict(pulses.new_params), pulse_model.predict(pulses.new_params))
