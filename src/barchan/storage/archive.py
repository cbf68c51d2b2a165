"""Saving and loading the model file."""

import json
import os
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from barchan.runtime.atomic import atomic_path
from barchan.runtime.errors import InputError
from barchan.storage.codec import decode, encode

FORMAT_VERSION = 1
_HEADER = "model.json"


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
    try:
        with zipfile.ZipFile(path) as archive:
            header = _read_header(archive, Path(path))
            arrays = [_read_array(archive, index) for index in range(header["arrays"])]
        # Importing the public class registers every storable class that it can hold.
        getattr(import_module("barchan"), header["model"]["class"])
        return decode(header["model"], arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot open the model {path}: {error.strerror}. Check the path.") from error
    except (zipfile.BadZipFile, AttributeError, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a barchan model, or it is truncated or damaged ({error}). "
            "Copy it again, or fit and save the model anew."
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
