import warnings

import numpy as np
import pytest

import barchan as bc

X = np.linspace(0, 1, 21)
SHAPES = np.array([np.sin(3 * X), X**2, 0 * X])


@pytest.fixture(scope="module")
def linear_model(make_study):
    study = make_study(lambda *params: params @ SHAPES, 3)
    return bc.PODSurrogate(bc.Grid(X)).fit(study.params, study.fields)


def test_a_linear_model_has_the_posterior_of_least_squares(linear_model, rng):
    readings = [0.4, 0.6, 0.5] @ SHAPES + 0.02 * rng.normal(size=21)
    result = linear_model.calibrate(X, readings, noise=0.02)
    design = SHAPES[:2].T
    np.testing.assert_allclose(result.params[:2], np.linalg.lstsq(design, readings)[0], atol=1e-3)
    np.testing.assert_allclose(
        result.covariance[:2, :2], 0.02**2 * np.linalg.inv(design.T @ design), rtol=0.3
    )
    assert result.identified.tolist() == [True, True, False]
    assert result.std[2] > 0.2


@pytest.mark.parametrize("claimed", [None, 0.001])
def test_the_noise_is_estimated_if_absent_or_far_too_low(claimed, linear_model, rng):
    readings = [0.4, 0.6, 0.5] @ SHAPES + 0.02 * rng.normal(size=21)
    assert linear_model.calibrate(X, readings, claimed).noise == pytest.approx(0.02, rel=0.3)


def test_a_pulse_is_found_from_a_few_sensors(pulse_model, pulse, line, rng):
    points, readings = line.x[::5], pulse(0.71, 0.35)[::5] + 0.01 * rng.normal(size=26)
    result = pulse_model.calibrate(points, readings, noise=0.01)
    assert (abs(result.params - [0.71, 0.35]) < 3 * result.std).all()
    assert (result.std < [0.003, 0.05]).all()
    known = pulse_model.calibrate(points, readings, noise=0.01, fixed={"p1": 0.35})
    assert (known.params[1], known.std[1]) == (0.35, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"readings": X[:4]}, "21 points"),
        ({"readings": X * np.nan}, "NaN"),
        ({"noise": -1}, "noise must be"),
        ({"fixed": {"speed": 1}}, "no parameter 'speed'"),
        ({"fixed": {"p0": 0.5, "p1": 0.5, "p2": 0.5}}, "nothing to calibrate"),
        ({"field": "T"}, "field must name"),
        ({"points": X[:2], "readings": X[:2]}, "Give noise"),
    ],
)
def test_bad_readings_are_explained(arguments, message, linear_model):
    with pytest.raises(bc.InputError, match=message):
        linear_model.calibrate(**{"points": X, "readings": X} | arguments)


@pytest.mark.parametrize("noise", [0.01, None])
def test_sensors_that_read_low_are_noticed_and_widen_the_spread(noise, pulse_model, pulse, line, rng):
    errors = 0.01 * rng.normal(size=128)
    with warnings.catch_warnings(action="error"):
        assert pulse_model.calibrate(line.x, pulse(0.5, 0.6) + errors, noise).matches
    with pytest.warns(bc.ValidationWarning, match="do not match"):
        result = pulse_model.calibrate(line.x, 0.8 * pulse(0.5, 0.6) + errors, noise)
    assert not result.matches
    assert (abs(result.params - [0.5, 0.6]) < 2 * result.std).all()


def test_a_truth_beyond_the_range_is_noticed_and_covered(pulse_model, pulse, line, rng):
    with pytest.warns(UserWarning) as caught:
        result = pulse_model.calibrate(line.x, pulse(0.5, 1.4) + 0.01 * rng.normal(size=128), 0.01)
    assert any("edge of the training range of p1" in str(each.message) for each in caught)
    assert result.on_edge.tolist() == [False, True]
    assert abs(result.params[1] - 1.4) < 2 * result.std[1]
