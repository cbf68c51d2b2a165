import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import pyvista as pv
import tifffile
import xarray as xr
from PIL import Image
from scipy.io import savemat

import barchan as bc
from barchan.geometry.layout import axis_names
from barchan.io.readers.scattered import estimated_volumes

X, Y, TIMES = np.array([0, 1, 3, 4, 6.0]), np.array([5, 4, 2, 1.0]), np.array([0.1, 0.3])
XX, YY = np.meshgrid(X, Y, indexing="ij")
SERIES = TIMES[:, None, None] + XX + 10 * YY


def assert_is_the_series(study):
    """Whatever the order of the axes, each value must sit at its own coordinates and time."""
    nodes = dict(zip(axis_names(study.domain), study.domain.points.T, strict=True))
    expected = study.params["time"].to_numpy()[:, None] + nodes["x"] + 10 * nodes["y"]
    assert expected.shape == (2, 20)
    np.testing.assert_allclose(study.fields["T"].reshape(2, -1), expected, rtol=1e-6)


CONTENTS = {
    "axes": {"x": X, "y": Y, "t": TIMES, "T": SERIES, "dt": 0.2},
    "reversed": {"x": X, "y": Y, "time": TIMES, "T": SERIES.T},
    "meshgrid": {"X": XX.T, "Y": YY.T, "t": TIMES, "T": SERIES.T},
    "sheared": {"x": XX + YY, "y": YY, "t": TIMES, "T": SERIES + YY},
    "columns": {"x": XX.ravel(), "y": YY.ravel(), "t": TIMES, "T": SERIES.reshape(2, -1)},
    "points": {"points": np.c_[XX.ravel(), YY.ravel()], "t": TIMES, "T": SERIES.reshape(2, -1).T},
}


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".h5"])
@pytest.mark.parametrize("contents", CONTENTS)
def test_named_arrays_find_their_coordinates(tmp_path, contents, suffix):
    path, arrays = tmp_path / f"run{suffix}", CONTENTS[contents]
    if suffix == ".npz":
        np.savez(path, **arrays)
    elif suffix == ".mat":
        savemat(path, {"result": arrays, "note": "text"})
    else:
        with h5py.File(path, "w") as file:
            file.create_group("result").update(arrays)
    assert_is_the_series(bc.io.read_study(path))


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".h5", ".nc", ".csv", ".parquet", ".pvd", ".vtu"])
@pytest.mark.parametrize("contents", ["axes", "reversed", "sheared", "points"])
def test_a_written_series_reads_back(tmp_path, contents, suffix):
    np.savez(tmp_path / "run.npz", **CONTENTS[contents])
    study = bc.io.read_study(tmp_path / "run.npz")
    frames = [{"T": values} for values in study.fields["T"]]
    assert_is_the_series(
        bc.io.read_study(
            bc.io.write_series(tmp_path / f"out{suffix}", study.domain, frames, study.params), "T"
        )
    )


def test_equal_axes_follow_each_formats_habit_with_a_notice(tmp_path):
    arrays = {"x": X[:4], "y": Y, "T": np.eye(4)}
    np.savez(tmp_path / "a.npz", **arrays)
    savemat(tmp_path / "a.mat", arrays)
    for name, order in ("a.npz", ("x", "y")), ("a.mat", ("y", "x")):
        with pytest.warns(UserWarning, match=f"run along {', '.join(order)}"):
            assert axis_names(bc.io.read_study(tmp_path / name).domain) == order


def test_images_keep_their_values_with_time_first_and_colours_last(tmp_path):
    movie = np.arange(2 * 3 * 4 * 5, dtype=np.uint16).reshape(2, 3, 4, 5)
    tifffile.imwrite(tmp_path / "a.tif", movie, imagej=True, metadata={"axes": "TCYX", "finterval": 0.5})
    study = bc.io.read_study(tmp_path / "a.tif", "dye")
    assert (study.domain.shape, study.params["time"].tolist()) == ((4, 5), [0, 0.5])
    np.testing.assert_array_equal(study.fields["dye"], np.moveaxis(movie, 1, -1))


