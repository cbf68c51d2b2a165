"""Nodes packed into compact blocks of one vector each, under two levels of bounding boxes."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.runtime.lanes import WIDTH
from barchan.solvers.kdtree import kd_order

_FAR_AWAY = 1e9


class Blocks(NamedTuple):
    """Float32 nodes in k-d order, padded to three dimensions and to whole vectors.

    Attributes
    ----------
    order : array of shape (n,)
        The node in each slot.
    coordinates : array of shape (B, 3, 16)
    boxes : array of shape (G, 6, 16)
        The centre and half sizes of each block.
    regions : array of shape (R, 6, 16)
        The same for each group of 16 blocks.
    """

    order: Integers
    coordinates: Floats
    boxes: Floats
    regions: Floats

    @classmethod
    def of(cls, points: Floats) -> "Blocks":
        """Pack points (n, d) whose coordinates are of order one."""
        order = kd_order(np.ascontiguousarray(points, dtype=np.float64))
        nodes = np.zeros((len(points), 3), dtype=np.float32)
        nodes[:, : points.shape[1]] = points[order]
        return cls(order, _in_lanes(nodes, 0), _boxes(nodes, WIDTH), _boxes(nodes, WIDTH**2))

    def pack(self, values: Floats) -> Floats:
        """Values (n, C) as (B, C, 16), with zeros in the padding."""
        return _in_lanes(values[self.order], 0)


@kernel
def aligned_zeros(blocks: int, rows: int) -> Floats:
    """Zeros (blocks, rows, 16) in which no vector straddles two cache lines, which would halve the speed."""
    size = blocks * rows * WIDTH
    buffer = np.zeros(size + WIDTH, dtype=np.float32)
    start = -np.int64(buffer.ctypes.data) // 4 % WIDTH
    return buffer[start : start + size].reshape(blocks, rows, WIDTH)


def _boxes(nodes: Floats, size: int) -> Floats:
    starts = np.arange(0, len(nodes), size)
    low, high = np.minimum.reduceat(nodes, starts), np.maximum.reduceat(nodes, starts)
    return _in_lanes(np.hstack([high + low, high - low]) / 2, [_FAR_AWAY] * 3 + [0] * 3)


def _in_lanes(rows: Floats, padding: float | list[float]) -> Floats:
    padded = np.empty((-(-len(rows) // WIDTH) * WIDTH, rows.shape[1]), dtype=np.float32)
    padded[: len(rows)], padded[len(rows) :] = rows, padding
    vectors = aligned_zeros(len(padded) // WIDTH, rows.shape[1])
    vectors[:] = padded.reshape(-1, WIDTH, rows.shape[1]).transpose(0, 2, 1)
    return vectors
