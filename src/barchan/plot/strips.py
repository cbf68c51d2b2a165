"""Rows of samples on one scale: a strip, a contact sheet or an animation."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from barchan.plot.measures import Samples, new_axes, samples
from barchan.runtime.atomic import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows: TypeAlias = Samples | Mapping[str, Samples] | Mapping[int, Samples]

_PANEL = 1.6  # inches
_MILLISECONDS_PER_FRAME = 80


def strip(rows: Rows, titles: Sequence[str] = (), limits: tuple[float, float] | None = None) -> "Figure":
    """Draw samples side by side, with one colour scale and one window.

    Parameters
    ----------
    rows : list of Measures or stack of images, or a dict of those
        A key that is text names its row.
    titles : list of str, optional
        One for each column.
    limits : (low, high), optional
        The range of the colours; by default from zero to the greatest value.

    Examples
    --------
    >>> path = bc.Wasserstein().geodesic(bc.Measure([[0, 0]]), bc.Measure([[4, 2]]))
    >>> len(bc.plot.strip([path(t) for t in (0, 0.5, 1)]).axes)
    3
    """
    named = _named(rows)
    width = max(map(len, named.values()))
    axes = new_axes(
        len(named), width, figsize=(_PANEL * width + 0.3, _PANEL * len(named) + 0.3), squeeze=False
    )
    used = np.arange(width) < np.array([[len(row)] for row in named.values()])
    samples([sample for row in named.values() for sample in row], list(axes[used]), limits=limits)
    for ax in axes[~used]:
        ax.set_axis_off()
    for name, ax in zip(named, axes[:, 0], strict=True):
        ax.set_ylabel(name if isinstance(name, str) else "", parse_math=False)
    for title, ax in zip(titles, axes[0], strict=False):
        ax.set_title(title, fontsize="medium", parse_math=False)
    return axes[0, 0].figure


def save_animation(
    path: str | os.PathLike[str], rows: Rows, limits: tuple[float, float] | None = None
) -> None:
    """Write a GIF that plays the rows of a `strip` side by side, forwards and back.

    Examples
    --------
    >>> bc.plot.save_animation("turn.gif", [np.eye(8), np.eye(8)[::-1]])  # doctest: +SKIP
    """
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from PIL import Image

    named = _named(rows)
    figure = Figure(figsize=(2 * _PANEL * len(named), 2.1 * _PANEL))
    places = figure.add_gridspec(1, len(named), left=0.02, right=0.98, bottom=0.02, top=0.9, wspace=0.04)
    # Every frame has axes of its own, laid over the others', so that all are drawn to one scale.
    axes = np.array(
        [[figure.add_subplot(places[index]) for _ in row] for index, row in enumerate(named.values())]
    )
    samples([sample for row in named.values() for sample in row], list(axes.flat), limits=limits)
    canvas, frames = FigureCanvasAgg(figure), []
    for shown in range(axes.shape[1]):
        for (row, step), ax in np.ndenumerate(axes):
            ax.set_visible(step == shown)
            if step == shown:
                ax.set_title(list(named)[row], parse_math=False)
        canvas.draw()
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())[..., :3]))
    with atomic_path(path) as draft:
        later = frames[1:] + frames[-2:0:-1]
        frames[0].save(
            draft, "GIF", save_all=True, append_images=later, duration=_MILLISECONDS_PER_FRAME, loop=0
        )


def _named(rows: Rows) -> Mapping[Any, Samples]:
    return rows if isinstance(rows, Mapping) else {"": rows}
