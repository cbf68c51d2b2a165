import numpy as np
import pytest
import pyvista as pv
import pyvista.examples

import barchan as bc
from barchan import storage


def box(x, y, z):
    return pv.StructuredGrid(*np.meshgrid(x, y, z, indexing="ij")).cast_to_unstructured_grid()


def plate(n=6, z=(0.0, 0.1)):
    """The rectangle [0, 2] x [0, 1], with graded cells."""
    return box(2 * np.linspace(0, 1, n + 1) ** 2, np.linspace(0, 1, n), np.array(z))


def ramp(points):
    return 1 + points[:, 0] + 2 * points[:, 1]


def saved(mesh, path, on_cells=True):
    if on_cells:
        mesh.cell_data["T"] = ramp(mesh.cell_centers().points)
    else:
        mesh.point_data["T"] = ramp(mesh.points)
    mesh.save(path)
    return path


def listed(folder, *files):
    (folder / "study.csv").write_text(
        "a,file\n" + "".join(f"{a / 2},{f.name}\n" for a, f in enumerate(files))
    )
    return folder / "study.csv"


MESHES = {
    "thin.vtu": (plate, 2, 2),
    "thin.vtk": (plate, 2, 2),
    "flat.vtp": (lambda: plate(z=[3.0]).extract_surface(algorithm=None).triangulate(), 2, 2),
    "solid.vtu": (lambda: plate(z=[0, 1, 3.0]), 3, 6),
    "line.vtu": (lambda: box(np.array([0, 1, 3.0, 4]), [0, 1.0], [0, 2.0]), 1, 4),
    "tilted.vtu": (lambda: plate().rotate_x(30).rotate_y(20), 2, 2),
    "tilted_flat.vtu": (lambda: plate(z=[0.0]).rotate_x(30), 2, 2),
    "surface.vtp": (lambda: pv.Box(level=2), 3, 24),
    "lattice.vts": (lambda: pv.RectilinearGrid([0, 1, 3], [0, 1, 2], [0, 1]).cast_to_structured_grid(), 2, 6),
}


@pytest.mark.parametrize("on_cells", [True, False])
@pytest.mark.parametrize("name", MESHES)
def test_dimension_and_size_come_from_the_cells_and_output_is_on_them(tmp_path, name, on_cells):
    make, ndim, size = MESHES[name]
    mesh = make()
    saved(mesh, tmp_path / name, on_cells)
    if not on_cells and name in ("line.vtu", "tilted.vtu"):  # The ramp differs across these.
        mesh["T"] = np.ones(mesh.n_points)
        mesh.save(tmp_path / name)
    study = bc.io.read_study(tmp_path / name, "T")
    assert study.domain.ndim == ndim
    assert study.domain.volumes.sum() == pytest.approx(size)

    model = bc.PODSurrogate(study.domain)
    storage.save(model, tmp_path / "model.barchan")
    domain = bc.load(tmp_path / "model.barchan").domain
    bc.io.write_field(tmp_path / f"out_{name}", domain, {"T": study.fields["T"][0]})
    written = pv.read(tmp_path / f"out_{name}")
    assert (type(written), written.n_cells) == (type(mesh), mesh.n_cells)
    assert (written.cell_data if on_cells else written.point_data).keys() == ["T"]
    np.testing.assert_array_equal(written.points, mesh.points)
    np.testing.assert_allclose(written["T"], mesh["T"], rtol=1e-6)


@pytest.mark.parametrize("on_cells", [True, False])
@pytest.mark.parametrize("z", [[0.0], [0.0, 0.1]])
def test_facets_tile_the_mesh_and_carry_its_values(tmp_path, z, on_cells):
    domain = bc.io.read_study(saved(plate(z=z), tmp_path / "a.vtu", on_cells)).domain
    facets = domain.layout.facets
    corners = facets.corners[facets.triangles]
    areas = abs(np.linalg.det(corners[:, 1:] - corners[:, :1])) / 2
    assert areas.sum() == pytest.approx(2)
    if on_cells:
        np.testing.assert_allclose(np.bincount(facets.nodes, areas), domain.volumes)
    else:
        np.testing.assert_allclose(domain.points[facets.nodes], facets.corners)


