"""Where a reduction is taken: some nodes, or the faces of a patch, on a shape that may move."""

from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from barchan.geometry import Mesh
from barchan.geometry.layout import axis_names
from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.errors import InputError
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.quantities.query import Query
from barchan.surrogate.shapes import measures

if TYPE_CHECKING:
    from barchan.geometry.shapes.patches import Patch
    from barchan.surrogate.prediction import FieldPredictor

Box = Sequence[tuple[str, float, float]]

# Coordinates that were saved in single precision miss a box's side by this share of their size.
_ROUNDING = 3e-7


class Sites(NamedTuple):
    """The f nodes or faces of a region. The first axis is M queries, or 1 if the shape is fixed.

    Attributes
    ----------
    points : array of shape (M, f, d)
    sizes : array of shape (M, f)
        Volumes or areas.
    area_vectors : array of shape (M, f, d)
        For faces: the outward normals times the areas.
    inside : array of shape (M, f)
        Which sites count, if that depends on the parameters.
    """

    points: Floats
    sizes: Floats
    area_vectors: Floats | None = None
    inside: Booleans | None = None

    def take(self, kept: Booleans) -> "Sites":
        vectors = None if self.area_vectors is None else self.area_vectors[:, kept]
        return Sites(self.points[:, kept], self.sizes[:, kept], vectors)


class Region:
    """The part of the domain, a named block or a patch that lies in a box, and outside holes and solids.

    Attributes
    ----------
    nodes : array of shape (n,)
        The domain's nodes at which the fields are needed.
    """

    def __init__(
        self, model: "FieldPredictor", name: str | None, box: Box, fields: list[FittedField]
    ) -> None:
        self._shape, self._box = model.shape_, _box_ends(model, box)
        # Without a field, as in integral(1), the region is that of the field with the fewest holes.
        fields = fields or [max(model.fields_, key=lambda field: field.flat_shape[0])]
        solids = (model.level_sets_.get(field.summary.name) for field in fields)
        self._solids = list(dict.fromkeys(filter(None, solids)))
        patch, members, sites = _named_sites(model, name)
        kept = np.ones(len(members), bool) if self._shape else self._in_box(sites.points)[0]
        for field in fields:
            if field.nodes is not None:
                kept &= np.isin(members, field.nodes).all(axis=1)
        if not kept.any():
            ends = zip(axis_names(model.domain), *np.quantile(sites.points[0], [0, 1], axis=0), strict=True)
            spans = ", ".join(f"{axis}={low:.6g}:{high:.6g}" for axis, low, high in ends)
            raise InputError(f"The box holds no values. The centres of {name or 'the domain'} span {spans}.")
        self._kept, self._fixed, self.has_faces = np.flatnonzero(kept), sites.take(kept), patch is not None
        self.nodes, slots = np.unique(members[kept], return_inverse=True)
        self._slots = slots.reshape(len(self._kept), -1)
        if self._shape and patch:
            vertices, corners = np.unique(patch.corners[kept], return_inverse=True)
            self._corners = corners.reshape(len(self._kept), -1)
            self._vertices = self._shape.vertices.at(vertices), vertices
            vectors = measures.faces(self._shape.mesh.vertices[None, vertices], self._corners)[2]
            self._outward = np.sign((vectors * patch.normals[kept]).sum(axis=2, keepdims=True))

    def at_sites(self, values: Floats) -> Floats:
        """Values (M, f) at the sites, from those (M, n) at the nodes."""
        return values[:, self._slots].sum(axis=2) / self._slots.shape[1] if self.has_faces else values

    def sites(self, query: Query, with_sizes: bool) -> Sites:
        """The sites on each query's shape. Volumes take time, so they are only right `with_sizes`."""
        sites = self._fixed
        if self._shape and self.has_faces:
            points, sizes, vectors = measures.faces(query.vertices(*self._vertices), self._corners)
            sites = Sites(points, sizes, vectors * self._outward)
        elif self._shape:
            topology, vertices = self._shape.mesh.topology, query.vertices(self._shape.vertices)
            sizes = measures.volumes(topology, vertices)[:, self._kept] if with_sizes else sites.sizes
            sites = Sites(measures.nodes(topology, vertices)[:, self._kept], sizes)
        tests = [self.at_sites(query.run(solid)[:, self.nodes]) >= 0 for solid in self._solids]
        if self._shape and self._box:
            tests.append(self._in_box(sites.points))
        return sites._replace(inside=reduce(np.logical_and, tests)) if tests else sites

    def _in_box(self, points: Floats) -> Booleans:
        tests = [(points[..., axis] >= low) & (points[..., axis] <= high) for axis, low, high in self._box]
        return reduce(np.logical_and, tests) if tests else np.ones(points.shape[:2], bool)


def axis_index(model: "FieldPredictor", axis: str) -> int:
    """Which of the domain's coordinates is called `axis`."""
    names = axis_names(model.domain)
    if axis not in names:
        raise InputError(f"There is no axis {axis!r}. The domain's axes are {', '.join(names)}.")
    return names.index(axis)


def _box_ends(model: "FieldPredictor", box: Box) -> list[tuple[int, float, float]]:
    ends = []
    for name, low, high in box:
        axis = axis_index(model, name)
        slack = _ROUNDING * float(abs(model.domain.points[:, axis]).max())
        ends.append((axis, low - slack, high + slack))
    return ends


def _named_sites(model: "FieldPredictor", name: str | None) -> tuple["Patch | None", Integers, Sites]:
    """The patch if `name` is one, the nodes (f, k) behind each site, and the sites on the model's domain."""
    domain = model.domain
    patches, blocks = (domain.patches, domain.blocks) if name and isinstance(domain, Mesh) else ({}, {})
    if name and name in patches:
        patch = patches[name]
        vectors = patch.areas[:, None] * patch.normals
        return patch, patch.nodes, Sites(patch.centres[None], patch.areas[None], vectors[None])
    if name and name not in blocks:
        known = f"This mesh has {', '.join([*patches, *blocks])}."
        none = "Only a mesh that was read with its cells has patches. Use a box, such as x=0:1."
        raise InputError(f"There is no patch {name!r}. {known if patches else none}")
    nodes = np.sort(blocks[name]) if name else np.arange(len(domain.volumes))
    return None, nodes[:, None], Sites(domain.points[None, nodes], domain.volumes[None, nodes])
