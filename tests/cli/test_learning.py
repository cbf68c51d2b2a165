"""The commands on signals, periodic axes, unaligned samples and continuous targets."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from typer.testing import CliRunner

import barchan as bc
from barchan.cli.main import app

CENTRES = np.random.default_rng(1).permutation(np.arange(12, 36))


def run(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in command else result.output


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, rng):
    """Shifted wavelets, half a unit a sample, with doses; and a jet that is turned by 0.1 across the seam."""
    monkeypatch.chdir(tmp_path)
    offsets = (np.arange(48) - CENTRES[:, None]) / 2.5
    waves = pd.DataFrame(offsets * np.exp(-(offsets**2)), columns=[f"t{k / 2}" for k in range(48)])
    waves.to_csv("waves.csv", index_label="id")
    pd.DataFrame({"id": range(24), "dose": 0.1 * CENTRES}).to_csv("dose.csv", index=False)
    jet = pd.DataFrame({"pt": rng.random(9), "eta": rng.normal(0, 0.2, 9), "phi": np.linspace(2.8, 3.4, 9)})
    jets = pd.concat([jet.assign(jet=0), jet.assign(jet=1, phi=jet.phi + 0.1)])
    jets.assign(phi=np.angle(np.exp(1j * jets.phi))).to_csv("seam.csv", index=False)
    jets.assign(phi=np.angle(np.exp(1j * jets.phi))).to_parquet("seam.parquet")


def test_an_azimuth_is_periodic_and_the_command_says_so():
    assert "phi is periodic, with period 2 pi" in run("distance seam.csv")
    assert run("distance seam.csv --json")["distance"] == approx(0.1)
    assert run("distance seam.csv --period none --json")["distance"] > 0.5
    assert run("distance seam.csv --align --json")["distance"] == approx(0, abs=1e-7)
    for kappa in ("inf", "10 --unit-mass"):
        run(f"embed seam.parquet --kappa {kappa} -o vectors.npy")
        assert np.linalg.norm(np.diff(np.load("vectors.npy"), axis=0)) == approx(0.1, rel=0.01)


def test_other_exponents_and_the_energy_movers_distance():
    assert run("distance seam.csv -p 3 --json")["cost"] == approx(0.1**3)
    energy = pd.read_csv("seam.csv").pt.sum() / 2
    assert run("distance seam.csv --emd 0.4 --json")["distance"] == approx(energy * 0.1 / 0.4)


def test_signals_can_be_periodic():
    np.save("ends.npy", np.eye(10)[[0, 9]])
    assert run("distance ends.npy --signals --period t=10 --json")["distance"] == approx(1)


def test_distances_between_signed_signals_are_in_the_units_of_the_header():
    shifts = np.abs(CENTRES - CENTRES[:, None]) / 2
    assert np.array(run("distance waves.csv --json")["distances"]) == approx(shifts, abs=1e-3)
    assert run("distance waves.csv --select 0,1 --json")["distance"] == approx(shifts[0, 1], abs=1e-3)
    assert np.max(run("distance waves.csv --center --json")["distances"]) < 0.01


def test_modes_and_new_samples_of_signed_signals():
    assert run("modes waves.csv -n 1 --json")["explained_variance_ratio"] == approx([1], abs=1e-4)
    run("generate waves.csv -n 3 -o new.csv")
    new = bc.io.read_collection("new.csv")
    assert new.samples.max(axis=1) == approx(-new.samples.min(axis=1), rel=0.1)
    assert new.samples.max(axis=1) == approx(0.42, rel=0.15)


@pytest.mark.parametrize("options", ["", "--unit-mass", "--kappa 1000", "--kappa 1000 --unit-mass"])
def test_a_signed_wave_lies_midway_between_its_shifted_copies(options):
    waves = np.array([np.roll([1.0, 3, -2, -1, 0, 0, 0, 0, 0, 0], shift) for shift in (0, 2, 4)])
    np.save("ends.npy", waves[::2])
    run(f"interpolate ends.npy --signals --steps 3 -o frames.npy {options}")
    run(f"barycenter ends.npy --signals -o centre.npy {options}")
    assert np.load("frames.npy") == approx(waves, abs=0.02)
    assert np.load("centre.npy") == approx(waves[1], abs=0.02)


@pytest.mark.parametrize(("options", "left"), [("", 1 / 2), ("--kappa 1000", 1 / 4)])
def test_a_sign_that_one_sample_lacks_fades_in_place(options, left):
    np.save("ends.npy", [[1, 0, 0, -2, 0], [0, 0, 1, 0, 0]])
    run(f"interpolate ends.npy --signals --steps 3 -o frames.npy {options}")
    run(f"barycenter ends.npy --signals -o centre.npy {options}")
    for middle in np.load("frames.npy")[1], np.load("centre.npy"):
        assert middle == approx([0, 1, 0, -2 * left, 0], abs=1e-3)


def test_regress_reports_saves_and_predicts():
    found = run("regress waves.csv --targets dose.csv --kappa inf --save dose.barchan -o sweep.csv --json")
    assert (found["n_train"], found["n_test"], found["best"]["r2"]) == (18, 6, approx(1, abs=1e-6))
    assert pd.read_csv("sweep.csv")["regressor"].tolist() == ["ridge", "neighbours", "kernel"]
    run("regress waves.csv --model dose.barchan -o predicted.csv")
    assert pd.read_csv("predicted.csv")["predicted"].to_numpy() == approx(0.1 * CENTRES, abs=1e-3)
    assert "R2 1.000" in run("regress waves.csv --model dose.barchan --targets dose.csv")
    pd.read_csv("waves.csv").rename(columns={"t23.5": "t30"}).to_csv("other.csv", index=False)
    assert "other positions" in run("regress other.csv --model dose.barchan", status=1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("classify waves.csv --labels dose.csv", "continuous, with 24 values among 24 samples.*regress"),
        ("regress waves.csv", "no targets"),
        ("regress waves.csv --targets words.csv", "sample 3 is 'high'"),
        ("regress waves.csv --targets dose.csv -o dose.csv", "dose.csv is an input"),
        ("regress waves.csv --model dose.csv --align", "Leave out the options of training"),
        ("embed image.npy", "--no-signals or --signals"),
        ("distance seam.csv -p 1 --kappa 2", "Give one of them"),
        ("distance seam.csv -p 2 --emd 1", "Give one of them"),
        ("distance seam.csv --period theta=1", "axes are eta, phi"),
        ("distance seam.csv --period phi=-1", "positive length"),
    ],
)
def test_mistakes_get_a_message(command, message):
    np.save("image.npy", np.outer(np.hanning(20), np.hanning(20)))
    Path("words.csv").write_text("id,dose\n" + "".join(f"{k},{'high' if k == 3 else k}\n" for k in range(24)))
    assert re.search(message, run(command, status=1))
