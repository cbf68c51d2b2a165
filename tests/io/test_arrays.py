import h5py
import numpy as np
import pandas as pd
import pytest
import pyvista as pv
import tifffile
import xarray as xr
from scipy.io import savemat

import barchan as bc
from barchan.io.scattered import estimated_volumes
from barchan.io.snapshots import axis_names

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


def test_a_pickle_is_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(bc.InputError, match="allow_pickle"):
        bc.io.read_study(tmp_path / "a.npy")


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
        ("a.xyz", {"T": XX}, "Cannot tell which format"),
        ("a.npy", {"T": XX, "p": YY}, "holds one array"),
        ("a.vti", {"T": XX}, "End the name in .vtr"),
        ("a.npz", {"T": XX.T}, r"has shape \(4, 5\)"),
    ],
)
def test_an_impossible_output_leaves_no_file(tmp_path, name, fields, message):
    with pytest.raises(bc.InputError, match=message):
        bc.io.write_field(tmp_path / name, bc.Grid(X, Y), fields)
    assert not list(tmp_path.iterdir())
