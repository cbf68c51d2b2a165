"""No dimension or part of a mesh is lost, and what a file marks as missing is a hole."""

import numpy as np
import pandas as pd
import pytest
import pyvista as pv
import xarray as xr

import barchan as bc
from barchan.geometry.collection import as_measures
from barchan.geometry.layout import axis_names
from barchan.io.points import table_points


def listed(*files):
    return pd.DataFrame({"a": np.arange(len(files)) / 2, "file": files})


def saved(path, mesh):
    """As a mesh, or as the table of its points that ParaView exports."""
    if path.suffix == ".csv":
        pd.DataFrame(mesh.points, columns=list("xyz")).assign(S=mesh["S"]).to_csv(path, index=False)
    else:
        (mesh.cast_to_unstructured_grid() if path.suffix == ".vtu" else mesh).save(path)
    return path


@pytest.mark.parametrize("suffix", [".vtu", ".vtr", ".csv"])
def test_a_plate_that_bends_in_any_run_keeps_its_thickness(tmp_path, suffix):
    files = []
    for load in 0, 1:
        plate = pv.RectilinearGrid(np.arange(5.0), np.arange(4.0), [-0.25, 0.25])
        plate["S"] = load * plate.points[:, 0] * plate.points[:, 2]
        files.append(saved(tmp_path / f"{load}{suffix}", plate))
    study = bc.io.read_study(listed(*files))
    x, _, z = study.domain.points.T
    np.testing.assert_allclose(study.fields["S"].reshape(2, -1), [0 * x, x * z])
    assert bc.io.read_study(files[0], "S", domain=study.domain).fields["S"].size == 40

    flat = bc.io.read_study(files[0], "S").domain
    assert flat.ndim == 2
    with pytest.warns(UserWarning, match="were averaged"):
        bc.io.read_study(files[1], "S", domain=flat)


@pytest.mark.parametrize(("suffix", "kind"), [(".vtu", "f4"), (".vtu", "f8"), (".csv", "f8")])
def test_an_offset_changes_nothing(tmp_path, suffix, kind):
    domains = []
    for east, north in (0, 0), (500_000, 5_000_000):
        axes = east + np.arange(0, 101, 20), north + np.arange(0, 7, 2), np.arange(3) / 2
        mesh = pv.RectilinearGrid(*(axis.astype(kind) for axis in axes)).cast_to_unstructured_grid()
        mesh.points = mesh.points.astype(kind)
        mesh["S"] = mesh.points[:, 2]
        domains.append(bc.io.read_study(saved(tmp_path / f"a{suffix}", mesh), "S").domain)
    np.testing.assert_allclose(domains[1].points - [east, north, 0], domains[0].points)
    np.testing.assert_allclose(domains[1].volumes, domains[0].volumes, rtol=1e-6)


def test_grids_a_few_metres_apart_are_not_the_same_grid(tmp_path):
    for shift in 0, 3:
        y = 4 * np.arange(100.0) + shift  # By less than a step, or the shape would count as moved.
        np.savez(tmp_path / f"{shift}.npz", x=np.arange(5.0), y=5e6 + y, S=np.outer(np.ones(5), y))
    with pytest.warns(UserWarning, match="resampled"):
        first, second = bc.io.read_study(listed(tmp_path / "0.npz", tmp_path / "3.npz")).fields["S"]
    np.testing.assert_allclose(second[:, 3:], first[:, 3:], atol=1e-6)


def test_a_grid_that_moves_by_several_steps_keeps_its_own_nodes(tmp_path):
    for shift in 0, 3:
        y = np.arange(100.0) + shift
        np.savez(tmp_path / f"{shift}.npz", x=np.arange(5.0), y=5e6 + y, S=np.outer(np.ones(5), y))
    study = bc.io.read_study(listed(tmp_path / "0.npz", tmp_path / "3.npz"))
    for domain, values in zip(study.domains, study.fields["S"], strict=True):
        np.testing.assert_array_equal(values, domain.points[:, 1] - 5e6)


def test_a_table_in_r_and_z_is_a_body_of_revolution(tmp_path):
    r, z = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1, 6), np.linspace(0, 2, 9)))
    np.savetxt(tmp_path / "a.txt", np.c_[r, z, r + z], header="r  z  T (K)", comments="% ")
    study = bc.io.read_study(tmp_path / "a.txt")
    assert study.domain.volumes.sum() == pytest.approx(2 * np.pi)
    np.testing.assert_allclose(study.fields["T (K)"][0], study.domain.points.sum(axis=1))

    bc.storage.save(bc.PODSurrogate(study.domain), tmp_path / "a.barchan")
    domain = bc.load(tmp_path / "a.barchan").domain
    assert table_points(pd.DataFrame({"z": [1.5], "r": [0.5]}), domain)[0].tolist() == [[0.5, 1.5]]
    bc.io.write_field(tmp_path / "b.csv", domain, {"T": r})
    np.testing.assert_allclose(bc.io.read_study(tmp_path / "b.csv", "T").domain.volumes, domain.volumes)


@pytest.mark.parametrize(
    ("name", "length", "total"), [("z", 2, 2 * np.pi), ("theta", 2 * np.pi, np.pi), ("theta", 360, np.pi)]
)
def test_cylindrical_grids_get_their_true_volumes(tmp_path, name, length, total):
    axes = {"r": (np.arange(4) + 0.5) / 4, name: (np.arange(6) + 0.5) / 6 * length}
    np.savez(tmp_path / "a.npz", T=np.ones((4, 6)), **axes)
    for source in tmp_path / "a.npz", xr.DataArray(np.ones((4, 6)), axes):
        domain = bc.io.read_study(source).domain
        assert (domain.shape, domain.volumes.sum()) == ((4, 6), pytest.approx(total))


