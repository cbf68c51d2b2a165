"""The Gibbs kernel exp(f_i + g_j - cost_ij / epsilon), built from current potentials so that it is stable."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.extrema import greater
from barchan.runtime.jit import finite_kernel
from barchan.solvers.cone import UNREACHABLE

# An entry is left out if its logarithm is this far below the largest of both its row and its column.
TRUNCATION = 32.0
_LEAST_EXPONENT = -600.0


class Gibbs(NamedTuple):
    """A matrix by rows. A row is either whole, and then skips its `columns`, or lists them."""

    starts: Integers
    columns: Integers
    values: Floats


@finite_kernel
def row_maxima(costs: Floats, inv_epsilon: float, column_terms: Floats) -> Floats:
    """Each row's largest `column_terms - inv_epsilon * costs`."""
    maxima = np.empty(len(costs))
    for i in range(len(costs)):
        highest = -1e300
        for j in range(costs.shape[1]):
            highest = greater(highest, column_terms[j] - inv_epsilon * costs[i, j])
        maxima[i] = highest
    return maxima


@finite_kernel
def column_maxima(costs: Floats, inv_epsilon: float, row_terms: Floats) -> Floats:
    """Each column's largest `row_terms - inv_epsilon * costs`."""
    maxima = np.full(costs.shape[1], -1e300)
    for i in range(len(costs)):
        term = row_terms[i]
        for j in range(costs.shape[1]):
            maxima[j] = max(maxima[j], term - inv_epsilon * costs[i, j])
    return maxima


@finite_kernel
def fill_exponents(
    gibbs: Gibbs, costs: Floats, inv_epsilon: float, f: Floats, g: Floats, floors: tuple[Floats, Floats]
) -> None:
    """Store the logarithm of each entry that is above the floor of its row or of its column."""
    (starts, columns, values), (row_floor, column_floor) = gibbs, floors
    line = np.empty(len(g))
    for i in range(len(f)):
        kept, term, floor = 0, f[i], row_floor[i]
        for j in range(len(g)):
            line[j] = max(term + g[j] - inv_epsilon * costs[i, j], _LEAST_EXPONENT)
            kept += line[j] > min(floor, column_floor[j])
        listed, stored, at = columns[starts[i] :], values[starts[i] :], np.uint64(0)
        # A whole row vectorises, so it is quicker than a list a third as long.
        if 3 * kept > len(g):
            for j in range(len(g)):
                stored[j] = line[j]
            at = np.uint64(len(g))
        else:
            for j in range(len(g)):
                listed[at], stored[at] = j, line[j]
                at += np.uint64(line[j] > min(floor, column_floor[j]))
        starts[i + 1] = starts[i] + np.int64(at)


@finite_kernel
def scale_rows(gibbs: Gibbs, vector: Floats, weights: Floats, power: float) -> tuple[Floats, Floats]:
    """Row factors `weights * (K vector) ** power`, and the column sums under them, in one pass over K."""
    starts, columns, values = gibbs
    factors, sums = np.empty(len(weights)), np.zeros(len(vector))
    for i in range(len(weights)):
        row, listed, total = values[starts[i] : starts[i + 1]], columns[starts[i] :], 0.0
        if len(row) == len(vector):
            for j in range(len(row)):
                total += row[j] * vector[j]
        else:
            for k in range(len(row)):
                total += row[k] * vector[listed[k]]
        factor = factors[i] = weights[i] * (total if power == 1 else total**power)
        if len(row) == len(vector):
            for j in range(len(row)):
                sums[j] += factor * row[j]
        else:
            for k in range(len(row)):
                sums[listed[k]] += factor * row[k]
    return factors, sums


@finite_kernel
def read_arcs(
    gibbs: Gibbs, costs: Floats, left: Floats, right: Floats, rows: Integers, columns: Integers
) -> tuple[Integers, Integers, Floats, float]:
    """The positive entries of diag(left) K diag(right) that are within reach, and their total cost.

    `rows` and `columns` give the numbers that K's rows and columns have in the result.
    """
    starts, listed, values = gibbs
    sources, targets = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.int32)
    flows, count, total = np.empty(starts[-1]), np.uint64(0), 0.0
    for i in range(len(left)):
        row, chosen = values[starts[i] : starts[i + 1]], listed[starts[i] :]
        for k in range(len(row)):
            j = np.uint32(k if len(row) == len(right) else chosen[k])
            flow = left[i] * (row[k] * right[j])
            if flow > 0 and costs[i, j] < UNREACHABLE:
                sources[count], targets[count], flows[count] = rows[i], columns[j], flow
                total += flow * costs[i, j]
                count += np.uint64(1)
    return sources[:count], targets[:count], flows[:count], total
