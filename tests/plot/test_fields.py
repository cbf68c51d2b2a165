from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial import KDTree

import barchan as bc
from barchan.geometry.layout import Facets
from barchan.plot import View
from barchan.plot.scene import scene_of


def drawn(domain, values, **options):
    return bc.plot.field(domain, values, Figure().subplots(), **options)


def reader(domain, values, **options):
    """A function that gives the drawn value at a place in the picture."""
    picture = drawn(domain, values, **options).images[0]
    image, (left, right, bottom, top) = picture.get_array().filled(np.nan), picture.get_extent()

    def at(x, y):
        rows, columns = (np.asarray(y) - top) / (bottom - top), (np.asarray(x) - left) / (right - left)
        return image[(rows * image.shape[0]).astype(int), (columns * image.shape[1]).astype(int)]

    return at


def plane(points):
    return 1 + 2 * points[..., 0] - 3 * points[..., 1]


def cloud(grid, keep):
    return bc.Mesh(grid.points[keep], grid.volumes[keep])


def test_an_uneven_falling_grid_is_interpolated(rng):
    grid = bc.Grid(np.linspace(0, 1, 9) ** 2, np.linspace(1, 0, 6))
    places = rng.random((50, 2))
    at = reader(grid, plane(grid.points).reshape(grid.shape))
    np.testing.assert_allclose(at(*places.T), plane(places), atol=0.01)


def test_a_hole_of_nan_is_its_cell_and_no_more():
    values = np.ones((5, 5))
    values[2, 1] = np.nan
    at = reader(bc.Grid(range(5), range(5)), values)
    assert np.isnan(at([1.55, 2.45], [0.55, 1.45])).all()
    np.testing.assert_allclose(at([1.45, 2.55, 2], [1, 1, 1.55]), 1, rtol=1e-6)


@pytest.mark.parametrize(("unit", "volume_unit"), [(1, 1), (1e-6, 1e3)])
def test_a_bare_cloud_of_long_graded_cells_keeps_its_step_and_its_hole(unit, volume_unit, rng):
    grid = bc.Grid(np.linspace(0.025, 1.975, 40), np.linspace(0.1, 1, 90) ** 1.5)

    def solid(x, y, margin=0.0):
        return ((x < 0.5 + margin) & (y < 0.4 + margin)) | (
            (abs(x - 1.3) < 0.2 + margin) & (abs(y - 0.6) < 0.15 + margin)
        )

    keep = ~solid(*grid.points.T)
    mesh = bc.Mesh(unit * grid.points[keep], volume_unit * grid.volumes[keep])
    places = rng.uniform([0.03, 0.04], [1.97, 0.99], (3000, 2))
    at = reader(mesh, plane(grid.points[keep]))
    seen = at(*unit * places.T)
    fluid = ~solid(*places.T, 0.012)
    assert np.isnan(seen[solid(*places.T, -0.03)]).all()  # Corners are rounded, by less than a cell.
    assert np.isnan(at(unit * np.array([0.49, 0.2, 1.3]), unit * np.array([0.2, 0.39, 0.74]))).all()
    np.testing.assert_allclose(seen[fluid], plane(places[fluid]), atol=0.08)


def test_nothing_is_blended_across_a_wall():
    grid = bc.Grid(np.arange(30), np.arange(20))
    mesh = cloud(grid, abs(grid.points[:, 0] - 14.5) > 3)
    image = drawn(mesh, mesh.points[:, 0] > 15).images[0].get_array()
    assert set(np.unique(image.compressed().round(6))) == {0, 1}


def test_chance_gaps_between_random_points_are_not_holes(rng):
    points = rng.random((2000, 2))
    at = reader(bc.Mesh(points, np.full(2000, 1 / 2000)), plane(points))
    assert np.isfinite(at(*rng.uniform(0.1, 0.9, (2, 5000)))).all()


