"""Every step that a file holds is found once, in order, and stands for no other time."""

import shutil

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import pyvista as pv
import xarray as xr

import barchan as bc

TIMES = [0.5, 1.0, 2.0]
X, Y = (axis.ravel() for axis in np.meshgrid([0.0, 1, 2], [0.0, 1]))


def vtkhdf(path, times):
    with h5py.File(path, "w") as file:
        root = file.create_group("VTKHDF")
        root.attrs.update(Version=[2, 0], Type=np.bytes_("ImageData"), WholeExtent=[0, 2] * 3)
        root.attrs.update(Origin=np.zeros(3), Spacing=np.ones(3), Direction=np.eye(3).ravel())
        root["PointData/T"] = np.multiply.outer(stored(times), np.ones((3, 3, 3)))
        root["Steps/Values"] = times
        root["Steps"].attrs["NSteps"] = len(times)


def tecplot(path, times):
    zones = [
        f'ZONE T="ZONE {time}" STRANDID=1, SOLUTIONTIME={time:e}\nI=3, J=2, F=POINT\n'
        + "".join(f"{x} {y} {value}\n" for x, y in zip(X, Y, strict=True))
        for time, value in zip(times, stored(times), strict=True)
    ]
    path.write_text('VARIABLES = "X", "Y", "T"\n' + "".join(zones))


def exodus(path, times):
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.setncatts({"api_version": np.float32(5.1), "version": np.float32(5.1), "title": "strip"})
        file.setncatts({"floating_point_word_size": np.int32(8), "file_size": np.int32(1)})
        sizes = {"len_string": 33, "len_name": 33, "time_step": None, "num_dim": 2, "num_nodes": 6}
        sizes |= {"num_elem": 2, "num_el_blk": 1, "num_el_in_blk1": 2, "num_nod_per_el1": 4, "num_nod_var": 3}
        for name, size in sizes.items():
            file.createDimension(name, size)
        names = np.array(["T", "disp_x", "disp_y"], "S33").view("S1").reshape(3, 33)
        fields = np.outer(stored(times), np.ones(6)), np.outer(times, X), np.outer(times, 0 * X)
        for name, kind, dims, values in [
            ("time_whole", "f8", "time_step", times),
            ("eb_status", "i4", "num_el_blk", 1),
            ("eb_prop1", "i4", "num_el_blk", 1),
            ("coordx", "f8", "num_nodes", X),
            ("coordy", "f8", "num_nodes", Y),
            ("connect1", "i4", ("num_el_in_blk1", "num_nod_per_el1"), [[1, 2, 5, 4], [2, 3, 6, 5]]),
            ("name_nod_var", "S1", ("num_nod_var", "len_name"), names),
            *((f"vals_nod_var{n}", "f8", ("time_step", "num_nodes"), f) for n, f in enumerate(fields, 1)),
        ]:
            file.createVariable(name, kind, dims)[:] = values
        file["eb_prop1"].setncattr("name", "ID")
        file["connect1"].elem_type = "QUAD4"


def cgns(path, times):
    def node(parent, name, label, values=None):
        group = parent.create_group(name, track_order=True)
        if isinstance(values, str):
            values = np.frombuffer(values.encode(), np.int8)
        kind = (
            "MT" if values is None else {"i1": "C1", "i4": "I4", "f4": "R4", "f8": "R8"}[values.dtype.str[1:]]
        )
        for key, text, size in ("name", name, 33), ("label", label, 33), ("type", kind, 3):
            group.attrs.create(key, text.encode(), dtype=f"S{size}")
        group.attrs["flags"] = np.ones(1, np.int32)
        if values is not None:
            group[" data"] = values
        return group

    with h5py.File(path, "w", track_order=True) as file:
        for key, text, size in (
            ("name", "HDF5 MotherNode", 33),
            ("label", "Root Node of HDF5 File", 33),
            ("type", "MT", 3),
        ):
            file.attrs.create(key, text.encode(), dtype=f"S{size}")
        file[" format"] = np.frombuffer(b"IEEE_LITTLE_32\0", np.int8)
        node(file, "CGNSLibraryVersion", "CGNSLibraryVersion_t", np.float32([3.3]))
        base = node(file, "Base", "CGNSBase_t", np.int32([2, 2]))
        node(
            node(base, "Steps", "BaseIterativeData_t", np.int32([len(times)])),
            "TimeValues",
            "DataArray_t",
            np.array(times),
        )
        zone = node(base, "Zone", "Zone_t", np.int32([[3, 2], [2, 1], [0, 0]]))
        node(zone, "ZoneType", "ZoneType_t", "Structured")
        grid = node(zone, "GridCoordinates", "GridCoordinates_t")
        node(grid, "CoordinateX", "DataArray_t", X.reshape(2, 3))
        node(grid, "CoordinateY", "DataArray_t", Y.reshape(2, 3))
        names = [f"Solution{index}" for index in range(len(times))]
        for name, value in zip(names, stored(times), strict=True):
            node(node(zone, name, "FlowSolution_t"), "T", "DataArray_t", np.full((2, 3), value))
        pointers = np.array([name.ljust(32) for name in names], "S32").view(np.int8).reshape(-1, 32)
        node(node(zone, "Steps", "ZoneIterativeData_t"), "FlowSolutionPointers", "DataArray_t", pointers)


