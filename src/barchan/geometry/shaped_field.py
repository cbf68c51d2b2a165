"""Snapshots that each lie on a mesh of their own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.domain import Domain
from barchan.geometry.mesh import Mesh
from barchan.runtime.errors import InputError


class ShapedField(np.ndarray):
    """P snapshots of a field, each with the mesh that it lies on. `read_study` gives these if shapes differ.

    It is an array of shape (P, n[, components]) if all meshes have n nodes, and otherwise one of P arrays.
    Arithmetic, and taking some snapshots or one component, keep the meshes.

    Parameters
    ----------
    values : sequence of P arrays of shape (n_p[, components])
    meshes : sequence of P meshes

    Examples
    --------
    >>> rods = [bc.Mesh(np.linspace(0, length, 3), np.full(3, length / 3)) for length in (1, 2, 4)]
    >>> heat = bc.ShapedField([rod.points[:, 0] for rod in rods], rods)
    >>> (heat + 300)[1:].meshes == rods[1:]
    True
    """

    _meshes: list[Mesh] | None

    def __new__(cls, values: Sequence[ArrayLike] | np.ndarray, meshes: Sequence[Mesh]) -> "ShapedField":
        """Check that each snapshot fits its mesh."""
        if len(values) != len(meshes):
            raise InputError(f"Give one mesh for each of the {len(values)} snapshots, not {len(meshes)}.")
        arrays = [np.asarray(snapshot) for snapshot in values]
        for row, (array, mesh) in enumerate(zip(arrays, meshes, strict=True)):
            if not isinstance(mesh, Mesh):
                raise InputError(f"It must be a Mesh, not {type(mesh).__name__}.", argument="meshes", row=row)
            if array.shape != (wanted := (*mesh.shape, *arrays[0].shape[1:2])):
                raise InputError(f"Its shape is {array.shape}, not {wanted}.", argument="values", row=row)
        if len({array.shape for array in arrays}) > 1:
            field = np.fromiter(arrays, object, len(arrays)).view(cls)
        else:
            field = np.asarray(values).view(cls)
        field._meshes = list(meshes)
        return field

    def __array_finalize__(self, source: Any) -> None:
        self._meshes = getattr(source, "meshes", None)

    @property
    def meshes(self) -> list[Mesh] | None:
        """The mesh of each snapshot; None once the first two axes are no longer snapshots and nodes."""
        meshes = self._meshes
        if not meshes or self.shape[:1] != (len(meshes),):
            return None
        return meshes if self.dtype == object or self.shape[1:2] == meshes[0].shape else None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        result = super().__array_wrap__(array, context, return_scalar)
        return result if getattr(result, "meshes", None) else np.asarray(result)[()]

    def __getitem__(self, index: Any) -> Any:
        values = np.asarray(self)[index]
        first, *rest = index if isinstance(index, tuple) and index else (index,)
        nodes = rest[0] if rest and first is not Ellipsis else Ellipsis
        whole = nodes is Ellipsis or (isinstance(nodes, slice) and nodes == slice(None))
        if not self.meshes or first is None or not whole or np.ndim(first) > 1:
            return values
        rows = np.arange(len(self))[first]
        if rows.ndim != 1:
            return values
        field = values.view(ShapedField)
        field._meshes = [self.meshes[row] for row in rows]
        return field

    def __reduce__(self) -> Any:
        values = np.asarray(self)
        return (ShapedField, (values, self.meshes)) if self.meshes else values.__reduce__()


def meshes_of(field: object) -> list[Mesh] | None:
    """The mesh of each snapshot, if the field carries them."""
    return field.meshes if isinstance(field, ShapedField) else None


def in_frame_of(domain: Domain, other: Domain) -> Domain:
    """The `other` mesh in the coordinates of `domain`, whose shapes may bend where that is flat."""
    both_read = all(getattr(each.layout, "has_cells", False) for each in (domain, other))
    if both_read and isinstance(other, Mesh) and other.ndim <= domain.ndim:
        return other.in_frame(domain.layout.frame)
    if other.ndim != domain.ndim:
        raise InputError(f"The mesh is in {other.ndim}-D, but the model's is in {domain.ndim}-D.")
    return other