@pytest.mark.parametrize("per_corner", [True, False])
def test_a_files_cells_give_the_exact_outline(per_corner):
    corners = np.array([[0.0, 0], [2, 0], [1, 1], [1, 2], [0, 2]])
    triangles = np.array([[0, 1, 2], [0, 2, 4], [2, 3, 4]])
    points = corners if per_corner else corners[triangles].mean(axis=1)
    layout = SimpleNamespace(facets=Facets(corners, triangles, np.arange(len(points)), per_corner))
    at = reader(bc.Mesh(points, np.ones(len(points)), layout=layout), plane(points))
    assert np.isnan(at([1.52, 1.02], [0.52, 1.9])).all()
    assert at(1.48, 0.48) == pytest.approx(
        plane(np.array([1.48, 0.48]) if per_corner else points[0]), abs=0.02
    )


@pytest.mark.parametrize("bare", [False, True])
def test_a_volume_is_sliced_where_asked(bare):
    grid = bc.Grid(np.linspace(0, 1, 11), np.linspace(0, 2, 11), np.linspace(0, 3, 13))
    domain = cloud(grid, slice(None)) if bare else grid
    values = (grid.points @ [100, 10, 1]).reshape(domain.shape)
    assert reader(domain, values, view=View(position=0.5))(1.1, 2.1) == pytest.approx(50 + 11 + 2.1, abs=0.1)
    at = reader(domain, values, view=View(axis=2, position=0.75))
    assert at(0.35, 1.1) == pytest.approx(35 + 11 + 0.75, abs=0.4)
    with pytest.raises(bc.InputError, match="misses the domain, which spans 0 to 3"):
        drawn(domain, values, view=View(axis=2, position=4))


@pytest.mark.parametrize(
    ("azimuth", "elevation", "facing"), [(0, 0, 1), (90, 0, 2), (180, 0, -1), (0, 90, 3)]
)
def test_a_surface_shows_the_side_that_faces_the_camera(azimuth, elevation, facing):
    heights, turns = np.linspace(-0.9995, 0.9995, 2000), 2.399963 * np.arange(2000)
    radii = np.sqrt(1 - heights**2)
    sphere = bc.Mesh(np.c_[radii * np.cos(turns), radii * np.sin(turns), heights], np.full(2000, np.pi / 500))
    at = reader(sphere, sphere.points @ [1, 2, 3], view=View(azimuth=azimuth, elevation=elevation))
    assert at(0, 0) == pytest.approx(facing, abs=0.25)
    assert np.isnan(at(0.9, 0.9))


def test_a_flat_mesh_in_space_is_drawn_in_its_plane():
    grid = bc.Grid(range(6), [0.3], range(4))
    for domain in (grid, cloud(grid, slice(None))):
        ax = drawn(domain, np.ones(domain.shape))
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "z")


def test_longitude_goes_across_whatever_the_files_order():
    grid = bc.Grid([0, 1], [0, 1, 2], layout=SimpleNamespace(axis_names=("lat", "lon")))
    assert drawn(grid, np.ones((2, 3))).get_xlabel() == "lon"
    assert reader(grid, [[0, 1, 2], [3, 4, 5]])(2, 0) == pytest.approx(2, abs=0.02)


def test_an_image_has_its_first_row_on_top():
    image = (
        drawn(bc.Grid.of_pixels((2, 3)), [[0, 1, 2], [3, 4, 5]], view=View(image=True)).images[0].get_array()
    )
    assert (image[0, 0], image[0, -1], image[-1, 0]) == (0, 2, 3)


def test_a_curve_is_sorted_and_broken_at_gaps():
    x = np.array([9, 0, 1, 2, 8, 10.0])
    (line,) = drawn(bc.Mesh(x, np.ones(6)), 2 * x).lines
    np.testing.assert_array_equal(line.get_ydata(), [0, 2, 4, np.nan, 16, 18, 20])


