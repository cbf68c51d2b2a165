"""A fitted field at fixed places, past which the shape moves."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from barchan.export.expression import shared
from barchan.geometry import Domain
from barchan.geometry.shapes.interpolation import Stencils
from barchan.geometry.stencils import refuse_outside, stencils
from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.shapes.formula import at_fixed_places, on_moving_mesh
from barchan.surrogate.shapes.level_set import LevelSet
from barchan.surrogate.shapes.moving import MovingMesh

# Queries are taken in batches of at most this many points in all, and this many queries.
_POINTS_AT_ONCE, _QUERIES_AT_ONCE = 50_000, 64
# A point that misses the box round all training shapes by this share of its size is in other units.
_FAR = 0.25


class Located(NamedTuple):
    """For M queries of k points: the `nodes` that they need, and their (M k, s) stencils into (M, nodes)."""

    nodes: Integers
    stencils: Stencils
    outside: Booleans


class Locator:
    """Finds `points` (k, d) among a domain's nodes, wherever the parameters put those.

    A point is outside if it lies over `tolerance` facet widths beyond the boundary.
    """

    def __init__(self, domain: Domain, shape: MovingMesh | None, points: Floats, tolerance: float) -> None:
        self.points, self._shape, self._tolerance = points, shape, tolerance
        self._last: tuple[bytes, Located] | None = None
        if shape is None:
            self._fixed = Stencils(*stencils(domain, points))
        else:
            low, high = shape.extent
            gaps = np.linalg.norm(points - np.clip(points, low, high), axis=1)
            refuse_outside(points, gaps > _FAR * np.linalg.norm(high - low))

    def __call__(self, params: Floats) -> Located:
        """The last answer is kept, since each field and its error bars ask for the same."""
        last = self._last
        if last is None or last[0] != params.tobytes():
            found, outside = zip(*self._each(params), strict=True)
            near = np.array([each.nodes for each in found])
            nodes = np.flatnonzero(np.bincount(near.ravel()))
            slots = np.searchsorted(nodes, near) + len(nodes) * np.arange(len(params))[:, None, None]
            together = Stencils(np.concatenate(slots), np.concatenate([each.weights for each in found]))
            self._last = last = params.tobytes(), Located(nodes, together, np.array(outside))
        return last[1]

    def formula(self, point: Floats, values: Floats) -> Floats:
        """The nodes' `values` (n, C) at the points, (k, C), for export. They are NaN outside the shape."""
        if self._shape is None:
            return at_fixed_places(self._fixed, values)
        vertices = shared(self._shape.vertices.formula, point)
        return on_moving_mesh(self._shape.mesh.topology, vertices, values, self.points, self._tolerance)

    def _each(self, params: Floats) -> list[tuple[Stencils, Booleans]]:
        if self._shape is None:
            return [(self._fixed, np.zeros(len(self.points), bool))] * len(params)
        topology, results = self._shape.mesh.topology, []
        for point in params:
            vertices = self._shape.vertices(point[None])[0]
            found = topology.stencils(topology.points_at(vertices), self.points)
            results.append((found, topology.outside(vertices, self.points, found, self._tolerance)))
        return results


class ShapedProbe:
    """A `Probe` on a changing shape. It is NaN in a solid, or if `extended` continues the field into it.

    `variance` (n, C) is what the shape's own error adds at each node.
    """

    def __init__(
        self,
        field: FittedField,
        locator: Locator,
        level_set: LevelSet | None,
        variance: Floats | None,
        extended: bool = False,
    ) -> None:
        self.field, self.shape = field, (len(locator.points), field.summary.components)
        self._locator, self._level_set = locator, level_set
        self._variance, self._extended = variance, extended

    def __call__(self, params: Floats) -> Floats:
        """Values (M, k, C) at `params` (M, Q) of the unit cube."""
        return self._interpolate(lambda batch, nodes: self.field.model.at(nodes)(batch), params)

    def formula(self, point: Floats) -> Floats:
        """The values (k, C) at one `point` (Q,), for export."""
        values = self._locator.formula(point, self.field.formula(point))
        if self._level_set is None:
            return values
        distances = self._locator.formula(point, shared(self._level_set.formula, point)[:, None])
        return np.where(distances < 0, np.nan, values)

    def std(self, params: Floats, required: bool = False, level: float = 0.9) -> Floats:
        """The model's own standard deviations (M, k, C); zero if unknown and not `required`."""
        if self.field.error_bars is None and not required:
            return np.zeros((len(params), *self.shape))

        def at_nodes(batch: Floats, nodes: Integers) -> Floats:
            part = self.field.at(nodes)
            stds = part.std(batch, part.model(batch), level)
            return stds if self._variance is None else np.sqrt(stds**2 + self._variance[nodes])

        return self._interpolate(at_nodes, params)

    def _interpolate(self, at_nodes: Callable[[Floats, Integers], Floats], params: Floats) -> Floats:
        """`at_nodes` takes queries, and nodes as the field counts them: without its holes."""
        result, live = np.empty((len(params), *self.shape)), self.field.nodes
        size = int(np.clip(_POINTS_AT_ONCE // self.shape[0], 1, _QUERIES_AT_ONCE))
        for start in range(0, len(params), size):
            batch, part = params[start : start + size], result[start : start + size]
            nodes, found, outside = self._locator(batch)
            if live is None:
                values = at_nodes(batch, nodes)
            else:
                values = at_nodes(batch, np.minimum(np.searchsorted(live, nodes), len(live) - 1))
                values[:, ~np.isin(nodes, live)] = np.nan
            part[:] = found(values.reshape(-1, self.shape[1])).reshape(part.shape)
            if not self._extended:
                part[outside] = np.nan
                if self._level_set:
                    distances = found(self._level_set(batch, nodes).reshape(-1, 1))
                    part[distances.reshape(outside.shape) < 0] = np.nan
        return result
