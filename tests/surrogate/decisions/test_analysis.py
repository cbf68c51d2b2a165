import numpy as np
import pytest
from scipy import stats

import barchan as bc


def test_an_optimum_on_a_curved_constraint(plate):
    """a + 2 b is greatest on the unit circle round (1, 2) along (1, 2)."""
    best = plate.optimize(maximize="mass [kg]", subject_to="(a - 1)^2 + (mean(T) - a/2 - 2)^2 <= 1")
    assert list(best.params.values()) == pytest.approx([1 + 5**-0.5, 2 + 2 * 5**-0.5], abs=3e-3)
    assert best.value == pytest.approx(5 + 5**0.5, rel=1e-4) and best.at_edge == []
    assert 0.999 < best.conditions[0].value <= 1


def test_bounds_equalities_and_chains(plate):
    best = plate.optimize("max(T)", bounds={"a": (0.5, 9), "b": 1.5})
    assert best.params == {"a": pytest.approx(0.5), "b": 1.5} and best.at_edge == ["a"]
    best = plate.optimize("a^2 + b^2", subject_to=["a + b = 3", "0.2 < a < 1.2"])
    assert list(best.params.values()) == pytest.approx([1.2, 1.8], abs=1e-3)
    assert [each.chance for each in best.conditions[1:]] == [1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_the_global_optimum_is_found_among_local_ones(ishigami, seed):
    best = ishigami.optimize("y + 0.3 * x2^2", bounds={"x3": (-2, 1)}, random_state=seed)
    assert list(best.params.values()) == pytest.approx([-np.pi / 2, 0, -2], abs=0.03)
    assert abs(best.value + 2.6) < 2 * best.std < 0.1


@pytest.mark.filterwarnings("error")
def test_the_search_stays_near_the_runs(rng):
    """The runs lie along a diagonal, and the plane through them is least in a corner that none is near."""
    a = np.linspace(0, 1, 40)
    b = a + rng.uniform(-0.03, 0.03, 40)
    model = bc.Surrogate().fit({"a": a, "b": b}, results={"y": a - b})
    best = model.optimize("y")
    assert -0.3 < best.value < -0.1 and model.predict(best.params)["y"] == best.value
    with pytest.raises(bc.InputError, match="far from every training run"):
        model.optimize("y", bounds={"a": 0, "b": (0.8, 1)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subject_to": "max(T) < 1"}, "nearest are a=0, b=1, where max.T. < 1 has 1.9"),
        ({"subject_to": "max(T)"}, "expected a comparison"),
        ({"bounds": {"b": 7}}, "cover b from 1 to 3"),
        ({"bounds": {"c": 1}}, "no parameter 'c'"),
        ({"bounds": {"a": 1, "b": 2}}, "nothing to optimise"),
        ({"maximize": "a"}, "Give one quantity"),
    ],
)
def test_optimize_names_mistakes(plate, options, message):
    with pytest.raises(bc.InputError, match=message):
        plate.optimize("mean(T)", **options)


def test_ishigami_indices_match_their_closed_form(ishigami):
    found = ishigami.sensitivity("y")
    first, second, joint = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 7**2 / 8, 0.1**2 * np.pi**8 * (1 / 18 - 1 / 50)
    variance = first + second + joint
    assert list(found.first_order.values()) == pytest.approx(
        np.array([first, second, 0]) / variance, abs=0.02
    )
    assert list(found.total.values()) == pytest.approx(
        np.array([first + joint, second, joint]) / variance, abs=0.02
    )
    assert found.std == pytest.approx(variance**0.5, rel=0.02)


def test_indices_as_fields(plate, monkeypatch):
    monkeypatch.setattr("barchan.surrogate.analysis.sensitivity._VALUES_AT_ONCE", 50_000)
    x, y = np.meshgrid(*plate.domain.axes, indexing="ij")
    found = plate.sensitivity("T")
    np.testing.assert_allclose(found.first_order["a"], x**2 / (x**2 + y**2), atol=0.01)
    np.testing.assert_allclose(found.total["b"], y**2 / (x**2 + y**2), atol=0.01)
    np.testing.assert_allclose(found.std, np.hypot(x, y) / 3**0.5, rtol=0.01)
    np.testing.assert_allclose(plate.sensitivity("U").total["a"], 1, atol=0.01)
    holed = plate.sensitivity("alpha.water", {"a": 1})
    np.testing.assert_allclose(holed.total["b"], np.where(x < 0.5, np.nan, 1), atol=0.01)


def test_a_quantity_that_nothing_moves_has_no_indices(plate):
    assert plate.sensitivity("integral(1)", n=64).total == {"a": 0, "b": 0}


def test_normal_parameters_give_a_normal_quantity(plate):
    found = plate.propagate("mean(T)", {"a": "normal(1, 0.2)", "b": stats.norm(2, 0.1)}, limit=2.7)
    exact = stats.norm(2.5, 0.1 * 2**0.5)
    assert (found.mean, found.std) == pytest.approx((2.5, exact.std()), rel=2e-3)
    assert list(found.quantiles.values()) == pytest.approx(exact.ppf(list(found.quantiles)), abs=3e-3)
    assert found.exceedance == pytest.approx(exact.sf(2.7), abs=2e-3)
    assert found.exceedance_range[0] <= found.exceedance <= found.exceedance_range[1]


@pytest.mark.parametrize(
    ("given", "mean", "std"),
    [
        ("lognormal(1, 0.1)", 1, 0.1),
        ("triangular(0.5, 0.5, 1.1)", 0.7, 0.02**0.5),
        ("0.4:1", 0.7, 0.03**0.5),
        ((0.4, 1), 0.7, 0.03**0.5),
        ("loguniform(0.5, 1)", 0.5 / np.log(2), 0.14377),
        (stats.Normal(mu=1, sigma=0.1), 1, 0.1),
    ],
)
def test_each_form_of_distribution(plate, given, mean, std):
    found = plate.propagate("a", {"a": given, "b": 2}, n=2_048)
    assert (found.mean, found.std) == pytest.approx((mean, std), rel=3e-3)


def test_propagate_says_what_it_cannot_vouch_for(plate):
    with pytest.warns(bc.ExtrapolationWarning):
        plate.propagate("a", {"a": "normal(1.9, 0.2)", "b": 2}, n=64)
    for quantity, given, message in [
        ("a", {"a": (0, 1)}, "No value or distribution for b"),
        ("a", {"a": "normal(1, -1)", "b": 2}, "STD above 0"),
        ("a", {"a": 1, "b": 2}, "Every parameter is fixed"),
        ("log(a - 1)", {"a": (0.5, 1.5), "b": 2}, "no value at 32 of 64 samples"),
    ]:
        with pytest.raises(bc.InputError, match=message):
            plate.propagate(quantity, given, n=64)
