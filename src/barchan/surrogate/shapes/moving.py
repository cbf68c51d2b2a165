"""The online model of a mesh whose vertices follow the parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from barchan.geometry import Mesh
from barchan.geometry.shapes.morphing import substantial_simplices, untangled
from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.errors import InputError
from barchan.storage import stored
from barchan.surrogate.modes import Modes
from barchan.surrogate.protocol import slopes

# Gradients are central differences over this share of the distance to the nearest node.
_GRADIENT_STEP = 0.01


@stored("moving_mesh", "mesh vertices remeshed error extent unchecked_cells variances misses")
@dataclass(frozen=True, eq=False)
class MovingMesh:
    """How a model's mesh moves. It is the model's `shape_`.

    Attributes
    ----------
    mesh : Mesh
        The model's domain.
    vertices : online model
        Gives the vertices (M, v, d) at parameters (M, Q) of the unit cube.
    remeshed : bool
        Whether the runs had cells of their own, onto whose shapes `mesh` was morphed.
    error : float
        The greatest distance between the predicted and the true boundary, in cells, averaged over
        held-out runs. NaN with fewer than three runs.
    extent : array of shape (2, d)
        The corners of the box that holds all the training shapes.
    unchecked_cells : array
        Those that were inverted in a training run already.
    variances : dict of arrays of shape (n, C)
        For each field, the mean square error that the shape's own adds at each node.
    misses : array of shape (K, v, d)
        The vertices' errors on a few held-out snapshots, which quantities' error bars allow for.
    """

    mesh: Mesh
    vertices: Modes
    remeshed: bool
    error: float
    extent: Floats
    unchecked_cells: Integers
    variances: dict[str | None, Floats]
    misses: Floats | None = None

    def describe(self) -> str:
        """What it is, in a few words."""
        return "one mesh, morphed onto each run's own" if self.remeshed else "the same cells, moved"

    def mesh_at(self, point: Floats) -> Mesh:
        """The mesh at a `point` (Q,) of the unit cube, with no inverted cell."""
        vertices, topology = self.vertices(point[None])[0], self.mesh.topology
        if topology.cells and topology.cells.fills_space:
            valid = untangled(topology.boundary, vertices, self._checked)
            if valid is None:
                raise InputError(
                    "At these parameters the predicted shape folds over itself, so it has no valid mesh. "
                    "Stay nearer to the training runs, or add runs there."
                )
            vertices = valid
        return self.mesh.moved(vertices)

    @cached_property
    def _checked(self) -> Booleans:
        cells = self.mesh.topology.cells
        assert cells
        return substantial_simplices(cells) & ~np.isin(cells.owners, self.unchecked_cells)

    def convection(self, point: Floats, values: Floats, nodes: Integers | None) -> Floats:
        """(Q, n, C) the part of the derivatives of `values` (n, C) that is only the motion of their nodes.

        Without it, they are derivatives at fixed places. `nodes` lists those outside holes.
        """
        topology = self.mesh.topology
        places = topology.points_at(self.vertices(point[None])[0])
        velocities = [
            topology.points_at(topology.vertices + each) - topology.points
            for each in slopes(self.vertices, point)
        ]
        whole = np.full((len(places), values.shape[1]), np.nan)
        whole[kept := slice(None) if nodes is None else nodes] = values
        steps = _GRADIENT_STEP * self._least_gaps[kept, None]
        terms = []
        for velocity in velocities:
            speeds = np.maximum(np.linalg.norm(velocity[kept], axis=1, keepdims=True), np.finfo(float).tiny)
            shifts = steps * velocity[kept] / speeds
            ahead, behind = (
                topology.stencils(places, places[kept] + shift)(whole) for shift in (shifts, -shifts)
            )
            terms.append(np.nan_to_num((ahead - behind) / (2 * steps) * speeds))
        return np.array(terms)

    @cached_property
    def _least_gaps(self) -> Floats:
        from scipy.spatial import KDTree

        gaps = KDTree(self.mesh.points).query(self.mesh.points, [2])[0][:, 0]
        return np.where(gaps > 0, gaps, gaps.mean())
