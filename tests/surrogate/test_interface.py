"""What all surrogates share: queries, checks and error bars."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import barchan as bc
from barchan.surrogate.parameters import find_runs

X = np.linspace(0, 1, 5)
SLOPES = np.arange(1.0, 7)
RAMPS = np.outer(SLOPES, X)


def pod(params=SLOPES, fields=RAMPS):
    return bc.PODSurrogate(bc.Grid(X)).fit(params, fields)


def test_queries_by_position_and_by_name_agree():
    model = pod(pd.DataFrame({"slope": SLOPES, "density": 1000.0}))
    for query in ([2.5, 1000], {"slope": 2.5}, pd.Series({"density": 1000, "slope": 2.5})):
        np.testing.assert_allclose(model.predict(query), 2.5 * X, atol=1e-4)
    assert model.predict(pd.DataFrame({"slope": [2, 3]})).shape == (2, 5)
    assert model.predict(np.empty((0, 2))).shape == (0, 5)


def test_named_fields_give_named_results():
    model = pod(fields={"p": RAMPS.astype(np.float32), "U": np.stack([RAMPS, -RAMPS], axis=-1)})
    result = model.predict([2.5])
    np.testing.assert_allclose(result["U"], np.column_stack([result["p"], -result["p"]]), atol=1e-3)
    assert model.jacobian([2.5])["U"].shape == (5, 2, 1)
    assert model.predict_at([[2], [3]], [0.1, 0.2, 0.3])["U"].shape == (2, 3, 2)


def test_a_query_outside_the_training_range_says_so():
    with pytest.warns(bc.ExtrapolationWarning, match="p0 = 9 is outside the training range 1 to 6"):
        pod().predict([9])


@pytest.mark.parametrize(
    ("params", "fields", "message"),
    [
        (SLOPES, np.where(RAMPS == 1.5, np.nan, RAMPS), "Snapshot 1 of the fields is NaN at node 3"),
        (pd.DataFrame({"case": list("abcdef")}), RAMPS, "case holds text"),
        ([1, 2, np.nan, 4, 5, 6], RAMPS, "p0 is NaN in row 2"),
        (SLOPES[:1], RAMPS[:1], "Too few snapshots"),
        ([1, 2, 3, 4, 5, 1], RAMPS, "rows 0 and 5: These snapshots have the same parameters"),
        ([1] * 6, RAMPS, "same parameters"),
        (SLOPES, [*RAMPS[:5], X[:4]], "same mesh"),
        (SLOPES, RAMPS[:5], "6 rows of parameters but 5 snapshots"),
        (SLOPES, 1e-200 * RAMPS, "Rescale"),
        (np.ones((6, 51)), RAMPS, "51 parameters, over the limit"),
    ],
)
def test_bad_studies_are_explained(params, fields, message):
    with pytest.raises(bc.InputError, match=message):
        pod(params, fields)


@pytest.mark.parametrize(
    ("query", "message"), [([1, 2], "has 1 parameters"), ([np.nan], "NaN"), (["fast"], "must be numbers")]
)
def test_bad_queries_are_explained(query, message):
    with pytest.raises(bc.InputError, match=message):
        pod().predict(query)


def test_it_is_a_scikit_learn_estimator(pulse_model):
    with pytest.raises(NotFittedError):
        clone(pulse_model).predict([0.5, 0.5])
    scores = cross_val_score(bc.PODSurrogate(bc.Grid(X)), SLOPES[:, None], RAMPS, cv=[([0, 1, 3, 4, 5], [2])])
    assert scores == pytest.approx([1], abs=1e-4)
    assert pod().score([[2.5]], [2.5 * X]) == pytest.approx(1, abs=1e-4)


def test_parameters_that_span_decades_are_taken_in_logs():
    viscosities = np.geomspace(1e-6, 1e-1, 7)
    model = pod(viscosities, np.outer(np.log(viscosities), X))
    np.testing.assert_allclose(model.predict([3e-6]), np.log(3e-6) * X, atol=1e-3)
    np.testing.assert_allclose(model.jacobian([3e-6])[:, 0], X / 3e-6, rtol=1e-3, atol=1)


def test_validation_holds_out_whole_runs():
    params = np.array([(speed, time) for speed in (0, 0.4, 1) for time in np.linspace(0, 1, 5)])
    assert find_runs(params).tolist() == [0] * 5 + [1] * 5 + [2] * 5


def test_of_two_axes_that_form_series_the_one_with_even_steps_or_the_name_is_time():
    params = np.array([(speed, time) for speed in (0, 0.1, 0.3, 0.4, 1) for time in (0, 0.5, 1)])
    assert find_runs(params).max() == 4
    assert find_runs(params, ["time", "speed"]).max() == 2


def test_error_bars_have_the_size_of_tiny_errors_too(pulse_model, pulses):
    mean, std = pulse_model.predict(pulses.new_params, return_std=True)
    assert pulse_model.coverage(pulses.new_params, pulses.new_fields) > 0.8
    assert std.max() < 30 * abs(mean - pulses.new_fields).max()


def test_error_bars_match_a_known_noise(line, make_study, rng):
    study = make_study(lambda a, b: (1 + a) * line.x + b + 0.01 * rng.normal(size=128), runs=64)
    model = bc.PODSurrogate(line).fit(study.params, study.fields)
    assert 0.85 < model.coverage(study.new_params, study.new_fields) < 0.97
    assert np.median(model.predict(study.new_params, return_std=True)[1]) == pytest.approx(0.01, rel=0.3)


def test_batches_and_threads_give_what_single_queries_do(pulse_model, rng):
    queries = rng.uniform(0.1, 0.9, (6000, 2))
    with ThreadPoolExecutor(8) as pool:
        singles = list(pool.map(pulse_model.predict, queries[::20]))
    np.testing.assert_allclose(pulse_model.predict(queries)[::20], singles, atol=1e-12)


def test_the_jacobian_is_the_formulas(pulse_model, pulse):
    point, steps = np.array([0.47, 0.6]), 1e-6 * np.eye(2)
    exact = np.column_stack([(pulse(*point + step) - pulse(*point - step)) / 2e-6 for step in steps])
    assert (abs(pulse_model.jacobian(point) - exact).max(axis=0) < 0.03 * abs(exact).max(axis=0)).all()


def test_chosen_points_interpolate_the_whole_field(pulse_model, line):
    points = [0.0, 0.481, 0.5, 1.0]
    whole = pulse_model.predict([0.5, 0.5])
    np.testing.assert_allclose(
        pulse_model.predict_at([0.5, 0.5], points), np.interp(points, line.x, whole), atol=1e-6
    )
    with pytest.raises(bc.InputError, match="outside the domain"):
        pulse_model.predict_at([0.5, 0.5], [50.0])


@pytest.mark.parametrize("as_mesh", [False, True])
def test_chosen_points_are_exact_for_a_linear_field_with_a_hole(as_mesh):
    grid = bc.Grid(np.linspace(1, 0, 11), np.linspace(0, 1, 9) ** 1.2)
    domain = bc.Mesh(grid.points, grid.volumes) if as_mesh else grid
    plane = np.where(grid.points.sum(axis=1) < 0.5, np.nan, grid.points @ [2, 3]).reshape(domain.shape)
    model = bc.PODSurrogate(domain).fit(SLOPES, np.multiply.outer(SLOPES, plane))
    np.testing.assert_allclose(model.predict_at([2], [[0.63, 0.71]]), [2 * 3.39], rtol=1e-4)
    assert model.predict(np.empty((0, 1))).shape == (0, *domain.shape)
    with pytest.raises(bc.InputError, match="hole"):
        model.predict_at([2], [[0.05, 0.05]])
