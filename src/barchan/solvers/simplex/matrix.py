"""Costs that are stored, in a dense or a sparse matrix."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.runtime.lanes import WIDTH, less, load, lowest_bit
from barchan.solvers.indices import int64, uint32, uint64
from barchan.solvers.simplex.candidates import OVERSHOOT, Candidates, add_candidate, keep_least

# The most entries of a matrix that the solver makes by choice, which take 400 MB.
LARGEST_MATRIX = 50_000_000


class Matrix(NamedTuple):
    """Costs by rows. An arc that is missing or infinite is forbidden, and no search finds it."""

    values: Floats
    starts: Integers  # of each row in `values`, and the end of the last
    columns: Integers  # of the values, rising within a row; empty if the matrix is dense
    penalty: float  # what a forbidden arc costs in a first plan, enough that any allowed detour is cheaper

    def between(self, row: int, column: int) -> float:
        values, starts, columns, penalty = self
        low, high = starts[uint64(row)], starts[uint64(row + 1)]
        if not len(columns):
            return min(values[uint64(low + int64(column))], penalty)
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if columns[middle] <= column else (low, middle)
        return min(values[low], penalty) if low < high and columns[low] == column else penalty

    def prepare(self, v: Floats, partners: Integers) -> Floats:
        return v

    def search(
        self, v: Floats, row: int, column: int, limit: float, keep: int, found: Candidates
    ) -> tuple[int, float]:
        """As `PointCosts.search`."""
        values, starts, columns, _ = self
        n, count, start = len(starts) - 1, int64(0), starts[uint64(row)]
        size = starts[uint64(row + 1)] - start
        dense, at = not len(columns), column - column % WIDTH if column < size else 0
        for _ in range(0, size, WIDTH):
            if dense and at + WIDTH <= size:
                hits = less(load(values, start + at) - load(v, at), limit)
            else:
                hits = (1 << min(size - at, WIDTH)) - 1
            while hits:
                place = at + lowest_bit(hits)
                hits &= hits - 1
                j = uint64(place) if dense else uint64(columns[uint64(start + place)])
                key = values[uint64(start + place)] - v[j]
                count += add_candidate(found, count, row, uint32(n + int64(j)), key) & (key < limit)
            if count > (OVERSHOOT + 1) * keep:
                count, limit = keep, keep_least(found, count, keep)
            at = at + WIDTH if at + WIDTH < size else 0
        return count, limit


@kernel
def dense_matrix(costs: Floats) -> Matrix:
    """A view of C-ordered (n, m) costs."""
    starts = np.empty(len(costs) + 1, np.int64)
    for row in range(len(starts)):
        starts[row] = row * costs.shape[1]
    return Matrix(costs.reshape(-1), starts, np.empty(0, np.uint32), np.inf)
