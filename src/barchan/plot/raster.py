"""Which nodes each pixel shows. Figures, the report and the explorer all draw through this."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from importlib.util import find_spec
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import KDTree

from barchan.geometry import Domain, Grid, Mesh
from barchan.geometry.extent import spanned_axes
from barchan.geometry.layout import Facets, MeshLayout, axis_direction, axis_names
from barchan.plot import clouds
from barchan.plot.triangles import cover, paint
from barchan.plot.views import View, Window
from barchan.runtime.arrays import Floats, Integers

# Slices and surfaces are redrawn as they move, so they get fewer pixels.
_PIXELS = {"plane": 400_000, "surface": 300_000, "volume": 130_000}


@dataclass(frozen=True, eq=False)
class Raster:
    """A picture in which each pixel is a weighted mean of a few nodes.

    `corners` (height, width, k) index `nodes`, the flat indices of the nodes in sight, and are -1 at empty
    pixels. `weights` has the same shape. Surfaces have no axis `labels`, but a `shade` from 0 to 1.
    """

    window: Window
    nodes: Integers
    corners: Integers
    weights: Floats
    labels: tuple[str, ...] = ()
    shade: Floats | None = None

    def sample(self, values: Floats) -> Floats:
        """The (height, width) image of a flat field, NaN where it is empty."""
        at_corners = np.append(values[self.nodes], np.nan)[self.corners]
        image = np.einsum("ijk,ijk->ij", at_corners, self.weights)
        # Beside a hole of NaN, the nearest node decides.
        edge = np.isnan(image)
        image[edge] = at_corners[edge, self.weights[edge].argmax(axis=1)]
        return image


@dataclass(frozen=True, eq=False)
class Curve:
    """The nodes of a line from left to right. The line is broken before each of `breaks`."""

    nodes: Integers
    positions: Floats
    breaks: Integers
    label: str


class Scene:
    """A domain, ready to be seen from any view. `scene_of` makes one.

    `curve` draws a domain of that `kind`, and `raster(view)` any other.
    """

    def __init__(self, domain: Domain) -> None:
        self.points, self.volumes, self.layout = domain.points, domain.volumes, domain.layout
        self.grid = Grid(*domain.axes) if isinstance(domain, Grid) else None
        self.facets: Facets | None = getattr(domain.layout, "facets", None)
        self.axis_names = axis_names(domain)
        self.spanned = np.flatnonzero(spanned_axes(self.points)).tolist() or [0]
        self.raster = lru_cache(4)(self._surface if self.kind == "surface" else self._section)

    @cached_property
    def kind(self) -> Literal["curve", "plane", "surface", "volume"]:
        """How the domain is drawn."""
        if len(self.spanned) < 3:
            return "curve" if len(self.spanned) == 1 else "plane"
        if self.grid is None and (self.facets or clouds.lies_on_surface(self._tree, self.volumes)):
            return "surface"
        return "volume"

    @cached_property
    def curve(self) -> Curve:
        """The nodes in order."""
        nodes = np.argsort(self.points[:, self.spanned[0]])
        positions, lengths = self.points[nodes, self.spanned[0]], self.volumes[nodes]
        gaps = np.diff(positions) / (lengths[1:] + lengths[:-1])
        breaks = np.flatnonzero(gaps > 2.5 * np.median(gaps)) + 1 if len(gaps) else nodes[:0]
        return Curve(nodes, positions, breaks, self.axis_names[self.spanned[0]])

    def aimed(self, view: View, scalars: Floats) -> View:
        """The view, with a slice that has no position put at the median of the feature in `scalars`."""
        if self.kind != "volume" or view.position is not None:
            return view
        axis = view.cut(self.points)[0]
        live = np.isfinite(scalars)
        if not live.any() or not np.ptp(scalars[live]):
            return view
        energy = self.volumes[live] * (scalars[live] - np.median(scalars[live])) ** 2
        middle = np.quantile(self.points[live, axis], 0.5, weights=energy, method="inverted_cdf")
        return replace(view, axis=axis, position=float(middle))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points[:, self.spanned], balanced_tree=False)

    def _section(self, view: View) -> Raster:
        origin, shown = self.points[0].copy(), self.spanned
        if self.kind == "volume":
            axis, position = view.cut(self.points)
            origin[axis], shown = position, [other for other in shown if other != axis]
        # Array files often store (y, x) or (latitude, longitude).
        shown = sorted(shown, key=lambda axis: axis_direction(self.axis_names[axis]) > 0)
        shown = shown[::-1] if view.image else shown
        labels = ("column", "row") if view.image else tuple(self.axis_names[axis] for axis in shown)
        window = Window.around(self._bounding_points[:, shown], _PIXELS[self.kind], view.image)
        if self.grid is not None:
            return _compact(window, *_bilinear(self.grid.axes, origin, shown, window), labels)
        if self.facets:
            corners, weights, _ = paint(self.facets, self.facets.corners[:, shown], window)
            if self.facets.per_corner:
                return _compact(window, corners, weights, labels)
            nearest = corners[..., 0]
        else:
            nearest = self._nearest(origin, shown, window)
        return _compact(window, *clouds.blend(nearest, window.to_pixels(self.points[:, shown])), labels)

    @cached_property
    def _bounding_points(self) -> Floats:
        if self.grid is not None:
            return np.column_stack([edges[[0, -1]] for edges in self.grid.edges])
        return self.facets.corners if self.facets else self.points

    def _nearest(self, origin: Floats, shown: list[int], window: Window) -> Integers:
        """The nearest node to each pixel of a plane through `origin`, and -1 outside the domain."""
        if self._solid is None:
            places = np.tile(origin, (window.height, window.width, 1))
            places[..., shown] = np.stack(np.meshgrid(*window.centres()), axis=-1)
            return clouds.nearest_inside(self._tree, self.volumes, places[..., self.spanned])
        # VTK finds nothing on a plane that only touches the mesh.
        inwards = origin + 1e-5 * (self._solid.center - origin)
        section = self._solid.slice(np.cross(*np.eye(3)[shown]), origin=inwards, generate_triangles=True)
        triangles = np.asarray(section.points)[section.faces.reshape(-1, 4)[:, 1:]]
        owners = cover(window.to_pixels(triangles[..., shown]), (window.height, window.width))[0]
        return np.append(self._tree.query(triangles.mean(axis=1))[1], -1)[owners]

    @cached_property
    def _solid(self) -> Any:
        """A volume's own cells, which give a slice its exact walls, if PyVista is there to cut them."""
        if self.kind != "volume" or not isinstance(self.layout, MeshLayout) or not find_spec("pyvista"):
            return None
        from barchan.io import to_pyvista

        solid = to_pyvista(Mesh(self.points, self.volumes, layout=self.layout))
        solid.points = self.layout.vertices @ self.layout.frame
        return solid

    @cached_property
    def _surface_facets(self) -> Facets:
        return self.facets or clouds.hexagon_facets(self._tree, self.volumes)

    def _surface(self, view: View) -> Raster:
        seen = self._surface_facets.corners @ view.camera().T
        # One window for all angles, so that the surface keeps its size as it turns.
        centre = (self.points.min(axis=0) + self.points.max(axis=0)) / 2
        radius = np.linalg.norm(self._surface_facets.corners - centre, axis=1).max()
        window = Window.around(view.camera()[:2] @ centre + [[-radius], [radius]], _PIXELS["surface"])
        corners, weights, shade = paint(self._surface_facets, seen, window)
        return _compact(window, corners, weights, shade=shade)