def test_vectors_are_drawn_by_magnitude():
    assert reader(bc.Grid([0, 1], [0, 1]), np.tile([3, -4], (2, 2, 1)))(0.5, 0.5) == pytest.approx(5)


@pytest.mark.parametrize(
    ("low", "high", "cmap", "limits"),
    [(-1, 3, "RdBu_r", (-3, 3)), (-0.01, 1, "magma", (-0.01, 1)), (0, 0, "magma", (0, 1))],
)
def test_only_a_signed_field_is_centred_on_zero(low, high, cmap, limits):
    picture = drawn(bc.Grid([0, 1], [0, 1]), [[low, high], [low, high]]).images[0]
    assert (picture.get_cmap().name, picture.get_clim()) == (cmap, limits)


def test_a_field_of_the_wrong_shape_is_refused():
    with pytest.raises(bc.InputError, match=r"has shape \(3, 2\), but .* \(2, 3\)"):
        drawn(bc.Grid.of_pixels((2, 3)), np.ones((3, 2)))


def test_a_slice_goes_through_the_feature_unless_told_otherwise():
    grid = bc.Grid(range(7), range(7), range(6))
    values = np.full(grid.shape, 293.0)
    values[2, 3, 1] = 300
    assert reader(grid, values)(2, 3) == pytest.approx(300, abs=0.2)


@pytest.mark.parametrize("position", [0.0, 0.4, 1.0])
def test_a_solids_own_cells_give_a_slice_its_walls(position, tmp_path):
    pyvista = pytest.importorskip("pyvista")
    box = pyvista.RectilinearGrid([0.0, 1, 2], [0.0, 1, 2], [0.0, 1])
    box.extract_cells([0, 1, 2]).save(tmp_path / "corner.vtu")
    mesh = bc.io.read_domain(tmp_path / "corner.vtu", point_data=True)
    at = reader(mesh, np.ones(mesh.shape), view=View(axis=2, position=position))
    np.testing.assert_allclose(at([0.98, 1.9, 1.02], [1.9, 0.98, 1.02]), [1, 1, np.nan])


@pytest.mark.parametrize("kind", ["hexahedra", "tetrahedra"])
def test_each_pixel_of_a_slice_shows_the_cell_that_vtk_finds_there(kind, tmp_path):
    pyvista = pytest.importorskip("pyvista")
    cube = (
        pyvista.RectilinearGrid(*[np.linspace(-1, 1, 5)] * 3)
        .cast_to_structured_grid()
        .cast_to_unstructured_grid()
    )
    solid = (cube.triangulate() if kind == "tetrahedra" else cube).rotate_vector((1, 2, 3), 25)
    solid.save(tmp_path / "solid.vtu")
    scene = scene_of(bc.io.read_domain(tmp_path / "solid.vtu"))
    raster = scene.raster(View(axis=1, position=0.3), 5)
    x, z = np.meshgrid(*raster.window.centres())
    cells = solid.find_containing_cell(np.c_[x.ravel(), np.full(x.size, 0.3), z.ravel()])
    drawn_cells = np.nan_to_num(raster.sample(raster.nodes), nan=-1).ravel()
    assert np.mean(drawn_cells == cells) > 0.98  # VTK gives a cell the points just beyond it as well.


def test_a_slice_of_bare_points_shows_the_nearest_and_needs_no_more_nodes_than_pixels(rng):
    points = rng.random((20_000, 3))
    raster = scene_of(bc.Mesh(points, np.full(20_000, 5e-5))).raster(View(axis=2, position=0.4), 5)
    x, y = np.meshgrid(*raster.window.centres())
    nearest = KDTree(points).query(np.stack([x, y, np.full_like(x, 0.4)], axis=-1))[1]
    np.testing.assert_array_equal(raster.sample(raster.nodes)[3:-3, 3:-3], nearest[3:-3, 3:-3])
    fine = scene_of(bc.Grid(range(300), range(300))).raster(View(), 6)
    assert len(fine.nodes) <= fine.window.width * fine.window.height