def test_a_wedge_is_flat_and_keeps_the_volumes_of_its_cells(tmp_path):
    x, r, side = np.meshgrid(np.arange(4.0), np.arange(1.0, 5), [-1, 1], indexing="ij")
    wedge = pv.StructuredGrid(x, r, 0.04 * side * r)
    wedge.cell_data["S"] = np.ones(9)
    domain = bc.io.read_study(saved(tmp_path / "a.vtu", wedge)).domain
    assert domain.ndim == 2
    np.testing.assert_allclose(domain.volumes, 0.08 * domain.points[:, 1])


def test_a_block_that_lacks_a_field_is_a_hole_in_that_field_alone(tmp_path):
    fluid, solid = (pv.ImageData(dimensions=(3, 3, 1), origin=(x, 0, 0)) for x in (0, 2))
    fluid.cell_data.update({"T": np.ones(4, np.float32), "U": np.ones((4, 3))})
    solid.point_data["T"] = np.full(9, 2)
    pv.MultiBlock([fluid, solid]).save(tmp_path / "a.vtm")
    fields = bc.io.read_study(tmp_path / "a.vtm", ["T", "U"]).fields
    assert fields["T"].tolist() == [[1] * 4 + [2] * 4]
    assert np.isnan(fields["U"][0]).all(axis=1).tolist() == [False] * 4 + [True] * 4


def test_the_pieces_of_a_parallel_run_are_joined(tmp_path):
    for index in range(2):
        piece = pv.ImageData(dimensions=(3, 3, 1), origin=(2 * index, 0, 0))
        piece.cell_data["T"] = np.full(4, index)
        piece.save(tmp_path / f"{index}.vti")
    pieces = "".join(f'<DataSet index="{index}" file="{index}.vti"/>' for index in range(2))
    (tmp_path / "a.vtm").write_text(
        '<VTKFile type="vtkMultiBlockDataSet" version="1.0"><vtkMultiBlockDataSet>'
        f'<Piece index="0">{pieces}</Piece></vtkMultiBlockDataSet></VTKFile>'
    )
    assert bc.io.read_study(tmp_path / "a.vtm").fields["T"].tolist() == [[0] * 4 + [1] * 4]


def test_only_duplicate_refined_and_hidden_cells_are_ghosts(tmp_path):
    mesh = pv.ImageData(dimensions=(8, 2, 1))
    bits = np.uint8([0, 1, 2, 4, 8, 16, 32])
    mesh.cell_data.update({"S": bits, "vtkGhostType": bits})
    assert bc.io.read_study(saved(tmp_path / "a.vtu", mesh)).fields["S"].tolist() == [[0, 2, 4, 16]]


@pytest.mark.parametrize("suffix", [".vti", ".vts", ".vtu"])
@pytest.mark.parametrize(("mask", "valid", "invalid"), [("vtkGhostType", 1, 2), ("vtkValidPointMask", 1, 0)])
def test_hidden_and_invalid_points_are_holes(tmp_path, suffix, mask, valid, invalid):
    mesh, hole = pv.ImageData(dimensions=(4, 3, 1)), np.arange(12) == 0
    mesh = mesh.cast_to_structured_grid() if suffix == ".vts" else mesh
    mesh = mesh.cast_to_unstructured_grid() if suffix == ".vtu" else mesh
    mesh.point_data.update({"S": np.where(hole, 99, 1), mask: np.where(hole, invalid, valid).astype("u1")})
    values = bc.io.read_study(saved(tmp_path / f"a{suffix}", mesh)).fields["S"].ravel()
    np.testing.assert_array_equal(values, np.where(hole, np.nan, 1))


def test_convex_point_sets_have_their_centres_and_volumes(tmp_path):
    cubes = pv.ImageData(dimensions=(3, 3, 3)).cast_to_unstructured_grid()
    mesh = pv.UnstructuredGrid(cubes.cells, [pv.CellType.CONVEX_POINT_SET] * 8, cubes.points)
    mesh.cell_data["S"] = np.ones(8)
    domain = bc.io.read_study(saved(tmp_path / "a.vtu", mesh)).domain
    np.testing.assert_allclose(
        np.c_[domain.points, domain.volumes], np.c_[cubes.cell_centers().points, [1] * 8]
    )


def test_columns_are_chosen_by_their_own_names(tmp_path):
    x, y = bc.Grid([0, 1, 2], [0, 1]).points.T
    table = pd.DataFrame({"x_mm": x, "y [mm]": y, "z": x * y, "Species_0": x, "Species_1": y})
    table.to_csv(tmp_path / "a.csv", index=False)
    study = bc.io.read_study(tmp_path / "a.csv", ["Species_0", "z"])
    assert axis_names(study.domain) == ("x", "y")
    np.testing.assert_array_equal([study.fields["Species_0"][0], study.fields["z"][0]], [x, x * y])

    table.rename(columns={"x_mm": "x (m)"}).to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(bc.InputError, match="x in m, but the first file in mm"):
        bc.io.read_study(listed(tmp_path / "a.csv", tmp_path / "b.csv"), "z")


def test_masked_values_carry_no_mass():
    image = np.ma.masked_greater([[1, 0], [2, 1e20]], 5)
    assert bc.Measure.from_field(image).total == 3
    assert [measure.total for measure in as_measures([image, image])] == [3, 3]
