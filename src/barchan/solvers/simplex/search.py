"""Finding each source's cheapest targets, net of their potentials."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel
from barchan.solvers.kdtree import select, squared_distance


@kernel
def cheapest(sources: Floats, targets: Floats, potential: Floats, keep: int) -> tuple[Integers, Floats]:
    """(n, keep) the targets with the least cost net of their potential, and (n,) that least cost."""
    m = len(targets)
    keep = min(keep, m)
    best, least = np.empty((len(sources), keep), np.uint32), np.empty(len(sources))
    scores, found = np.empty(m), np.empty(m, np.uint32)
    for i in range(len(sources)):
        low = np.inf
        for j in range(m):
            scores[j], found[j] = squared_distance(sources, i, targets, j) - potential[j], j
            low = min(low, scores[j])
        select(scores, found, np.int64(0), m, keep)
        for at in range(keep):
            best[i, at] = found[at]
        least[i] = low
    return best, least