@pytest.mark.parametrize("on_cells", [True, False])
def test_an_image_becomes_a_grid_without_its_thin_axis(tmp_path, on_cells):
    image = pv.ImageData(dimensions=(5, 4, 2), spacing=(0.5, 2, 1), origin=(1, 0, 0))
    study = bc.io.read_study(saved(image, tmp_path / "a.vti", on_cells))
    assert study.domain.shape == ((4, 3) if on_cells else (5, 4))
    np.testing.assert_allclose(study.fields["T"][0].ravel(), ramp(study.domain.points))
    bc.io.write_field(tmp_path / "b.vti", study.domain, {"T": study.fields["T"][0]})
    written = pv.read(tmp_path / "b.vti")
    assert (written.bounds, written.dimensions) == (image.bounds, image.dimensions)
    np.testing.assert_allclose(written["T"], image["T"])


def test_polyhedra_keep_their_faces(tmp_path):
    solid = pv.examples.cells.Polyhedron()
    mesh = pv.merge([solid.translate(shift) for shift in 3 * np.eye(4, 3)])
    study = bc.io.read_study(saved(mesh, tmp_path / "a.vtu"))
    bc.io.write_field(tmp_path / "b.vtu", study.domain, {"T": study.fields["T"][0]})
    assert pv.read(tmp_path / "b.vtu").volume == pytest.approx(study.domain.volumes.sum())
    assert study.domain.volumes.sum() == pytest.approx(4 * solid.volume)


def test_boundary_cells_and_unused_points_get_no_node(tmp_path):
    solid = plate(z=[0, 1, 2.0])
    mesh = solid.merge(pv.Triangle([[0, 0, 5.0], [1, 0, 5], [0, 1, 5]]), merge_points=False)
    for on_cells, count in (True, solid.n_cells), (False, solid.n_points):
        study = bc.io.read_study(saved(mesh.copy(), tmp_path / "a.vtu", on_cells))
        assert study.domain.shape == (count,)
        np.testing.assert_allclose(study.fields["T"][0], ramp(study.domain.points), rtol=1e-6)


def test_blocks_are_joined_without_their_boundary_patches(tmp_path):
    parts = [plate(), plate().translate([2, 0, 0]), plate(z=[0.0])]
    for part in parts:
        part.cell_data["T"] = np.ones(part.n_cells)
    pv.MultiBlock([*parts[:2], pv.MultiBlock(parts[2:])]).save(tmp_path / "a.vtm")
    assert bc.io.read_study(tmp_path / "a.vtm").domain.volumes.sum() == pytest.approx(4)


def test_cell_and_point_fields_meet_on_the_cells(tmp_path):
    mesh = plate()
    mesh.point_data["U"] = mesh.points
    study = bc.io.read_study(saved(mesh, tmp_path / "a.vtu"), ["t", "U"])
    np.testing.assert_allclose(study.fields["U"][0, :, :2], study.domain.points, atol=1e-6)
    with pytest.raises(bc.InputError, match=r"a.vtu: It holds the fields 'T', 'U'. Choose"):
        bc.io.read_study(tmp_path / "a.vtu")
    with pytest.raises(bc.InputError, match=r"no field 'p'. Its fields are: 'T', 'U'"):
        bc.io.read_study(tmp_path / "a.vtu", "p")


