"""Writing fields as plain arrays: NumPy, MATLAB, HDF5 and TIFF."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from barchan.geometry import ArrayLayout, Domain, Grid
from barchan.geometry.layout import axis_names
from barchan.io.writers.labelled import rename_clashes, renamed
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

Fields = Mapping[str, Floats]


def write_array(path: Path, domain: Domain, fields: Fields, params: Mapping[str, float]) -> None:
    """One field, without its name or coordinates, as .npy or TIFF."""
    if len(fields) != 1:
        raise InputError(
            f"A {path.suffix} file holds one array, but there are {', '.join(fields)}. Use .npz."
        )
    (values,) = fields.values()
    if path.suffix.lower() == ".npy":
        with path.open("wb") as file:
            np.save(file, values)
    elif isinstance(domain, Grid):
        options = {"photometric": "minisblack", "metadata": {"parameters": dict(params)} if params else {}}
        require("tifffile", "images").imwrite(path, values.astype(np.float32), **options)
    else:
        raise InputError("Only a field on a grid can be written as an image. Use .vtu or .npz.")


def _with_coordinates(
    domain: Domain, fields: Fields, params: pd.DataFrame, stacked: bool
) -> dict[str, Floats]:
    """The arrays of a file that `read_study` can read again."""
    names, leading = axis_names(domain), int(stacked)
    if isinstance(domain, Grid):
        # Axes of equal length would not tell which index is which.
        plain = len(set(domain.shape)) == domain.ndim
        arrays = dict(
            zip(names, domain.axes if plain else np.meshgrid(*domain.axes, indexing="ij"), strict=True)
        )
    elif isinstance(domain.layout, ArrayLayout):
        shape = tuple(domain.layout.sizes.values())
        arrays = dict(zip(names, domain.points.T.reshape(-1, *shape), strict=True))
        fields = {
            name: values.reshape(*values.shape[:leading], *shape, *values.shape[leading + 1 :])
            for name, values in fields.items()
        }
    else:
        arrays = {"points": domain.points, "volumes": domain.volumes}
    fields = renamed(fields, arrays)
    params = rename_clashes(params, [*arrays, *fields])
    arrays |= {name: params[name].to_numpy()[slice(None) if stacked else 0] for name in params}
    return arrays | dict(fields)


def write_named(path: Path, domain: Domain, fields: Fields, params: pd.DataFrame, stacked: bool) -> None:
    """Fields beside their coordinates and parameters, as .npz, .mat or HDF5."""
    suffix, arrays = path.suffix.lower(), _with_coordinates(domain, fields, params, stacked)
    if suffix == ".npz":
        # np.savez would take a field called "file" for its own argument.
        with zipfile.ZipFile(path, "w") as archive:
            for name, values in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, values)
    elif suffix == ".mat":
        from scipy.io import savemat

        savemat(path, renamed(arrays, spell=_matlab_name), appendmat=False)
    else:
        # Given a path, HDF5 crashes on a full disk.
        with path.open("w+b") as stream, require("h5py", "files").File(stream, "w") as file:
            groups = {
                name.rsplit("/", depth)[0] for name in arrays for depth in range(1, name.count("/") + 1)
            }
            file.update(renamed(arrays, groups))


def _matlab_name(name: str) -> str:
    """MATLAB takes 63 letters, digits and underscores, of which this leaves a few for a suffix."""
    return re.sub(r"^(?![A-Za-z])", "v", re.sub(r"\W", "_", name, flags=re.ASCII))[:59]
