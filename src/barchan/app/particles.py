"""Showing clouds of masses, which have no domain. A cloud is an array (n, d + 1) with the masses last."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from barchan.plot.views import Window
from barchan.runtime.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection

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


def draw(ax: "Axes", cloud: Floats, window: Window) -> "PathCollection":
    """A disc for each mass, whose area and colour follow it."""
    cloud = cloud[cloud[:, -1].argsort()]
    masses, (across, up) = cloud[:, -1], column_names(cloud.shape[1] - 1)[:2]
    areas = np.clip(12_000 / len(masses), 6, 300) * masses / (masses.max() or 1)
    ax.set(xlim=(window.left, window.right), ylim=(window.bottom, window.top), xlabel=across, ylabel=up)
    ax.set_box_aspect(window.height / window.width)
    return ax.scatter(cloud[:, 0], cloud[:, 1], areas, masses, edgecolors="#8888", linewidths=0.5)
