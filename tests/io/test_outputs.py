"""Writing loses nothing: no field, no other file, no link and no permission."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import pyvista as pv

import barchan as bc
from barchan.io.names import with_error_bars

GRID = bc.Grid([0, 1, 2], [0, 1, 2, 3])
FRAMES = [{"T": np.zeros(GRID.shape)}] * 2
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, limits and signals")


def numbers_in(path):
    """The distinct last values of all the arrays or columns in a file."""
    import h5py
    import pandas as pd
    import scipy.io
    import xarray as xr

    if path.suffix == ".h5":
        with h5py.File(path) as file:
            names = []
            file.visit(names.append)
            arrays = [file[name][()] for name in names if isinstance(file[name], h5py.Dataset)]
    else:
        read = {
            ".mat": scipy.io.loadmat,
            ".npz": np.load,
            ".csv": pd.read_csv,
            ".nc": lambda p: xr.load_dataset(p).variables,
        }
        arrays = [values for name, values in read[path.suffix](path).items() if not name.startswith("__")]
    return {float(np.ravel(values)[-1]) for values in arrays}


@pytest.mark.filterwarnings("ignore:To keep names apart")
@pytest.mark.parametrize("suffix", [".mat", ".npz", ".h5", ".nc", ".csv"])
def test_names_never_collide(tmp_path, suffix):
    names = ["OH+", "OH-", "OH_", "a/b", "a_b", "a", "x", "U:1", "é", "ü", "n" * 70, "n" * 71]
    fields = {name: np.full(GRID.shape, 10.0 + index) for index, name in enumerate(names)}
    fields["U"] = np.full((*GRID.shape, 2), 50.0)
    params = {"a": [0, 60], "a_parameter": [0, 61], "y": [0, 62]}
    path = bc.io.write_series(tmp_path / f"a{suffix}", GRID, [fields] * 2, params)
    assert numbers_in(path) == {2, 3, *range(10, 10 + len(names)), 50, 60, 61, 62}


def test_error_bars_do_not_replace_a_field():
    named = with_error_bars({"T": 1, "T_std": 2}, {"T": 3, "T_std": 4})
    assert named == {"T": 1, "T_std": 2, "T_std_2": 3, "T_std_std": 4}


def test_a_series_replaces_only_what_was_named_or_its_own(tmp_path):
    (tmp_path / "solver.pvd").write_text("theirs")
    with pytest.raises(bc.InputError, match=r"solver\.pvd: The series would replace it"):
        bc.io.write_series(tmp_path / "solver.vtu", GRID, FRAMES, {"a": [1, 2]})
    assert (tmp_path / "solver.pvd").read_text() == "theirs"

    for _ in range(2):
        path = bc.io.write_series(tmp_path / "a.vtu", GRID, FRAMES, {"a": [1, 2]})
    assert len(list(tmp_path.glob("a_steps*"))) == 1
    kept = path.rename(tmp_path / "kept.pvd")
    bc.io.write_series(path, GRID, [{"T": np.ones(GRID.shape)}] * 2, {"a": [1, 2]})
    assert [pv.read(each)[0]["T"].max() for each in (kept, path)] == [0, 1]


def test_masked_values_are_written_as_holes(tmp_path):
    bc.io.write_field(tmp_path / "a.npy", bc.Grid([0, 1]), {"T": np.ma.masked_equal([7, 1], 7)})
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), [np.nan, 1])


@posix
def test_a_link_and_the_files_permissions_are_kept(tmp_path):
    target, link = tmp_path / "store" / "blob", tmp_path / "latest.npy"
    target.parent.mkdir()
    target.touch(0o600)
    link.symlink_to(target)
    bc.io.write_field(link, GRID, FRAMES[0])
    assert (link.is_symlink(), np.load(target).shape, target.stat().st_mode & 0o777) == (
        True,
        GRID.shape,
        0o600,
    )


NO_ROOM = """
import resource, sys
import numpy as np, barchan as bc

grid, values = bc.Grid(np.arange(90), np.arange(100)), np.random.default_rng(0).random((90, 100))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for name in sys.argv[1:]:
    try:
        bc.io.write_field(name, grid, {"T": values})
    except bc.InputError as error:
        print(error.file)
"""


@posix
def test_running_out_of_room_is_one_error_and_leaves_the_old_file(tmp_path):
    names = [f"T.{suffix}" for suffix in ("vtu", "vtk", "pvd", "nc", "h5", "mat", "npz", "tif", "csv")]
    for name in names:
        (tmp_path / name).write_text("old")
    done = subprocess.run(
        [sys.executable, "-c", NO_ROOM, *names], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, names, "")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == dict.fromkeys(names, "old")


@posix
def test_sigterm_leaves_no_hidden_folder(tmp_path):
    program = (
        "import signal\nfrom barchan.runtime.atomic import atomic_path\n"
        "with atomic_path('a.txt') as draft:\n draft.touch()\n signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())
