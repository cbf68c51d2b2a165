"""Distance matrices, in tiles so that a worker on another machine is sent only the measures it needs."""

from functools import partial
from itertools import compress, product
from typing import TYPE_CHECKING

import numpy as np

from barchan.geometry import Measure
from barchan.runtime.arrays import Floats
from barchan.runtime.parallel import parallel_map
from barchan.spaces.batches import transports

if TYPE_CHECKING:
    from barchan.spaces.space import Space

_TILES_A_SIDE = 10
_WIDEST_TILE = 16


def distance_matrix(
    space: "Space", first: list[Measure], second: list[Measure] | None, n_jobs: int | None
) -> Floats:
    """Distances from `first` to `second`, or within `first`, where one triangle gives the other."""
    within, second = second is None, second or first
    corners = [
        (rows, columns)
        for rows, columns in product(_runs(len(first)), _runs(len(second)))
        if not within or rows.start <= columns.start
    ]
    tiles = [(first[rows], second[columns], within and rows == columns) for rows, columns in corners]
    blocks = parallel_map(partial(_tile, space), tiles, n_jobs, "Distances")
    matrix = np.empty((len(first), len(second)))
    for (rows, columns), block in zip(corners, blocks, strict=True):
        matrix[rows, columns] = block
        if within:
            matrix[columns, rows] = block.T
    return matrix


def _runs(count: int) -> list[slice]:
    size = min(count // _TILES_A_SIDE + 1, _WIDEST_TILE)
    return [slice(start, start + size) for start in range(0, count, size)]


def _tile(space: "Space", tile: tuple[list[Measure], list[Measure], bool]) -> Floats:
    rows, columns, on_diagonal = tile
    chosen = np.ones((len(rows), len(columns)), bool)
    if on_diagonal:  # a blurred plan moves mass even between equal measures
        chosen = np.triu(chosen, 0 if space.blur else 1)
    pairs = list(compress(product(rows, columns), chosen.flat))
    block = np.zeros(chosen.shape)
    block[chosen] = [result.distance for result in transports(space, pairs)]
    return np.maximum(block, block.T) if on_diagonal else block