def test_paraviews_export_of_a_thin_mesh_is_two_dimensional(tmp_path):
    layer = pd.DataFrame({"U_0": XX.ravel(), "U_1": 2.0, "Points_0": XX.ravel(), "Points_1": YY.ravel()})
    pd.concat([layer.assign(Points_2=z) for z in (0, 0.1)]).to_csv(tmp_path / "a.csv", index=False)
    study = bc.io.read_study(tmp_path / "a.csv", "U")
    assert study.domain.volumes.sum() == pytest.approx(6 * 4)
    np.testing.assert_array_equal(study.fields["U"][0], np.c_[study.domain.points[:, 0], np.full(20, 2)])


def test_estimated_volumes_do_not_bridge_a_step(rng):
    points = bc.Grid(np.linspace(0, 2, 81), np.linspace(0, 2, 81)).points
    points = points[(points <= 1).any(axis=1)]
    volumes = estimated_volumes(points)
    assert volumes.sum() == pytest.approx(3, rel=0.01)
    assert estimated_volumes(rng.random((2000, 3))).sum() == pytest.approx(1, rel=0.1)


def test_xarray_dimensions_outside_space_become_parameters():
    values = np.stack([SERIES, 2 * SERIES, 3 * SERIES])
    coords = {"time": TIMES, "x": X, "y": Y, "gain": ("run", [1, 2, 3]), "run": [7, 8, 9]}
    data = xr.DataArray(values, dims=("run", "time", "x", "y"), coords=coords, name="T")
    study = bc.io.read_study(data.transpose("y", "x", "run", "time"))
    assert study.params.to_dict("list") == {"gain": [1, 1, 2, 2, 3, 3], "time": [0.1, 0.3] * 3}
    back = bc.io.to_xarray(study.domain, study.fields, study.params)
    np.testing.assert_array_equal(back["T"].transpose("snapshot", "x", "y"), values.reshape(6, 5, 4))
    assert bc.io.read_study(back).params.to_dict("list") == study.params.to_dict("list")


def test_dates_count_seconds_and_space_can_be_named():
    dates = pd.date_range("2020-01-01", periods=2, freq="h")
    data = xr.DataArray(SERIES, coords={"when": dates, "speed": X, "along": Y})
    study = bc.io.read_study(data, space=["along"])
    assert study.domain.shape == (4,)
    assert study.params.iloc[-1].to_dict() == {"time": 3600, "speed": 6}


def test_a_vector_on_a_grid_opens_in_vtk_with_x_across(tmp_path):
    data = xr.DataArray(np.stack([XX.T, YY.T], axis=-1), dims=("y", "x", "part"), coords={"x": X, "y": Y})
    study = bc.io.read_study(data, "U")
    bc.io.write_field(tmp_path / "a.vtr", study.domain, {"U": study.fields["U"][0]})
    written = pv.read(tmp_path / "a.vtr")
    np.testing.assert_array_equal(written["U"], written.points[:, :2])


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("a.xyz", {"T": XX}, "Cannot write this format"),
        ("a.npy", {"T": XX, "p": YY}, "holds one array"),
        ("a.vti", {"T": XX}, "End the name in .vtr"),
        ("a.npz", {"T": XX.T}, r"has shape \(4, 5\)"),
    ],
)
def test_an_impossible_output_leaves_no_file(tmp_path, name, fields, message):
    with pytest.raises(bc.InputError, match=message):
        bc.io.write_field(tmp_path / name, bc.Grid(X, Y), fields)
    assert not list(tmp_path.iterdir())


