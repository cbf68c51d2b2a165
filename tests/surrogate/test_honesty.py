"""What a model says about itself, against the truth on runs that it has not seen."""

import warnings

import numpy as np
import pandas as pd
import pytest

import barchan as bc

X = np.linspace(0, 1, 128)
LINE = bc.Grid(X)


def bump(place, width=0.04):
    return np.exp(-(((X - place) / width) ** 2))


def smooth(a, b):
    return np.sin(6 * X * (1 + a) - 5 * b) * np.exp(-X)


def fit(formula, params, model=None):
    return (model or bc.PODSurrogate(LINE)).fit(params, [formula(*row) for row in np.asarray(params)])


def true_error(model, formula, params):
    return model.errors(params, [formula(*row) for row in params], "variation").mean()


def test_an_offset_does_not_change_the_reported_error(make_study):
    study = make_study(smooth)
    plain, warm = (
        fit(lambda a, b, by=by: smooth(a, b) + by, study.params).summaries_[0] for by in (0, 293.15)
    )
    assert warm.validation_error == pytest.approx(plain.validation_error, rel=1e-3)
    assert warm.relative_l2 < plain.relative_l2 / 100


def test_the_reported_error_is_within_a_factor_of_two(pulse_model, pulse, pulses, rng):
    def wide(a, b):
        return bump(0.2 + 0.6 * a, 0.1 + 0.05 * b)

    low, span = pulses.params.min(axis=0), np.ptp(pulses.params, axis=0)
    new = low + span * rng.uniform(0.05, 0.95, (100, 2))
    for model, formula in ((pulse_model, pulse), (fit(wide, pulses.params), wide)):
        for metric, reported in (("variation", "validation_error"), ("l2", "relative_l2")):
            true = model.errors(new, [formula(*row) for row in new], metric).mean()
            assert 0.5 < getattr(model.summaries_[0], reported) / true < 2


def test_too_few_saved_times_are_reported_as_the_limit():
    def formula(a, t):
        return (1 + a) * bump(0.2 + 0.6 * t, 0.06)

    times = np.linspace(0, 1, 9)
    model = fit(
        formula, pd.DataFrame([(a, t) for a in np.linspace(0, 1, 12) for t in times], columns=["a", "time"])
    )
    (summary,) = model.summaries_
    true = true_error(model, formula, np.column_stack([np.full(8, 0.4), (times[1:] + times[:-1]) / 2]))
    assert 0.5 < summary.validation_error / true < 2
    assert summary.run_error < summary.time_error / 5
    assert "More saved values of time" in summary.advice


def test_a_constant_field_needs_no_more_runs():
    model = fit(lambda a, t: np.full_like(X, 2), [(a, t) for a in (0, 0.3, 1) for t in np.linspace(0, 1, 5)])
    assert model.summaries_[0].advice is None


def test_two_runs_cannot_show_the_error_between_them():
    with pytest.warns(bc.ValidationWarning, match="p0 takes two values only"):
        fit(smooth, [(a, t) for a in (0, 0.1) for t in np.linspace(0, 1, 12)])


@pytest.mark.parametrize("others", [[], ["b"]])
def test_two_series_in_time_claim_no_error_between_them(others):
    params = pd.DataFrame([(a, t) for a in (0, 0.1) for t in np.linspace(0, 1, 6)], columns=["a", "time"])
    fields = [smooth(*row) for row in params.to_numpy()]
    params = params.assign(**dict.fromkeys(others, 1 - params.a))
    with pytest.warns(bc.ValidationWarning, match="two runs only"):
        model = bc.PODSurrogate(LINE).fit(params, fields, {"drag": params.a**2})
    assert np.isnan(model.result_summaries_[0].validation_error)
    assert not model.has_error_bars_


def test_bands_cover_on_studies_of_eight_runs(rng):
    formulas = (
        lambda a, b: bump(0.2 + 0.6 * a, 0.03 + 0.02 * b),
        lambda a, b: bump(0.2 + 0.6 * a * a) * (1 + b),
        lambda a, b: (1 + b) / (1 + np.exp((X - 0.2 - 0.6 * a) / 0.02)),
        lambda a, b: np.sin(4 * X * (1 + a)) * np.exp(b * X),
    )
    covered = []
    for seed, formula in enumerate(formulas):
        params = bc.surrogate.first_design({"a": (0, 1), "b": (0, 1)}, 8, seed)
        new = rng.uniform(params.min(), params.max(), (40, 2))
        covered.append(
            fit(formula, params, bc.Surrogate(LINE, "joint")).coverage(new, [formula(*row) for row in new])
        )
    assert min(covered) >= 0.8
    assert 0.85 < np.mean(covered) < 0.97


def test_runs_that_move_a_feature_by_whole_cells_do_not_hide_its_error(rng):
    def formula(a):
        return bump((15 + 98 * a) / 127, 0.06)

    model, new = fit(formula, np.linspace(0, 1, 8)[:, None], bc.Surrogate(LINE, "joint")), rng.random((40, 1))
    assert model.summaries_[0].validation_error > true_error(model, formula, new) / 2
    assert model.coverage(new, [formula(*row) for row in new]) > 0.8


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_each_level_is_met_on_the_feature_and_away_from_it(level, make_study, rng):
    feature = bump(0.5, 0.1)

    def noisy(a, b):
        return (1 + a + b) * feature + (0.002 + 0.02 * feature) * rng.laplace(size=128)

    study = make_study(noisy, runs=64)
    low, high = bc.PODSurrogate(LINE).fit(study.params, study.fields).predict_band(study.new_params, level)
    inside = (low <= study.new_fields) & (study.new_fields <= high)
    for nodes in (feature > 0.1, feature <= 0.1):
        assert 1 - inside[:, nodes].mean() == pytest.approx(1 - level, rel=0.2, abs=0.01)


