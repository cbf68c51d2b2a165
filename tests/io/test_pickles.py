"""No input file can run code."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import barchan as bc


class Payload:
    """Makes a file called `ran` when it is unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.fixture(autouse=True)
def _nothing_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pickle.loads(pickle.dumps(Payload()))
    Path("ran").unlink()
    yield
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "suffix",
    ["pkl", "pickle", "npy", "npz", "mat", "h5", "nc", "vtu", "vtk", "png", "tif", "xlsx", "parquet"],
)
def test_a_pickle_under_any_name_is_refused_quietly(suffix, caplog):
    Path(f"a.{suffix}").write_bytes(pickle.dumps(Payload()))
    for read in (bc.io.read_study, bc.io.read_domain, bc.load):
        with pytest.raises(bc.InputError, match=f"a.{suffix}"):
            read(f"a.{suffix}")
    assert not caplog.records


def test_a_pickle_inside_arrays_is_left_unread():
    np.save("a.npy", np.array([Payload()]))
    with pytest.raises(bc.InputError, match="Object arrays"):
        bc.io.read_study("a.npy")
    np.savez("a.npz", T=np.eye(4), settings=np.array([Payload()]))
    np.testing.assert_array_equal(bc.io.read_study("a.npz").fields["T"], [np.eye(4)])


def test_a_series_cannot_point_to_a_pickle():
    Path("a.pkl").write_bytes(pickle.dumps(Payload()))
    Path("a.pvd").write_text(
        '<VTKFile><Collection><DataSet timestep="0" file="a.pkl"/></Collection></VTKFile>'
    )
    Path("a.pkl.series").write_text(json.dumps({"files": [{"name": "a.pkl", "time": 0}]}))
    for name in ("a.pvd", "a.pkl.series"):
        with pytest.raises(bc.InputError, match=name):
            bc.io.read_study(name)


def test_parquets_pickled_column_types_stay_numbers():
    pickled = {"ARROW:extension:name": "arrow.py_extension_type"}
    pickled["ARROW:extension:metadata"] = pickle.dumps(Payload(), protocol=0)
    pq.write_table(
        pa.table({"x": [1]}, pa.schema([pa.field("x", pa.int64(), metadata=pickled)])), "a.parquet"
    )
    assert bc.io.read_table("a.parquet")["x"].tolist() == [1]


def test_a_model_with_a_pickled_array_is_refused():
    bc.PODSurrogate(bc.Grid([0, 1])).fit([1, 2], [[0, 1], [0, 2]]).save("good.barchan")
    np.save("a.npy", np.array([Payload()]))
    with zipfile.ZipFile("good.barchan") as good, zipfile.ZipFile("bad.barchan", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, Path("a.npy").read_bytes() if name == "0.npy" else good.read(name))
    with pytest.raises(bc.InputError, match=r"bad\.barchan"):
        bc.load("bad.barchan")