def xdmf_grid(body=""):
    corners = " ".join(map(str, np.c_[X, Y].ravel()))
    return (
        '<Grid Name="mesh"><Topology TopologyType="Quadrilateral" NumberOfElements="2">'
        '<DataItem Dimensions="2 4" NumberType="Int">0 1 4 3 1 2 5 4</DataItem></Topology>'
        f'<Geometry GeometryType="XY"><DataItem Dimensions="6 2">{corners}</DataItem></Geometry>{body}</Grid>'
    )


def xdmf_field(name, value):
    return f'<Attribute Name="{name}"><DataItem Dimensions="6">{f"{value} " * 6}</DataItem></Attribute>'


def xdmf(path, times, other_times=None):
    """As DOLFINx writes it, with a series for each function."""
    series = [
        f'<Grid Name="{name}" GridType="Collection" CollectionType="Temporal">'
        + "".join(xdmf_grid(f'<Time Value="{time}"/>{xdmf_field(name, 100 * time)}') for time in own)
        + "</Grid>"
        for name, own in (("p", other_times or times), ("T", times))
    ]
    path.write_text(f'<Xdmf Version="3.0"><Domain>{xdmf_grid()}{"".join(series)}</Domain></Xdmf>')


def netcdf(path, times):
    values = np.multiply.outer(stored(times), np.ones((2, 3)))
    xr.DataArray(values, {"time": times, "y": [0, 1], "x": [0, 1, 2]}, name="T").to_netcdf(path)


def arrays(path, times):
    np.savez(path, x=[0, 1, 2, 3, 4], T=np.outer(stored(times), np.ones(5)), **{"t [s]": times})


def long_table(path, times):
    rows = [(time, x, y, 100 * time) for time in times for x, y in zip(X, Y, strict=True)]
    pd.DataFrame(rows, columns=["t (s)", "x (m)", "y (m)", "T (K)"]).to_csv(path, index=False)


def comsol(path, times):
    header = "x  y " + " ".join(f"T (K) @ t={time} p (Pa) @ t={time}" for time in times)
    columns = np.outer(np.ones(6), stored(times)).repeat(2, axis=1) * ([1, -1] * len(times))
    np.savetxt(path, np.c_[X, Y, columns], header=f"Model: a.mph\nNodes: 6\n{header}", comments="% ")


def stored(times):
    """100 times the time, but -1 for a step that a restart wrote again."""
    return [-1.0 if time in times[index + 1 :] else 100 * time for index, time in enumerate(times)]


WRITERS = {
    "a.vtkhdf": vtkhdf,
    "a.dat": tecplot,
    "a.e": exodus,
    "a.cgns": cgns,
    "a.xdmf": xdmf,
    "a.nc": netcdf,
    "wrfout_d01": netcdf,
    "a.npz": arrays,
    "a.csv": long_table,
    "a.txt": comsol,
}


def assert_has_steps(study, times):
    assert study.params["time"].tolist() == times
    np.testing.assert_allclose(study.fields["T"].reshape(len(times), -1).T - 100 * np.array(times), 0)


@pytest.mark.parametrize("name", WRITERS)
def test_each_step_is_found_at_its_own_time(tmp_path, name):
    WRITERS[name](path := tmp_path / name, TIMES)
    assert_has_steps(bc.io.read_study(path, "T"), TIMES)
    assert_has_steps(bc.io.read_study(pd.DataFrame({"time": [2, 0.5], "file": path}), "T"), [2, 0.5])
    with pytest.raises(bc.InputError, match=r"no step at time 1\.5") as error:
        bc.io.read_study(pd.DataFrame({"time": [1.5], "file": path}), "T")
    assert error.value.file == path


