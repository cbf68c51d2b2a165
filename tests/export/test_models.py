"""Exported models give `predict`'s values, whatever their method."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import qmc

import barchan as bc
from barchan.storage.schema import SCHEMAS
from barchan.surrogate.combined import Blend, Corrected
from barchan.surrogate.constraints import Constrained
from barchan.surrogate.gaussian_process import Regression
from barchan.surrogate.methods import METHODS
from barchan.surrogate.modes import Modes
from barchan.surrogate.protocol import Effort
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.totals import Totals

RELEASED = Path(__file__).parent.parent / "storage" / "released"
SURROGATES = sorted(
    path for name in ("surrogate", "pod", "matched") for path in RELEASED.glob(f"*/{name}*.barchan")
)


def assert_close(found, expected):
    """To 1e-4 of the range, with NaN in the same places."""
    np.testing.assert_allclose(
        found, expected, rtol=0, atol=1e-4 * (np.nanmax(expected) - np.nanmin(expected))
    )


def new_rows(model, count=5):
    low, high = model.parameter_ranges_.T
    middle = model.training_params_.mean(axis=0)
    return (middle + low + (high - low) * np.random.default_rng(1).random((count, len(low)))) / 2


def by_name(result):
    return result if isinstance(result, dict) else {"field": result}


@pytest.fixture
def check_online_model(tmp_path, run_onnx):
    from barchan.export.onnx_graph import write_onnx
    from barchan.export.program import Program

    def check(model, params):
        names, ranges = ["p"] * params.shape[1], np.tile([0.0, 1.0], (params.shape[1], 1))
        write_onnx(Program.record(lambda x: {"y": model.formula(x)}, names, ranges), tmp_path / "m.onnx")
        assert_close(run_onnx(tmp_path / "m.onnx", params)["y"], model(params))

    return check


def test_every_stored_online_model_has_a_formula():
    assert bc.Surrogate and bc.MatchedSurrogate
    models = [each.cls for each in SCHEMAS.values() if {"__call__", "at"} <= set(vars(each.cls))]
    assert len(models) >= 6
    assert [model for model in models if "formula" not in vars(model)] == []


@pytest.mark.parametrize("ndim", [1, 2, 3])
@pytest.mark.parametrize("method", [name for name in METHODS if name != "oscillation"])
def test_every_method_exports(method, ndim, check_online_model):
    """A tilted blob of two components that runs into a corner, where it is mirrored."""
    grid = bc.Grid(*[np.linspace(0, 1, {1: 60, 2: 14, 3: 7}[ndim])] * ndim)
    params = qmc.Sobol(2, rng=0).random(8)
    offsets = grid.points - (0.1 + 0.5 * params[:, :1, None])
    blobs = np.exp(
        -(np.square(offsets).sum(axis=2) + offsets.sum(axis=2) ** 2) / (0.05 + 0.05 * params[:, 1:])
    )
    snapshots = Snapshots(params, 5 + blobs[..., None] * [1, -2], grid, np.arange(8), np.arange(8))
    candidates = METHODS[method].candidates(snapshots, 0, 1)
    for candidate in candidates if method == "pod" else candidates[:1]:
        model = candidate.fit(snapshots, Effort(False, 1))
        for each in (model, *(refinement.fit(model, snapshots) for refinement in candidate.refinements)):
            check_online_model(each, qmc.Sobol(2, rng=1).random(4) * 1.4 - 0.2)
    check_online_model(model.at(np.arange(3, 20, 2)), params[:3])


def test_a_model_in_phase_exports(check_online_model):
    x, params = np.linspace(0, 1, 9), np.array(list(product(np.linspace(0, 1, 4), np.linspace(0, 1, 16))))
    waves = np.sin((15 + 4 * params[:, :1]) * params[:, 1:] - 5 * x)[..., None]
    snapshots = Snapshots(params, waves, bc.Grid(x), np.arange(64) // 16, np.arange(64), time_axis=1)
    (candidate,) = METHODS["oscillation"].candidates(snapshots, 0, 1)
    check_online_model(candidate.fit(snapshots, Effort(False, 1)), qmc.Sobol(2, rng=1).random(4))


def test_blends_and_constraints_export(check_online_model):
    """POD of a narrow pulse rings, so that both its floor and its total need enforcing."""
    grid, params = bc.Grid(np.linspace(0, 1, 80)), qmc.Sobol(2, rng=0).random(16)
    pulses = np.exp(-np.square((grid.x - 0.3 - 0.4 * params[:, :1]) / 0.04)) * (1 + params[:, 1:])
    snapshots = Snapshots(params, pulses[..., None], grid, np.arange(16), np.arange(16))
    blend = Blend(Modes.fit(snapshots), Corrected.fit(Modes.fit(snapshots, 2), snapshots, 3), 0.3)
    totals = Totals(
        Regression.fit(params, [pulses.mean(axis=1)[:, None]]),
        np.array([True]),
        np.full(80, 1 / 80),
        np.zeros(1),
    )
    whole = Constrained(blend, np.array([[0, np.inf]]), totals)
    queries, nodes = qmc.Sobol(2, rng=1).random(4), np.arange(20, 60)
    assert blend(queries).min() < -0.01
    for model in (blend, whole, whole.at(nodes), replace(whole, rates=totals.regression).at(nodes)):
        check_online_model(model, queries)


@pytest.mark.parametrize("path", SURROGATES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_released_model_exports(path, tmp_path, run_onnx, run_fmu, host):
    model = bc.load(path)
    rows = new_rows(model)
    model.export(tmp_path / "m.onnx")
    model.export(tmp_path / "m.fmu", platforms=[host])
    for found in (run_onnx(tmp_path / "m.onnx", rows), run_fmu(tmp_path / "m.fmu", rows)):
        for name, expected in by_name(model.predict(rows)).items():
            assert_close(found[name], expected)


def test_scalars_make_an_fmi_2_unit_and_fields_an_fmi_3_one(tmp_path, run_fmu, host):
    from fmpy import read_model_description

    grid, runs = (
        bc.Grid(np.linspace(0, 1, 9)),
        bc.surrogate.first_design({"k": (1e-3, 1), "time": (0, 1)}, 12),
    )
    k, time = runs.to_numpy().T[..., None]
    fields = {"U": np.stack([np.log(k) * grid.x, time + grid.x], axis=-1)}
    model = bc.PODSurrogate(grid).fit(runs.assign(g=9.8), fields, results={"loss": runs.k**2})
    rows, path = new_rows(model), tmp_path / "m.fmu"
    model.export(path, quantities="fastest = max(U) / g", probes={"mid": [0.45]}, platforms=host)
    found, middle = run_fmu(path, rows), model.predict_at(rows, [0.45])["U"][:, 0]
    assert read_model_description(path).fmiVersion == "2.0"
    assert list(found) == ["loss", "fastest", "U.x.mid", "U.y.mid"]
    expected = model.predict(rows)["loss"], model.quantity("max(U) / g", rows), *middle.T
    np.testing.assert_allclose(list(found.values()), expected, rtol=1e-6)
    assert model.export(path, fields="U", platforms=[]) == ["U", "loss"]
    assert read_model_description(path, validate=True).fmiVersion == "3.0"
    for name, options, message in [
        ("m.txt", {}, "End its name in .onnx or .fmu"),
        ("m.onnx", {"fmi": 2}, "belong to an FMU"),
        ("m.fmu", {"fmi": 2, "fields": "U"}, "Use FMI 3"),
        ("m.fmu", {"fields": "T"}, "no field 'T'"),
        ("m.fmu", {"platforms": "amiga"}, "no platform 'amiga'"),
        ("m.onnx", {"quantities": "loss = min(U)"}, "Two outputs are called 'loss'"),
    ]:
        with pytest.raises(bc.InputError, match=message):
            model.export(tmp_path / name, **options)