def test_bands_stay_within_the_bounds():
    def slug(a):
        return np.clip(20 - 200 * abs(X - 0.2 - 0.6 * np.sin(9 * a) ** 2), 0, 1)

    with warnings.catch_warnings(action="ignore", category=bc.ValidationWarning):
        model = fit(slug, np.linspace(0, 1, 6)[:, None], bc.Surrogate(LINE, "joint"))
    queries = np.linspace(0, 1, 20)[:, None]
    low, high = model.predict_band(queries, 0.99)
    assert (low.min(), high.max()) == (0, 1)
    assert 0.3 < model.predict(queries, return_std=True)[1].max() <= 1 / 1.644


def test_a_probes_bands_are_the_whole_fields_and_need_no_other_nodes(make_study, monkeypatch):
    study = make_study(smooth)
    model, queries = fit(smooth, study.params), study.new_params
    std, band = model.predict(queries, True)[1][:, 40], np.array(model.predict_band(queries, 0.5))[..., 40]
    modes, sizes = type(getattr(model.fields_[0].model, "shapes", model.fields_[0].model)), []
    call = modes.__call__
    monkeypatch.setattr(
        modes, "__call__", lambda self, params: sizes.append(len(self.mean)) or call(self, params)
    )
    np.testing.assert_allclose(model.predict_at(queries, X[40], True)[1][:, 0], std, rtol=1e-6)
    np.testing.assert_allclose(np.array(model.predict_band(queries, 0.5, X[40]))[..., 0], band, rtol=1e-6)
    assert max(sizes) <= 2


def test_a_query_far_from_all_runs_is_warned_of_and_covered():
    def formula(a, b):
        return bump(0.3 + 0.4 * a, 0.1 + 0.1 * b)

    model = fit(formula, np.linspace([0, 0], [1, 1], 16))
    with warnings.catch_warnings(action="error"):
        model.predict([0.4, 0.45])
    with pytest.warns(bc.ExtrapolationWarning, match="far from every training run"):
        assert model.coverage([[0.1, 0.9]], [formula(0.1, 0.9)]) > 0.9


@pytest.mark.parametrize(("dimensions", "runs"), [(1, 8), (2, 8), (2, 64), (5, 32)])
def test_an_even_design_supports_its_whole_box(dimensions, runs, make_study, rng):
    params = make_study(lambda *_: X, dimensions, runs).params
    model = fit(lambda *row: sum(row) * X, params)
    with warnings.catch_warnings(action="error"):
        model.predict(rng.uniform(params.min(axis=0), params.max(axis=0), (500, dimensions)))


def test_a_diverged_run_is_refused_by_its_row(pulses):
    fields = pulses.fields.copy()
    fields[5, 90] = 1e6
    with pytest.raises(bc.InputError, match="diverged") as caught:
        bc.PODSurrogate(LINE).fit(pulses.params, fields)
    assert caught.value.row == 5


def test_a_field_that_grows_by_decades_has_not_diverged():
    assert fit(lambda a: 1e4**a * X, np.arange(6.0)[:, None]).summaries_[0].high == 1e20


def test_a_misfiled_run_is_named(pulses, pulse_model):
    fields = pulses.fields.copy()
    fields[5] = fields[8]
    with pytest.warns(bc.ValidationWarning, match="row 5: This run"):
        assert bc.Surrogate(LINE, "joint").fit(pulses.params, fields).summaries_[0].suspect_rows == (5,)
    assert pulse_model.summaries_[0].warnings() == []


def test_a_model_that_predicts_nothing_says_so(pulses, rng):
    with pytest.warns(bc.ValidationWarning, match="next to nothing"):
        bc.PODSurrogate(LINE).fit(pulses.params, rng.permutation(pulses.fields))


@pytest.mark.parametrize("offset", [1.7e9, 1.7e12])
def test_an_offset_of_a_parameter_changes_nothing(offset):
    times = np.arange(9.0)[:, None]
    plain, model = (
        fit(lambda t: smooth(t / 9, 0), times),
        fit(lambda t: smooth((t - offset) / 9, 0), offset + times),
    )
    np.testing.assert_allclose(model.predict([offset + 2.5]), plain.predict([2.5]), atol=1e-9)
    with pytest.warns(bc.ExtrapolationWarning, match=f"{offset + 100:.0f} is outside"):
        model.predict([offset + 100])


def test_names_that_the_model_does_not_know_are_refused(make_study):
    model = fit(smooth, make_study(smooth).params)
    for query in ({"a": 0.2, "b": 0.3}, {"p1": 0.3, "P0": 0.2}):
        with pytest.raises(bc.InputError, match="The parameters are p0, p1"):
            model.predict(query)
    np.testing.assert_array_equal(model.predict(pd.Series({1: 0.3, 0: 0.2})), model.predict([0.2, 0.3]))


def test_the_order_of_fields_does_not_choose_the_scales():
    values = np.linspace(0.01, 1, 12)
    fields = {"flat": np.outer(1 + 0 * values, X), "logarithmic": np.outer(np.log(values), X)}
    for order in (fields, dict(reversed(fields.items()))):
        assert bc.PODSurrogate(LINE).fit(values, order).parameter_space_.logarithmic.all()
