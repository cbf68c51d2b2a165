"""A domain as it is seen: as a curve, a plane, a lit surface, or a slice through a volume."""

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from barchan.geometry import Domain, Grid
from barchan.geometry.extent import spanned_axes
from barchan.geometry.layout import Facets, axis_direction, axis_names
from barchan.plot.clouds import NodeCloud, blend
from barchan.plot.raster import Curve, Raster
from barchan.plot.slices import SolidCells
from barchan.plot.triangles import paint
from barchan.plot.views import View, Window
from barchan.runtime.arrays import Floats, Integers

Kind = Literal["curve", "plane", "surface", "volume"]

# Slices and surfaces are redrawn as they move, so they get fewer pixels.
_PIXELS = {"curve": 16_000, "plane": 400_000, "surface": 300_000, "volume": 200_000}


class Scene:
    """A domain, ready to be seen from any view. `scene_of` makes one.

    `curve(coarseness)` draws a domain of that `kind`, and `raster(view, coarseness)` any other. Each step
    of `coarseness` halves the pixels, for a picture that has to keep up with a slider.

    `bounds` (2, d) are the corners of the box that pictures show. A shape that moves is given those that
    hold all its forms, and its `kind`, so that the axes stay still.
    """

    def __init__(self, domain: Domain, bounds: Floats | None = None, kind: Kind | None = None) -> None:
        self.points, self.volumes, self.layout = domain.points, domain.volumes, domain.layout
        self.grid = Grid(*domain.axes) if isinstance(domain, Grid) else None
        self.facets: Facets | None = getattr(domain.layout, "facets", None)
        self.axis_names = axis_names(domain)
        # The box round the nodes, within which a slice may lie.
        self.box = _box(self.points) if bounds is None else bounds
        self.spanned = np.flatnonzero(spanned_axes(self.box)).tolist() or [0]
        self.bounds = self._own_bounds() if bounds is None else bounds
        self.kind = kind or self._own_kind()
        self.raster = lru_cache(8)(self._surface if self.kind == "surface" else self._section)
        self.curve = lru_cache(8)(self._curve)

    def _own_bounds(self) -> Floats:
        if self.grid is not None:
            return np.sort([edges[[0, -1]] for edges in self.grid.edges]).T
        if self._solid:
            return _box(self._solid.vertices)
        return _box(self.facets.corners) if self.facets else self.box

    def _own_kind(self) -> Kind:
        if len(self.spanned) < 3:
            return "curve" if len(self.spanned) == 1 else "plane"
        if self.grid is None and not self._solid and (self.facets or self._cloud.lies_on_surface()):
            return "surface"
        return "volume"

    @cached_property
    def _cloud(self) -> NodeCloud:
        return NodeCloud(self.points[:, self.spanned], self.volumes)

    @cached_property
    def _solid(self) -> SolidCells | None:
        """A volume's own cells, which give a slice its exact walls."""
        is_solid = len(self.spanned) == 3 and not self.facets and getattr(self.layout, "has_cells", False)
        return SolidCells(self.layout) if is_solid else None

    def pixels(self, coarseness: int = 0) -> int:
        """About how many pixels a picture has, or at most how many points a curve."""
        return _PIXELS[self.kind] >> coarseness

    def aimed(self, view: View, scalars: Floats, nodes: Integers | slice = slice(None)) -> View:
        """The view, with a slice that has no position put at the median of the feature.

        `scalars` are the field at `nodes`.
        """
        if self.kind != "volume" or view.position is not None:
            return view
        axis, position = view.cut(self.box)
        live = np.isfinite(scalars)
        if live.any() and np.ptp(scalars[live]):
            energy = self.volumes[nodes][live] * (scalars[live] - np.median(scalars[live])) ** 2
            places = self.points[nodes, axis][live]
            position = float(np.quantile(places, 0.5, weights=energy, method="inverted_cdf"))
        return replace(view, axis=axis, position=position)

    def plane(self, view: View) -> tuple[Floats, list[int]]:
        """A point (d,) of the plane that the view shows, and the axes that run across and up it."""
        origin, shown = self.points[0].copy(), self.spanned
        if self.kind == "volume":
            axis, position = view.cut(self.box)
            origin[axis], shown = position, [other for other in shown if other != axis]
        # Array files often store (y, x) or (latitude, longitude).
        shown = sorted(shown, key=lambda axis: axis_direction(self.axis_names[axis]) > 0)
        return origin, shown[::-1] if view.image else shown

    def _curve(self, coarseness: int = 0) -> Curve:
        order = np.argsort(self.points[:, self.spanned[0]])
        positions, lengths = self.points[order, self.spanned[0]], self.volumes[order]
        gaps = np.diff(positions) / (lengths[1:] + lengths[:-1])
        breaks = np.flatnonzero(gaps > 2.5 * np.median(gaps)) + 1 if len(gaps) else order[:0]
        kept = evenly(len(order), self.pixels(coarseness) if coarseness else len(order))
        label = self.axis_names[self.spanned[0]]
        return Curve(order[kept], positions[kept], np.searchsorted(kept, breaks), label)

    def _section(self, view: View, coarseness: int = 0) -> Raster:
        origin, shown = self.plane(view)
        labels = ("column", "row") if view.image else tuple(self.axis_names[axis] for axis in shown)
        window = Window.around(self.bounds[:, shown], self.pixels(coarseness), view.image)
        if self.grid is not None:
            stencils = _multilinear(self.grid.axes, origin, shown, window, between_layers=not coarseness)
            return Raster.of(window, *stencils, labels)
        if self.facets:
            corners, weights, _ = paint(self.facets, self.facets.corners[:, shown], window)
            if self.facets.per_corner:
                return Raster.of(window, corners, weights, labels)
            nearest = corners[..., 0]
        else:
            nearest = self._nearest(origin, shown, window, quick=coarseness > 0)
        cells = Raster.of(window, nearest[..., None], np.ones((*nearest.shape, 1), np.float32), labels)
        return cells if coarseness else blend(cells, self.points[cells.nodes][:, shown])

    def _nearest(self, origin: Floats, shown: list[int], window: Window, quick: bool) -> Integers:
        """The node that each pixel of a plane through `origin` belongs to, and -1 outside the domain."""
        plane = origin[self.spanned], [self.spanned.index(axis) for axis in shown], window
        if self._solid is None:
            return self._cloud.nearest_inside(*plane, quick)
        cells = self._solid.under(*plane)
        if not self.layout.on_cells:
            return np.where(cells < 0, -1, self._cloud.nearest(*plane, cells >= 0)[1])
        return cells if self.layout.nodes is None else np.where(cells < 0, -1, self.layout.nodes[cells])

    @cached_property
    def _surface_facets(self) -> Facets:
        return self.facets or self._cloud.hexagon_facets()

    def _surface(self, view: View, coarseness: int = 0) -> Raster:
        facets, camera = self._surface_facets, view.camera()
        # One window for all angles, so that the surface keeps its size as it turns.
        centre = camera[:2] @ self.box.mean(axis=0)
        window = Window.around(centre + np.array([[-1], [1]]) * self._radius, self.pixels(coarseness))
        corners, weights, shade = paint(facets, facets.corners @ camera.T, window)
        return Raster.of(window, corners, weights, shade=shade)

    @cached_property
    def _radius(self) -> float:
        # A moving surface, whose box is given, may reach that box's corners.
        corners = self.box if self.facets and self.bounds is self.box else self._surface_facets.corners
        return float(np.linalg.norm(corners - self.box.mean(axis=0), axis=1).max())


