import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import barchan as bc
from barchan.surrogate.quantities.arithmetic import evaluate
from barchan.surrogate.quantities.syntax import Name, parse_quantity

AT = {"a": 1.0, "b": 2.0}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("max(T)", 0.95 + 3.8),
        (" MIN( T ) ", 0.05 + 0.2),
        ("mean(T)", 2.5),
        ("integral(T)", 5.0),
        ("integral(1)", 2.0),
        ("integral(T, x=0:0.5, y=1:)", 0.5 * 3.25),
        ("mean(T, x = 0.5:0, y=:1)", 1.25),
        ("max(T, x=0.05)", 3.85),
        ("value(T, y=0.77, x=0.33)", 0.33 + 1.54),
        ("value(T - x*a, x=0.33, y=0.77)", 1.54),
        ("mean(U)", 5.0),
        ("mean(U.y) + min(U[0])", -1.0),
        ("integral(x * U.x) / integral(U.x)", 0.5),
        ("integral(alpha.water)", 1.5),
        ("mean(T + 'alpha.water')", 2.75 + 1.5),
        ("mass [kg] / b", 2.5),
        ("peak = -2^2 + sqrt(abs(\u22129)) * max(T)**2 / 1e1", -4 + 0.3 * 4.75**2),
    ],
)
def test_closed_forms(plate, text, expected):
    assert plate.quantity(text, AT) == pytest.approx(expected, rel=1e-4)


def test_several_quantities_at_many_rows(plate, rng):
    rows = rng.uniform([0.2, 1.2], [1.8, 2.8], (1_200, 2))
    values, stds = plate.quantity(["top = max(T)", "b"], rows, return_std=True)
    np.testing.assert_allclose(values["top"], plate.predict(rows)["T"].max(axis=(1, 2)))
    assert np.array_equal(values["b"], rows[:, 1]) and not stds["b"].any()


def test_a_point_and_a_result_keep_their_own_error_bars(plate):
    std = plate.quantity(["value(2 * T, x=0.7, y=0.7)", "mass [kg]"], AT, return_std=True)[1]
    expected = 2 * plate.predict_at(AT, [0.7, 0.7], True)[1]["T"][0], plate.predict(AT, True)[1]["mass [kg]"]
    assert list(std.values()) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("T", "varies in space"),
        ("max(t)", "nothing called 't'. The model has T, U"),
        ("max(T", "expected ',' or '\\)' at its end"),
        ("median(T)", "median is no function"),
        ("max(T) max(T)", "arithmetic sign before"),
        ("max(T, z=0:1)", "no axis 'z'"),
        ("max(T, x=5:6)", "holds no values.* x=0.05:0.95"),
        ("max(T, x=0,5)", "coordinates such as"),
        ("mean(T, inlet)", "no patch 'inlet'"),
        ("force(T).x", "acts on a patch"),
        ("max(T.x)", "It is a scalar"),
        ("max(U.z)", "Use U.x, U.y"),
        ("max(T - mean(T))", "cannot stand inside"),
        ("value(T, x=0.5)", "one number for each axis"),
        ("value(T, x=5, y=0.5)", "outside the domain"),
        ("__import__('os').getcwd()", "is no function"),
        ("(" * 500 + "1", "over 100 terms"),
        ("1" + "+1" * 5_000, "up to 2,000 characters"),
        ("", "expected a number"),
    ],
)
def test_mistakes_are_named(plate, text, message):
    with pytest.raises(bc.InputError, match=message):
        plate.quantity(text, AT)


@given(
    st.lists(st.sampled_from([*"TUab()+-*/^,:=.x1 []'", "max(", "value(", "force(", "x=", "0.5"]), max_size=9)
)
def test_any_text_gives_a_number_or_an_input_error(plate, parts):
    try:
        assert np.shape(plate.quantity("".join(parts), AT)) == ()
    except bc.InputError:
        return


@pytest.mark.parametrize(
    ("text", "expected"), [("2-3-4", -5), ("24/4/2", 3), ("2^3^2", 512), ("2*-3^2", -18)]
)
def test_precedence(text, expected):
    assert evaluate(parse_quantity(text, ["T"])[1], None) == expected


@pytest.mark.parametrize("name", ["-dp", "2 theta", "max(T)", "a=b"])
def test_a_whole_name_needs_no_quotes(name):
    assert parse_quantity(name, ["T", name]) == (name, Name(name))


def test_error_bars_are_calibrated_for_each_quantity_as_a_whole(line, make_study, pulse, tmp_path):
    """POD's errors on a moving pulse cancel in its integral, and add up in its peak."""
    study = make_study(pulse, runs=32)
    model = bc.PODSurrogate(line).fit(study.params, {"T": study.fields})
    fields = study.new_fields
    truths = {"integral(T)": fields @ line.volumes, "max(T)": fields.max(axis=1)}
    values, stds = model.quantity(list(truths), study.new_params, return_std=True)
    for text, true in truths.items():
        scores = abs(values[text] - true) / stds[text]
        assert np.mean(scores < 1.645) >= 0.8 and np.quantile(scores, 0.9) > 0.3
    model.save(tmp_path / "whole.barchan")
    model.save(tmp_path / "small.barchan", snapshots=False)
    whole, small = (
        bc.load(tmp_path / name).quantity("integral(T)", study.new_params, True)[1]
        for name in ("whole.barchan", "small.barchan")
    )
    np.testing.assert_allclose(whole, stds["integral(T)"])
    np.testing.assert_allclose(small, model.predict(study.new_params, True)[1]["T"] @ line.volumes)
    assert (whole < small / 3).all()
