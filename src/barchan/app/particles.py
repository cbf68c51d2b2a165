"""Showing clouds of masses, which have no domain. A cloud is an array (n, d + 1) with the masses last."""

from dataclasses import replace

import numpy as np

from barchan.plot.views import Window
from barchan.runtime.arrays import Floats

_MARGIN = 0.06


def window_around(cloud: Floats) -> Window:
    """A window on the first two columns: on a line, those are the position and the mass."""
    low, high = cloud[:, :2].min(axis=0), cloud[:, :2].max(axis=0)
    on_line = cloud.shape[1] == 2
    spans = high - low if on_line else np.maximum(high - low, (high - low).max() / 2)
    margin = ((1 + 2 * _MARGIN) * np.where(spans > 0, spans, 1) - (high - low)) / 2
    corners = np.array([low - margin, high + margin])
    window = Window.around(corners, 1_000_000)
    return replace(window, width=1600, height=1000) if on_line else window


def column_names(ndim: int) -> list[str]:
    """What a table calls the columns of a cloud."""
    return [*("xyz"[:ndim] if ndim <= 3 else (f"x{axis + 1}" for axis in range(ndim))), "mass"]


def places(cloud: Floats, window: Window) -> Floats:
    """(2, n) how far across and down the window each mass lies, as fractions."""
    return ((window.to_pixels(cloud[:, :2]) + 0.5) / [window.width, window.height]).T
