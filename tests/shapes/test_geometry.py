import pickle

import numpy as np
import pytest
import pyvista as pv

import barchan as bc
from barchan.geometry.shapes.comparison import same_shape
from barchan.geometry.shapes.morphing import morphed_onto, substantial_simplices, untangled


def box(*axes):
    return pv.RectilinearGrid(*axes).cast_to_structured_grid().cast_to_unstructured_grid()


def block(nz=5):
    return box(np.linspace(0, 2, 7), np.linspace(0, 1, 6) ** 2, np.linspace(0, 3, nz) if nz > 1 else [0.0])


def polyhedra(grid):
    faces = [[[len(f.point_ids), *f.point_ids] for f in cell.faces] for cell in grid.cell]
    streams = [[len(cell), *np.concatenate(cell)] for cell in faces]
    cells = np.concatenate([[len(stream), *stream] for stream in streams])
    return pv.UnstructuredGrid(cells, np.full(grid.n_cells, pv.CellType.POLYHEDRON), grid.points)


KINDS = {
    "hexahedra": block,
    "tetrahedra": lambda: block().triangulate(),
    "polyhedra": lambda: polyhedra(block()),
    "quadrilaterals": lambda: block(1),
    "triangles": lambda: block(1).triangulate(),
    "one cell thick": lambda: block(2),
}


