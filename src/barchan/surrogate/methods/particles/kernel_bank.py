"""Gaussian-process predictions under many fixed kernels at once, from whichever snapshots show a feature."""

from itertools import product

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import step, vector_kernel

# Descriptors have a range of about one. The kernels' lengths, in the unit cube, span wavy to nearly straight.
_LENGTHS = (0.25, 0.6, 1.5, 5.0)
_SLOPE = 0.6
# Measuring on a fine grid, on a coarse mesh, and for a constant also on a feature whose shape flickers.
_NOISES, CONSTANT_NOISES = (0.001, 0.01), (0.001, 0.01, 0.04, 0.15)
# Each prediction rests on this many earlier snapshots (Vecchia's approximation), near ones above all.
_CONDITIONED = 16

Bank = tuple[Floats, Floats]


def kernel_bank(params: Floats) -> Bank:
    """The covariances (P, P, M) of M kernels without their noise, and the noises' variances (M,).

    A descriptor may be constant, or linear or curved in one parameter or in all, or curved in one alone.
    """
    centred = params - 0.5
    products, squares = centred[:, None] * centred, np.square(centred[:, None] - centred)
    subsets = [
        slice(None),
        *(slice(axis, axis + 1) for axis in range(params.shape[1]) if params.shape[1] > 1),
    ]
    kernels = [products[..., axes].sum(axis=2) for axes in subsets]
    for axes, length in product(subsets, _LENGTHS):
        curved = length**2 * np.exp(squares[..., axes].sum(axis=2) / (-2 * length**2))
        kernels += [curved] if axes == slice(None) else [curved, curved + kernels[0]]
    pairs = [*product(kernels, _NOISES), *product([0 * kernels[0]], CONSTANT_NOISES)]
    return 1 + _SLOPE**2 * np.dstack([pair[0] for pair in pairs]), np.square([pair[1] for pair in pairs])


@vector_kernel
def predict(
    covariances: Floats, noises: Floats, values: Floats, extra: Floats, earlier: Integers, row: int
) -> tuple[Floats, Floats]:
    """The predictive means (B, A, M) and variances (B, M) in snapshot `row`, under each kernel."""
    count, _, descriptors = values.shape
    means = np.empty((count, descriptors, len(noises)), dtype=np.float32)
    variances = np.empty((count, len(noises)), dtype=np.float32)
    rows = np.empty(len(earlier) + 1, dtype=np.int64)
    matrix = np.empty((_CONDITIONED + 1, _CONDITIONED + 1 + descriptors, len(noises)))
    for track in range(count):
        last = _choose_rows(extra[track], earlier, rows)
        rows[last] = row
        for first in range(last + 1):
            for second in range(first, last + 1):
                for kind in range(len(noises)):
                    matrix[first, second, kind] = covariances[rows[first], rows[second], kind]
            for kind in range(len(noises)):
                matrix[first, first, kind] += noises[kind] + (
                    extra[track, rows[first]] if first < last else 0
                )
            for index in range(descriptors):
                for kind in range(len(noises)):
                    matrix[first, last + 1 + index, kind] = values[track, rows[first], index] * (first < last)
        _eliminate(matrix, last, last + 1 + descriptors)
        for kind in range(len(noises)):
            variances[track, kind] = matrix[last, last, kind]
            for index in range(descriptors):
                means[track, index, kind] = -matrix[last, last + 1 + index, kind]
    return means, variances


@step
def _choose_rows(extra: Floats, earlier: Integers, rows: Integers) -> int:
    """List in `rows` the nearest snapshots that show a track, and ever sparser far ones; count them."""
    seen = 0
    for row in earlier:
        rows[seen] = row
        seen += extra[row] < np.inf
    for index in range(_CONDITIONED if seen > _CONDITIONED else 0):
        rows[index] = rows[index + int((seen - _CONDITIONED) * (index / (_CONDITIONED - 1)) ** 3)]
    return min(seen, _CONDITIONED)


@vector_kernel
def _eliminate(matrix: Floats, last: int, columns: int) -> None:
    """Gaussian elimination on M upper triangles at once. It conditions row `last` on those above."""
    ratios = np.empty(matrix.shape[2])
    for pivot in range(last):
        for row in range(pivot + 1, last + 1):
            for kind in range(len(ratios)):
                ratios[kind] = matrix[pivot, row, kind] / matrix[pivot, pivot, kind]
            for column in range(row, columns):
                target, source = matrix[row, column], matrix[pivot, column]
                for kind in range(len(ratios)):
                    target[kind] -= ratios[kind] * source[kind]
