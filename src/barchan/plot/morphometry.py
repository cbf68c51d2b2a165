"""The figures of transport-based morphometry: scores, barycentres and modes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain, Grid, Measure
from barchan.geometry.collection import as_measures, linear_mean
from barchan.geometry.measure import merge
from barchan.geometry.pooling import pooled
from barchan.geometry.signed import Sample, SignedMeasure, magnitude
from barchan.plot.measures import is_pixels, new_axes, sample, samples
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from barchan.embedding import LinearEmbedding, TangentPCA
    from barchan.spaces import Space, Tangent

_PANEL = 1.7  # inches
_ARROWS_PER_SIDE = 20
_MOST_MODES = 6
# Small, so that the spread of the samples decides only between axes along which a mode hardly moves.
_SPREAD_WEIGHT = 0.05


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
    *,
    names: Sequence[str] | None = None,
) -> "Figure":
    """Draw each mode as a row: its velocity, red where mass grows and blue where it shrinks, then its walk.

    Above two dimensions, each row shows the two axes along which its mode moves most, and names them.

    Parameters
    ----------
    pca : TangentPCA
        Fitted.
    directions : list, optional
        Modes' indices or other directions, as `TangentPCA.walk` takes them; by default the first six modes.
    steps : list of float
        Where to draw the samples, in standard deviations.
    names : list of str, optional
        The names of the samples' axes; by default x1, x2 and so on.

    Examples
    --------
    >>> pca = bc.TangentPCA().fit(bc.datasets.ellipses(3, size=16)[0])
    >>> len(bc.plot.modes(pca).axes)
    12
    """
    directions = range(min(len(pca.components_), _MOST_MODES)) if directions is None else directions
    embedding, shape = pca.embedding_, (len(directions), 1 + len(steps))
    rows = new_axes(
        *shape,
        figsize=(_PANEL * shape[1] + 0.3, (_PANEL + 0.2 * (embedding.reference_.ndim > 2)) * shape[0] + 0.3),
        squeeze=False,
    )
    for direction, (first, *others) in zip(directions, rows, strict=True):
        reference, tangent = _motion(embedding, pca.stride(direction))
        plane = _plane_of(reference, tangent)
        walk = [_seen_on(plane, each, embedding.domain_) for each in pca.walk(direction, steps)]
        samples(walk, others, _grid_on(plane, embedding.domain_))
        _draw_motion(first, reference, tangent, plane, others[0])
        if reference.ndim > 2:
            labels = [names[axis] if names else f"x{axis + 1}" for axis in plane]
            across, up = labels[::-1] if is_pixels(_grid_on(plane, embedding.domain_)) else labels
            others[0].set_ylabel(up, parse_math=False)
            for ax in first, *others:
                ax.set_xlabel(across, parse_math=False)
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


def _motion(embedding: "LinearEmbedding", vector: Floats) -> tuple[Measure, "Tangent"]:
    """The reference and a vector's tangent there; for signed samples, those of both parts together."""
    from barchan.spaces import Tangent

    if embedding.negative_reference_ is None:
        return embedding.reference_, embedding.tangent(vector)
    parts = [embedding.tangent(vector, negative) for negative in (False, True)]
    both = Tangent(np.vstack([part.velocity for part in parts]), np.hstack([part.growth for part in parts]))
    return merge([embedding.reference_, embedding.negative_reference_]), both


def _plane_of(reference: Measure, tangent: "Tangent") -> list[int]:
    """The two axes, in order, along which a mode moves most, or else along which the samples spread most."""
    spread = (
        np.cov(reference.points.T, aweights=reference.masses, ddof=0).reshape(reference.ndim, -1).diagonal()
    )
    motion = reference.masses @ tangent.velocity**2
    scores = motion / (motion.sum() or 1) + _SPREAD_WEIGHT * spread / (spread.sum() or 1)
    return sorted(np.argsort(-scores, kind="stable")[:2].tolist())


def _grid_on(plane: list[int], domain: Domain | None) -> Domain | None:
    """The domain on which `_seen_on` draws. A solid mesh is drawn as a cloud."""
    if domain is None or domain.ndim <= 2:
        return domain
    return Grid(*(domain.axes[axis] for axis in plane)) if isinstance(domain, Grid) else None


def _seen_on(plane: list[int], each: Sample | Floats, domain: Domain | None) -> Sample | Floats:
    """A sample above two dimensions, projected onto two axes."""
    if domain is not None and domain.ndim <= 2:
        return each
    if isinstance(domain, Grid):
        (hidden,) = {0, 1, 2} - set(plane)
        density = each.to_field(domain) if isinstance(each, Sample) else each.reshape(domain.shape)
        return np.moveaxis(density, hidden, -1) @ np.abs(np.diff(domain.edges[hidden]))
    cloud = magnitude(each if isinstance(each, Sample) else SignedMeasure.from_field(each, domain))
    return Measure(cloud.points[:, plane], cloud.masses)


def _draw_motion(
    ax: "Axes", reference: Measure, tangent: "Tangent", plane: list[int], beside: "Axes"
) -> None:
    """Arrows in the window of the picture beside them; on a line, velocity against position."""
    (left, right), (bottom, top) = beside.get_xlim(), beside.get_ylim()
    span = max(abs(right - left), abs(top - bottom)) if reference.ndim > 1 else abs(right - left)
    points, velocity, growth, masses = _pooled(reference, tangent, plane, span / _ARROWS_PER_SIDE)
    reach = np.abs(growth[masses > 0.05 * masses.max()]).max() or 1.0
    colours: dict[str, Any] = {"cmap": "coolwarm", "clim": (-reach, reach)}
    ax.set(xticks=[], yticks=[], xlim=beside.get_xlim(), facecolor="0.15")
    if reference.ndim == 1:
        ax.axhline(0, color="0.5", linewidth=0.5)
        ax.scatter(points[:, 0], velocity[:, 0], s=12, c=growth, **colours)
        return
    order = [1, 0] if is_pixels(_grid_on(plane, reference.domain)) else [0, 1]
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


def _pooled(
    reference: Measure, tangent: "Tangent", plane: list[int], side: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """Points, velocity, growth and mass, pooled in squares of this side on the axes of `plane`."""
    live = reference.masses > 0
    points, masses = reference.points[live][:, plane], reference.masses[live]
    boxes = np.unique((points - points.min(axis=0)) // side, axis=0, return_inverse=True)[1].ravel()
    totals, means = pooled(
        boxes, masses, np.c_[points, tangent.velocity[live][:, plane], tangent.growth[live]]
    )
    places, velocity = np.split(means[:, :-1], 2, axis=1)
    return places, velocity, means[:, -1], totals