@pytest.mark.parametrize("name", ["a.vtkhdf", "a.dat", "a.e", "a.nc", "a.npz"])
def test_a_restart_replaces_the_steps_that_it_repeats(tmp_path, name):
    WRITERS[name](tmp_path / name, [0.5, 1.0, 1.0, 2.0])
    with pytest.warns(UserWarning, match="the later"):
        assert_has_steps(bc.io.read_study(tmp_path / name, "T"), TIMES)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "a.vtkhdf"])  # VTK needs two steps.
def test_one_step_does_not_stand_for_several_times(tmp_path, name):
    WRITERS[name](tmp_path / name, [2.0])
    with pytest.raises(bc.InputError, match="holds one step"):
        bc.io.read_study(pd.DataFrame({"time": [1, 2], "file": tmp_path / name}), "T")
    with pytest.warns(UserWarning, match="another time"):
        bc.io.read_study(pd.DataFrame({"time": [1], "file": tmp_path / name}), "T")


def test_an_exodus_series_goes_on_in_its_later_files_and_keeps_its_mesh_at_rest(tmp_path):
    exodus(tmp_path / "a.e", TIMES[:2])
    exodus(tmp_path / "a.e-s002", TIMES[2:])
    study = bc.io.read_study(tmp_path / "a.e", "T")
    assert_has_steps(study, TIMES)
    assert study.domain.volumes.sum() == pytest.approx(2)


def test_xdmf_may_be_steady_or_hold_several_functions(tmp_path):
    path = tmp_path / "a.xdmf"
    path.write_text(f'<Xdmf Version="3.0"><Domain>{xdmf_grid(xdmf_field("T", 7))}</Domain></Xdmf>')
    assert bc.io.read_study(path).fields["T"].tolist() == [[7] * 3]
    xdmf(path, TIMES)
    np.testing.assert_array_equal(*bc.io.read_study(path, ["T", "p"]).fields.values())
    xdmf(path, TIMES, other_times=[0.5, 0.75, 1, 2])
    with pytest.warns(UserWarning, match="lack a wanted field"):
        assert_has_steps(bc.io.read_study(path, "T"), TIMES)


def test_a_missing_step_file_is_named(tmp_path):
    bc.io.write_series(tmp_path / "a.pvd", bc.Grid([0, 1, 2]), [{"T": np.ones(3)}] * 2, {"time": [1, 2]})
    next(tmp_path.rglob("a_0001.*")).unlink()
    with pytest.raises(bc.InputError, match=r"missing .*a_0001"):
        bc.io.read_study(tmp_path / "a.pvd")


def test_a_parameter_in_rows_or_in_comsols_header_is_not_averaged_over(tmp_path):
    rows = [(k, x, y, k * x) for k in (2, 3) for x, y in zip(X, Y, strict=True)]
    pd.DataFrame(rows, columns=["k", "x", "y", "T"]).to_csv(tmp_path / "a.csv", index=False)
    np.savetxt(
        tmp_path / "a.txt",
        np.c_[X, Y, 2 * X, 3 * X],
        header="x y T (K) @ t=1, k=2 T (K) @ t=1, k=3",
        comments="% ",
    )
    for name in "a.csv", "a.txt":
        study = bc.io.read_study(tmp_path / name, "T")
        assert study.params.to_dict("list") == {"k": [2, 3]}
        np.testing.assert_array_equal(study.fields["T"], np.outer([2, 3], X[:3]))


def test_a_time_that_a_vtk_file_states_must_not_differ_in_silence(tmp_path):
    mesh = pv.ImageData(dimensions=(3, 3, 1))
    mesh["T"], mesh.field_data["TimeValue"] = np.ones(9), [5.0]
    mesh.save(tmp_path / "a.vti")
    with pytest.warns(UserWarning, match="another time"):
        bc.io.read_study(pd.DataFrame({"time": [1], "file": tmp_path / "a.vti"}))


