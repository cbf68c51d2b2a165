"""Files that other programs wrote, against values taken with those programs' own readers."""

import json
import tarfile

import numpy as np
import pytest

import barchan as bc

SAMPLES = {
    "openfoam_legacy.vtk": (1, 2268),
    "openfoam_point_and_cell.vtu": (1, 2268),
    "office.binary.vtk": (1, 8400, 3),
    "post.vtk": (1, 2288),
    "chombo3d_1.vti": (1, 16, 16, 16),
    "ex-blow_5_0_0.vtu": (1, 82),
    "out.xdmf": (5, 4),
    "no_checkpoint.xdmf": (5, 729),
    "wavy.pvd": (3, 6400),
    "sampleCurveGrid4.nc": (1, 1536),
    "dambreak_netcdf4.nc": (4, 50, 46),
    "test3dmatrix_7.4_GLNX86.mat": (1, 2, 3, 4),
    "testhdf5_7.4_GLNX86.mat": (1, 9),
    "dambreak_v73.mat": (4, 50, 46),
    "dambreak_16bit.tif": (1, 50, 46),
    "paraview_export.csv": (1, 3500),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_has_its_known_values_and_survives_a_round_trip(shared_data, tmp_path, name):
    index = json.loads((shared_data / "formats" / "index.json").read_text())
    known = next(entry for entry in index if entry["file"] == name)
    study = bc.io.read_study(shared_data / "formats" / name, known["field"] or None)
    ((field, values),) = study.fields.items()
    assert values.shape == SAMPLES[name]
    assert np.nansum(values, dtype=float) == pytest.approx(known["sum"], rel=1e-6)
    assert np.isnan(values).sum() == known["nan"]
    assert list(study.params) == ["time"] * (len(values) > 1)

    for suffix in {bc.io.default_suffix(study.domain), ".npz"}:
        bc.io.write_field(tmp_path / f"out{suffix}", study.domain, {field: values[-1]})
        again = bc.io.read_study(tmp_path / f"out{suffix}", field)
        np.testing.assert_allclose(again.fields[field][0], values[-1], rtol=1e-6)
        np.testing.assert_allclose(again.domain.points, study.domain.points, atol=1e-6)


def test_netcdf_and_matlab_agree_on_axes_times_and_hole(shared_data):
    netcdf, matlab = (
        bc.io.read_study(shared_data / "formats" / name)
        for name in ("dambreak_netcdf4.nc", "dambreak_v73.mat")
    )
    assert netcdf.domain.layout.axis_names == matlab.domain.layout.axis_names == ("y", "x")
    np.testing.assert_allclose(netcdf.params["time"], matlab.params["time"])
    np.testing.assert_allclose(netcdf.fields["alpha"], matlab.fields["alpha"], atol=1e-4)


def test_point_data_of_a_thin_mesh_has_one_node_for_both_layers(shared_data):
    study = bc.io.read_study(shared_data / "formats" / "openfoam_point_and_cell.vtu", point_data=True)
    assert study.domain.points.shape == (4746 / 2, 2)
    assert 2 * study.fields["alpha.water"].sum() == pytest.approx(896.585556)


def test_openfoam_study_matches_the_solvers_own_cells(shared_data, tmp_path):
    with tarfile.open(shared_data / "dambreak" / "study.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    study = bc.io.read_study(next(tmp_path.rglob("test.csv")), "alpha.water")
    known = np.load(shared_data / "dambreak" / "dambreak.npz")
    assert study.fields["alpha.water"].dtype == np.float32
    np.testing.assert_allclose(study.params, known["test_params"])
    np.testing.assert_allclose(study.fields["alpha.water"], known["test_fields"], atol=1e-6)
    np.testing.assert_allclose(study.domain.points, known["points"], atol=1e-6)
    np.testing.assert_allclose(study.domain.volumes, known["volumes"], rtol=1e-4)
