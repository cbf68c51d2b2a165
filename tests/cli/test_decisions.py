import io
import json
import shlex

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

import barchan as bc
from barchan.cli.main import app

X = np.linspace(0, 1, 11)


def barchan(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def table(line):
    return pd.read_csv(io.StringIO(barchan(line).stdout))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """T = a x + b, with the result cost = (a - 1)^2 + b."""
    folder = tmp_path_factory.mktemp("decisions")
    runs = bc.surrogate.first_design({"a": (0, 2), "b": (1, 3)}, 20)
    runs.iloc[:4] = [[0, 1], [0, 3], [2, 1], [2, 3]]
    runs = runs.assign(cost=(runs.a - 1) ** 2 + runs.b, file=[f"{row}.npz" for row in runs.index])
    for run in runs.itertuples():
        np.savez(folder / run.file, x=X, T=run.a * X + run.b)
    runs[:16].to_csv(folder / "train.csv", index=False)
    runs[16:].to_csv(folder / "test.csv", index=False)
    runs[:16].drop(columns="file").to_csv(folder / "bare.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert (
            "cost: Gaussian process"
            in barchan("fit train.csv --result cost --method pod -o m.barchan").stdout
        )
    return folder


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.mark.parametrize("study", ["bare.csv", "train.csv --ignore file"])
def test_a_study_may_have_no_files(study):
    fitted = json.loads(barchan(f"fit {study} --result cost -o bare.barchan --json").stdout)
    assert list(fitted["parameters"]) == ["a", "b"] and fitted["results"]["cost"]["validation_error"] < 0.02
    found = table("predict bare.barchan a=0.5 b=2 --std")
    assert list(found) == ["a", "b", "cost", "cost_std"] and found.cost[0] == pytest.approx(2.25, abs=0.01)
    assert "only scalar results" in barchan("predict bare.barchan a=0.5 b=2 --at test.csv", 1).stderr
    assert "only scalar results" in barchan("calibrate bare.barchan test.csv", 1).stderr
    assert list(table("suggest bare.barchan -n 2")) == ["a", "b", "cost"]


def test_a_parameter_that_never_varied_is_known_to_calibration():
    pd.read_csv("train.csv").assign(k=3).to_csv("steady.csv", index=False)
    barchan("fit steady.csv --result cost --method pod -o steady.barchan")
    model = bc.load("steady.barchan")
    sensors = pd.DataFrame(model.domain.points, columns=list("xyz")[: model.domain.ndim])
    sensors.assign(value=model.predict([0.5, 2, 3])["T"].ravel()).to_csv("sensors.csv", index=False)
    found = json.loads(barchan("calibrate steady.barchan sensors.csv b=2 --json").stdout)["parameters"]
    assert [each["fixed"] for each in found.values()] == [False, True, True]


def test_score_covers_the_results_that_the_table_has():
    barchan("fit bare.csv --result cost -o bare.barchan")
    for name, fields in (("m", ["T"]), ("bare", [])):
        scores = json.loads(barchan(f"score {name}.barchan test.csv --no-wasserstein --json").stdout)
        assert list(scores["fields"]) == fields and 0 < scores["results"]["cost"]["rms_error"] < 0.01
    pd.read_csv("test.csv").drop(columns="cost").to_csv("costless.csv", index=False)
    assert "cost" not in barchan("score m.barchan costless.csv --no-wasserstein").stdout
    assert "cost: an error of" in barchan("score bare.barchan test.csv").stdout


def test_a_runs_result_goes_with_each_of_its_steps():
    import xarray as xr

    for name in "pq":
        xr.Dataset({"T": (("time", "x"), np.ones((2, 11)))}, {"time": [0, 1], "x": X}).to_netcdf(f"{name}.nc")
    runs = pd.DataFrame({"a": [1, 2], "peak": [5, 7], "file": ["p.nc", "q.nc"]})
    study = bc.io.read_study(runs, results="peak")
    assert list(study.params) == ["a", "time"] and study.results.peak.tolist() == [5, 5, 7, 7]


def test_predict_gives_results_and_quantities():
    query = "predict m.barchan a=0.5:1:2 b=2"
    assert list(table(query)) == ["a", "b", "cost", "T min", "T mean", "T max"]
    found = table(f"{query} --quantity 'top=max(T)' --std")
    assert list(found) == ["a", "b", "cost", "top", "cost_std", "top_std"]
    np.testing.assert_allclose(found.top, [2.5, 3], rtol=1e-4)
    barchan(f"{query} --quantity 'top=max(T)' --std -o top.csv")
    pd.testing.assert_frame_equal(pd.read_csv("top.csv"), found, check_dtype=False)
    written = json.loads(barchan(f"{query} --quantity 'min(T)' -o T.npz --json").stdout)
    assert written["values"][0]["min(T)"] == pytest.approx(2, rel=1e-4) and np.load("T.npz")["T"].shape == (
        2,
        11,
    )


def test_optimize_gives_a_row_to_run():
    line = "optimize m.barchan b=1.5:9 --minimize cost --subject-to 'max(T) > 3.2'"
    best = json.loads(barchan(f"{line} --json").stdout)
    assert best["params"] == pytest.approx({"a": 1.5, "b": 1.7}, abs=0.02) and best["std"] > 0
    assert best["conditions"][0]["value"] == pytest.approx(3.2, abs=1e-4)
    row = pd.read_csv(io.StringIO(barchan(line).stdout.partition("study:\n")[2]))
    assert list(row) == list(pd.read_csv("train.csv")) and row.a[0] == pytest.approx(best["params"]["a"])


def test_sensitivity_as_a_table_a_picture_and_fields():
    barchan("sensitivity m.barchan --quantity 'mean(T)' -o indices.csv --plot indices.png")
    np.testing.assert_allclose(pd.read_csv("indices.csv").total, [0.2, 0.8], atol=0.01)
    assert json.loads(barchan("sensitivity m.barchan a=1 --json").stdout)["cost"]["total"] == {
        "b": pytest.approx(1, abs=0.01)
    }
    barchan("sensitivity m.barchan --field T -o indices.npz --plot maps.png")
    np.testing.assert_allclose(np.load("indices.npz")["total_a"], X**2 / (X**2 + 1), atol=0.01)
    assert imread("indices.png").std() > 0 and imread("maps.png").std() > 0


def test_propagate():
    line = "propagate m.barchan a=1 'b=normal(2, 0.1)' --quantity 'max(T)' --limit 3.1"
    found = json.loads(barchan(f"{line} --json").stdout)["max(T)"]
    assert (found["mean"], found["std"], found["exceedance"]) == pytest.approx((3, 0.1, 0.1587), rel=3e-3)
    assert "exceeds 3.1 with a chance of 15.9%" in barchan(f"{line} -o samples.csv --plot spread.png").stdout
    assert pd.read_csv("samples.csv").shape == (10_000, 3)


def test_export(run_onnx):
    pd.DataFrame({"name": ["tip"], "x": [0.95]}).to_csv("probes.csv", index=False)
    assert (
        "to T, cost, top, T.tip."
        in barchan("export m.barchan -o m.onnx --quantity 'top=max(T)' --at probes.csv").stdout
    )
    assert run_onnx("m.onnx", [[1, 2]])["T.tip"] == pytest.approx(2.95, rel=1e-4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit train.csv --result price", "price"),
        ("fit train.csv --result cost --param cost", "as a parameter and as a result"),
        ("fit 0.npz --result cost", "columns of a table"),
        ("predict m.barchan a=1 b=2 --quantity 'max(p)'", "nothing called 'p'"),
        ("optimize m.barchan", "Give one quantity"),
        ("optimize m.barchan --minimize cost --subject-to 'max(T) < 0'", "No parameters in range"),
        ("sensitivity m.barchan --quantity T", "field's name to --field"),
        ("sensitivity m.barchan --field T", "with -o or --plot"),
        ("propagate m.barchan a=0:1", "No value or distribution for b"),
        ("propagate m.barchan a=0:1 b=2 --plot p.txt", "End its name in .png"),
        ("export m.barchan -o m.barchan", "is an input"),
    ],
)
def test_mistakes(line, message):
    assert message in barchan(line, 1).stderr
