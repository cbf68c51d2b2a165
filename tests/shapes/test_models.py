"""Models of shapes that change, against fields that are known in closed form."""

import numpy as np
import pandas as pd
import pytest

import barchan as bc
from barchan.runtime.arrays import sobol_points

RUNS = [0.2, -0.2] + [0.15, 0.4] * sobol_points(20, 2, np.random.default_rng(0))
QUERY = np.array([0.28, 0.06])


def heat(params, points):
    """A field round a hole, which depends on the hole's radius and centre."""
    radius, centre = params
    return 1 + radius / np.hypot(points[:, 0] - centre, points[:, 1]) + centre * points[:, 1]


def relative(ours, true):
    return np.linalg.norm(ours - true) / np.linalg.norm(true - true.mean())


@pytest.fixture(scope="module", params=["moved", "remeshed"])
def study(request, annulus, tmp_path_factory):
    def mesh(params, number=0):
        sizes = (60, 16) if request.param == "moved" else (56 + number % 9, 15 + number % 4)
        annulus(*params, *sizes).save(path := tmp_path_factory.mktemp("ring") / "ring.vtu")
        return bc.io.read_domain(path)

    def field(runs):
        meshes = [mesh(params, number) for number, params in enumerate(runs)]
        return bc.ShapedField(
            [heat(*pair) for pair in zip(runs, (m.points for m in meshes), strict=True)], meshes
        )

    return bc.PODSurrogate(mesh([0.27, 0]), n_jobs=1).fit(RUNS, field(RUNS)), field


def test_the_predicted_mesh_has_the_shape_and_carries_the_field(study):
    model, _ = study
    mesh = model.domain_at(QUERY)
    hole = mesh.vertices[:56]
    np.testing.assert_allclose(np.hypot(hole[:, 0] - QUERY[1], hole[:, 1]), QUERY[0], atol=1e-3)
    assert mesh.volumes.sum() == pytest.approx(np.pi * (1 - QUERY[0] ** 2), rel=5e-3)
    assert relative(model.predict(QUERY), heat(QUERY, mesh.points)) < 5e-3
    assert model.shape_.error < 0.1


def test_probes_stay_put_while_the_hole_passes(study):
    model, _ = study
    points, queries = np.array([[0.35, 0], [0, 0.7], [0.95, 0.95]]), np.array([[0.25, -0.1], [0.3, 0.15]])
    values, stds = model.predict_at(queries, points, return_std=True)
    assert np.isnan(values).tolist() == np.isnan(stds).tolist() == [[False, False, True], [True, False, True]]
    true = np.array([heat(params, points) for params in queries])
    np.testing.assert_allclose(values[~np.isnan(values)], true[~np.isnan(values)], atol=4e-3)
    with pytest.raises(bc.InputError, match="outside the domain"):
        model.predict_at(QUERY, [[350, 0]])


def test_scores_use_each_runs_own_mesh(study):
    model, field = study
    runs = np.array([QUERY, [0.24, -0.1], [0.31, 0.1]])
    truth = field(runs)
    errors = model.errors(runs, truth)
    for error, params, mesh, true in zip(errors, runs, truth.meshes, truth, strict=True):
        miss = model.predict_at(params, mesh) - true
        assert error == pytest.approx(np.sqrt((mesh.volumes @ miss**2) / (mesh.volumes @ true**2)))
    assert errors.max() < 1e-3
    assert model.baseline().errors(runs, truth) == pytest.approx(errors)
    assert model.coverage(runs, truth) > 0.8
    # The same values on the wrong shapes are no longer right.
    assert model.errors(runs[:2], bc.ShapedField(truth[:2], truth.meshes[:2])[::-1]).min() > 0.02


def test_derivatives_are_taken_at_fixed_places(study):
    model, _ = study
    points = model.domain_at(QUERY).points
    exact = (
        np.column_stack(
            [heat(QUERY + step, points) - heat(QUERY - step, points) for step in 1e-6 * np.eye(2)]
        )
        / 2e-6
    )
    assert relative(model.jacobian(QUERY), exact) < 0.05


def test_sensors_find_the_shape(study):
    sensors = 0.65 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [0.7, 0.7]])
    result = study[0].calibrate(sensors, heat(QUERY, sensors), noise=2e-3)
    assert (abs(result.params - QUERY) < 3 * result.std).all()
    assert result.std.max() < 5e-3


def test_a_saved_model_keeps_its_shape(study, tmp_path):
    model, _ = study
    model.save(tmp_path / "ring.barchan")
    loaded = bc.load(tmp_path / "ring.barchan")
    np.testing.assert_array_equal(
        loaded.domain_at(QUERY).layout.vertices, model.domain_at(QUERY).layout.vertices
    )
    np.testing.assert_array_equal(
        loaded.predict_at(QUERY, [0, 0.7], True), model.predict_at(QUERY, [0, 0.7], True)
    )