def test_a_series_expands_in_time_or_gives_the_steps_that_the_table_names(tmp_path):
    domain = bc.io.read_domain(saved(plate(), tmp_path / "a.vtu"))
    frames = ({"T": np.full(domain.shape, time)} for time in (0.1, 0.2, 0.4))
    path = bc.io.write_series(tmp_path / "run.vtu", domain, frames, {"a": [1, 1, 1], "time": [0.1, 0.2, 0.4]})
    assert pv.get_reader(path).time_values == [0.1, 0.2, 0.4]

    study = bc.io.read_study(listed(tmp_path, path, path))
    assert study.params.to_dict("list") == {"a": [0, 0, 0, 0.5, 0.5, 0.5], "time": [0.1, 0.2, 0.4] * 2}
    np.testing.assert_allclose(study.fields["T"][:, 0], study.params["time"])

    (tmp_path / "study.csv").write_text("Time,file\n0.4,run.pvd\n9,a.vtu\n0.1,run.pvd\n")
    first_cell = bc.io.read_study(tmp_path / "study.csv").fields["T"][:, 0]
    np.testing.assert_allclose(first_cell, [0.4, ramp(domain.points)[0], 0.1])
    (tmp_path / "study.csv").write_text("time,file\n0.35,run.pvd\n")
    with pytest.raises(bc.InputError, match=r"no step at time 0.35; the nearest is 0.4"):
        bc.io.read_study(tmp_path / "study.csv")


@pytest.mark.parametrize("name", ["b.vtu", "b.vtk"])
@pytest.mark.parametrize("share", [0, 0.5, 0.97])
def test_a_truncated_file_is_named(tmp_path, capfd, name, share):
    files = [saved(plate(20), tmp_path / file) for file in ("a.vtu", name, "c.vtu")]
    data = files[1].read_bytes()
    files[1].write_bytes(data[: int(share * len(data))])
    with pytest.raises(bc.InputError, match=f"{name}: It is truncated"):
        bc.io.read_study(listed(tmp_path, *files))
    assert capfd.readouterr().err == ""


def other_meshes():
    shuffled = pv.MultiBlock([plate().extract_cells(cells) for cells in (range(15, 30), range(15))]).combine(
        merge_points=True
    )
    shuffled.clear_data()
    regraded = box(np.linspace(0, 2, 7), np.linspace(0, 1, 6), [0, 0.1])
    stretched = box(np.linspace(0, 2, 200), np.linspace(0, 1, 3), [0, 0.1])
    return [(shuffled, 1e-6), (plate(23), 1e-4), (regraded, 0.15), (stretched, 0.31)]


@pytest.mark.parametrize(("other", "tolerance"), other_meshes())
def test_other_meshes_of_the_same_region_are_resampled_with_a_notice(tmp_path, other, tolerance):
    table = listed(tmp_path, saved(plate(), tmp_path / "a.vtu"), saved(other, tmp_path / "b.vtu"))
    with pytest.warns(UserWarning, match="1 of 2 snapshots are on different meshes, and were resampled"):
        first, second = bc.io.read_study(table).fields["T"]
    np.testing.assert_allclose(second, first, atol=tolerance)


@pytest.mark.parametrize("other", [plate().scale(1000), plate(z=[0, 1, 2.0])])
def test_meshes_in_other_units_or_dimensions_are_refused(tmp_path, other):
    table = listed(tmp_path, saved(plate(), tmp_path / "a.vtu"), saved(other, tmp_path / "b.vtu"))
    with pytest.raises(bc.InputError, match=r"b.vtu: It is on a different mesh"):
        bc.io.read_study(table)


def test_a_nek5000_series_is_read_without_printing(tmp_path, capfd):
    y, x = np.mgrid[:3, :3].reshape(2, -1)
    for step in 1, 2:
        header = f"#std 4 3 3 1 1 1 {step:.13E} {step} 0 1 XP".ljust(132).encode()
        start = np.float32(6.54321).tobytes() + np.int32(1).tobytes()  # The byte order, and the element's id.
        (tmp_path / f"run0.f0000{step}").write_bytes(header + start + np.float32([x, y, step * x]).tobytes())
    (tmp_path / "run.nek5000").write_text("filetemplate: run%01d.f%05d\nfirsttimestep: 1\nnumtimesteps: 2\n")
    study = bc.io.read_study(tmp_path / "run.nek5000", "Pressure")
    assert study.fields["Pressure"] == pytest.approx(np.outer([1, 2], study.domain.points[:, 0]))
    assert capfd.readouterr().out == ""
