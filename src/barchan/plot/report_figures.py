"""The figures of the score report. Each is drawn for a width, so that its text is as large on a phone."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter

from barchan.geometry import Domain
from barchan.plot.fields import colour_scale, field, is_signed, node_scalars, value_range
from barchan.plot.scene import scene_of
from barchan.plot.views import View
from barchan.runtime.arrays import Booleans, Floats
from barchan.runtime.display import percent

# In inches. A phone of 390 px shows the first, and A4 paper the second, at over four fifths of its size.
NARROW, WIDE = 3.8, 8.6
_OURS, _RIVAL, _INK = "#c9533f", "#8a84a0", "#26212b"

Drawing = Callable[[float], Figure]
Panel = tuple[Domain, Floats]


def _chart(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    ax = figure.subplots()
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="#eee9e0")
    ax.set_axisbelow(True)
    return figure, ax


def _mark(ax: Axes, x: Floats, y: Floats, extrapolated: Booleans, label: str, size: float) -> None:
    """A dot for each snapshot, and a dark triangle for one that is extrapolated."""
    for chosen, marker, colour, name in (
        (~extrapolated, "o", _OURS, label),
        (extrapolated, "^", _INK, "Extrapolated"),
    ):
        if chosen.any():
            ax.plot(
                x[chosen],
                y[chosen],
                marker,
                color=colour,
                label=name,
                markersize=size,
                zorder=3,
                clip_on=False,
            )


def _marker_size(width: float, count: int) -> float:
    return 6 if count <= 9 * width else 3.5


def _by_snapshot(width: float, values: Floats, extrapolated: Booleans, label: str) -> tuple[Figure, Axes]:
    figure, ax = _chart(width, 2.7)
    _mark(ax, np.arange(len(values)) + 1.0, values, extrapolated, label, _marker_size(width, len(values)))
    ax.set_xlabel("Snapshot")
    ax.xaxis.set_major_locator(MaxNLocator(int(2 * width), steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    return figure, ax


def _legend(figure: Figure) -> Figure:
    figure.legend(
        loc="outside upper right",
        ncols=3,
        frameon=False,
        handletextpad=0.3,
        columnspacing=0.8,
        handlelength=1.4,
    )
    return figure


def errors(ours: Floats, pod: Floats | None, extrapolated: Booleans) -> Drawing:
    """Each snapshot's error, joined to POD's."""

    def draw(width: float) -> Figure:
        figure, ax = _by_snapshot(width, ours, extrapolated, "This model")
        both = ours if pod is None else np.append(ours, pod)
        if pod is not None:
            numbers, size = np.arange(1, len(ours) + 1), _marker_size(width, len(ours))
            ax.vlines(numbers, ours, pod, color="#ddd4c6", zorder=1)
            ax.plot(numbers, pod, "s", color=_RIVAL, markersize=size, markerfacecolor="white", label="POD")
        if both.min() > 0 and both.max() > 20 * np.median(ours):
            ax.set_yscale("log")
            ax.yaxis.set_minor_formatter(NullFormatter())
        else:
            ax.set_ylim(0, None)
        ax.set_ylabel("Error")
        ax.yaxis.set_major_formatter(lambda fraction, _: percent(fraction))
        return _legend(figure)

    return draw


def coverages(covered: Floats, level: float, extrapolated: Booleans) -> Drawing:
    """How much of each snapshot the band of nominal `level` holds."""

    def draw(width: float) -> Figure:
        figure, ax = _by_snapshot(width, covered, extrapolated, "Measured")
        ax.axhline(level, linestyle="--", color=_RIVAL, label="Ideal")
        ax.set(ylabel="Inside the band", ylim=(0, 1))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        return _legend(figure)

    return draw


def calibration(levels: Floats, covered: Floats) -> Drawing:
    """How much of the truth each nominal band holds."""

    def draw(width: float) -> Figure:
        figure, ax = _chart(width, 2.9)
        ax.plot(levels, covered, "o-", color=_OURS, label="Measured", clip_on=False)
        ax.plot([0, 1], [0, 1], "--", color=_RIVAL, label="Ideal", zorder=1)
        ax.set(xlabel="Nominal band", ylabel="Inside the band", xlim=(0, 1), ylim=(0, 1), box_aspect=0.7)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        ax.legend(frameon=False, loc="lower right")
        return figure

    return draw


def parity(true: Floats, predicted: Floats, reach: Floats, extrapolated: Booleans) -> Drawing:
    """A scalar's predictions, with their error bars, against its true values."""

    def draw(width: float) -> Figure:
        figure, ax = _chart(width, 3.4)
        ax.vlines(true, predicted - reach, predicted + reach, color=_OURS)
        _mark(ax, true, predicted, extrapolated, "Snapshots", _marker_size(width, len(true)))
        ax.axline((true[0], true[0]), slope=1, linestyle="--", color=_RIVAL, label="Ideal", zorder=1)
        ax.set(xlabel="True", ylabel="Predicted", box_aspect=0.8)
        ax.locator_params(nbins=4)
        ax.legend(frameon=False, loc="best")
        return figure

    return draw


