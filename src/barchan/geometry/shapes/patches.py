"""Parts of a boundary that have names: those of the file, and those that any mesh has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from barchan.geometry.shapes.boundary import Boundary
from barchan.runtime.arrays import Floats, Integers


@dataclass(frozen=True, eq=False, repr=False)
class Patch:
    """The f faces of a part of a mesh's boundary: triangles in 3-D, and edges in 2-D.

    Attributes
    ----------
    nodes : array of shape (f, k)
        A field's value on the faces is `field[nodes].mean(axis=1)`: that of the cell behind each face,
        or the mean of its corners.
    centres, normals : arrays of shape (f, d)
        The normals have unit length, and point out of the domain.
    areas : array of shape (f,)
        In your units; lengths in 2-D.
    corners : array of shape (f, k)
        Indices into `mesh.vertices`.

    Examples
    --------
    >>> wall = mesh.patches["wall"]  # doctest: +SKIP
    >>> force = (p[wall.nodes].mean(axis=1) * wall.areas) @ wall.normals  # doctest: +SKIP
    """

    nodes: Integers
    centres: Floats
    normals: Floats
    areas: Floats
    corners: Integers

    @classmethod
    def of(cls, part: Boundary) -> "Patch":
        corners = part.facets[:, : part.n_corners.max()]
        nodes = part.cells.node_of[part.owners[:, None] if part.cells.layout.on_cells else corners]
        return cls(nodes, part.centres, part.normals, part.areas, corners)

    def __repr__(self) -> str:
        return f"<Patch of {len(self.areas):,} faces>"


class Patches(Mapping[str, Patch]):
    """The `parts` of a boundary at these `vertices`. Each is measured when it is asked for."""

    def __init__(self, parts: dict[str, Boundary], vertices: Floats) -> None:
        self._parts, self._vertices = parts, vertices

    def __getitem__(self, name: str) -> Patch:
        return Patch.of(self._parts[name].moved(self._vertices))

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __repr__(self) -> str:
        return f"<Patches {', '.join(self)}>"


def named_parts(boundary: Boundary) -> dict[str, Boundary]:
    """The file's patches, then the faces on each side of the bounding box, the others, and all together.

    A surface is its own "wall", and its rim is the "boundary".
    """
    cells, layout = boundary.cells, boundary.cells.layout
    sides = boundary.n_corners == cells.dimension
    corners, unnamed, masks = boundary.vertices[boundary.facets], sides.copy(), {}
    low, high = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
    # Files in single precision leave this much noise.
    tolerance = 1e-6 * (high - low) + 2 * np.finfo(layout.vertices.dtype).eps * np.maximum(-low, high)
    for axis, name in enumerate(layout.axis_names):
        for end, level in (("min", low[axis]), ("max", high[axis])):
            masks[name + end] = sides & (abs(corners[..., axis] - level).max(axis=1) <= tolerance[axis])
            unnamed &= ~masks[name + end]
    masks |= {"wall": unnamed if cells.fills_space else ~sides, "boundary": sides}
    named = {
        name: Boundary(boundary.vertices, rows[:, :3], rows[:, 3], cells)
        for name, rows in layout.patches.items()
    }
    return named | {
        name: boundary.take(np.flatnonzero(mask))
        for name, mask in masks.items()
        if mask.any() and name not in named
    }