def test_a_hole_through_the_wall_has_no_valid_mesh(as_mesh, annulus):
    meshes = [as_mesh(annulus(0.3, centre)) for centre in np.linspace(0, 0.4, 5)]
    field = bc.ShapedField([mesh.points[:, 0] for mesh in meshes], meshes)
    model = bc.PODSurrogate(meshes[0]).fit(np.linspace(0, 0.4, 5), field)
    with pytest.warns(bc.ExtrapolationWarning), pytest.raises(bc.InputError, match="folds over"):
        model.domain_at([0.9])


def test_a_shape_that_ignores_the_parameters_is_named(as_mesh, annulus):
    meshes = [as_mesh(annulus(*params)) for params in RUNS]
    field = bc.ShapedField(
        [heat(params, mesh.points) for params, mesh in zip(RUNS, meshes, strict=True)], meshes
    )
    with pytest.warns(UserWarning, match="does not follow the parameters"):
        model = bc.PODSurrogate(meshes[0]).fit(RUNS[:, 0], field)
    assert model.shape_.error > 1


def test_bare_points_can_move_too():
    line, lengths = np.linspace(0, 1, 50), np.linspace(1, 2, 6)
    rods = [bc.Mesh(length * line, np.full(50, length / 50)) for length in lengths]
    model = bc.PODSurrogate(rods[0]).fit(
        lengths, bc.ShapedField([rod.points[:, 0] ** 2 for rod in rods], rods)
    )
    assert model.domain_at([1.5]).volumes.sum() == pytest.approx(1.5, rel=1e-3)
    np.testing.assert_allclose(model.predict_at([1.5], [0.7, 1.4, 1.8]), [0.49, 1.96, np.nan], atol=1e-3)


def masked(runs, grid):
    radii = np.hypot(grid.points[:, 0] - runs[:, 1:], grid.points[:, 1])
    fields = np.where(radii < runs[:, :1], np.nan, [heat(params, grid.points) for params in runs])
    return fields.reshape(-1, *grid.shape)


def test_a_mask_that_moves_is_a_solid(tmp_path):
    grid = bc.Grid(np.linspace(-1, 1, 50), np.linspace(-1, 1, 48))
    bc.PODSurrogate(grid).fit(RUNS, masked(RUNS, grid)).save(tmp_path / "mask.barchan")
    model, true = bc.load(tmp_path / "mask.barchan"), masked(QUERY[None], grid)[0]
    field, std = model.predict(QUERY, return_std=True)
    wrong = (np.isnan(field) != np.isnan(true)).ravel()
    depths = abs(np.hypot(grid.points[:, 0] - QUERY[1], grid.points[:, 1]) - QUERY[0])
    assert depths[wrong].max(initial=0) < 0.25 * 2 / 49
    assert np.array_equal(np.isnan(std), np.isnan(field))
    assert np.array_equal(np.isnan(model.jacobian(QUERY)[..., 0]), np.isnan(field))
    assert model.errors([QUERY], [true])[0] < 5e-3
    points = np.array([[0.1, 0], [0.5, 0]])
    np.testing.assert_allclose(model.predict_at(QUERY, points), [np.nan, heat(QUERY, points)[1]], atol=0.01)


def test_shapes_with_different_numbers_of_holes_are_put_on_a_grid(as_mesh):
    import pyvista as pv

    def plate(gap):
        cells = pv.ImageData(dimensions=(41, 21, 1), spacing=(0.1, 0.1, 1))
        x, y, _ = cells.cell_centers().points.T
        return as_mesh(cells.extract_cells(np.hypot(abs(x - 2) - gap, y - 1) > 0.5))

    gaps = np.linspace(0.2, 1.1, 10)
    meshes = [plate(gap) for gap in gaps]
    field = bc.ShapedField([gap * mesh.points[:, 0] for gap, mesh in zip(gaps, meshes, strict=True)], meshes)
    with pytest.warns(UserWarning, match="domain is now a Grid"):
        model = bc.PODSurrogate(meshes[0]).fit(gaps, field)
    np.testing.assert_allclose(model.predict_at([[0.25], [0.95]], [[2, 1]]), [[np.nan], [1.9]], atol=0.05)
    assert model.errors(gaps[4:6, None], field[4:6]).max() < 0.01


@pytest.mark.filterwarnings("ignore:The shape varies")
def test_the_reported_error_includes_that_of_a_shape_saved_too_seldom(as_mesh, annulus):
    def study(table):
        meshes = [as_mesh(annulus(0.3, size * np.sin(14 * time), 24, 8)) for size, time in table.to_numpy()]
        # The field moves with the cells, so only the shape can be wrong.
        return table, bc.ShapedField([np.arange(192) // 24 + 1.0] * len(meshes), meshes)

    def grid(sizes, times):
        return pd.DataFrame([(size, time) for size in sizes for time in times], columns=["size", "time"])

    params, field = study(grid([0.1, 0.2, 0.3, 0.4], np.linspace(0, 1, 9)))
    model = bc.PODSurrogate(field.meshes[0]).fit(params, field)
    true = model.errors(*study(grid([0.25], np.arange(1, 16, 2) / 16)), "variation").mean()
    assert true > 2e-3
    assert model.summaries_[0].validation_error > true / 2
