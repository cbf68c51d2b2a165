"""Decoding image files, for studies and collections alike."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

TIFF_SUFFIXES = (".tif", ".tiff")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".webp", *TIFF_SUFFIXES)


class Picture(NamedTuple):
    """Stored pixel values, with row 0 at the top.

    `axes` has a letter for each index: T is time, Y rows, X columns, C channels, S colours, and any other
    pages. `levels` are the values of black and white, unless the pixels index a `palette`.
    """

    pixels: np.ndarray
    axes: str
    levels: tuple[float, float]
    times: np.ndarray | None = None
    palette: np.ndarray | None = None


def decode(path: Path) -> list[Picture]:
    """The images in a file, of which only a TIFF has several."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return [_decode_with_pillow(path)]
    with require("tifffile", "images").TiffFile(path) as file:
        return [_decode_series(series, file) for series in file.series]


def white_level(pixels: np.ndarray) -> float:
    return np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1


def _decode_with_pillow(path: Path) -> Picture:
    with Image.open(path) as image:
        mode = "I;16" if image.mode.startswith("I") else Image.getmodebase(image.mode).replace("P", "RGB")
        mode = "F" if image.mode == "F" else mode + "A" * (image.has_transparency_data and mode != "I;16")
        # The later frames of a camera's JPEG are previews.
        frames = [image] if image.format == "MPO" else ImageSequence.Iterator(image)
        pixels = np.stack([np.asarray(ImageOps.exif_transpose(frame).convert(mode)) for frame in frames])
    return Picture(pixels, "IYXS"[: pixels.ndim], (0, white_level(pixels)))


def _decode_series(series: Any, file: Any) -> Picture:
    page, colours = series.keyframe, series.keyframe.photometric.name
    if page.compression.name not in ("NONE", "ADOBE_DEFLATE", "DEFLATE"):
        require("imagecodecs", "images")
    pixels = series.asarray()
    if colours not in ("MINISBLACK", "MINISWHITE", "RGB", "PALETTE") and page.compression.name != "JPEG":
        raise InputError(f"Its colours are {colours}. Save it as grey or RGB.")
    interval = (file.imagej_metadata or {}).get("finterval", 1)
    times = np.arange(series.sizes["time"]) * interval if "T" in series.axes else None
    levels = (
        (pixels.max(initial=white_level(pixels)), 0) if colours == "MINISWHITE" else (0, white_level(pixels))
    )
    return Picture(pixels, series.axes, levels, times, page.colormap.T if colours == "PALETTE" else None)
