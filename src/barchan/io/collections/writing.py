"""Writing samples in the form of those that were read: pictures, stacks or a table of points."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from barchan.geometry.collection import as_measures
from barchan.geometry.signed import Sample
from barchan.io.collections.clouds import points_table
from barchan.io.collections.collection import Collection
from barchan.io.collections.folders import AnyPath
from barchan.io.images import TIFF_SUFFIXES
from barchan.io.tables import write_table
from barchan.runtime.arrays import Floats
from barchan.runtime.atomic import atomic_path, check_suffix
from barchan.runtime.extras import require

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")


def sample_suffixes(like: Collection, count: int) -> tuple[str, ...]:
    """The endings of a path that `write_samples` takes for this many samples. A folder has none."""
    if like.grid is None:
        return _TABLE_SUFFIXES
    if like.grid.ndim == 1:
        return (".npy", *_TABLE_SUFFIXES)
    pictures = () if like.grid.ndim > 2 else ("", *_PICTURE_SUFFIXES) if count == 1 else ("",)
    return (".npy", *TIFF_SUFFIXES, *(() if like.signed else (*_TABLE_SUFFIXES, *pictures)))


def write_samples(path: AnyPath, measures: Sequence[Sample], like: Collection) -> None:
    """Write measures as the samples of `like` were given.

    Parameters
    ----------
    path : str or path
        A .csv or .parquet table of points. For images also a .npy or .tif stack, which holds the densities,
        a new folder of PNG files, or a single picture; there the brightest pixel of `like` is white.
        Signals go to a table, one in each row, or to .npy. Signed images go to .npy or .tif.
    measures : list of Measures
    like : Collection
        Gives the pixels, the colour of the background, or the names of the columns.
    """
    path = Path(path)
    check_suffix(path, sample_suffixes(like, len(measures)))
    suffix = path.suffix.lower()
    if suffix in _TABLE_SUFFIXES and not (like.grid and like.grid.ndim == 1):
        write_table(path, points_table(as_measures(measures), like.columns))
        return
    stack = np.array([measure.to_field(like.grid) for measure in measures])
    if like.grid and suffix in _TABLE_SUFFIXES:
        names = [f"t{np.format_float_positional(position, trim='-')}" for position in like.grid.x]
        write_table(path, pd.DataFrame(stack, columns=names).reset_index(names="id"))
        return
    if suffix in ("", *_PICTURE_SUFFIXES):
        numbered = [path / f"{index:0{len(str(len(stack) - 1))}}.png" for index in range(len(stack))]
        _write_pictures([path] if suffix else numbered, stack, like)
        return
    stack = stack[0] if len(stack) == 1 else stack
    with atomic_path(path) as draft, draft.open("wb") as file:
        if suffix == ".npy":
            np.save(file, stack)
        else:
            require("tifffile", "images").imwrite(file, stack.astype(np.float32), photometric="minisblack")


def _write_pictures(paths: list[Path], stack: Floats, like: Collection) -> None:
    levels = np.rint(np.interp(stack, like.limits or (0, 1), (0, 255))).astype(np.uint8)
    light = 2 * like.inverted > len(like)
    for path, pixels in zip(paths, 255 - levels if light else levels, strict=True):
        with atomic_path(path) as draft:
            Image.fromarray(pixels).save(draft)
