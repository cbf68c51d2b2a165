"""Choosing the reader for a file of fields."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from barchan.io.images import PICTURE_SUFFIXES
from barchan.io.readers import arrays
from barchan.io.readers.labelled import read_netcdf
from barchan.io.readers.meshes import catching_vtk_errors, read_mesh
from barchan.io.readers.point_tables import read_point_table
from barchan.io.readers.snapshots import Request, Snapshot
from barchan.io.tables import TABLE_SUFFIXES
from barchan.runtime.errors import reading_errors

_READERS: dict[str, Callable[[Path, Request], Iterator[Snapshot]]] = {
    **dict.fromkeys(PICTURE_SUFFIXES, arrays.read_picture),
    **dict.fromkeys((".h5", ".hdf5", ".he5"), arrays.read_hdf5),
    **dict.fromkeys((".nc", ".nc4", ".cdf", ".netcdf"), read_netcdf),
    **dict.fromkeys(TABLE_SUFFIXES, read_point_table),
    ".mat": arrays.read_matlab,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
}
# Readers built on HDF5 or NetCDF must stay on one thread.
_THREAD_SAFE = (".npy", ".npz", ".vtu", ".vtp", ".vts", ".vtr", ".vti", ".vtk", ".vtm", ".pvtu", ".pvd")


def _reader(path: Path) -> Callable[[Path, Request], Iterator[Snapshot]]:
    if path.is_dir() or path.name.lower().endswith(".cas.h5") or is_tecplot(path):
        return read_mesh
    return _READERS.get(path.suffix.lower(), read_mesh)


def is_tecplot(path: Path) -> bool:
    """Tecplot's meshes share their extension with plain tables."""
    if path.suffix.lower() != ".dat" or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(rb"(?im)^\s*VARIABLES\s*=", file.read(4096)))


def reading(paths: Iterable[Path]) -> AbstractContextManager[None]:
    """The context in which `read_snapshots` reads these files."""
    return catching_vtk_errors() if read_mesh in map(_reader, paths) else nullcontext()


def can_read_in_threads(paths: Iterable[Path]) -> bool:
    return all(path.suffix.lower() in _THREAD_SAFE for path in paths)


def read_snapshots(path: Path, request: Request) -> Iterator[Snapshot]:
    """The wanted steps of any file. Call this inside `reading`."""
    with reading_errors(path):
        yield from _reader(path)(path, request)
