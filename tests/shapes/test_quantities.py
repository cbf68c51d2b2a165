"""Quantities on shapes that change, in Python and exported."""

import numpy as np
import pytest

import barchan as bc
from barchan.runtime.arrays import sobol_points

RUNS = [0.18, -0.14] + [0.24, 0.28] * sobol_points(16, 2, np.random.default_rng(0))
ROWS = np.array([[0.28, 0.06], [0.37, -0.04], [0.22, 0.09]])
# In turn: always in the fluid, in the hole of the second row, and beside the outer wall.
POINTS = np.array([[0.5, 0.3, 0.4], [-0.3, 0.07, 0.6], [0.1, -0.97, 0.03]])
TEXTS = [
    "integral(1)",
    "mean(p, x=0.01:)",
    "max(p, y=:-0.1)",
    "integral(p, wall)",
    "force(p, wall, x=-0.6:0.6, y=-0.6:0.6).x",
]


def pressure(params, points):
    return 2 + (1 + params[0]) * points[:, 0] + np.sin(3 * points[:, 1])


@pytest.fixture(scope="module", params=[(0, False), (0, True), (3, False)], ids=["cells", "points", "solid"])
def ring(request, annulus, tmp_path_factory):
    layers, point_data = request.param
    path, meshes = tmp_path_factory.mktemp("ring") / "ring.vtu", []
    for params in RUNS:
        annulus(*params, 38, 7, layers).save(path)
        meshes.append(bc.io.read_domain(path, point_data))
    values = [pressure(params, mesh.points) for params, mesh in zip(RUNS, meshes, strict=True)]
    return bc.PODSurrogate(meshes[0], n_jobs=1).fit(RUNS, {"p": bc.ShapedField(values, meshes)})


def test_quantities_are_taken_on_the_predicted_shape(ring):
    found = np.transpose(list(ring.quantity(TEXTS, ROWS).values()))
    for row, values in zip(ROWS, found, strict=True):
        mesh, p = ring.domain_at(row), ring.predict(row)["p"]
        wall, (x, y) = mesh.patches["wall"], mesh.points.T[:2]
        loads, hole = p[wall.nodes].mean(axis=1) * wall.areas, abs(wall.centres[:, :2]).max(axis=1) < 0.6
        mean = np.average(p[x > 0.01], weights=mesh.volumes[x > 0.01])
        expected = (
            mesh.volumes.sum(),
            mean,
            p[y < -0.1].max(),
            loads.sum(),
            loads[hole] @ wall.normals[hole, 0],
        )
        np.testing.assert_allclose(values, expected, rtol=1e-6)
        assert values[0] == pytest.approx(np.pi * (1 - row[0] ** 2), rel=0.01)
        if not mesh.layout.on_cells:
            # Archimedes: the force on a body is its volume times the pressure's gradient, reversed.
            assert values[-1] == pytest.approx(-np.pi * row[0] ** 2 * (1 + row[0]), rel=0.01)
    assert all((std > 0).all() for std in ring.quantity(TEXTS, ROWS, return_std=True)[1].values())


def test_a_moving_mesh_exports(ring, tmp_path, run_onnx, run_fmu, host):
    points = POINTS[:, : ring.domain.ndim]
    meshes, readings = list(map(ring.domain_at, ROWS)), ring.predict_at(ROWS, points)["p"]
    assert np.isnan(readings).sum() == 1
    expected = ring.predict(ROWS) | ring.quantity(TEXTS, ROWS)
    expected |= {f"p.probe{index + 1}": column for index, column in enumerate(readings.T)}
    expected |= {f"mesh_{name}": [getattr(mesh, name) for mesh in meshes] for name in ("points", "vertices")}
    ring.export(tmp_path / "m.onnx", quantities=TEXTS, probes=points)
    exported = [run_onnx(tmp_path / "m.onnx", ROWS)]
    if ring.domain.ndim == 2 and ring.domain.layout.on_cells:
        ring.export(tmp_path / "m.fmu", quantities=TEXTS, probes=points, fmi=3, platforms=host)
        exported.append(run_fmu(tmp_path / "m.fmu", ROWS))
    for found in exported:
        assert found.keys() == expected.keys()
        for name, values in expected.items():
            np.testing.assert_allclose(found[name], values, atol=1e-5, err_msg=name)


def test_a_solid_that_moves_over_a_grid_is_left_out(tmp_path, run_onnx):
    grid = bc.Grid(np.linspace(-1, 1, 30), np.linspace(-1, 1, 28))
    solid = np.hypot(grid.points[:, 0] - RUNS[:, 1:], grid.points[:, 1]) < RUNS[:, :1]
    fields = np.where(solid, np.nan, [pressure(params, grid.points) for params in RUNS])
    model = bc.PODSurrogate(grid, n_jobs=1).fit(RUNS, {"p": fields.reshape(-1, *grid.shape)})
    p, readings = model.predict(ROWS)["p"], model.predict_at(ROWS, POINTS[:, :2])["p"]
    expected = {
        "mean(p)": np.nanmean(p, axis=(1, 2)),
        "integral(1)": np.isfinite(p).reshape(3, -1) @ grid.volumes,
    }
    expected["min(p, x=-0.05:0.05, y=-0.05:0.05)"] = np.full(3, np.nan)
    for name, values in model.quantity(list(expected), ROWS).items():
        np.testing.assert_allclose(values, expected[name])
    model.export(tmp_path / "m.onnx", quantities=list(expected), probes={"here": POINTS[1, :2]})
    found = run_onnx(tmp_path / "m.onnx", ROWS)
    for name, values in (expected | {"p": p, "p.here": readings[:, 1]}).items():
        np.testing.assert_allclose(found[name], values, atol=1e-5, err_msg=name)


def test_probes_on_moving_points_without_cells_export(tmp_path, run_onnx):
    line, lengths = np.linspace(0, 1, 30), np.linspace(1, 2, 6)
    rods = [bc.Mesh(length * line, np.full(30, length / 30)) for length in lengths]
    model = bc.PODSurrogate(rods[0]).fit(
        lengths, bc.ShapedField([np.sin(rod.points[:, 0]) for rod in rods], rods)
    )
    model.export(tmp_path / "m.onnx", probes=[0.7, 1.8], fields=[])
    found = run_onnx(tmp_path / "m.onnx", [[1.5], [1.9]])
    np.testing.assert_allclose(
        np.transpose(list(found.values())), model.predict_at([[1.5], [1.9]], [0.7, 1.8]), atol=1e-5
    )
