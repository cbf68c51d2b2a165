"""Distance matrices, in tiles so that a worker on another machine is sent only the measures it needs."""

from functools import partial
from itertools import compress, product

import numpy as np

from barchan.geometry import Measure
from barchan.runtime.arrays import Floats
from barchan.runtime.parallel import parallel_map
from barchan.spaces.base import BaseSpace
from barchan.spaces.batches import transports
from barchan.spaces.transport import solver_name

_TILES_A_SIDE = 10
_WIDEST_TILE = 16


def distance_matrix(
    space: BaseSpace, first: list[Measure], second: list[Measure] | None, n_jobs: int | None
) -> tuple[Floats, str]:
    """Distances from `first` to `second`, or within `first`, and the name of the solver that found them."""
    within, second = second is None, second or first
    corners = [
        (rows, columns)
        for rows, columns in product(_slices(len(first)), _slices(len(second)))
        if not within or rows.start <= columns.start
    ]
    tiles = [(first[rows], second[columns], within and rows == columns) for rows, columns in corners]
    blocks, solvers = zip(*parallel_map(partial(_tile, space), tiles, n_jobs, "Distances"), strict=True)
    matrix = np.empty((len(first), len(second)))
    for (rows, columns), block in zip(corners, blocks, strict=True):
        matrix[rows, columns] = block
        if within:
            matrix[columns, rows] = block.T
    return matrix, solver_name(solvers)


def _slices(count: int) -> list[slice]:
    size = min(count // _TILES_A_SIDE + 1, _WIDEST_TILE)
    return [slice(start, start + size) for start in range(0, count, size)]


def _tile(space: BaseSpace, tile: tuple[list[Measure], list[Measure], bool]) -> tuple[Floats, str]:
    rows, columns, on_diagonal = tile
    chosen = np.ones((len(rows), len(columns)), bool)
    if on_diagonal:  # a blurred plan moves mass even between equal measures
        chosen = np.triu(chosen, 0 if space.blur else 1)
    pairs = list(compress(product(rows, columns), chosen.flat))
    block = np.zeros(chosen.shape)
    found = [(result.distance, result.solver) for result in transports(space, pairs)]
    block[chosen] = [distance for distance, _ in found]
    return np.maximum(block, block.T) if on_diagonal else block, solver_name(name for _, name in found)