def write_foam(path, kind, body, collated):
    header = f"FoamFile {{ version 2.0; format ascii; class {kind}; object {path.name}; }}\n"
    if collated == "old":
        header, body = header.replace(kind, "decomposedBlockData"), header + body
    elif collated:
        header = header.replace(
            f"class {kind};", f"class decomposedBlockData; data.format ascii; data.class {kind};"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(header + (f"// processor0\n{len(body)}\n({body})\n" if collated else body))


def write_case(case, folder, times, collated=None):
    """Two cubes of volumes 1 and 2."""
    write_foam(case / "system" / "controlDict", "dictionary", "application none;", None)
    (case / "constant").mkdir(exist_ok=True)
    points = " ".join(f"({x} {y} {z})" for z in (0, 1) for y in (0, 1) for x in (0, 1, 3))
    faces = "1 4 10 7,0 6 9 3,0 1 7 6,3 9 10 4,0 3 4 1,6 7 10 9,2 5 11 8,1 2 8 7,4 10 11 5,1 4 5 2,7 8 11 10"
    for name, kind, body in [
        ("points", "vectorField", f"12 ({points})"),
        ("faces", "faceList", f"11 ({' '.join(f'4({face})' for face in faces.split(','))})"),
        ("owner", "labelList", "11 (0 0 0 0 0 0 1 1 1 1 1)"),
        ("neighbour", "labelList", "1 (1)"),
        ("boundary", "polyBoundaryMesh", "1 (walls { type wall; nFaces 10; startFace 1; })"),
    ]:
        write_foam(case / folder / "constant" / "polyMesh" / name, kind, body + "\n", collated)
    for time in times:
        body = f"dimensions [0 0 0 1 0 0 0]; internalField uniform {100 * time};"
        body += " boundaryField { walls { type zeroGradient; } }\n"
        write_foam(case / folder / f"{time:g}" / "T", "volScalarField", body, collated)


@pytest.mark.parametrize(
    ("whole", "folder", "divided", "collated"),
    [
        ([0, *TIMES], "processor0", [0], None),
        (None, "processor0", [0, *TIMES], None),
        ([0, 2], "processor0", [0, *TIMES], None),
        ([0, 0.5, 1], "processor0", [1, 2], None),
        ([0], "processors1", [0, *TIMES], "old"),
        ([0, 0.5], "processors1", [1, 2], "new"),
    ],
)
def test_an_openfoam_case_gives_every_time_and_is_left_untouched(tmp_path, whole, folder, divided, collated):
    if whole:
        write_case(tmp_path, ".", whole)
    write_case(tmp_path, folder, divided, collated)
    before = set(tmp_path.rglob("*"))
    study = bc.io.read_study(tmp_path, "T")
    assert_has_steps(study, TIMES)
    assert study.domain.volumes.tolist() == pytest.approx([1, 2])
    assert_has_steps(bc.io.read_study(pd.DataFrame({"time": [0, 2], "file": tmp_path}), "T"), [0, 2])
    assert set(tmp_path.rglob("*")) == before


def test_an_openfoam_time_without_the_field_is_left_out_with_a_notice(tmp_path):
    write_case(tmp_path, ".", [0, *TIMES, 3])
    shutil.move(tmp_path / "3" / "T", tmp_path / "3" / "p")
    with pytest.warns(UserWarning, match="lack a wanted field"):
        assert_has_steps(bc.io.read_study(tmp_path, "T"), TIMES)
    with pytest.raises(bc.InputError, match="no field 'U'"):
        bc.io.read_study(tmp_path, "U")


def test_exodus_displacements_move_each_steps_mesh(tmp_path):
    exodus(tmp_path / "a.e", TIMES)
    study = bc.io.read_study(tmp_path / "a.e", "T")
    areas = [mesh.volumes.sum() / study.domain.volumes.sum() for mesh in study.domains]
    assert areas == pytest.approx(np.add(1, TIMES))


def test_an_openfoam_mesh_moves_with_its_named_wall(tmp_path):
    write_case(tmp_path, ".", TIMES)
    for time in TIMES:
        points = " ".join(f"({x} {y * (1 + time)} {z})" for z in (0, 1) for y in (0, 1) for x in (0, 1, 3))
        write_foam(tmp_path / f"{time:g}" / "polyMesh" / "points", "vectorField", f"12 ({points})\n", None)
    wall = bc.io.read_study(tmp_path, "T", part="walls")
    assert_has_steps(wall, TIMES)
    assert [mesh.volumes.sum() for mesh in wall.domains] == pytest.approx([14 + 8 * time for time in TIMES])
