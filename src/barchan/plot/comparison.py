"""The picture that `barchan demo` draws: the truth beside the models' predictions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from scipy.ndimage import zoom

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats

_NIGHT, _BRIGHT, _MUTED = "#0d0f17", "#f4efe6", "#9aa0b4"
# The scale reaches this far below zero, as a share of the peak, so that false negative values show.
_UNDERSHOOT = 0.25
_SMOOTHING = 8


class Panel(NamedTuple):
    """A field, the heading above it, and the figures below it."""

    values: Floats
    heading: str
    headline: str
    detail: str


def comparison(grid: Domain, panels: Sequence[Panel], training: Floats, caption: str) -> Figure:
    """The panels in a row, on the scale of the first, which also outlines the `training` fields.

    The grid is even and 2-D. The first panel's outline is dashed over the others.
    """
    below = mpl.colormaps["Blues_r"](np.linspace(0.45, 0.25, int(256 * _UNDERSHOOT)))
    below[:, :3] *= np.linspace(1, 0, len(below))[:, None] ** 0.7
    colours = ListedColormap(np.vstack([below, mpl.colormaps["magma"](np.arange(256))]))
    truth = panels[0].values
    extent = tuple(grid.points[[0, -1]].T.ravel())
    figure = Figure(figsize=(4 * len(panels), 5.6), dpi=125, facecolor=_NIGHT)
    margins = {"left": 0.02, "right": 0.98, "bottom": 0.24, "top": 0.91, "wspace": 0.03}
    axes = figure.subplots(1, len(panels), gridspec_kw=margins)

    def outline(ax: Axes, values: Floats, level: float, **style: Any) -> None:
        ax.contour(_smooth(values), [level * values.max()], extent=extent, colors=_BRIGHT, **style)

    for ax, panel in zip(axes, panels, strict=True):
        scale = {"vmin": -_UNDERSHOOT * truth.max(), "vmax": truth.max()}
        ax.imshow(_smooth(panel.values), colours, origin="lower", extent=extent, **scale)
        ax.set_axis_off()
        ax.set_title(panel.heading, color=_BRIGHT, size=17, weight="bold", pad=10)
        ax.text(0.5, -0.1, panel.headline, transform=ax.transAxes, ha="center", color=_BRIGHT, size=17)
        ax.text(0.5, -0.17, panel.detail, transform=ax.transAxes, ha="center", color=_MUTED, size=12)
    for values in training:
        outline(axes[0], values, 0.5, linewidths=0.6, alpha=0.22)
    for ax in axes[1:]:
        outline(ax, truth, 0.1, linewidths=0.9, linestyles="dashed", alpha=0.8)
    figure.text(0.5, 0.025, caption, ha="center", color=_MUTED, size=10.5, linespacing=1.5)
    return figure


def _smooth(values: Floats) -> Floats:
    return zoom(values.T, _SMOOTHING)