_scenes: WeakKeyDictionary[Domain, Scene] = WeakKeyDictionary()


def scene_of(domain: Domain) -> Scene:
    """The domain's scene, which is kept while the domain lives, so that further fields draw at once."""
    if domain not in _scenes:
        _scenes[domain] = Scene(domain)
    return _scenes[domain]


def evenly(count: int, most: int) -> Integers:
    """At `most` so many of `count` indices, evenly spread, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _box(points: Floats) -> Floats:
    return np.array([(column.min(), column.max()) for column in points.T]).T


def _multilinear(
    axes: tuple[Floats, ...], origin: Floats, shown: list[int], window: Window, between_layers: bool
) -> tuple[Integers, Floats]:
    """The grid's nodes round each pixel of the plane through `origin`, and their weights.

    Unless `between_layers`, the plane is moved to the nearest layer of nodes.
    """
    across, down = window.centres()
    coordinates = dict(enumerate(origin[:, None])) | dict(zip(shown, (across, down[:, None]), strict=True))
    nodes, weights = np.zeros((1, 1, 1), np.int32), np.ones((1, 1, 1), np.float32)
    # Products are taken as late as they can be, while the arrays are small.
    for axis in sorted(coordinates, key=lambda axis: axis in shown):
        order, stride = np.argsort(axes[axis]), np.prod([len(each) for each in axes[axis + 1 :]], dtype=int)
        place = np.interp(coordinates[axis], axes[axis][order], order)[..., None, None]
        if axis in shown or (between_layers and place % 1 > 0):
            index = np.minimum(place.astype(int), len(order) - 2) + np.array([[0], [1]])
            shares = 1 - abs(place - index)
        else:
            index, shares = place.round(), np.ones_like(place)
        nodes = nodes[..., None, :] + (stride * index).astype(np.int32)
        weights = weights[..., None, :] * shares.astype(np.float32)
        nodes, weights = (each.reshape(*each.shape[:2], -1) for each in (nodes, weights))
    return nodes, weights
