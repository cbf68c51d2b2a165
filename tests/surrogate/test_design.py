import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import barchan as bc
from barchan.surrogate import first_design

X = np.linspace(0, 1, 5)


def model_of(params):
    fields = np.sin(np.add.outer(np.asarray(params).sum(axis=1), X))
    return bc.PODSurrogate(bc.Grid(X)).fit(params, fields)


def test_a_first_design_has_a_run_in_each_slice_of_each_range():
    runs = first_design({"speed": (2, 10), "viscosity": (1e-9, 1e-1), "density": (7, 7)}, 8)
    assert sorted(runs.speed.astype(int)) == list(range(2, 10))
    assert sorted(np.floor(np.log10(runs.viscosity))) == list(range(-9, -1))
    assert (runs.density == 7).all()


@pytest.mark.parametrize(
    ("ranges", "n"), [({"a": (1, 0)}, 4), ({"a": (1, 1)}, 4), ({}, 4), ({"a": (0, 1)}, 0)]
)
def test_bad_designs_are_refused(ranges, n):
    with pytest.raises(bc.InputError):
        first_design(ranges, n)


def test_suggestions_fill_the_gap_in_a_study(rng):
    params = np.vstack([rng.random((30, 2)) * [0.4, 1], [[1, 0], [1, 1], [0, 0]]])
    runs = model_of(params).suggest(3).to_numpy()
    assert ((runs[:, 0] > 0.5) & (runs[:, 0] <= 1)).all()
    assert pdist(runs).min() > 0.1


def test_a_suggested_run_has_every_time_step():
    params = pd.DataFrame([(a, t) for a in (0, 0.1, 0.2, 1) for t in (1, 2, 3, 4, 5)], columns=["a", "time"])
    runs = model_of(params).suggest(2)
    assert runs.a.nunique() == 2
    np.testing.assert_allclose(runs.time, [1, 2, 3, 4, 5] * 2)


def test_suggestions_reach_into_the_users_ranges(rng):
    model = model_of(rng.random((16, 2)))
    runs = model.suggest(4, {"p0": (0, 2)})
    assert (runs.p0.between(1, 2).sum() >= 3) and runs.p1.between(0, 1).all()
    with pytest.raises(bc.InputError, match="'speed' is not one of those that vary"):
        model.suggest(1, {"speed": (0, 1)})


def test_suggestions_go_where_the_field_is_hard_and_beat_more_sobol_runs():
    x, new = np.linspace(0, 1, 64), first_design({"a": (0, 1), "b": (0, 1)}, 64, 9)

    def layers(runs):
        return np.array([np.exp(-x / (0.02 + a)) * np.cos(3 * b * x) for a, b in runs.to_numpy()])

    def fitted(runs):
        return bc.PODSurrogate(bc.Grid(x)).fit(runs, layers(runs))

    ranges = {"a": (0, 1), "b": (0, 1)}
    sobol = first_design(ranges, 48)
    added = fitted(sobol[:16]).suggest(16, ranges)
    assert (added.a < 0.25).sum() >= 7
    with warnings.catch_warnings(action="ignore", category=bc.ExtrapolationWarning):
        ours, theirs = (
            fitted(runs).errors(new, layers(new)).mean() for runs in (pd.concat([sobol[:16], added]), sobol)
        )
    assert ours < theirs


def test_a_range_from_zero_suits_a_parameter_that_is_taken_in_logs():
    rates = np.geomspace(1e-3, 1, 7)
    runs = bc.PODSurrogate(bc.Grid(X)).fit(rates, np.outer(np.log(rates), X)).suggest(4, {"p0": (0, 1)})
    assert runs.p0.between(5e-4, 1).all()
