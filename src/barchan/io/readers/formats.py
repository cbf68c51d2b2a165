"""Choosing the reader for a file of fields."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from barchan.io.images import PICTURE_SUFFIXES
from barchan.io.readers import arrays
from barchan.io.readers.labelled import read_netcdf
from barchan.io.readers.meshes import read_mesh
from barchan.io.readers.point_tables import read_point_table
from barchan.io.readers.snapshots import Request, Snapshot
from barchan.io.readers.tecplot import is_tecplot
from barchan.io.tables import TABLE_SUFFIXES
from barchan.io.vtk_errors import catching_vtk_errors
from barchan.runtime.errors import InputError, reading_errors
from barchan.runtime.extras import require

_READERS: dict[str, Callable[[Path, Request], Iterator[Snapshot]]] = {
    **dict.fromkeys(PICTURE_SUFFIXES, arrays.read_picture),
    **dict.fromkeys((".h5", ".hdf5", ".he5"), arrays.read_hdf5),
    **dict.fromkeys((".nc", ".nc4", ".cdf", ".netcdf"), read_netcdf),
    **dict.fromkeys(TABLE_SUFFIXES, read_point_table),
    ".mat": arrays.read_matlab,
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
}
_HDF5 = b"\x89HDF"
# Readers built on HDF5 or NetCDF must stay on one thread.
_THREAD_SAFE = (".npy", ".npz", ".vtu", ".vtp", ".vts", ".vtr", ".vti", ".vtk", ".vtm", ".pvtu", ".pvd")


def _reader(path: Path) -> Callable[[Path, Request], Iterator[Snapshot]]:
    if path.is_dir() or path.name.lower().endswith(".cas.h5") or is_tecplot(path):
        return read_mesh
    if not path.suffix and _signature(path).startswith((b"CDF", _HDF5)):  # As WRF names its output.
        return read_netcdf
    return _READERS.get(path.suffix.lower(), read_mesh)


def _signature(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_HDF5))
    return b""


def reading(paths: Iterable[Path]) -> AbstractContextManager[None]:
    """The context in which `read_snapshots` reads these files."""
    return catching_vtk_errors() if read_mesh in map(_reader, paths) else nullcontext()


def can_read_in_threads(paths: Iterable[Path]) -> bool:
    return all(path.suffix.lower() in _THREAD_SAFE for path in paths)


def read_snapshots(path: Path, request: Request) -> Iterator[Snapshot]:
    """The wanted steps of any file. Call this inside `reading`."""
    with reading_errors(path):
        if _signature(path) == _HDF5 and find_spec("hdf5plugin"):
            import_module("hdf5plugin")  # This registers its compression filters.
        try:
            yield from _reader(path)(path, request)
        except (OSError, RuntimeError):
            if _signature(path) == _HDF5:
                _refuse_missing_filters(path)
            raise


def _refuse_missing_filters(path: Path) -> None:
    """HDF5 reports a compression filter that it lacks much as it reports damage."""
    h5py = require("h5py", "files")

    def check(name: str, item: Any) -> None:
        settings = item.id.get_create_plist() if isinstance(item, h5py.Dataset) else None
        for index in range(settings.get_nfilters() if settings else 0):
            number = settings.get_filter(index)[0]  # type: ignore[union-attr]
            if not h5py.h5z.filter_avail(number):
                raise InputError(
                    f"Its array {name!r} needs the HDF5 plug-in for compression filter {number}. "
                    "Run pip install hdf5plugin, or save it with gzip."
                )

    with h5py.File(path, "r") as file:
        file.visititems(check)
