"""Potentials for points without mass, which take no part in the simplex."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.runtime.lanes import WIDTH, less, lowest_bit, store
from barchan.solvers.kdtree import kd_order, squared_distance
from barchan.solvers.simplex.cells import bound, score, summarise
from barchan.solvers.solution import Solution


@kernel
def _cheapest(
    queries: Floats, points: Floats, potential: Floats, others: Floats, partners: Integers
) -> tuple[Floats, Integers]:
    """Each query's least net cost over `points`, which trade with `others[partners]`, and where it is."""
    tiles, boxes, span = summarise(points, potential, others, partners)
    scores = np.empty(WIDTH)
    least, where, best = np.empty(len(queries)), np.empty(len(queries), np.uint32), 0
    for i in range(len(queries)):
        limit = squared_distance(queries, i, points, best) - potential[best]
        for group in range(len(boxes)):
            bounds = bound(boxes, group, queries, i)
            near = less(bounds, limit)
            while near:
                first = (group * WIDTH + lowest_bit(near)) * span
                for tile in range(first, first + span):
                    lanes = score(tiles, tile, queries, i)
                    store(scores, 0, lanes)
                    hits = less(lanes, limit)
                    while hits:
                        at = lowest_bit(hits)
                        hits &= hits - 1
                        if scores[at] < limit:
                            limit, best = scores[at], tile * WIDTH + at
                near &= (near - 1) & less(bounds, limit)
        least[i], where[i] = limit, best
    return least, where


def fill_potentials(
    solution: Solution,
    sources: Floats,
    supply: Floats,
    i: Integers,
    targets: Floats,
    demand: Floats,
    j: Integers,
) -> None:
    """Give each empty point the greatest potential that the others allow; `i` and `j` order the others."""
    rows, columns, _, u, v = solution[:5]
    to_column, to_row = np.empty(len(u), np.uint32), np.empty(len(v), np.uint32)
    to_column[rows], to_row[columns] = columns, rows
    empty_rows, empty_columns = (supply == 0).nonzero()[0], (demand == 0).nonzero()[0]
    if len(empty_columns):
        queries = targets.take(empty_columns, axis=0)
        v[empty_columns], best = _cheapest(queries, sources.take(i, axis=0), u[i], targets, to_column[i])
        if len(empty_rows):
            to_row[empty_columns] = i[best]
            j = np.concatenate([j, empty_columns[kd_order(queries)]])
    if len(empty_rows):
        queries = sources.take(empty_rows, axis=0)
        u[empty_rows] = _cheapest(queries, targets.take(j, axis=0), v[j], sources, to_row[j])[0]
