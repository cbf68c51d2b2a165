"""The figures of transport-based morphometry: scores, barycentres and modes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain, Measure
from barchan.geometry.collection import as_measures, linear_mean
from barchan.geometry.pooling import pooled
from barchan.plot.measures import is_pixels, new_axes, sample, samples
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from barchan.embedding import TangentPCA
    from barchan.spaces import Space, Tangent

_PANEL = 1.7  # inches
_ARROWS_PER_SIDE = 20
_MOST_MODES = 6


def scores(
    values: ArrayLike,
    labels: ArrayLike | None = None,
    ax: "Axes | None" = None,
    *,
    pca: "TangentPCA | None" = None,
    title: str | None = None,
) -> "Axes":
    """Scatter the samples by their first two scores.

    Parameters
    ----------
    values : array of shape (k, n_components)
        From `TangentPCA.transform`. A single score is drawn against the samples' order.
    labels : array of shape (k,), optional
        Classes get a legend, and floating-point numbers a colour bar.
    ax : Matplotlib axes, optional
    pca : TangentPCA, optional
        Adds each mode's share of the variance to its axis.
    title : str, optional
        What the labels are, for the legend or colour bar.

    Examples
    --------
    >>> bc.plot.scores([[0, 1], [1, 0]], ["W", "QCD"]).get_xlabel()
    'mode 1'
    """
    points = finite_array(values, "scores")
    tags = np.zeros(points.shape[:1], int) if labels is None else np.asarray(labels)
    if points.ndim != 2 or tags.shape != points.shape[:1]:
        raise InputError(f"Give (k, n) scores and k labels, not shapes {points.shape} and {tags.shape}.")
    ax = ax or new_axes()
    several = points.shape[1] > 1
    x, y = points.T[:2] if several else (points[:, 0], np.arange(len(points)))
    ax.set(xlabel=_mode_name(0, pca), ylabel=_mode_name(1, pca) if several else "sample")
    style: dict[str, Any] = {"s": np.clip(6000 / len(points), 3, 30), "linewidths": 0, "alpha": 0.8}
    if tags.dtype.kind == "f":
        ax.figure.colorbar(ax.scatter(x, y, c=tags, **style), ax=ax).set_label(title or "", parse_math=False)
        return ax
    classes = np.unique(tags)
    dots = [ax.scatter(x[tags == name], y[tags == name], **style) for name in classes]
    if labels is not None:
        legend = ax.legend(dots, list(map(str, classes)), title=title, markerscale=(30 / style["s"]) ** 0.5)
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
    return ax


def barycenters(
    measures: Sequence[Measure] | ArrayLike,
    spaces: Sequence["Space"],
    weights: ArrayLike | None = None,
    *,
    domain: Domain | None = None,
    n_jobs: int | None = -1,
) -> "Figure":
    """Draw the plain mean of a collection beside its barycentre in each space.

    Parameters
    ----------
    measures : list of Measures, or a stack of images
    spaces : list of Wasserstein or HellingerKantorovich
    weights : array of shape (k,), optional
    domain : Grid or Mesh, optional
        Where the images live, or where to draw the measures.
    n_jobs : int, default -1

    Examples
    --------
    >>> figure = bc.plot.barycenters([np.eye(5), np.eye(5)[::-1]], [bc.Wasserstein()])
    >>> [ax.get_title() for ax in figure.axes]
    ['mean', 'W2']
    """
    from barchan.spaces.checks import checked_weights

    measures = as_measures(measures, domain)
    shares = checked_weights(weights, len(measures))
    centres = [linear_mean(measures, shares)]
    centres += [space.barycenter(measures, shares, n_jobs=n_jobs) for space in spaces]
    axes = new_axes(1, len(centres), figsize=(1.5 * _PANEL * len(centres), 1.7 * _PANEL), squeeze=False)[0]
    titles = ["mean", *("W2" if space.balanced else f"HK, κ = {space.kappa:g}" for space in spaces)]
    for centre, ax, title in zip(centres, axes, titles, strict=True):
        if ax is not axes[0]:
            ax.sharex(axes[0])
            if centre.ndim > 1:
                ax.sharey(axes[0])
        sample(centre, ax, domain=domain).set_title(title)
    return axes[0].figure


def modes(
    pca: "TangentPCA",
    directions: Sequence[int | Floats] | None = None,
    steps: Sequence[float] = (-1, -0.5, 0, 0.5, 1),
) -> "Figure":
    """Draw each mode as a row: its velocity, red where mass grows and blue where it shrinks, then its walk.

    Parameters
    ----------
    pca : TangentPCA
        Fitted.
    directions : list, optional
        Modes' indices or other directions, as `TangentPCA.walk` takes them; by default the first six modes.
    steps : list of float
        Where to draw the samples, in standard deviations.

    Examples
    --------
    >>> pca = bc.TangentPCA().fit(bc.datasets.ellipses(3, size=16)[0])
    >>> len(bc.plot.modes(pca).axes)
    12
    """
    directions = range(min(len(pca.components_), _MOST_MODES)) if directions is None else directions
    embedding, shape = pca.embedding_, (len(directions), 1 + len(steps))
    rows = new_axes(*shape, figsize=(_PANEL * shape[1] + 0.3, _PANEL * shape[0] + 0.3), squeeze=False)
    for direction, (first, *others) in zip(directions, rows, strict=True):
        walk = pca.walk(direction, steps)
        samples(walk, others, embedding.domain_)
        _draw_motion(first, embedding.reference_, embedding.tangent(pca.stride(direction)), others[0])
        first.set_ylabel("direction" if np.ndim(direction) else _mode_name(int(direction), pca))
    for ax, title in zip(
        rows[0],
        ["motion", *(f"{step:+g} \N{GREEK SMALL LETTER SIGMA}" if step else "mean" for step in steps)],
        strict=True,
    ):
        ax.set_title(title)
    return rows[0, 0].figure


def _mode_name(index: int, pca: "TangentPCA | None") -> str:
    return f"mode {index + 1}" + ("" if pca is None else f" ({pca.explained_variance_ratio_[index]:.0%})")


def _draw_motion(ax: "Axes", reference: Measure, tangent: "Tangent", beside: "Axes") -> None:
    """Arrows in the window of the picture beside them; on a line, velocity against position."""
    (left, right), (bottom, top) = beside.get_xlim(), beside.get_ylim()
    span = max(abs(right - left), abs(top - bottom)) if reference.ndim > 1 else abs(right - left)
    points, velocity, growth, masses = _pooled(reference, tangent, span / _ARROWS_PER_SIDE)
    reach = np.abs(growth[masses > 0.05 * masses.max()]).max() or 1.0
    colours: dict[str, Any] = {"cmap": "coolwarm", "clim": (-reach, reach)}
    ax.set(xticks=[], yticks=[], xlim=beside.get_xlim(), facecolor="0.15")
    if reference.ndim == 1:
        ax.axhline(0, color="0.5", linewidth=0.5)
        ax.scatter(points[:, 0], velocity[:, 0], s=12, c=growth, **colours)
        return
    order = [1, 0] if is_pixels(reference.domain) else [0, 1]
    ax.set(ylim=(bottom, top), box_aspect=beside.get_box_aspect() or abs((top - bottom) / (right - left)))
    weight = np.sqrt(masses / masses.max())
    x, y = points.T[order]
    ax.scatter(x, y, s=8 * weight, c=growth, linewidths=0, **colours)
    # The typical arrow spans about one square, whatever the size of the mode.
    scale = _ARROWS_PER_SIDE * np.sqrt(np.average(np.sum(velocity**2, axis=1), weights=masses)) / span or 1.0
    arrows = (x, y, *velocity.T[order], growth)
    ax.quiver(
        *arrows,
        angles="xy",
        scale_units="xy",
        scale=scale,
        width=0.008,
        alpha=weight.clip(max=0.5) * 2,
        **colours,
    )


def _pooled(reference: Measure, tangent: "Tangent", side: float) -> tuple[Floats, Floats, Floats, Floats]:
    """Points, velocity, growth and mass, pooled in squares of this side in the first two axes."""
    live = reference.masses > 0
    points, masses = reference.points[live, :2], reference.masses[live]
    boxes = np.unique((points - points.min(axis=0)) // side, axis=0, return_inverse=True)[1].ravel()
    totals, means = pooled(boxes, masses, np.c_[points, tangent.velocity[live, :2], tangent.growth[live]])
    places, velocity = np.split(means[:, :-1], 2, axis=1)
    return places, velocity, means[:, -1], totals
