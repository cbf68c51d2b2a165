"""Decoding image files, for studies and collections alike."""

from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageSequence

from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

TIFF_SUFFIXES = (".tif", ".tiff")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".webp", *TIFF_SUFFIXES)

_ORIENTATION, _GDAL_NODATA = 274, 42113  # TIFF tags
_PIXEL_IS_POINT = 2


class Picture(NamedTuple):
    """Stored pixel values, with row 0 at the top, and masked where a GeoTIFF has no data.

    `axes` has a letter for each index: T is time, Y rows, X columns, C channels, S colours, and any other
    pages. `levels` are the values of black and white, unless the pixels index a `palette`.
    `positions` are the map coordinates of the rows and columns.
    """

    pixels: np.ndarray
    axes: str
    levels: tuple[float, float]
    times: np.ndarray | None = None
    time_unit: str = ""
    palette: np.ndarray | None = None
    positions: dict[str, np.ndarray] | None = None


def decode(path: Path) -> list[Picture]:
    """The images in a file, of which only a TIFF has several."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return [_decode_with_pillow(path)]
    with require("tifffile", "images").TiffFile(path) as file:
        return [_decode_series(series, file, number) for number, series in enumerate(file.series)]


def white_level(pixels: np.ndarray) -> float:
    return np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1


def _decode_with_pillow(path: Path) -> Picture:
    with Image.open(path) as image:
        orientation, deep = image.getexif().get(_ORIENTATION), _deep_colour(path)
        mode = "I;16" if image.mode.startswith("I") else Image.getmodebase(image.mode).replace("P", "RGB")
        mode = "F" if image.mode == "F" else mode + "A" * (image.has_transparency_data and mode != "I;16")
        frames, seconds = [], []
        # The later frames of a camera's JPEG are previews.
        for frame in [image] if image.format == "MPO" or deep is not None else ImageSequence.Iterator(image):
            frames.append(np.asarray(frame.convert(mode)) if deep is None else deep)
            seconds.append(frame.info.get("duration", 0) / 1000)
    pixels, axes = np.stack(frames), ("T" if len(frames) > 1 else "I") + "YXS"[: frames[0].ndim]
    times = np.cumsum([0, *seconds[:-1]]) if all(seconds) else np.arange(len(frames))
    return _upright(
        Picture(pixels, axes, (0, white_level(pixels)), times if "T" in axes else None), orientation
    )


def _deep_colour(path: Path) -> np.ndarray | None:
    """The pixels of a PNG or PPM with 16 bits a channel, which Pillow would cut to 8."""
    with Image.open(path) as image:
        if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "PPM"):
            return None
        tile: Any = image.tile[0]
        decoder, _, offset, settings = tile
        if image.format == "PNG" and ";16" in str(settings):
            return require("imagecodecs", "images").png_decode(path.read_bytes())
        if decoder == "ppm" and (white := settings[-1]) > 255:
            stored = np.fromfile(path, ">u2", 3 * image.width * image.height, offset=offset)
            return np.rint(stored * (65535 / white)).astype(np.uint16).reshape(image.height, image.width, 3)
    return None


def _upright(picture: Picture, orientation: int | None) -> Picture:
    """Turn the pixels as EXIF's and TIFF's tag says. Values from 5 to 8 exchange rows and columns."""
    rows, columns = picture.axes.index("Y"), picture.axes.index("X")
    pixels = picture.pixels.swapaxes(rows, columns) if orientation in (5, 6, 7, 8) else picture.pixels
    flipped = [rows] * (orientation in (3, 4, 7, 8)) + [columns] * (orientation in (2, 3, 6, 7))
    return picture._replace(pixels=np.flip(pixels, tuple(flipped)))


def _decode_series(series: Any, file: Any, number: int) -> Picture:
    page, colours = series.keyframe, series.keyframe.photometric.name
    if colours not in ("MINISBLACK", "MINISWHITE", "RGB", "PALETTE") and page.compression.name != "JPEG":
        raise InputError(f"Its colours are {colours}. Save it as grey or RGB.")
    if page.compression.name not in ("NONE", "ADOBE_DEFLATE", "DEFLATE"):
        require("imagecodecs", "images")
    pixels = series.asarray()
    white = 2 ** int(np.max(page.bitspersample)) - 1 if pixels.dtype.kind == "u" else 1
    levels = (max(white, np.nanmax(pixels)), 0) if colours == "MINISWHITE" else (0, white)
    if (missing := page.tags.valueof(_GDAL_NODATA)) is not None:
        missing = np.float64(missing).astype(pixels.dtype if pixels.dtype.kind == "f" else float)
        holes = (pixels == missing) | np.isnan(pixels)
        if "S" in series.axes:  # Pure red is no hole where 0 means no data.
            holes &= holes.all(axis=series.axes.index("S"), keepdims=True)
        pixels = np.ma.masked_where(holes, pixels)
    picture = Picture(pixels, series.axes, levels, palette=_palette(page) if colours == "PALETTE" else None)
    if "T" in series.axes:
        times, unit = _frame_times(file, number, pixels.shape[series.axes.index("T")])
        picture = picture._replace(times=times, time_unit=unit)
    if page.is_geotiff and (positions := _map_positions(page)):
        return picture._replace(positions=positions)
    return _upright(picture, page.tags.valueof(_ORIENTATION))


def _palette(page: Any) -> np.ndarray:
    """(colours, 3) from 0 to 65535. ImageJ and older Pillow widen 8 bits with zeros, so white falls short."""
    palette = page.colormap.T
    return palette if (palette % 256).any() else palette // 256 * 257


def _frame_times(file: Any, number: int, count: int) -> tuple[np.ndarray, str]:
    """The times of a series' frames and their unit, from OME's metadata or ImageJ's."""
    if not file.is_ome:
        imagej = file.imagej_metadata or {}
        return np.arange(count) * imagej.get("finterval", 1), imagej.get("tunit", "")
    pixels = ElementTree.fromstring(file.ome_metadata).findall(".//{*}Pixels")[number]
    # A frame starts with its first plane.
    planes = {int(plane.get("TheT", 0)): plane for plane in reversed(pixels.findall("{*}Plane[@DeltaT]"))}
    if len({plane.get("DeltaT") for plane in planes.values()}) == count:
        times = [float(planes[index].attrib["DeltaT"]) for index in range(count)]
        return np.array(times), planes[0].get("DeltaTUnit", "s")
    interval = float(pixels.get("TimeIncrement", 0)) or 1
    return np.arange(count) * interval, pixels.get("TimeIncrementUnit", "s")


def _map_positions(page: Any) -> dict[str, np.ndarray] | None:
    """The y of each row's centre and the x of each column's, in a GeoTIFF whose north is up."""
    tags = page.geotiff_tags or {}
    if "ModelPixelScale" not in tags or np.size(tags.get("ModelTiepoint", ())) != 6:
        return None
    (column, row, _, x, y, _), (width, height, *_) = np.ravel(tags["ModelTiepoint"]), tags["ModelPixelScale"]
    centre = 0 if tags.get("GTRasterTypeGeoKey") == _PIXEL_IS_POINT else 0.5
    return {
        "y": y - height * (np.arange(page.imagelength) + centre - row),
        "x": x + width * (np.arange(page.imagewidth) + centre - column),
    }
