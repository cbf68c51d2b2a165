import io
import json
import re

import numpy as np
import pandas as pd
import pytest
import pyvista as pv
from matplotlib.image import imread
from typer.testing import CliRunner

import barchan as bc
from barchan.cli.main import app


def barchan(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def temperature(points, speed, time):
    return np.exp(-((points[:, 0] - 0.3 - speed * time) ** 2 + (points[:, 1] - 0.5) ** 2) / 0.1)


def write_runs(folder, name, runs):
    axes = np.linspace(0, 1, 17), np.linspace(0, 1, 13), [0, 0.1]
    mesh = pv.RectilinearGrid(*axes).cast_to_unstructured_grid()
    centres = mesh.cell_centers().points
    table = pd.DataFrame(runs, columns=["speed", "time"])
    table["file"] = [f"{name}{row}.vtu" for row in table.index]
    for speed, time, file in table.to_numpy():
        mesh["T"] = temperature(centres, speed, time).astype(np.float32)
        mesh["U"] = (centres * speed + time).astype(np.float32)
        mesh.save(folder / file)
    table.to_csv(folder / f"{name}.csv", index=False)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_runs(folder, "train", [(s, t) for s in (0.2, 0.3, 0.4, 0.5) for t in (0.25, 0.5, 0.75, 1)])
    write_runs(folder, "test", [(0.25, 0.6), (0.45, 0.4)])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        barchan("fit train.csv --field T --method pod -o T.barchan")
    return folder


@pytest.fixture(autouse=True)
def _inside_the_study(study, monkeypatch):
    monkeypatch.chdir(study)


def test_fit_reports_what_it_read_and_saves_every_field():
    printed = barchan("fit train.csv --field T --field U --method pod").stdout
    assert "Read 16 snapshots of T, U on 192 cells in 2-D" in printed
    assert printed.count("of its variation") == printed.count("would help most") == 2
    assert bc.load("train.barchan").field_names_ == ["T", "U"]
    scores = json.loads(barchan("score train.barchan test.csv --json --no-wasserstein").stdout)
    each = [field["relative_l2"] for field in scores["fields"].values()]
    assert (scores["relative_l2"], scores["wasserstein"]) == (pytest.approx(np.mean(each)), None)


def test_a_prediction_opens_on_the_original_mesh():
    barchan("predict T.barchan speed=0.35 TIME=0.6 --std -o out/T.vtu")
    written, original = pv.read("out/T.vtu"), pv.read("train0.vtu")
    np.testing.assert_array_equal(written.points, original.points)
    assert written.cell_data.keys() == ["T", "T_std"]
    assert written["T"].dtype == np.float32
    np.testing.assert_allclose(
        written["T"], temperature(original.cell_centers().points, 0.35, 0.6), atol=0.01
    )


def test_a_sweep_is_a_series_and_warns_once_outside_the_range():
    result = barchan("predict T.barchan speed=0.3 time=0.5:1.5:3 -o out/sweep.pvd")
    assert result.stderr.count("outside the training range") == 1
    reader = pv.get_reader("out/sweep.pvd")
    assert reader.time_values == [0.5, 1, 1.5]
    np.testing.assert_allclose(reader.read()[0]["T"], pv.read("train5.vtu")["T"], atol=1e-3)


def test_a_table_of_queries_gives_a_stack_or_a_row_each():
    barchan("predict T.barchan test.csv -o out/T.npy")
    expected = bc.load("T.barchan").predict(pd.read_csv("test.csv"))["T"]
    np.testing.assert_allclose(np.load("out/T.npy"), expected, atol=1e-6)
    printed = pd.read_csv(io.StringIO(barchan("predict T.barchan test.csv").stdout))
    np.testing.assert_allclose(printed["T max"], expected.max(axis=1), rtol=1e-6)


def test_score_gives_the_librarys_figures_and_a_report(study):
    scores = json.loads(barchan("score T.barchan test.csv --json --report out/report.html").stdout)
    model, runs = bc.load("T.barchan"), bc.io.read_study("test.csv", "T")
    assert scores["relative_l2"] == pytest.approx(model.errors(runs.params, runs.fields)["T"].mean())
    distances = model.errors(runs.params, runs.fields, metric="wasserstein")["T"]
    assert scores["wasserstein"] == pytest.approx(distances.mean())
    assert "test1.vtu" in (study / "out" / "report.html").read_text("utf-8")
    assert "W2 error" in barchan("score T.barchan test.csv").stdout


def test_a_model_from_python_works_on_the_command_line():
    runs = bc.io.read_study("train.csv", "T")
    plain = bc.Mesh(runs.domain.points, runs.domain.volumes)
    bc.PODSurrogate(plain).fit(runs.params.assign(rho=1.0), runs.fields["T"]).save("bare.barchan")
    result = barchan("score bare.barchan test.csv --field T --json --no-wasserstein")
    assert json.loads(result.stdout)["relative_l2"] < 0.02
    assert "Warning" not in result.stderr
    barchan("predict bare.barchan speed=0.3 time=0.5 -o out/bare.vtu")
    assert pv.read("out/bare.vtu")["field"].shape == (192,)


def test_probes_keep_their_names_and_agree_with_the_field(study):
    centres = pv.read("train0.vtu").cell_centers().points[[40, 100]]
    pd.DataFrame(centres, columns=list("XYZ")).assign(name=["a", "b"]).to_csv("probes.csv", index=False)
    printed = barchan("predict T.barchan speed=0.3 time=0.4:0.8:2 --at probes.csv --std").stdout
    table = pd.read_csv(io.StringIO(printed))
    assert (table["name"].tolist(), table["time"].tolist()) == (list("abab"), [0.4, 0.4, 0.8, 0.8])
    mean, std = bc.load("T.barchan").predict([[0.3, 0.4], [0.3, 0.8]], return_std=True)
    np.testing.assert_allclose(table["T"], mean["T"][:, [40, 100]].ravel(), rtol=1e-5)
    np.testing.assert_allclose(table["T_std"], std["T"][:, [40, 100]].ravel(), rtol=1e-5)


def test_calibrate_finds_the_speed_behind_readings_at_a_known_time(rng):
    points = rng.uniform(0.2, 0.8, (12, 2))
    sensors = pd.DataFrame(points, columns=["x", "y"]).assign(t=0.8, value=temperature(points, 0.37, 0.8))
    sensors.to_csv("sensors.csv", index=False, sep=";", decimal=",")
    found = json.loads(barchan("calibrate T.barchan sensors.csv --json").stdout)["parameters"]
    assert found["speed"]["value"] == pytest.approx(0.37, abs=0.01)
    assert (found["speed"]["identified"], found["time"]["fixed"]) == (True, True)

    # Only the product of speed and time shows in the field.
    sensors.drop(columns="t").to_csv("sensors.csv", index=False)
    assert "not determined" in barchan("calibrate T.barchan sensors.csv --noise 0.2").stdout
    sensors.assign(x=[0.5] * 11 + [500]).to_csv("sensors.csv", index=False)
    assert (
        "sensors.csv, row 13: The point [500.0," in barchan("calibrate T.barchan sensors.csv", code=1).stderr
    )


def test_suggested_runs_form_a_study_table():
    barchan("suggest speed=0.2:0.5 rho=1000.001:1000.002 -n 8 -o out/first.csv")
    first = pd.read_csv("out/first.csv")
    assert sorted(((first["rho"] - 1000.001) // 0.000125).tolist()) == list(range(8))
    assert first["file"][0] == "runs/001.vtu"
    assert "exists" in barchan("suggest T.barchan -o out/first.csv", code=1).stderr

    further = pd.DataFrame(json.loads(barchan("suggest T.barchan -n 2 --json --files r{}.vtk").stdout))
    assert further["time"].tolist() == [0.25, 0.5, 0.75, 1] * 2
    assert further["speed"].between(0.2, 0.5).all()
    assert further["file"][0] == "r017.vtk"


def test_a_period_is_given_by_the_name_of_its_axis():
    barchan("fit train.csv --field T --method pod --period x=1 -o out/ring.barchan")
    assert bc.load("out/ring.barchan").domain.period == (1.0, None)
    assert "nodes span" in barchan("fit train.csv --field T --period x=0.5 -o out/no.barchan", 1).output


def test_the_demo_draws_its_picture_and_beats_pod(monkeypatch):
    monkeypatch.setattr("barchan.surrogate.methods.network.ensemble.steps_for", lambda values, usual: 100)
    printed = barchan("demo --runs 6 -o out/demo.png --save out/demo.barchan").stdout
    ours, blobs, pod = map(float, re.findall(r"([\d.]+)% mean error", printed))
    assert max(ours, blobs) < pod
    assert imread("out/demo.png").shape[:2] == (880, 1430)
    assert bc.load("out/demo.barchan").field_names_ == ["alpha"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit missing.csv", "missing.csv: Cannot open it"),
        ("fit train.csv", "holds the fields 'T', 'U'. Choose with --field"),
        ("fit train.csv --field p", "has no field 'p'"),
        ("fit train0.vtu --field T", "has no parameter"),
        ("fit train.csv --field T -o train3.vtu", "is an input"),
        ("fit train.csv --field T -o train.csv/model", "not a writable folder"),
        (
            "fit train.csv --field T --method pod --ignore time",
            "train0.vtu (row 2) and train1.vtu (row 3): These snapshots have",
        ),
        ("predict train.csv speed=1", "not a barchan model"),
        ("predict T.barchan speed=0.3", "No value for time (0.25 to 1)"),
        ("predict T.barchan sped=0.3 time=1", "no parameter 'sped'"),
        ("predict T.barchan speed=0,3 time=1", "Cannot read speed=0,3"),
        ("predict T.barchan speed=nan time=1", "Cannot read speed=nan"),
        ("predict T.barchan speed 0.3", "name=value"),
        ("predict T.barchan speed=0.3 time=0:1:1e9", "whole count"),
        ("predict T.barchan test.csv -o test.csv", "is an input"),
        ("predict T.barchan test.csv -o test0.vtu", "is an input"),
        ("calibrate T.barchan test.csv", "needs the columns x, y"),
        ("suggest speed=0.5:0.2", "range as (low, high)"),
        ("suggest speed=0.5", "Write speed=LOW:HIGH"),
        ("score T.barchan test.csv --report T.barchan", "is an input"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(line, message):
    printed = barchan(line, code=1).stderr
    assert printed.startswith("Error: ")
    assert printed.count("\n") == 1
    assert message in printed


def test_declared_bounds_are_kept_and_a_model_without_snapshots_is_scored():
    barchan("fit train.csv --field T --method joint --bounds t=0:0.96 --no-snapshots -o lean.barchan")
    model = bc.load("lean.barchan")
    assert model.predict([0.35, 0.6])["T"].max() == 0.96
    scores = json.loads(barchan("score lean.barchan test.csv --json").stdout)
    runs = bc.io.read_study("test.csv", "T")
    assert scores["error"] == pytest.approx(model.errors(runs.params, runs.fields, "variation")["T"].mean())
    assert (scores["pod_error"], scores["wasserstein"]) == (None, None)
    assert "LOW:HIGH" in barchan("fit train.csv --field T --bounds 0-1", 1).stderr


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_model_without_snapshots_predicts_in_their_precision(dtype):
    x, slopes = np.linspace(0, 1, 5), np.arange(1.0, 6.0)
    model = bc.PODSurrogate(bc.Grid(x)).fit({"slope": slopes}, {"T": np.outer(slopes, x).astype(dtype)})
    model.save("ramp.barchan", snapshots=False)
    barchan("predict ramp.barchan slope=2.5 -o ramp.npz")
    field = np.load("ramp.npz")["T"]
    assert field.dtype == dtype and field == pytest.approx(2.5 * x, abs=1e-3)


def test_a_diverged_run_is_named_by_its_file():
    mesh = pv.read("train5.vtu")
    mesh["T"][7] = 1e9
    mesh.save("diverged.vtu")
    pd.read_csv("train.csv").replace("train5.vtu", "diverged.vtu").to_csv("diverged.csv", index=False)
    assert "diverged.vtu (row 7): This run seems to" in barchan("fit diverged.csv --field T", 1).stderr


def test_suggestions_from_a_model_keep_to_the_given_range():
    runs = pd.read_csv(io.StringIO(barchan("suggest T.barchan speed=0.6:0.8 -n 2").stdout))
    assert runs.speed.between(0.6, 0.8).all()
    assert len(runs) == 8