@pytest.mark.parametrize("point_data", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_sheared_mesh_has_the_volumes_and_patches_of_its_new_shape(as_mesh, kind, point_data):
    mesh = as_mesh(KINDS[kind](), point_data)
    matrix = np.array([[2, 0.3, 0], [0, 1.5, 0.2], [0.1, 0, 1]])[: mesh.ndim, : mesh.ndim]
    moved = mesh.moved(mesh.vertices @ matrix.T)
    np.testing.assert_allclose(moved.points, mesh.points @ matrix.T, atol=1e-6)
    np.testing.assert_allclose(moved.volumes, mesh.volumes * np.linalg.det(matrix))
    assert "wall" not in moved.patches
    np.testing.assert_allclose(mesh.patches["xmax"].normals[:, 0], 1)
    # By the divergence theorem, the flux of x through the boundary is d times the volume.
    whole = moved.patches["boundary"]
    flux = whole.areas @ (whole.centres * whole.normals).sum(axis=1)
    assert flux == pytest.approx(mesh.ndim * moved.volumes.sum())


def test_hanging_nodes_and_unjoined_blocks_are_no_boundary(as_mesh):
    coarse, fine = np.linspace(0, 1, 3), np.linspace(0, 1, 5)
    mesh = as_mesh(box(coarse, coarse, coarse).merge(box(fine + 1, fine, fine), merge_points=False))
    assert mesh.patches["boundary"].areas.sum() == pytest.approx(10)


@pytest.mark.parametrize("layers", [0, 3])
def test_signed_distances_are_those_of_the_ring(as_mesh, annulus, layers):
    mesh = as_mesh(annulus(0.4, around=200, across=3, layers=layers))
    points = np.random.default_rng(0).uniform(-1.2, 1.2, (300, mesh.ndim))
    beyond = np.column_stack([abs(np.hypot(*points[:, :2].T) - 0.7) - 0.3, abs(points[:, 2:] - 0.5) - 0.5])
    exact = np.linalg.norm(np.maximum(beyond, 0), axis=1) + np.minimum(beyond.max(axis=1), 0)
    np.testing.assert_allclose(mesh.topology.boundary.signed_distances(points)[0], exact, atol=2e-4)


def test_a_finer_mesh_has_the_same_shape_but_a_slightly_wider_hole_has_not(as_mesh, annulus):
    first, finer, wider = (
        as_mesh(annulus(radius, around=around)).topology.boundary
        for radius, around in ((0.4, 40), (0.4, 93), (0.41, 41))
    )
    assert same_shape(first, finer, 1e-6, remeshed=True)
    assert not same_shape(first, wider, 1e-6, remeshed=True)


@pytest.mark.parametrize("kind", ["hexahedra", "tetrahedra", "quadrilaterals", "triangles"])
def test_interpolation_is_exact_for_slopes_in_cells_a_thousand_times_as_long_as_thick(as_mesh, kind):
    grid = KINDS[kind]()
    mesh = as_mesh(grid.scale([1, 1e-3, 1]))
    low, high = mesh.points.min(axis=0), mesh.points.max(axis=0)
    points, slope = np.random.default_rng(0).uniform(low, high, (50, mesh.ndim)), 1 / (high - low)
    values = mesh.topology.stencils(mesh.points, points)(mesh.points @ slope[:, None])
    np.testing.assert_allclose(values[:, 0], points @ slope, atol=1e-4)


def test_interpolation_follows_a_curve_and_does_not_overshoot_a_step(as_mesh):
    mesh = as_mesh(box(np.linspace(0, 1, 21), np.linspace(0, 1, 21), [0.0]))
    points = np.random.default_rng(0).uniform(0.15, 0.85, (400, 2))
    stencils = mesh.topology.stencils(mesh.points, points)
    # Linear interpolation would miss by up to 8e-3.
    np.testing.assert_allclose(stencils(np.sin(5 * mesh.points)), np.sin(5 * points), atol=1.5e-3)
    step = stencils(1.0 + (mesh.points[:, :1] > 0.5))
    assert step.min() >= 1 - 1e-9
    assert step.max() <= 2 + 1e-9


def airfoil(annulus, degrees, around):
    """A Joukowski airfoil, with a sharp trailing edge, turned within a fixed far field."""
    grid = annulus(0.15, around=around, across=16)
    circle = (grid.points[:, 0] + 1j * grid.points[:, 1]) / 0.15
    share = (abs(circle) - 1) / (1 / 0.15 - 1)
    mapped = 1.1 * circle - 0.1
    mapped = (mapped + 1 / mapped) * np.exp(-1j * np.radians(degrees) * (1 - share))
    grid.points = np.column_stack([mapped.real, mapped.imag, 0 * share])
    return grid


MORPHS = {
    "ring": lambda annulus, t, k: annulus(0.2 + 0.15 * t, 0.9 * t - 0.45, 40 + k, 8 + k % 3),
    "tube": lambda annulus, t, k: annulus(0.2 + 0.15 * t, 0.6 * t - 0.3, 40 + k, 4, 3 + k % 2),
    "airfoil": lambda annulus, t, k: airfoil(annulus, 40 * t - 20, 60 + 2 * k),
    "dome": lambda annulus, t, k: (grid := annulus(0.2 + 0.2 * t, around=30 + k)).warp_by_scalar(
        scalars=grid.point_data.update({"h": (0.2 + t) * grid.points[:, 0] ** 2}) or "h", normal=(0, 0, 1)
    ),
}


@pytest.mark.parametrize("kind", MORPHS)
def test_a_morphed_mesh_fills_the_other_shape_with_no_inverted_cell(as_mesh, annulus, kind):
    reference, *others = (as_mesh(MORPHS[kind](annulus, t, k)) for k, t in enumerate([0.5, 0, 0.25, 0.8, 1]))
    cells = reference.topology.cells
    morphed = morphed_onto(reference.topology.boundary, [mesh.topology.boundary for mesh in others], 1)
    for vertices, mesh in zip(morphed, others, strict=True):
        assert cells.simplex_sizes(vertices).min() > 0
        assert reference.moved(vertices).volumes.sum() == pytest.approx(mesh.volumes.sum(), rel=0.01)
        for first, second in ((reference.moved(vertices), mesh), (mesh, reference.moved(vertices))):
            outline = second.topology.boundary.moved(second.vertices)
            distances, facets = outline.signed_distances(first.vertices[first.topology.boundary.facets[:, 0]])
            sizes = np.maximum(outline.widths, second.volumes[outline.owners] ** (1 / cells.dimension))
            assert (abs(distances) < 0.25 * sizes[facets]).all()


def test_wall_cells_of_a_morphed_mesh_are_as_deep_as_the_runs_own(as_mesh, annulus):
    reference, *others = (as_mesh(annulus(radius, around=90, across=30)) for radius in (0.3, 0.26, 0.34))
    morphed = morphed_onto(reference.topology.boundary, [mesh.topology.boundary for mesh in others], 1)
    for vertices, mesh in zip(morphed, others, strict=True):
        ours, theirs = (np.hypot(*each.points[:90].T).mean() for each in (reference.moved(vertices), mesh))
        assert ours == pytest.approx(theirs, abs=3e-4)  # Their depth is 0.012.


def test_an_inverted_cell_is_smoothed_away_and_the_rest_stay(as_mesh, annulus):
    mesh = as_mesh(annulus(0.3))
    cells, tangled = mesh.topology.cells, 1.1 * mesh.vertices
    tangled[200] *= 1.3
    assert cells.simplex_sizes(tangled).min() < 0
    mended = untangled(mesh.topology.boundary, tangled, substantial_simplices(cells))
    assert cells.simplex_sizes(mended).min() > 0
    assert 0 < (mended != tangled).any(axis=1).sum() < 30


def test_a_shaped_field_keeps_its_meshes_only_with_their_snapshots():
    rods = [bc.Mesh(np.arange(3.0) * length, np.ones(3)) for length in (1, 2, 3)]
    field = bc.ShapedField(np.arange(18.0).reshape(3, 3, 2), rods)
    assert (2 * field)[[2, 0]][..., 1].meshes == [rods[2], rods[0]]
    assert field[np.array([True, False, True]), :, 0].meshes == [rods[0], rods[2]]
    assert len(pickle.loads(pickle.dumps(field)).meshes) == 3
    for plain in (field[0], field[:, 0], field[:, ::-1], field.sum(axis=0)):
        assert getattr(plain, "meshes", None) is None
    assert field.max() == 17
    ragged = bc.ShapedField([np.ones(3), np.ones(2)], [rods[0], bc.Mesh([0, 1], [1, 1])])
    assert (ragged - 1)[::-1].meshes[1] is rods[0]
    with pytest.raises(bc.InputError, match=r"values, row 1: Its shape is \(2,\), not \(3,\)"):
        bc.ShapedField([np.ones(3), np.ones(2)], rods[:2])
