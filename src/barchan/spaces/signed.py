"""Distances between signed measures, from those between their positive and their negative parts."""

import numpy as np

from barchan.geometry import Measure
from barchan.geometry.collection import Samples, as_samples, as_signed, is_signed
from barchan.geometry.signed import parts_of, sign_length
from barchan.runtime.arrays import Floats
from barchan.spaces.base import BaseSpace, refuse_empty
from barchan.spaces.pairwise import distance_matrix
from barchan.spaces.transport import solver_name


def distances(
    space: BaseSpace, first: Samples, second: Samples | None, n_jobs: int | None
) -> tuple[Floats, str]:
    """`distance_matrix` for collections as users give them, signed or not."""
    given = {"measures": first} if second is None else {"measures": first, "others": second}
    given = {name: as_samples(samples, name) for name, samples in given.items()}
    if not any(map(is_signed, given.values())):
        rows, *columns = (space.collect(samples, name=name) for name, samples in given.items())
        return distance_matrix(space, rows, next(iter(columns), None), n_jobs)
    if not space.balanced:
        space.require_quadratic("A distance between signed measures")
    sides = [as_signed(samples, name=name) for name, samples in given.items()]
    for name, side in zip(given, sides, strict=True) if space.balanced else ():
        refuse_empty(side, name)
    by_sign = [[[parts_of(sample)[sign] for sample in side] for side in sides] for sign in (0, 1)]
    matrices, solvers = zip(*(_between_parts(space, parts, n_jobs) for parts in by_sign), strict=True)
    if not space.balanced:
        return np.hypot(*matrices), solver_name(solvers)
    shares = [
        np.array([[part.total / each.total for part in parts_of(each)] for each in side]) for side in sides
    ]
    length = sign_length(sample.domain for side in sides for sample in side)
    return _spherical_join(matrices, shares[0], shares[-1], length), solver_name(solvers)


def _between_parts(space: BaseSpace, sides: list[list[Measure]], n_jobs: int | None) -> tuple[Floats, str]:
    """The distances within one list of parts, or between two. Wasserstein space skips empty parts."""
    kept = [np.flatnonzero([part.total > 0 or not space.balanced for part in side]) for side in sides]
    matrix, solver = np.zeros((len(sides[0]), len(sides[-1]))), "exact"
    if all(map(len, kept)):
        rows, *columns = (
            [side[index] for index in indices] for side, indices in zip(sides, kept, strict=True)
        )
        matrix[np.ix_(kept[0], kept[-1])], solver = distance_matrix(
            space, rows, next(iter(columns), None), n_jobs
        )
    return matrix, solver


def _spherical_join(matrices: tuple[Floats, ...], first: Floats, second: Floats, length: float) -> Floats:
    """The metric d with cos(d / length) = sum over signs of sqrt(s t) cos(distance / length).

    `first` (n, 2) and `second` (m, 2) are the parts' shares s and t. Half-angles keep small distances exact.
    """
    haversine = np.zeros(matrices[0].shape)
    for matrix, s, t in zip(matrices, np.sqrt(first.T)[..., None], np.sqrt(second.T), strict=True):
        haversine += (s - t) ** 2 / 4 + s * t * np.sin(np.minimum(matrix / length, np.pi) / 2) ** 2
    return 2 * length * np.arcsin(np.sqrt(np.minimum(haversine, 1)))
