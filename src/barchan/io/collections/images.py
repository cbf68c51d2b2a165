"""Pictures and .npy arrays as densities: grey, with mass where the ink is."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from barchan.io.images import PICTURE_SUFFIXES, Picture, decode, white_level
from barchan.runtime.arrays import Booleans, Floats, unmasked
from barchan.runtime.errors import InputError, reading_errors

IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, ".npy")

_LUMA = np.array([0.299, 0.587, 0.114])
# A border is plain background when this share of it lies in the image's lightest, or darkest, quarter.
_PLAIN_SHARE = 0.75


def read_pages(path: Path) -> Floats:
    """(pages, *shape) the grey samples in a file. Pictures run from 0 to 1; arrays keep values.

    A GeoTIFF's pages are masked where it has no data.
    """
    with reading_errors(path):
        if path.suffix.lower() == ".npy":
            return _read_array(path)
        pictures = decode(path)
        pages = np.concatenate([_grey_pages(picture) for picture in pictures])
        return np.ma.masked_invalid(pages) if np.ma.isMaskedArray(pictures[0].pixels) else pages


def has_light_background(images: Sequence[Floats]) -> Booleans:
    """Which images are dark on light, judging by their borders.

    Each speaks for itself if all have a plain border. Otherwise, as with photographs, the majority decides
    for all, so that like images are read alike.
    """
    light, dark = np.array([_border_shares(image) for image in images]).T >= _PLAIN_SHARE
    return light if (light | dark).all() else np.full(len(images), light.mean() > 0.5)


def ink(image: Floats) -> Floats:
    """How much darker each pixel is than the paper, which need not be pure white."""
    plain = _border_shares(image)[0] >= _PLAIN_SHARE
    return np.maximum((np.median(_border(image)) if plain else image.max()) - image, 0)


def _border(image: Floats) -> Floats:
    image = unmasked(image, 0)
    return np.concatenate([np.take(image, (0, -1), axis).ravel() for axis in range(image.ndim)])


def _border_shares(image: Floats) -> tuple[float, float]:
    """The shares of the border that are light and dark. A blank page is light, unless it is black."""
    low, high, border = image.min(), image.max(), _border(image)
    margin = (high - low) / 4
    return (border >= high - margin).mean() if high > 0 else 0.0, (border <= low + margin).mean()


def _grey_pages(picture: Picture) -> Floats:
    pixels, axes, (black, white) = picture.pixels, picture.axes, map(np.float64, picture.levels)
    if picture.palette is not None:
        pixels = picture.palette[np.ma.filled(pixels, 0).astype(int)]
        axes, white = f"{axes}S", np.float64(2**16 - 1)
        pixels = np.where(np.ma.getmaskarray(picture.pixels)[..., None], np.nan, pixels)
    pixels = (unmasked(pixels, np.nan) - black) / (white - black)
    if "S" in axes:
        colours, axes = np.moveaxis(pixels, axes.index("S"), -1), axes.replace("S", "")
        pixels = np.array([_grey(each) for each in colours.reshape(-1, *colours.shape[-3:])])
        pixels = pixels.reshape(colours.shape[:-1])
    if "C" in axes:
        pixels = pixels.mean(axes.index("C"))
    return pixels.reshape(-1, *pixels.shape[-3 if pixels.ndim > 3 else -2 :])


def _read_array(path: Path) -> Floats:
    array = np.lib.format.open_memmap(path, "r")
    if array.dtype.kind not in "biuf":
        raise InputError(f"It holds {array.dtype} values. Save it as real numbers.")
    if array.ndim == 4 and array.shape[-1] <= 4 < array.shape[-2]:
        return np.array([_grey(page / white_level(array)) for page in array])
    if array.ndim == 1 and array.size > 1:
        return np.array(array, float, ndmin=2)
    if not 2 <= array.ndim <= 4 or not array.size or array.shape[-1] <= 3 < array.shape[-2]:
        raise InputError(
            f"It has shape {array.shape}. Save one image as (rows, columns), a stack as (n, rows, "
            "columns) with colours last if it has them, and points as a table."
        )
    return np.array(array, float, ndmin=3)


def _grey(pixels: Floats) -> Floats:
    """The brightness of (rows, columns, channels) pixels. What is transparent becomes background."""
    channels = pixels.shape[-1]
    grey = pixels[..., :3] @ _LUMA if channels >= 3 else pixels[..., 0]
    if channels not in (2, 4) or (pixels[..., -1] == 1).all():
        return grey
    alpha = pixels[..., -1]
    if np.median(_border(alpha)) > 0.5:
        backdrop = float(np.median(_border(grey)[_border(alpha) > 0.5]))
    else:
        backdrop = float((alpha * grey).sum() < alpha.sum() / 2)
    return backdrop + alpha * (grey - backdrop)
