"""Selection, with made-up methods whose errors are known."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import barchan as bc
from barchan.surrogate.blending import combinations
from barchan.surrogate.expected_error import ExpectedError
from barchan.surrogate.protocol import Candidate, Method
from barchan.surrogate.selection import compete, winner
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import FITTED, NEW_RUN, NEW_TIME, Validation

X = np.arange(64) / 64


def wave(params):
    return np.sin(2 * np.pi * (X - params.sum(axis=1, keepdims=True)))[..., None]


def validation_of(runs=6, times=7):
    params = np.array([(a, t) for a in np.linspace(0, 1, runs) for t in np.linspace(0, 1, times)])
    labels, rows = np.repeat(np.arange(runs), times), np.arange(len(params))
    return Validation(Snapshots(params, wave(params), bc.Grid(X), labels, rows, time_axis=1), 0, 1)


@dataclass
class Biased:
    """The truth plus a harmonic, which makes a relative error of exactly `error`."""

    error: float
    harmonic: int

    def __call__(self, params):
        return wave(params) + self.error * np.sin(2 * np.pi * self.harmonic * X)[:, None]


def method(error, seconds=1e-5, harmonic=2, fits=None, **options):
    def fit(snapshots, effort):
        if fits is not None:
            fits.append((effort.final, len(snapshots)))
        return Biased(error, harmonic)

    return Method(lambda *_: [Candidate(str(error), fit, seconds, 1.0)], **options)


def choose(*methods):
    validation = validation_of()
    return winner(compete(methods, validation), validation).fit(validation)


@pytest.mark.parametrize(("slow", "chosen"), [(0.083, 0.1), (0.077, 0.077)])
def test_a_model_ten_times_slower_must_be_a_fifth_better(slow, chosen):
    assert choose(method(0.1), method(slow, 1e-4)).error == chosen


@pytest.mark.parametrize(("first", "second", "folds"), [(1e-4, 1e-5, 0), (0.01, 0.1, 2), (0.1, 0.01, 6)])
def test_a_method_is_skipped_dropped_or_run_through(first, second, folds):
    fits = []
    choose(method(first), method(second, fits=fits))
    assert [final for final, _ in fits] == [False] * folds + [True] * (folds == 6)


def test_independent_errors_are_blended_with_the_weights_of_least_squares():
    validation = validation_of()
    trials = compete([method(0.1), method(0.15, harmonic=3)], validation, bounded=True)
    blend = combinations(trials, validation)[0]
    assert blend.fit(validation).weight == pytest.approx(0.15**2 / (0.1**2 + 0.15**2), abs=0.05)
    assert ExpectedError.of(blend.folds, validation).floor == pytest.approx(np.hypot(0.07, 0.045))


def test_a_correction_removes_an_error_that_the_snapshots_show():
    validation = validation_of()
    trials = compete([method(0.1)], validation)
    model = winner([*trials, *combinations(trials, validation)], validation).fit(validation)
    query = np.array([[0.33, 0.41]])
    np.testing.assert_allclose(model(query), wave(query), atol=1e-5)


def test_a_long_series_is_thinned_for_the_methods_that_ask():
    validation, cubic, linear = validation_of(4, 500), [], []
    for fits, limit in ((cubic, 100), (linear, 10_000)):
        compete([method(0.1, fits=fits, most_snapshots=limit)], validation)[0].fit(validation)
    assert (cubic[-1], linear[-1]) == ((True, 100), (True, 2000))
    kept = validation.snapshots.params[validation.snapshots.thinned_rows(100)].reshape(4, 25, 2)
    np.testing.assert_allclose(kept[..., 1], np.tile(np.linspace(0, 1, 25), (4, 1)), atol=2e-3)


def test_a_fold_sees_neither_the_runs_nor_the_times_that_it_is_scored_on():
    validation = validation_of()
    params = validation.snapshots.params
    for split in validation.splits:
        for kind, axis in ((NEW_RUN, 0), (NEW_TIME, 1)):
            scored = params[split.rows[split.kinds == kind]]
            assert len(scored)
            assert not np.isin(scored[:, axis], params[split.training, axis]).any()
            assert np.isin(scored[:, 1 - axis], params[split.training, 1 - axis]).all()
        assert np.isin(split.rows[split.kinds == FITTED], split.training).all()


def test_the_luck_of_the_winner_is_counted():
    validation = validation_of()
    (trial,) = compete([method(0.1)], validation)

    def lucky_in(index):
        factors = np.where(np.arange(6) == index, 0.1 + index / 100, 1)
        folds = [
            fold._replace(errors=fold.errors * by) for fold, by in zip(trial.folds, factors, strict=True)
        ]
        return replace(trial, folds=folds)

    best = winner([lucky_in(index) for index in range(6)], validation)
    assert ExpectedError.of(best.folds, validation).floor * best.optimism == pytest.approx(0.1)
