"""An image at ever coarser resolutions, and the passage of fields between them."""

import math
from functools import cached_property

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import vector_kernel

_FEWEST_NODES = 3


class Level:
    """Masses on a grid with rising axes, whose nodes are about `spacing` apart."""

    def __init__(self, masses: Floats, axes: list[Floats], spacing: float = 1.0) -> None:
        self.masses, self.axes, self.spacing = masses, axes, spacing
        with np.errstate(divide="ignore"):
            self.logs = np.log(masses)

    @property
    def is_coarsest(self) -> bool:
        return all(axis[-1] - axis[0] <= _FEWEST_NODES * self.spacing for axis in self.axes)

    @cached_property
    def coarser(self) -> "Level":
        """The same masses at twice the spacing."""
        return Level(self.restrict(self.masses), [nodes for nodes, _, _ in self._stencils], 2 * self.spacing)

    def restrict(self, masses: Floats) -> Floats:
        """Share masses among the coarser nodes around them, which keeps their total and their centre."""
        for axis, (nodes, cells, shares) in enumerate(self._stencils):
            masses = _along(masses, axis, len(nodes), cells, shares, False)
        return masses

    def interpolate(self, field: Floats) -> Floats:
        """A field of the coarser level on this one."""
        for axis, (_, cells, shares) in reversed(list(enumerate(self._stencils))):
            field = _along(field, axis, len(cells), cells, shares, True)
        return field

    @cached_property
    def _stencils(self) -> list[tuple[Floats, Integers, Floats]]:
        """For each axis the coarser nodes, and the cell that each node of this level is in and how far."""
        stencils: list[tuple[Floats, Integers, Floats]] = []
        for axis in self.axes:
            count = math.ceil((axis[-1] - axis[0]) / (2 * self.spacing) - 1e-6) + 1
            nodes = axis[0] + 2 * self.spacing * np.arange(count) if count < len(axis) else axis
            shares, cells = np.modf(np.interp(axis, nodes, np.arange(len(nodes))))
            stencils.append((nodes, cells.astype(np.int64), shares))
        return stencils


def _along(values: Floats, axis: int, size: int, cells: Integers, shares: Floats, refine: bool) -> Floats:
    shape = values.shape
    result = np.zeros((*shape[:axis], size, *shape[axis + 1 :]))
    fine, coarse = (result, values) if refine else (values, result)
    before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    _transfer(fine.reshape(before, -1, after), coarse.reshape(before, -1, after), cells, shares, refine)
    return result


@vector_kernel
def _transfer(fine: Floats, coarse: Floats, cells: Integers, shares: Floats, refine: bool) -> None:
    """Linear interpolation along the middle axis, or its transpose."""
    for slab in range(len(fine)):
        for node in range(len(cells)):
            share, low = shares[node], np.uint64(cells[node])
            high = low + np.uint64(share > 0)
            if refine:
                for k in range(fine.shape[2]):
                    fine[slab, node, k] = (1 - share) * coarse[slab, low, k] + share * coarse[slab, high, k]
            else:
                for k in range(fine.shape[2]):
                    coarse[slab, low, k] += (1 - share) * fine[slab, node, k]
                for k in range(fine.shape[2] if share > 0 else 0):
                    coarse[slab, high, k] += share * fine[slab, node, k]
