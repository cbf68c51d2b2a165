"""Bringing snapshots from their own meshes onto one domain."""

from dataclasses import dataclass, field

import numpy as np

from barchan.geometry import Domain, Grid, Mesh, MeshLayout
from barchan.io.cells import node_values
from barchan.io.scattered import rounding
from barchan.io.snapshots import MOST_COMPONENTS, Snapshot, axis_names
from barchan.runtime.arrays import Booleans, Floats
from barchan.runtime.errors import InputError

# The share of either mesh that may lie outside the other, as where a coarse mesh cuts a curved wall.
MOST_UNCOVERED = 0.05
_CHUNK = 100_000


@dataclass
class Target:
    """The domain that all snapshots are put on. `hole` marks nodes that hold no values, if that is known."""

    domain: Domain
    hole: Booleans | None = None
    resampled: list[float] = field(default_factory=list)
    moved: list[bool] = field(default_factory=list)

    def fields_of(self, snapshot: Snapshot) -> dict[str, Floats]:
        """The snapshot's fields on this domain. Notes how it got them there, for `notices`."""
        source, domain = snapshot.domain, self.domain
        if source is domain:
            return snapshot.fields
        if source is None:
            return {name: _fitted(values, domain) for name, values in snapshot.fields.items()}
        flat = {
            name: values.reshape(-1, *values.shape[len(source.shape) :])
            for name, values in snapshot.fields.items()
        }
        if not _same_nodes(source, domain):
            flat = self._transferred(source, flat)
        return {name: values.reshape(*domain.shape, *values.shape[1:]) for name, values in flat.items()}

    def _transferred(self, source: Domain, fields: dict[str, Floats]) -> dict[str, Floats]:
        if _is_deformed(source, self.domain):
            self.moved.append(True)
            return fields
        order = _axis_order(source, self.domain)
        points = source.points[:, order]
        solid = np.ones(len(points), dtype=bool)
        if self.hole is not None and self.hole.any():
            solid = ~np.isnan(next(iter(fields.values()))).reshape(len(points), -1).all(axis=1)
        wanted = np.ones(len(self.domain.volumes), dtype=bool) if self.hole is None else ~self.hole
        if not solid.any():
            raise InputError("All its values are NaN.")
        ours, theirs = _Cloud(self.domain.points[wanted]), _Cloud(points[solid])
        uncovered = max(
            _share_outside(ours.points, self.domain.volumes[wanted], theirs, source, np.argsort(order)),
            _share_outside(theirs.points, source.volumes[solid], ours, self.domain, np.arange(len(order))),
        )
        if uncovered > MOST_UNCOVERED:
            raise InputError(
                f"It is on a different mesh, {_describe(source)}, from the rest, {_describe(self.domain)}, "
                f"and {uncovered:.0%} of one lies outside the other. Only runs over the same region can be "
                "resampled: check the units, or cut them to a common region."
            )
        self.resampled.append(uncovered)
        moved = {}
        for name, values in fields.items():
            moved[name] = np.full((len(wanted), *values.shape[1:]), np.nan, values.dtype)
            moved[name][wanted] = theirs.interpolate(values[solid], ours.points)
        return moved

    def notices(self, count: int, whose: str) -> list[str]:
        """What was done to bring `count` snapshots onto the mesh described by `whose`."""
        notices = []
        if self.resampled:
            gap = max(self.resampled)
            notices.append(
                f"{len(self.resampled)} of {count} snapshots are on different meshes, and were resampled "
                f"onto {whose}, {_describe(self.domain)}."
                + (
                    f" Up to {gap:.1%} of the region is not shared, and takes the nearest values."
                    if gap
                    else ""
                )
            )
        if self.moved:
            notices.append(
                f"{len(self.moved)} of {count} snapshots are on a moved or deformed copy of {whose}. "
                "Their values were carried over node by node, and the movement is not modelled."
            )
        return notices


def pixel_domain(values: Floats) -> Grid:
    """The grid of an array that came without coordinates. A short last axis holds components."""
    shape = values.shape
    is_vector = len(shape) > 1 and (shape[-1] <= 3 < min(shape[:-1]) or len(shape) == 4)
    return Grid.of_pixels(shape[:-1] if is_vector else shape)


def _fitted(values: Floats, domain: Domain) -> Floats:
    """An array without coordinates is taken to lie on the domain, if it has its shape."""
    nodes = getattr(domain.layout, "nodes", None)
    if nodes is not None and values.shape[:1] == nodes.shape:
        return node_values(values, domain)
    rank = len(domain.shape)
    if (
        values.shape[:rank] != domain.shape
        or values.ndim > rank + 1
        or values.size > MOST_COMPONENTS * np.prod(domain.shape)
    ):
        raise InputError(
            f"It is on a different mesh: its array has shape {values.shape}, not {domain.shape}, and no "
            "coordinates to resample it by. Save all runs at one size, or as .npz with x, y and z."
        )
    return values


def _describe(domain: Domain) -> str:
    low, high = domain.points.min(axis=0), domain.points.max(axis=0)
    spans = (f"{name} {a:.4g} to {b:.4g}" for name, a, b in zip(axis_names(domain), low, high, strict=True))
    return f"{len(domain.volumes):,} nodes ({', '.join(spans)})"


