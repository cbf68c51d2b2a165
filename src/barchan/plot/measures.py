"""Drawing images and measures, alone or side by side."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain, Grid, Measure
from barchan.geometry.signed import Sample
from barchan.plot.fields import DIVERGING, SEQUENTIAL, field
from barchan.runtime.arrays import Floats, finite_array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Samples: TypeAlias = Sequence[Sample | ArrayLike] | Floats

_LARGE_DOT = 60  # in square points
_SHOWN_MASS = 0.97


def sample(
    sample: Sample | ArrayLike,
    ax: "Axes | None" = None,
    *,
    domain: Domain | None = None,
    limits: tuple[float, float] | None = None,
) -> "Axes":
    """Draw an image or a Measure, without ticks.

    Pixels are drawn with rows downwards, a volume as its sum along the last axis, and a point cloud as dots
    with areas in proportion to mass, in its first two coordinates.

    Parameters
    ----------
    sample : Measure or array
    ax : Matplotlib axes, optional
        By default those of a new figure.
    domain : Grid or Mesh, optional
        By default the Measure's own, or pixels for an array.
    limits : (low, high), optional
        The range of the colours; for a cloud, `high` is the mass of a large dot. By default it runs from zero
        to the value below which 97% of the mass lies, or as far to both sides if there are negative values.

    Examples
    --------
    >>> len(bc.plot.sample(np.eye(8)).images)
    1
    """
    ax = ax or new_axes()
    domain, values = drawable(sample, domain)
    limits = limits or _limits(values)
    if is_pixels(domain):
        ax.imshow(values, DIVERGING if limits[0] < 0 else SEQUENTIAL, clim=limits)
    elif domain is not None:
        # A curve must not be cut off.
        field(domain, values, ax, limits=None if domain.ndim == 1 else limits, colorbar=False)
    elif isinstance(sample, Measure) and sample.ndim == 1:
        ax.vlines(sample.points[:, 0], 0, values)
    elif isinstance(sample, Measure):
        areas = _LARGE_DOT * values / (limits[1] or 1.0)
        ax.scatter(sample.points[:, 0], sample.points[:, 1], s=areas, alpha=0.7, linewidths=0)
        ax.set_aspect("equal")
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    return ax


def samples(
    row: Samples,
    axes: Sequence["Axes"],
    domain: Domain | None = None,
    limits: tuple[float, float] | None = None,
) -> None:
    """Draw images or Measures on one axes each, with one colour scale and one window.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> bc.plot.samples([np.eye(4), np.ones((4, 4))], Figure().subplots(1, 2))
    """
    limits = limits or _limits(np.concatenate([drawable(each, domain)[1].ravel() for each in row]))
    for each, ax in zip(row, axes, strict=True):
        if ax is not axes[0]:
            ax.sharex(axes[0])
            ax.sharey(axes[0])
        sample(each, ax, domain=domain, limits=limits)


def _limits(values: Floats) -> tuple[float, float]:
    """The ends of a colour scale. A few bright pixels, such as a fold's, must not dim the rest."""
    sizes = np.abs(values)
    peak = (
        float(np.quantile(sizes, _SHOWN_MASS, weights=sizes, method="inverted_cdf")) if sizes.any() else 1.0
    )
    return (-peak if (values < 0).any() else 0.0, peak)


def drawable(sample: Sample | ArrayLike, domain: Domain | None) -> tuple[Domain | None, Floats]:
    """The domain and the field to draw, or None and the masses of a cloud."""
    if isinstance(sample, Sample):
        if (domain := domain or sample.domain) is None and isinstance(sample, Measure):
            return None, sample.masses
        values = sample.to_field(domain)
    else:
        values = finite_array(sample, "the image")
        domain = domain or Grid.of_pixels(values.shape)
        values = values.reshape(domain.shape) if values.shape == domain.volumes.shape else values
    if isinstance(domain, Grid) and values.ndim == 3:
        return Grid(*domain.axes[:2]), values @ np.abs(np.diff(domain.edges[2]))
    return domain, values


def is_pixels(domain: Domain | None) -> bool:
    """Whether a domain's coordinates are an image's row and column numbers."""
    return isinstance(domain, Grid) and domain.is_image


def new_axes(rows: int = 1, columns: int = 1, **options: Any) -> Any:
    """The axes of a new figure, as `pyplot.subplots` gives them."""
    from matplotlib import pyplot

    return pyplot.subplots(rows, columns, layout="constrained", **options)[1]
