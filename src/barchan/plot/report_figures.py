"""The figures of the score report."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter

from barchan.geometry import Domain
from barchan.plot.fields import colour_scale, field, is_signed, node_scalars, value_range
from barchan.plot.raster import scene_of
from barchan.plot.views import View
from barchan.runtime.arrays import Floats
from barchan.runtime.display import percent

_WIDTH = 10
_OURS, _RIVAL, _INK = "#c9533f", "#8a84a0", "#26212b"


def _chart(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    ax = figure.subplots()
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="#eee9e0")
    ax.set_axisbelow(True)
    return figure, ax


def errors(ours: Floats, pod: Floats) -> Figure:
    """Each snapshot's error, joined to POD's."""
    figure, ax = _chart(_WIDTH, 2.9)
    numbers, size = np.arange(1, len(ours) + 1), 6 if len(ours) <= 80 else 3
    ax.vlines(numbers, ours, pod, color="#ddd4c6", zorder=1)
    ax.plot(numbers, ours, "o", color=_OURS, markersize=size, label="This model", zorder=3, clip_on=False)
    ax.plot(numbers, pod, "s", color=_RIVAL, markersize=size, markerfacecolor="white", label="POD")
    ax.set(xlabel="Snapshot", ylabel="Relative L2 error")
    if min(ours.min(), pod.min()) > 0 and pod.max() > 20 * np.median(ours):
        ax.set_yscale("log")
        ax.yaxis.set_minor_formatter(NullFormatter())
    else:
        ax.set_ylim(0, None)
    ax.xaxis.set_major_locator(MaxNLocator(20, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(lambda fraction, _: percent(fraction))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    return figure


def coverage(levels: Floats, covered: Floats) -> Figure:
    """How much of the truth each nominal band holds."""
    figure, ax = _chart(5, 3.2)
    ax.plot(levels, covered, "o-", color=_OURS, label="Measured", clip_on=False)
    ax.plot([0, 1], [0, 1], "--", color=_RIVAL, label="Ideal", zorder=1)
    ax.set(xlabel="Nominal band", ylabel="True values inside it", xlim=(0, 1), ylim=(0, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="lower right")
    return figure


def comparison(domain: Domain, true: Floats, predicted: Floats) -> Figure:
    """The truth, the prediction on the same scale, and their difference. A volume is cut at the feature."""
    scene = scene_of(domain)
    truth, prediction, difference = (
        node_scalars(domain, part) for part in (true, predicted, predicted - true)
    )
    figure = Figure((_WIDTH, 3), layout="constrained")
    if scene.kind == "curve":
        both, apart = figure.subplots(1, 2)
        for ax, values, colour in (
            (both, true, _INK),
            (both, predicted, _OURS),
            (apart, predicted - true, _RIVAL),
        ):
            field(domain, values, ax).lines[-1].set_color(colour)
        both.lines[-1].set_linestyle("--")
        both.legend(["Truth", "Prediction"], frameon=False)
        both.set_title("Truth and prediction")
        apart.set_title("Difference")
        return figure

    view = scene.aimed(View(), truth)
    cut = ""
    if scene.kind == "volume":
        axis, position = view.cut(scene.points)
        view, cut = View(axis, position), f" at {scene.axis_names[axis]} = {position:.4g}"
    window = scene.raster(view).window
    aspect = window.width / window.height
    stacked = aspect > 2.2
    figure.set_figheight(3 * (0.85 * _WIDTH / aspect + 0.5) if stacked else min(2.3 / aspect, 5) + 0.9)
    panels = figure.subplots(*((3, 1) if stacked else (1, 3)), sharex=True, sharey=True)

    shared = colour_scale(scene, *value_range(np.append(truth, prediction)), is_signed(*value_range(truth)))
    apart_scale = colour_scale(scene, *value_range(difference), signed=true.size == truth.size)
    contents = {
        "Truth": (true, shared),
        "Prediction": (predicted, shared),
        "Difference": (predicted - true, apart_scale),
    }
    for ax, (title, (values, (cmap, limits))) in zip(panels, contents.items(), strict=True):
        field(domain, values, ax, view=view, cmap=cmap, limits=limits)
        ax.set_title(title + cut, loc="left", fontsize=11, parse_math=False)
        ax.set_facecolor("#d9d2c5")  # Walls must differ from a difference of zero.
        ax.label_outer()
    return figure
