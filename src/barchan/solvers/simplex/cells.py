"""Searching points in k-d order for low net costs: a tile at a time, skipping cells that a bound rules out.

The net cost of an arc is its cost less the potential of its column.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.lanes import WIDTH, Lanes, less, lowest_bit, store
from barchan.solvers.indices import int64, uint32, uint64
from barchan.solvers.simplex.candidates import HUGE, OVERSHOOT, Candidates, add_candidate, keep_least


class Cells(NamedTuple):
    """The columns, laid out for vector arithmetic. Padding has a huge net cost."""

    tiles: Floats  # (tiles, 1 + d, WIDTH): minus the potential, then the coordinates
    boxes: Floats  # (groups, 1 + 3 d, WIDTH): a constant for each cell, then three numbers for each axis
    span: int  # tiles in a cell


class PointCosts:
    """Costs between the points `x` of the rows and `y` of the columns, mixed into a named tuple."""

    x: Floats
    y: Floats

    @abstractmethod
    def summarise(self, start: int, stop: int, v: Floats, partners: Integers, box: Floats) -> None:
        """Fill the box of a cell of columns, whose mass comes from the rows `partners`."""

    @abstractmethod
    def bounds(self, boxes: Floats, group: int, row: int) -> Lanes:
        """For each cell of a group, a lower bound on the net costs from a row."""

    @abstractmethod
    def net_costs(self, tiles: Floats, tile: int, row: int) -> Lanes:
        """The net costs from a row to a tile."""

    def prepare(self, v: Floats, partners: Integers) -> Cells:
        """The cells of the columns, for these potentials."""
        count, ndim = self.y.shape
        span = 2
        while 16 * (WIDTH * span) ** 2 < count:
            span *= 2
        cells = -(-count // (span * WIDTH))
        tiles = np.zeros((cells * span, 1 + ndim, WIDTH))
        boxes = np.zeros((-(-cells // WIDTH), 1 + 3 * ndim, WIDTH))
        for j in range(len(tiles) * WIDTH):
            tiles[j // WIDTH, 0, j % WIDTH] = -v[j] if j < count else HUGE
            for axis in range(ndim if j < count else 0):
                tiles[j // WIDTH, 1 + axis, j % WIDTH] = self.y[j, axis]
        for cell in range(len(boxes) * WIDTH):
            start, box = cell * span * WIDTH, boxes[cell // WIDTH, :, cell % WIDTH]
            box[0] = HUGE
            if start < count:
                self.summarise(start, min(start + span * WIDTH, count), v, partners, box)
        return Cells(tiles, boxes, span)

    def search(
        self, cells: Cells, row: int, column: int, limit: float, keep: int, found: Candidates
    ) -> tuple[int, float]:
        """Find the columns with net costs under `limit`, starting near `column`.

        If there are many more than `keep`, the limit falls. Returns their number, and that limit.
        """
        tiles, boxes, span = cells
        n, count, scratch, first = len(self.x), int64(0), len(found.keys) - WIDTH, column // WIDTH // span
        for turn in range(first // WIDTH, first // WIDTH + len(boxes)):
            group = turn - len(boxes) if turn >= len(boxes) else turn
            bounds = self.bounds(boxes, group, row)
            near = less(bounds, limit)
            while near:
                onward = near >> first % WIDTH << first % WIDTH
                slot = lowest_bit(onward if onward else near)
                for tile in range((group * WIDTH + slot) * span, (group * WIDTH + slot + 1) * span):
                    net = self.net_costs(tiles, tile, row)
                    store(found.keys, scratch, net)
                    hits = less(net, limit)
                    while hits:
                        at = lowest_bit(hits)
                        hits &= hits - 1
                        key = found.keys[uint64(scratch + at)]
                        count += add_candidate(found, count, row, uint32(n + tile * WIDTH + at), key)
                near ^= 1 << slot
                if count > (OVERSHOOT + 1) * keep:
                    count, limit = keep, keep_least(found, count, keep)
                    near &= less(bounds, limit)
        return count, limit