def _same_nodes(source: Domain, domain: Domain) -> bool:
    if domain.layout is not None and axis_names(source) != axis_names(domain):
        return False
    if isinstance(source, Grid) and isinstance(domain, Grid):
        pairs = [(a[:, None], b[:, None]) for a, b in zip(source.axes, domain.axes, strict=False)]
    else:
        pairs = [(source.points, domain.points)]
    return source.ndim == domain.ndim and all(
        a.shape == b.shape and np.abs(a - b).max() <= 4 * max(rounding(a), rounding(b)) for a, b in pairs
    )


def _is_deformed(source: Domain, domain: Domain) -> bool:
    """The same cells in a slightly different shape, as a moving wall or surface leaves them."""
    first, second = source.layout, domain.layout
    if not (isinstance(first, MeshLayout) and isinstance(second, MeshLayout)) or source.shape != domain.shape:
        return False
    if len(first.connectivity) == len(first.cell_types) or first.on_cells != second.on_cells:
        return False
    boxes = [
        np.array([layout.vertices.min(axis=0), layout.vertices.max(axis=0)]) for layout in (first, second)
    ]
    shift = np.abs(boxes[0] - boxes[1]).max() / np.ptp(boxes[1], axis=0).max()
    is_surface = second.facets is not None and domain.ndim == 3
    # A mesh that is merely graded otherwise fills the same region, and is resampled.
    regraded = shift < 1e-6 and np.isclose(source.volumes.sum(), domain.volumes.sum(), rtol=1e-5, atol=0)
    return (
        np.array_equal(first.connectivity, second.connectivity)
        and shift < 0.25
        and (is_surface or not regraded)
    )


def _axis_order(source: Domain, domain: Domain) -> list[int]:
    """The source's coordinate that stands for each of the domain's."""
    theirs, ours = axis_names(source), axis_names(domain)
    if sorted(theirs) == sorted(ours):
        return [theirs.index(name) for name in ours]
    if domain.layout is None and len(theirs) == len(ours):
        return list(range(len(ours)))
    raise InputError(
        f"It is on a different mesh, along {', '.join(theirs)}, from the rest, along {', '.join(ours)}. "
        "Only runs over the same region can be resampled."
    )


class _Cloud:
    """Nodes with a tree over them."""

    def __init__(self, points: Floats) -> None:
        from scipy.spatial import KDTree

        self.points, self.tree = points, KDTree(points, balanced_tree=False)

    def is_near(self, queries: Floats) -> Booleans:
        """Whether each query is no farther from a node than that node's own neighbours are."""
        distances, nearest = self.tree.query(queries)
        rank = min(self.points.shape[1] + 1, len(self.points))
        return distances <= 0.9 * self.tree.query(self.points[nearest], [rank])[0][:, 0]

    def interpolate(self, values: Floats, queries: Floats) -> Floats:
        """The nearest node's value, moved along the local gradient and kept within its neighbours' range."""
        columns = values.reshape(len(values), -1)
        result = np.empty((len(queries), columns.shape[1]), values.dtype)
        ndim = self.points.shape[1]
        for start in range(0, len(queries), _CHUNK):
            chunk = queries[start : start + _CHUNK]
            near = self.tree.query(chunk, range(1, min(4 * ndim, len(self.points)) + 1))[1]
            offsets = self.points[near] - self.points[near[:, :1]]
            weighted = offsets / np.maximum((offsets**2).sum(axis=2, keepdims=True), np.finfo(float).tiny)
            # The ridge leaves no slope in a direction that the neighbours do not span.
            normal = weighted.mT @ offsets + 1e-6 * np.eye(ndim)
            steps = np.linalg.solve(normal, (chunk - self.points[near[:, 0]])[..., None])
            around = columns[near]
            change = ((weighted @ steps) * (around - around[:, :1])).sum(axis=1)
            result[start : start + _CHUNK] = np.clip(
                around[:, 0] + change, around.min(axis=1), around.max(axis=1)
            )
        return result.reshape(-1, *values.shape[1:])


def _share_outside(
    points: Floats, volumes: Floats, cloud: _Cloud, domain: Domain, order: np.ndarray
) -> float:
    """The share of `volumes` whose `points` lie outside `domain`; its coordinates are `points[:, order]`."""
    outside = ~cloud.is_near(points)
    # Within stretched cells a point can be far from every node, so ask the cells themselves.
    if outside.any():
        outside[outside] = ~_contains(domain, points[outside][:, order])
    return float(volumes[outside].sum() / volumes.sum())


def _contains(domain: Domain, points: Floats) -> Booleans:
    if isinstance(domain, Grid):
        return ((points >= domain.points.min(axis=0)) & (points <= domain.points.max(axis=0))).all(axis=1)
    if not isinstance(domain, Mesh) or not isinstance(domain.layout, MeshLayout):
        return np.zeros(len(points), dtype=bool)
    if len(domain.layout.connectivity) == len(domain.layout.cell_types):
        return np.zeros(len(points), dtype=bool)
    from barchan.io.points import in_space
    from barchan.io.vtk_output import to_pyvista

    return np.atleast_1d(to_pyvista(domain).find_containing_cell(in_space(points, domain.layout))) >= 0
