"""Shapes on a fixed domain, which a field shows by being NaN outside them."""

import numpy as np

from barchan.runtime.arrays import Booleans, Floats


def solid_nodes(values: Floats) -> Booleans:
    """(P, n) where the snapshots (P, n, C) are NaN."""
    return np.array([np.isnan(snapshot).all(axis=1) for snapshot in values])


def shows_changing_shape(solid: Booleans) -> bool:
    """Whether masks (P, n) differ as shapes do. Runs that diverge are the fewer, and only add NaN."""
    common = solid.all(axis=0)
    beyond = np.count_nonzero(solid.sum(axis=1) > common.sum())
    # Of two sizes of one body, only the larger reaches beyond the other.
    return bool(2 * beyond + common.any() > len(solid) and not solid.all(axis=1).any())
