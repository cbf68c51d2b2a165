"""Shapes on a fixed domain, which a field shows by being NaN outside them."""

from collections import Counter

import numpy as np

from barchan.runtime.arrays import Booleans, Floats

# If under this share of the snapshots have NaN of their own, those are failed runs rather than shapes.
_LEAST_SHARE = 0.2


def solid_nodes(values: Floats) -> Booleans:
    """(P, n) where the snapshots (P, n, C) are NaN."""
    return np.array([np.isnan(snapshot).all(axis=1) for snapshot in values])


def shows_changing_shape(solid: Booleans) -> bool:
    """Whether masks (P, n) differ as shapes do, and not as the NaN of a few diverged runs."""
    usual = max(Counter(np.packbits(mask).tobytes() for mask in solid).values())
    if usual == len(solid) or solid.all(axis=1).any():
        return False
    if len(solid) == 2:
        return bool(solid.any(axis=1).all())
    return len(solid) - usual >= max(2, _LEAST_SHARE * len(solid))
