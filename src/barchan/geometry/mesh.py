"""Unstructured meshes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.domain import Domain
from barchan.geometry.period import Period, PeriodLike, checked_period, describe_period
from barchan.geometry.shapes.patches import Patch, Patches
from barchan.geometry.shapes.topology import Topology
from barchan.runtime.arrays import Floats, Integers, finite_array
from barchan.runtime.errors import InputError
from barchan.storage import stored


@stored("mesh", "points volumes period layout")
@dataclass(init=False, eq=False, repr=False)
class Mesh:
    """Nodes or cell centres in 1 to 3 dimensions, each with the volume that it stands for.

    Parameters
    ----------
    points : array of shape (n, d), or (n,) on a line
        Coordinates in your units.
    volumes : array of shape (n,)
        Positive quadrature weights: lengths, areas or volumes.
    period : tuple, optional
        For each axis, the length after which it repeats, or None; one number stands for every axis.
    layout : optional
        Set by `barchan.io`, so that results are written on the cells of the file that was read.

    Examples
    --------
    >>> bc.Mesh([[0, 0], [1, 0], [0, 1]], [1 / 6, 1 / 6, 1 / 6])
    <Mesh of 3 nodes in 2-D>
    """

    points: Floats
    volumes: Floats
    period: Period
    layout: Any
    # If the mesh stands for a study whose shape changes: the mesh of each snapshot. It is not stored.
    snapshot_meshes = cast("Sequence[Mesh]", ())

    def __init__(
        self, points: ArrayLike, volumes: ArrayLike, *, period: PeriodLike = None, layout: Any = None
    ) -> None:
        points = finite_array(points, "points")
        self.points = points[:, None] if points.ndim == 1 else points
        self.volumes = finite_array(volumes, "volumes")
        self.layout = layout
        if self.points.ndim != 2 or not 1 <= self.ndim <= 3 or len(self.points) == 0:
            raise InputError(
                f"A mesh's points must have shape (n, d) with d from 1 to 3, not {points.shape}."
            )
        if self.volumes.shape != self.shape:
            raise InputError(
                f"Give one volume for each of the {len(points)} points, not {self.volumes.shape}."
            )
        if self.volumes.min() <= 0:
            node = int(np.argmin(self.volumes))
            raise InputError(
                f"volumes[{node}] is {self.volumes[node]:g}, but must be positive. Remove that node."
            )
        self.period = checked_period(period, self.points.T)

    @classmethod
    def of_nodes(cls, domain: Domain, nodes: Integers, chances: Floats | float = 1.0) -> "Mesh":
        """Some nodes of a domain, with its period. If drawn with these `chances`, they keep its integrals."""
        return cls(domain.points[nodes], domain.volumes[nodes] / chances, period=domain.period)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a scalar field, (n,)."""
        return self.points.shape[:1]

    @property
    def ndim(self) -> int:
        """The number of coordinates of a node."""
        return self.points.shape[1]

    @cached_property
    def spacing(self) -> Floats:
        """(n,) each node's distance to the farthest of its 2 d nearest: inside a lattice, the step."""
        from scipy.spatial import KDTree

        return KDTree(self.points).query(self.points, [min(2 * self.ndim + 1, len(self.points))])[0][:, 0]

    @cached_property
    def topology(self) -> Topology:
        """How the nodes connect. Moved copies share it."""
        return Topology(self.points, self.volumes, self.layout)

    @cached_property
    def vertices(self) -> Floats:
        """(v, d) the corners of the cells, or the nodes themselves if there are no cells."""
        return self.topology.vertices

    def moved(self, vertices: ArrayLike) -> "Mesh":
        """The same cells with their `vertices` (v, d) at other places."""
        places, topology = finite_array(vertices, "vertices"), self.topology
        if places.shape != topology.vertices.shape:
            raise InputError(f"vertices must have shape {topology.vertices.shape}, not {places.shape}.")
        mesh = Mesh(
            topology.points_at(places), topology.volumes_at(places), layout=topology.layout_at(places)
        )
        vars(mesh).update(topology=topology, vertices=places, period=self.period)
        return mesh

    def in_frame(self, frame: Floats) -> "Mesh":
        """A mesh that was read with its cells, on other axes (3, d) that span at least its own."""
        if np.array_equal(frame, self.layout.frame):
            return self
        points, volumes, layout = self.topology.in_frame(frame)
        return Mesh(points, volumes, layout=layout)

    @cached_property
    def patches(self) -> Mapping[str, Patch]:
        """The parts of the boundary, by name; none unless the mesh was read with its cells.

        Beside those that the file names are "xmin", "xmax" and so on, for the faces on each side of the
        bounding box, "wall" for all the others, and "boundary" for all together.
        """
        return Patches(self.topology.parts, self.vertices)

    @property
    def blocks(self) -> dict[str, Integers]:
        """The nodes in each of the file's named blocks."""
        return self.topology.blocks

    def with_period(self, period: PeriodLike) -> "Mesh":
        """The same mesh with another `period`, as for one that was read from a file."""
        return Mesh(self.points, self.volumes, period=period, layout=self.layout)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Mesh, period=self.period, layout=self.layout), (self.points, self.volumes)

    def __repr__(self) -> str:
        return f"<Mesh of {len(self.points)} nodes in {self.ndim}-D{describe_period(self.period)}>"
