"""Saving and loading the model file."""

import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from barchan.runtime.atomic import atomic_path
from barchan.runtime.errors import InputError
from barchan.storage.codec import Deferred, decode, encode
from barchan.storage.migration import from_format_1

FORMAT_VERSION = 2
_HEADER = "model.json"
# A smaller array is read in about a millisecond, which is not worth keeping the file open for.
_DEFERRED_BYTES = 2**20


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to `path`, atomically."""
    arrays: list[np.ndarray] = []
    description = encode(model, arrays)
    header = {"format": "barchan", "version": FORMAT_VERSION, "arrays": len(arrays), "model": description}
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that its `save` method wrote. Loading never runs code from the file.

    Parameters
    ----------
    path : str or path
        The model file, by convention ending in `.barchan`.

    Returns
    -------
    estimator
        The fitted surrogate, embedding or classifier.

    Examples
    --------
    >>> model = bc.load("puff.barchan")  # doctest: +SKIP
    """
    with _reading(path, "is not a barchan model, or it is truncated or damaged"):
        # Deferred arrays keep the archive open, so they can be read after the file is replaced or deleted.
        archive = zipfile.ZipFile(path)
        header = _read_header(archive, Path(path))
        model = from_format_1(header["model"]) if header["version"] == 1 else header["model"]
        return decode(model, cache(partial(_read_array, archive)), partial(_defer, archive))


@contextmanager
def _reading(path: object, complaint: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot open the model {path}: {error.strerror}. Check the path.") from error
    except (zipfile.BadZipFile, AttributeError, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} {complaint} ({error}). Copy it again, or fit and save the model anew."
        ) from error


def _read_header(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    # We never compress, so a file cannot ask for more memory than its own size.
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("it is a compressed archive")
    header = json.loads(archive.read(_HEADER))
    if header["format"] != "barchan":
        raise ValueError("it has another program's header")
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {header['version']}, and this barchan reads up to "
            f"{FORMAT_VERSION}. Upgrade barchan."
        )
    return header


def _read_array(archive: zipfile.ZipFile, index: int) -> np.ndarray:
    with archive.open(f"{index}.npy") as member:
        return np.lib.format.read_array(member, allow_pickle=False)


def _defer(archive: zipfile.ZipFile, index: int) -> Deferred:
    # Windows cannot replace a file that is open.
    if os.name == "nt" or archive.getinfo(f"{index}.npy").file_size < _DEFERRED_BYTES:
        return Deferred(_read_array(archive, index))

    def read() -> np.ndarray:
        # The archive's checksum shows whether the bytes are still those that were there at loading.
        with _reading(archive.filename, "is damaged, or was overwritten in place after it was loaded"):
            return _read_array(archive, index)

    return Deferred(read)