def test_netcdfs_own_fill_value_is_a_hole(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for name, axis in ("x", X), ("y", Y):
            file.createDimension(name, len(axis))
            file.createVariable(name, "f8", name)[:] = axis
        file.createVariable("T", "f4", ("x", "y"))[:] = np.ma.masked_greater(XX, 4)
    np.testing.assert_array_equal(
        bc.io.read_study(tmp_path / "a.nc").fields["T"][0], np.where(XX > 4, np.nan, XX)
    )


def test_runs_in_other_units_are_refused(tmp_path):
    for name, unit in ("a", "days since 2020-01-01"), ("b", "days since 2021-01-01"), ("c", "hours"):
        coords = {"time": ("time", TIMES, {"units": unit}), "x": X, "y": Y}
        xr.DataArray(SERIES, coords, ("time", "x", "y"), "T").to_netcdf(tmp_path / f"{name}.nc")
    runs = pd.DataFrame({"wind": [1, 3, 4], "file": [tmp_path / f"{name}.nc" for name in "abc"]})
    assert bc.io.read_study(runs[:2]).params.to_dict("list") == {"wind": [1, 1, 3, 3], "time": [*TIMES] * 2}
    with pytest.raises(bc.InputError, match=r"c.nc: It gives time in hours, but the first file in days"):
        bc.io.read_study(runs)


def test_a_dimension_after_x_and_y_is_a_parameter():
    data = xr.DataArray(SERIES, coords={"Re": [100, 200], "x": X, "y": Y}).transpose("x", "y", "Re")
    assert bc.io.read_study(data).params.to_dict("list") == {"Re": [100, 200]}


@pytest.mark.parametrize(
    ("arrays", "notice"),
    [
        ({"x": X, "y": Y, "when": TIMES, "T": SERIES}, "is taken for 2 components"),
        ({"across": X, "down": Y, "T": XX}, "the indices serve as coordinates"),
    ],
)
def test_coordinates_of_unknown_names_are_pointed_out(tmp_path, arrays, notice):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.warns(UserWarning, match=notice):
        bc.io.read_study(tmp_path / "a.npz", "T")


def test_links_and_empty_datasets_in_hdf5_are_passed_over(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"scales/x": X, "scales/y": Y, "scales/sim_time": TIMES, "tasks/T": SERIES})
        file.update({"loop": h5py.SoftLink("/"), "dead": h5py.SoftLink("/none"), "void": h5py.Empty("f4")})
    assert_is_the_series(bc.io.read_study(tmp_path / "a.h5"))


def test_four_channels_are_components(tmp_path):
    Image.fromarray(np.ones((6, 5, 4), np.uint8)).save(tmp_path / "a.png")
    assert bc.io.read_study(tmp_path / "a.png").domain.shape == (6, 5)


@pytest.mark.parametrize(
    ("name", "header", "field"),
    [
        ("comsol.txt", "% Model: a.mph\n% Version: COMSOL 6.0\n% Length unit: m\n% x   y   T (K)", "T (K)"),
        ("tecplot.dat", 'TITLE = "a"\nVARIABLES = "X", "Y", "T"\nZONE I=4, J=5, F=POINT', "T"),
        ("lower.txt", "# from the rig, second try\nx y t", "T"),
    ],
)
def test_text_exports_of_other_solvers(tmp_path, name, header, field):
    np.savetxt(tmp_path / name, np.c_[XX.ravel(), YY.ravel(), XX.ravel() ** 2], header=header, comments="")
    study = bc.io.read_study(tmp_path / name, field)
    np.testing.assert_allclose(study.fields[field][0], study.domain.points[:, 0] ** 2)
    assert study.domain.volumes.sum() == pytest.approx(6 * 4)


@pytest.mark.parametrize(
    ("suffix", "read"), [(".nc", xr.load_dataset), (".npz", np.load), (".csv", pd.read_csv)]
)
def test_a_parameter_with_a_coordinates_name_is_kept_apart(tmp_path, suffix, read):
    path = bc.io.write_series(tmp_path / f"a{suffix}", bc.Grid(X, Y), [{"T": XX}] * 2, {"x": [7, 8]})
    assert np.unique(read(path)["x_parameter"]).tolist() == [7, 8]
    assert np.unique(read(path)["x"]).tolist() == X.tolist()