def comparison(truth: Panel, prediction: Panel, difference: Panel) -> Drawing:
    """The truth, the prediction on the same scale, and their difference, each given with its domain."""
    draw = _curves if scene_of(truth[0]).kind == "curve" else _pictures
    return partial(draw, truth, prediction, difference)


def _curves(truth: Panel, prediction: Panel, difference: Panel, width: float) -> Figure:
    stacked = width < WIDE
    figure = Figure((width, 4.8 if stacked else 3), layout="constrained")
    both, apart = figure.subplots(*((2, 1) if stacked else (1, 2)))
    for ax, panel, colour in ((both, truth, _INK), (both, prediction, _OURS), (apart, difference, _RIVAL)):
        field(*panel, ax).lines[-1].set_color(colour)
    both.lines[-1].set_linestyle("--")
    both.legend(["Truth", "Prediction"], frameon=False)
    both.set_title("Truth and prediction", loc="left", fontsize=11)
    apart.set_title("Difference", loc="right", fontsize=11)
    return figure


def _pictures(truth: Panel, prediction: Panel, difference: Panel, width: float) -> Figure:
    """A volume is cut at the feature."""
    scene = scene_of(truth[0])
    true, predicted, apart = (node_scalars(*panel) for panel in (truth, prediction, difference))
    view, cut = scene.aimed(View(), true), ""
    if scene.kind == "volume":
        axis, position = view.cut(scene.box)
        # The predicted shape may stop short of the true one's feature.
        position = float(np.clip(position, *scene_of(prediction[0]).box[:, axis]))
        view, cut = View(axis, position), f" at {scene.axis_names[axis]} = {position:.4g}"
    aspect = scene.raster(view).window.aspect
    stacked = width < WIDE or aspect > 2.2
    # Beside a long picture on a phone there is no room for a colour bar, so it goes beneath.
    beneath = width < WIDE and aspect > 2
    # Labels and a colour bar take about so many inches from a panel's width, and a title from its height.
    margin = 0.75 if beneath else 1.4
    height = min(((width if stacked else width / 3 + 0.45) - margin) / aspect, 2.6 if stacked else 5)
    size = width, (3 if stacked else 1) * (height + 0.45) + (1.2 if beneath else 0.5)
    figure = Figure(size, layout="constrained")
    panels = figure.subplots(*((3, 1) if stacked else (1, 3)), sharex=True, sharey=True)

    shared = colour_scale(scene, *value_range(np.append(true, predicted)), is_signed(*value_range(true)))
    own = colour_scale(scene, *value_range(apart), signed=truth[1].size == true.size)
    contents = {"Truth": (truth, shared), "Prediction": (prediction, shared), "Difference": (difference, own)}
    for ax, (title, (panel, (cmap, limits))) in zip(panels, contents.items(), strict=True):
        field(*panel, ax, view=view, cmap=cmap, limits=limits, colorbar=not beneath)
        ax.set_title(title + cut, loc="left", fontsize=11, parse_math=False)
        ax.set_facecolor("#d9d2c5")  # Walls must differ from a difference of zero.
        ax.label_outer()
        if beneath and title != "Truth":
            figure.colorbar(
                ax.images[0], ax=ax, location="bottom", ticks=MaxNLocator(3), fraction=0.5, aspect=30
            )
    return figure
