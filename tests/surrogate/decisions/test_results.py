import numpy as np
import pandas as pd
import pytest

import barchan as bc

RANGES = {"speed": (1, 9), "size": (0.5, 2)}


def drag(runs):
    return (runs["speed"] ** 3 * runs["size"] ** 2 / (1 + runs["speed"] * runs["size"])).to_numpy()


def test_results_come_with_the_fields(plate):
    at = {"a": 1.0, "b": 2.0}
    assert list(plate.predict(at)) == ["T", "U", "alpha.water", "mass [kg]"]
    assert plate.predict(at)["mass [kg]"] == pytest.approx(5, rel=1e-4)
    assert plate.jacobian(at)["mass [kg]"] == pytest.approx([1, 2], rel=1e-3)
    assert plate.parameter_names_ == ["a", "b"] and plate.result_names_ == ["mass [kg]"]


def test_a_study_without_fields_is_saved_and_suggests_runs(ishigami, tmp_path):
    ishigami.save(tmp_path / "m.barchan")
    model = bc.load(tmp_path / "m.barchan")
    assert model.predict([1, 1, 1], True) == ishigami.predict([1, 1, 1], True)
    assert model.predict([1, 1, 1])["y"] == pytest.approx(1.1 * np.sin(1) + 7 * np.sin(1) ** 2, abs=0.02)
    assert model.suggest(2).shape == (2, 3) and "Gaussian process" in model._repr_html_()
    with pytest.raises(bc.InputError, match="only scalar results"):
        model.predict_at([1, 1, 1], [0.5])


@pytest.mark.parametrize("noise", [0.0, 0.03])
def test_the_reported_error_and_the_error_bars_hold_on_new_runs(noise, rng):
    ratios, covered = [], []
    for seed in range(6):
        runs = bc.surrogate.first_design(RANGES, 32, seed)
        new = bc.surrogate.first_design({name: (runs[name].min(), runs[name].max()) for name in runs}, 128, 9)
        given, true = (drag(each) * (1 + noise * rng.normal(size=len(each))) for each in (runs, new))
        model = bc.Surrogate().fit(runs, results={"drag": given})
        mean, std = (part["drag"] for part in model.predict(new, return_std=True))
        covered.append(np.mean(abs(mean - true) < 1.645 * std))
        ratios.append(model.result_summaries_[0].validation_error * given.std() / (mean - true).std())
    assert 0.85 <= np.mean(covered) <= 0.99 and 0.5 < np.median(ratios) < 3


def test_a_result_of_a_whole_run_does_not_depend_on_time():
    runs = pd.DataFrame({"a": np.repeat(np.linspace(0, 1, 8), 900), "time": np.tile(np.arange(900.0), 8)})
    model = bc.Surrogate().fit(runs, results=np.sin(runs.a).rename("peak"))
    peaks = model.predict({"a": 0.5, "time": [0, 450.5, 899]})["peak"]
    assert np.ptp(peaks) == 0 and peaks[0] == pytest.approx(np.sin(0.5), abs=1e-3)


def test_the_band_of_a_bare_array_keeps_its_bounds_beside_results():
    x, places = np.linspace(0, 1, 21), np.linspace(0.2, 0.8, 5)
    fields = np.outer(places, x)
    model = bc.Surrogate(bc.Grid(x), "joint", bounds=(0, None)).fit(places, fields, {"place": places})
    assert model.predict_band([0.45])[0]["field"].min() == 0


def test_constant_results_and_repeated_runs():
    model = bc.Surrogate().fit([1, 2, 2, 3, 4], results={"same": [7] * 5, "noisy": [1, 1.9, 2.1, 3, 4]})
    mean, std = model.predict([2.0], return_std=True)
    assert (mean["same"], std["same"]) == (7, 0) and mean["noisy"] == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize(
    ("results", "message"),
    [
        (None, "nothing to fit"),
        ([1, 2, 3], "dict of arrays by name"),
        ({"y": [1, 2]}, "3 rows of parameters"),
        ({"y": [1, np.nan, 2]}, r"results\['y'\]\[1\] is NaN"),
        ({"a": [1, 2, 3]}, "a parameter or a field too"),
    ],
)
def test_mistakes_are_named(results, message):
    with pytest.raises(bc.InputError, match=message):
        bc.Surrogate().fit({"a": [1, 2, 3]}, results=results)
