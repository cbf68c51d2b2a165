"""NetCDF, HDF5 and xarray by the CF conventions."""

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import barchan as bc
from barchan.geometry.layout import axis_names
from barchan.io.points import table_points

PACKED = {"scale_factor": np.float32(0.1), "add_offset": np.float32(280)}


@pytest.mark.parametrize(
    ("kind", "attributes", "missing"),
    [
        ("i2", PACKED, -32767),
        ("i4", {}, -2147483647),
        ("f4", {"missing_value": np.float32(-1)}, 9.969209968386869e36),
        ("f8", {"missing_value": -1.0}, -1),
        ("f4", {"valid_max": np.float32(7)}, 7.5),
        ("i2", {**PACKED, "valid_range": np.int16([1, 7])}, 8),
        ("i2", {**PACKED, "valid_min": np.int16(1)}, 0),
    ],
)
def test_holes_are_where_the_netcdf_library_masks(tmp_path, kind, attributes, missing):
    stored = np.array([missing, 1, 4, 7], kind)
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 4)
        file.createVariable("T", kind, "x")[:] = stored
        file["T"].setncatts(attributes)
    with netCDF4.Dataset(tmp_path / "a.nc") as file:
        expected = file["T"][:].astype(float).filled(np.nan)
    assert np.isnan(expected).tolist() == [True, False, False, False]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("T", data=stored).attrs.update(attributes)
    for name in ["a.nc", "a.h5"] if attributes else ["a.nc"]:
        np.testing.assert_allclose(bc.io.read_study(tmp_path / name).fields["T"][0], expected, rtol=1e-6)


@pytest.mark.parametrize("listed", [True, False])
def test_wrf_has_one_time_and_positions_on_every_level(tmp_path, listed):
    _, j, i = np.indices((2, 4, 5))
    surface = "Time", "south_north", "west_east"
    positions = {
        "XTIME": ("Time", [60.0, 120], {"units": "minutes since 2020-01-01 00:00:00"}),
        "XLAT": (surface, 50 + j + 0.1 * i, {"units": "degree_north"}),
        "XLONG": (surface, 10.0 + i, {"units": "degree_east"}),
    }
    fields = {"T2": (surface, 10.0 + i), "T": (("Time", "bottom_top", *surface[1:]), np.ones((2, 3, 4, 5)))}
    data = xr.Dataset(fields | positions)
    (data.set_coords(positions) if listed else data).to_netcdf(tmp_path / "a.nc")
    study = bc.io.read_study(tmp_path / "a.nc", "T2")
    assert study.params.to_dict("list") == {"time": [60, 120]}
    np.testing.assert_array_equal(study.fields["T2"][1], study.domain.points[:, 0])
    assert axis_names(bc.io.read_study(tmp_path / "a.nc", "T").domain) == ("XLONG", "XLAT", "bottom_top")


@pytest.mark.parametrize("seam", [180, 360])
@pytest.mark.parametrize("layout", ["grid", "curvilinear", "scattered"])
def test_a_region_across_the_seam_is_in_one_piece(seam, layout):
    lat, lon = np.meshgrid(np.arange(4.0), seam + np.arange(-5.0, 6, 2), indexing="ij")
    lon = lon + 0.1 * lat * (layout == "curvilinear")

    def domain(lon):
        coords = {
            "grid": {"lat": lat[:, 0], "lon": lon[0]},
            "curvilinear": {"lat": (("j", "i"), lat), "lon": (("j", "i"), lon)},
            "scattered": {"lat": ("node", lat.ravel()), "lon": ("node", lon.ravel())},
        }[layout]
        dims = xr.Dataset(coords=coords).sizes
        return bc.io.read_study(xr.DataArray(np.ones(tuple(dims.values())), coords, list(dims))).domain

    wrapped, whole = domain(np.where(lon > seam, lon - 360, lon)), domain(lon)
    np.testing.assert_allclose(wrapped.points, whole.points)
    assert wrapped.volumes.sum() == pytest.approx(whole.volumes.sum())
    if layout != "scattered":
        assert table_points(pd.DataFrame({"lon": [seam - 358], "lat": [1]}), wrapped)[0].max() == seam + 2


@pytest.mark.parametrize("dims", [("lat", "lon"), ("level", "lat", "lon"), ("time", "level", "lat", "lon")])
def test_a_height_or_geopotential_called_z_is_a_field(dims):
    values = np.arange(2.0 ** len(dims)).reshape([2] * len(dims))
    data = xr.Dataset({"z": (dims, values), "u": (dims, -values)}, {dim: [1, 2] for dim in dims})
    study = bc.io.read_study(data, "u")
    assert axis_names(study.domain) == dims[-3:]
    np.testing.assert_array_equal(bc.io.read_study(data[["z"]]).fields["z"], -study.fields["u"])


def test_other_calendars_count_seconds_and_a_forecasts_period_is_no_parameter():
    dates = xr.date_range("2001-02-01", periods=2, freq="MS", calendar="360_day", use_cftime=True)
    period = ("valid", [6, 726], {"standard_name": "forecast_period"})
    data = xr.DataArray(
        np.eye(2, 3), {"valid": dates, "lead": period, "x (km)": [0, 1, 2]}, ("valid", "x (km)")
    )
    assert bc.io.read_study(data).params.to_dict("list") == {"time": [0, 30 * 86400]}


def test_a_truncated_classic_file_is_not_read_as_zeros(tmp_path):
    xr.DataArray(np.ones((30, 40)), dims=("y", "x"), name="T").to_netcdf(
        tmp_path / "a.nc", format="NETCDF3_CLASSIC"
    )
    assert bc.io.read_study(tmp_path / "a.nc").fields["T"].min() == 1
    (tmp_path / "a.nc").write_bytes((tmp_path / "a.nc").read_bytes()[:5000])
    with pytest.raises(bc.InputError, match="truncated"):
        bc.io.read_study(tmp_path / "a.nc")


def test_a_missing_compression_filter_is_named(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        data = file.create_dataset(
            "T", (4, 4), "f4", chunks=(4, 4), compression=400, allow_unknown_filter=True
        )
        data.id.write_direct_chunk((0, 0), bytes(20))
    with pytest.raises(bc.InputError, match="plug-in for compression filter 400"):
        bc.io.read_study(tmp_path / "a.h5")
