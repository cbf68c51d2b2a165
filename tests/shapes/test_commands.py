"""The commands on a study in which every run has its own mesh, and on the real ones."""

import io
import json
import tarfile

import numpy as np
import pandas as pd
import pytest
import pyvista as pv
from typer.testing import CliRunner

import barchan as bc
from barchan.cli.main import app


def barchan(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def heat(points, radius):
    return radius / np.hypot(*points[:, :2].T)


@pytest.fixture(scope="module")
def folder(annulus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rings")
    for name, radii in (("train", np.linspace(0.2, 0.4, 8)), ("test", [0.25, 0.33])):
        files = [f"{name}{number}.vtu" for number in range(len(radii))]
        for number, radius in enumerate(radii):
            mesh = annulus(radius, around=40 + number, across=14 + number % 3)
            mesh["T"] = heat(mesh.cell_centers().points, radius)
            mesh.save(folder / files[number])
        pd.DataFrame({"r": radii, "file": files}).to_csv(folder / f"{name}.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert "Error of the boundary" in barchan("fit train.csv --method pod -o m.barchan")
    return folder


@pytest.fixture(autouse=True)
def _inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def hole_radius(mesh):
    return np.hypot(*mesh.points[:, :2].T).min()


def test_predictions_are_written_on_the_predicted_shape():
    barchan("predict m.barchan r=0.37 -o one.vtu")
    barchan("predict m.barchan r=0.21:0.37:2 -o sweep.pvd")
    for file, radius in (("one", 0.37), ("sweep_steps/sweep_0000", 0.21), ("sweep_steps/sweep_0001", 0.37)):
        mesh = pv.read(f"{file}.vtu")
        assert hole_radius(mesh) == pytest.approx(radius, abs=2e-3)
        np.testing.assert_allclose(mesh["T"], heat(mesh.cell_centers().points, radius), atol=0.01)


def test_stacks_and_tables_give_each_querys_places():
    barchan("predict m.barchan r=0.21:0.37:2 -o sweep.npz")
    barchan("predict m.barchan r=0.21:0.37:2 -o sweep.csv")
    stack, table = np.load("sweep.npz"), pd.read_csv("sweep.csv")
    np.testing.assert_allclose(stack["T"][1], heat(stack["position"][1], 0.37), atol=0.01)
    np.testing.assert_allclose(table["T"], heat(table[["x", "y"]].to_numpy(), table["r"]), atol=0.01)


def test_patches_are_written_by_name():
    barchan("predict m.barchan r=0.37 -o one.vtm")
    parts = pv.read("one.vtm")
    assert hole_radius(parts["wall"]) == pytest.approx(0.37, abs=2e-3)
    assert parts["wall"]["T"].max() == parts["mesh"]["T"].max()


def test_a_prediction_onto_the_users_mesh_is_what_is_scored():
    barchan("predict m.barchan r=0.33 --mesh test1.vtu -o onto.vtu")
    ours, true = pv.read("onto.vtu"), pv.read("test1.vtu")
    areas = true.compute_cell_sizes()["Area"]
    error = np.sqrt((areas @ (ours["T"] - true["T"]) ** 2) / (areas @ true["T"] ** 2))
    scores = json.loads(barchan("score m.barchan test.csv --json"))["fields"]["T"]["per_snapshot"]
    assert scores["relative_l2"][1] == pytest.approx(error, rel=1e-3)
    assert error < 2e-3


def test_a_probe_in_the_solid_is_empty(folder):
    (folder / "probes.csv").write_text("x,y\n0.3,0\n")
    table = pd.read_csv(io.StringIO(barchan("predict m.barchan r=0.21:0.37:2 --at probes.csv")))
    np.testing.assert_allclose(table["T"], [0.7, np.nan], atol=0.01)


def test_the_obstacle_is_predicted_on_the_test_runs_own_meshes(shared_data, tmp_path):
    with tarfile.open(shared_data / "obstacle" / "study.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    train, test = (
        bc.io.read_study(tmp_path / "study" / name, ["p", "U"]) for name in ("train.csv", "test.csv")
    )
    model = bc.PODSurrogate(train.domain).fit(train.params, train.fields)
    errors = model.errors(test.params, test.fields)
    assert errors["p"].mean() < 0.006
    assert errors["U"].mean() < 0.003
