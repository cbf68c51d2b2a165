"""The picture that `barchan demo` draws: the truth beside the models' predictions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap
from matplotlib.figure import Figure
from scipy.ndimage import zoom

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats

_BACKGROUND, _BRIGHT, _MUTED = "#14151f", "#f4efe6", "#a3a8ba"
_EMPTY = "#000004"
_ERRORS = LinearSegmentedColormap.from_list("errors", ["#c9f2ff", "#2a7fc4", _EMPTY, "#cf4446", "#fde3a7"])
_SMOOTHING = 8
# A panel's height, so that square panels fill the figure.
_PANEL_INCHES = 3.25


class Panel(NamedTuple):
    """A field, the heading above it, and the figures below it."""

    values: Floats
    heading: str
    headline: str
    detail: str


def comparison(grid: Domain, panels: Sequence[Panel], training: Floats, caption: str) -> Figure:
    """The truth and the predictions in a row; below them, the training fields' outlines and the errors.

    The grid is even and 2-D, and each panel is cropped to the part of it that its fields reach.
    """
    (x0, y0), (x1, y1) = grid.points[[0, -1]]
    truth, extent = panels[0].values, (x0, x1, y0, y1)
    window = _window(grid, np.array([panel.values for panel in panels]))
    figure = Figure(figsize=(_PANEL_INCHES * len(panels), 8.0), dpi=110, facecolor=_BACKGROUND)
    margins = {"left": 0.02, "right": 0.98, "bottom": 0.165, "top": 0.935, "wspace": 0.02, "hspace": 0.025}
    above, below = figure.subplots(2, len(panels), gridspec_kw=margins)
    reach = max(abs(panel.values - truth).max() for panel in panels)

    def draw(ax: Axes, values: Floats, colours: Colormap | str, low: float, high: float) -> None:
        ax.imshow(_smooth(values), colours, vmin=low, vmax=high, origin="lower", extent=extent)
        ax.set(**window)
        ax.set(facecolor=_EMPTY, xticks=[], yticks=[])

    for upper, lower, panel in zip(above, below, panels, strict=True):
        draw(upper, panel.values, "magma", 0, truth.max())
        draw(lower, panel.values - truth, _ERRORS, -reach, reach)
        upper.set_title(panel.heading, color=_BRIGHT, size=18, weight="bold", pad=10)
        label = "training runs" if lower is below[0] else f"{panel.heading} \N{MINUS SIGN} truth"
        lower.text(0.03, 0.92, label, transform=lower.transAxes, color=_MUTED, size=11)
        lower.text(0.5, -0.14, panel.headline, transform=lower.transAxes, ha="center", color=_BRIGHT, size=18)
        lower.text(0.5, -0.24, panel.detail, transform=lower.transAxes, ha="center", color=_MUTED, size=11.5)
    for values in training:
        style = {"colors": "#f1a14b", "linewidths": 0.8, "alpha": 0.6}
        below[0].contour(_smooth(values), [values.max() / 2], extent=extent, **style)
    below[0].set(**_window(grid, training))
    figure.text(0.5, 0.022, caption, ha="center", color=_MUTED, size=10.5)
    return figure


def _window(grid: Domain, fields: Floats) -> dict[str, Any]:
    """The limits of a square, with a margin, round the nodes that the fields reach."""
    reached = grid.points[(fields > 0.1 * fields.max(axis=(1, 2), keepdims=True)).any(axis=0).ravel()]
    (x, y), half = (reached.min(axis=0) + reached.max(axis=0)) / 2, 0.6 * np.ptp(reached, axis=0).max()
    return {"xlim": (x - half, x + half), "ylim": (y - half, y + half)}


def _smooth(values: Floats) -> Floats:
    return zoom(values.T, _SMOOTHING)
