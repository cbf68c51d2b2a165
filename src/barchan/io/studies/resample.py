"""Bringing snapshots from their own meshes onto one domain."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from barchan.geometry import Domain, Grid
from barchan.geometry.extent import rounding
from barchan.geometry.layout import axis_names
from barchan.geometry.stencils import Cloud
from barchan.io.readers.cells import node_values
from barchan.io.readers.snapshots import MOST_COMPONENTS, Snapshot
from barchan.io.studies.interpolation import share_outside
from barchan.runtime.arrays import Booleans, Floats
from barchan.runtime.errors import InputError

# The share of either mesh that may lie outside the other, as where a coarse mesh cuts a curved wall.
MOST_UNCOVERED = 0.05


@dataclass
class Target:
    """The domain that all snapshots are put on. `hole` marks nodes that hold no values, if that is known."""

    domain: Domain
    hole: Booleans | None = None
    resampled: list[float] = field(default_factory=list)
    # Whether each mesh has another shape, which the steps of a series need to learn only once.
    differs: WeakKeyDictionary[Domain, bool] = field(default_factory=WeakKeyDictionary)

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
        if not same_nodes(source, domain):
            flat = self._transferred(source, flat)
        return {name: values.reshape(*domain.shape, *values.shape[1:]) for name, values in flat.items()}

    def _transferred(self, source: Domain, fields: dict[str, Floats]) -> dict[str, Floats]:
        order = _axis_order(source, self.domain)
        points = source.points[:, order]
        solid = np.ones(len(points), dtype=bool)
        if self.hole is not None and self.hole.any():
            solid &= ~hole_in(next(iter(fields.values())), source)
        wanted = np.ones(len(self.domain.volumes), dtype=bool) if self.hole is None else ~self.hole
        if not solid.any():
            raise InputError("All its values are NaN.")
        ours, theirs = Cloud(self.domain.points[wanted]), Cloud(points[solid])
        uncovered = max(
            share_outside(ours.points, self.domain.volumes[wanted], theirs, source, np.argsort(order)),
            share_outside(theirs.points, source.volumes[solid], ours, self.domain, np.arange(len(order))),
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
        if not self.resampled:
            return []
        gap = max(self.resampled)
        return [
            f"{len(self.resampled)} of {count} snapshots are on different meshes, and were resampled "
            f"onto {whose}, {_describe(self.domain)}."
            + (f" Up to {gap:.1%} of the region is not shared, and takes the nearest values." if gap else "")
        ]


def hole_in(values: Floats, domain: Domain) -> Booleans:
    """The nodes at which a field is NaN."""
    return np.asarray(np.isnan(values).reshape(len(domain.volumes), -1).all(axis=1))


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


def same_nodes(source: Domain, domain: Domain) -> bool:
    """Whether two domains have their nodes at the same places, up to rounding."""
    if domain.layout is not None and axis_names(source) != axis_names(domain):
        return False
    if isinstance(source, Grid) and isinstance(domain, Grid):
        pairs = [(a[:, None], b[:, None]) for a, b in zip(source.axes, domain.axes, strict=False)]
    else:
        pairs = [(source.points, domain.points)]
    return source.ndim == domain.ndim and all(
        a.shape == b.shape and (abs(a - b) <= 4 * rounding(b)).all() for a, b in pairs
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