_scenes: WeakKeyDictionary[Domain, Scene] = WeakKeyDictionary()


def scene_of(domain: Domain) -> Scene:
    """The domain's scene, which is kept while the domain lives, so that further fields draw at once."""
    if domain not in _scenes:
        _scenes[domain] = Scene(domain)
    return _scenes[domain]


def _bilinear(
    axes: tuple[Floats, ...], origin: Floats, shown: list[int], window: Window
) -> tuple[Integers, Floats]:
    """The four nodes round each pixel and their weights, in the grid's layer nearest to `origin`."""
    index: list[Integers] = [np.abs(axis - at).argmin() for axis, at in zip(axes, origin, strict=True)]
    weights = np.ones(4, np.float32)
    across, down = window.centres()
    steps = np.array([[0, 1, 0, 1], [0, 0, 1, 1]])
    for axis, coordinates, step in zip(shown, (across, down[:, None]), steps, strict=True):
        order = np.argsort(axes[axis])
        fractional = np.interp(coordinates, axes[axis][order], order)[..., None]
        index[axis] = np.minimum(fractional.astype(int), len(order) - 2) + step
        weights = weights * (1 - np.abs(fractional - index[axis]))
    return np.ravel_multi_index(index, [len(axis) for axis in axes]), weights


def _compact(
    window: Window,
    corners: Integers,
    weights: Floats,
    labels: tuple[str, ...] = (),
    shade: Floats | None = None,
) -> Raster:
    """Renumber the corners by the nodes in sight, which in a large domain are a small part of all."""
    in_sight = np.zeros(corners.max() + 2, bool)
    in_sight[corners] = True
    numbers = np.cumsum(in_sight, dtype=np.int32) - 1
    numbers[-1] = -1
    return Raster(window, np.flatnonzero(in_sight[:-1]), numbers[corners], weights, labels, shade)
