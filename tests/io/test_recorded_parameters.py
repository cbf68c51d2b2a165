import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import barchan as bc

GRID = bc.Grid([0, 1, 2], [0, 1])
VALUES = np.arange(6.0).reshape(3, 2)
READERS = {
    ".csv": ("pandas", lambda _, path: pd.read_csv(path)["speed"]),
    ".npz": ("numpy", lambda _, path: np.load(path)["speed"]),
    ".mat": ("scipy", lambda _, path: loadmat(path)["speed"]),
    ".h5": ("h5py", lambda h5py, path: h5py.File(path)["speed"][()]),
    ".nc": ("xarray", lambda xarray, path: xarray.load_dataset(path)["speed"]),
    ".tif": ("tifffile", lambda tiff, path: tiff.TiffFile(path).shaped_metadata[0]["parameters"]["speed"]),
    ".vti": ("pyvista", lambda pyvista, path: pyvista.read(path).field_data["speed"]),
    ".vtu": ("pyvista", lambda pyvista, path: pyvista.read(path).field_data["speed"]),
}


@pytest.mark.parametrize("suffix", READERS)
def test_a_snapshot_records_its_parameters_and_reads_back_as_one_snapshot(suffix, tmp_path):
    module, speed = READERS[suffix]
    library, path = pytest.importorskip(module), tmp_path / f"run{suffix}"
    bc.io.write_field(path, GRID, {"T": VALUES}, {"speed": 0.1, "x": 7})
    assert set(np.ravel(speed(library, path))) == {0.1}
    pd.DataFrame({"speed": [0.1], "file": [path.name]}).to_csv(tmp_path / "study.csv", index=False)
    (snapshots,) = bc.io.read_study(tmp_path / "study.csv", None if suffix == ".tif" else "T").fields.values()
    assert sorted(snapshots.ravel()) == list(range(6))
