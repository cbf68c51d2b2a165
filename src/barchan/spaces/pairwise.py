"""Distance matrices, in tiles so that a worker on another machine is sent only the measures it needs."""

from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from barchan.geometry import Measure
from barchan.runtime.arrays import Floats
from barchan.runtime.parallel import parallel_map

if TYPE_CHECKING:
    from barchan.spaces.space import Space

_TILES_A_SIDE = 32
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
    block = np.zeros((len(rows), len(columns)))
    for (i, mu), (j, nu) in product(enumerate(rows), enumerate(columns)):
        if not on_diagonal:
            block[i, j] = space.distance(mu, nu)
        elif i < j or (i == j and space.blur):  # a blurred plan moves mass even between equal measures
            block[i, j] = block[j, i] = space.distance(mu, nu)
    return block
