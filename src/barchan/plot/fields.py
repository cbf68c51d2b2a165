"""Drawing one field on any domain."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain
from barchan.plot.raster import Curve, Raster
from barchan.plot.scene import Scene, scene_of
from barchan.plot.views import View
from barchan.runtime.arrays import Floats, real_array
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.image import AxesImage
    from matplotlib.lines import Line2D

# A lit surface needs colours without black, which would hide its shape.
PALETTES = SEQUENTIAL, DIVERGING, LIT = "magma", "RdBu_r", "plasma"


def node_scalars(domain: Domain, values: ArrayLike) -> Floats:
    """One number a node, flattened: the value of a scalar field, the magnitude of a vector field."""
    array = real_array(values, "values")
    if domain.shape in (array.shape, array.shape[:-1]):
        return magnitudes(array.reshape(len(domain.volumes), -1))
    raise InputError(
        f"values has shape {array.shape}, but a field on this domain has shape {domain.shape}, "
        "or that and an axis of components."
    )


def magnitudes(vectors: Floats, component: int | None = None) -> Floats:
    """The lengths of (n, components) vectors, or one component, with its sign, if it is chosen or alone."""
    if component is None and vectors.shape[1] > 1:
        return np.linalg.norm(vectors, axis=1)
    return vectors[:, component or 0]


def value_range(values: Floats) -> tuple[float, float]:
    """The least and the greatest finite value; zeros if there is none."""
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def is_signed(low: float, high: float) -> bool:
    """Whether a range lies well on both sides of zero. A solver's small undershoots do not count."""
    return min(-low, high) > 0.1 * max(-low, high)


def colour_scale(
    scene: Scene | None, low: float, high: float, signed: bool | None = None
) -> tuple[str, tuple[float, float]]:
    """The colour map and its limits for a range of values: a signed range is centred on zero."""
    if is_signed(low, high) if signed is None else signed:
        reach = max(-low, high) or 1.0
        return DIVERGING, (-reach, reach)
    constant = high - low <= 1e-6 * abs(high)  # Rounding noise is not worth a whole range of colours.
    palette = LIT if scene and scene.kind == "surface" else SEQUENTIAL
    return palette, (low, low + (abs(low) or 1.0) if constant else high)


def field(
    domain: Domain,
    values: ArrayLike,
    ax: "Axes | None" = None,
    *,
    view: View | None = None,
    cmap: str | None = None,
    limits: tuple[float, float] | None = None,
    label: str | None = None,
    colorbar: bool = True,
) -> "Axes":
    """Draw a field: a curve in 1-D, a picture in 2-D, and a slice or a lit surface in 3-D.

    Holes, the outside of walls and nodes that are NaN stay empty.

    Parameters
    ----------
    domain : Grid or Mesh
    values : array of shape domain.shape, or (*domain.shape, components)
        A vector field is drawn by its magnitude.
    ax : Matplotlib axes, optional
        By default those of a new figure.
    view : View, optional
        Which slice of a volume, or which side of a surface.
    cmap : str, optional
        A Matplotlib colour map. By default a signed field gets one that is centred on zero.
    limits : (low, high), optional
        The range of the colours, or of a curve's vertical axis.
    label : str, optional
        The field's name, for the colour bar or a curve's legend.
    colorbar : bool

    Returns
    -------
    Matplotlib axes

    Examples
    --------
    >>> grid = bc.Grid(np.linspace(0, 2, 40), np.linspace(0, 1, 20))
    >>> ax = bc.plot.field(grid, np.sin(5 * grid.points[:, 0]).reshape(grid.shape), label="u")
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('x', 'y')
    """
    scalars, scene = node_scalars(domain, values), scene_of(domain)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    if scene.kind == "curve":
        draw_curve(ax, scene.curve(), scalars[scene.curve().nodes], label)
        if limits is not None:
            ax.set_ylim(limits)
        return ax
    default_cmap, default_limits = colour_scale(scene, *(limits or value_range(scalars)))
    raster = scene.raster(scene.aimed(view or View(), scalars))
    picture = draw_raster(ax, raster, scalars[raster.nodes])
    picture.set(cmap=cmap or default_cmap, clim=limits or default_limits)
    if colorbar:
        add_colour_bar(ax, picture, label or "")
    return ax


def add_colour_bar(ax: "Axes", picture: "ScalarMappable", label: str) -> None:
    """Put it in inset axes, which keep to the picture's height whatever its shape."""
    width = 0.04 * (ax.get_box_aspect() or 1) ** 0.5
    bar = ax.figure.colorbar(picture, cax=ax.inset_axes((1 + 0.75 * width, 0, width, 1)))
    bar.set_label(label, parse_math=False)


def draw_curve(ax: "Axes", curve: Curve, values: Floats, label: str | None = None) -> "Line2D":
    """Draw the `values` at the curve's nodes."""
    ax.set_xlabel(curve.label, parse_math=False)
    return ax.plot(curve.broken(curve.positions), curve.broken(values), label=label)[0]


def draw_raster(ax: "Axes", raster: Raster, values: Floats) -> "AxesImage":
    """Draw the `values` at the raster's nodes."""
    window, image = raster.window, raster.sample(values)
    extent = (window.left, window.right, window.bottom, window.top)
    picture = ax.imshow(image, extent=extent, origin="upper", aspect="auto", interpolation="none")
    ax.set_box_aspect(window.height / window.width)
    if raster.shade is None:
        ax.set_xlabel(raster.labels[0], parse_math=False)
        ax.set_ylabel(raster.labels[1], parse_math=False)
    else:
        shadow = np.zeros((*image.shape, 4))
        shadow[..., 3] = np.where(np.isnan(image), 0, 1 - raster.shade).clip(0, 1)
        ax.imshow(shadow, extent=extent, origin="upper", aspect="auto")
        ax.set_axis_off()
    return picture
