"""The picture that `barchan demo` draws: the truth beside the models' predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from barchan.geometry import Domain
from barchan.plot.fields import field
from barchan.runtime.arrays import Floats

_NIGHT, _BRIGHT, _MUTED = "#0d0f17", "#f4efe6", "#9aa0b4"
# The scale reaches this far below zero, as a share of the peak, so that false negative values show.
_UNDERSHOOT = 0.25


class Panel(NamedTuple):
    """A field, the heading above it, and the figures below it."""

    values: Floats
    heading: str
    headline: str
    detail: str


def comparison(domain: Domain, panels: Sequence[Panel], caption: str) -> Figure:
    """The panels in a row, on the colour scale of the first."""
    below = mpl.colormaps["Blues_r"](np.linspace(0.55, 0.2, int(256 * _UNDERSHOOT)))
    below[:, :3] *= np.linspace(1, 0, len(below))[:, None]
    colours = ListedColormap(np.vstack([below, mpl.colormaps["magma"](np.arange(256))]))
    peak = float(panels[0].values.max())
    figure = Figure(figsize=(4 * len(panels), 5.5), dpi=125, facecolor=_NIGHT)
    axes = figure.subplots(
        1, len(panels), gridspec_kw={"left": 0.02, "right": 0.98, "bottom": 0.22, "top": 0.91, "wspace": 0.03}
    )
    for ax, panel in zip(axes, panels, strict=True):
        field(domain, panel.values, ax, limits=(-_UNDERSHOOT * peak, peak), colorbar=False)
        ax.images[0].set(cmap=colours, interpolation="bicubic")
        ax.set_axis_off()
        ax.set_title(panel.heading, color=_BRIGHT, size=17, weight="bold", pad=10)
        ax.text(0.5, -0.09, panel.headline, transform=ax.transAxes, ha="center", color=_BRIGHT, size=15)
        ax.text(0.5, -0.16, panel.detail, transform=ax.transAxes, ha="center", color=_MUTED, size=12)
    figure.text(0.5, 0.035, caption, ha="center", color=_MUTED, size=10.5)
    return figure
