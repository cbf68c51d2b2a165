"""Naming a shape that varies, but not with the parameters."""

import warnings

import numpy as np

from barchan.runtime.arrays import Floats, Integers

# A shape whose held-out error is over this share of its variation does not follow the parameters.
_UNEXPLAINED = 0.5


def warn_if_unexplained(misses: Floats, variation: float, rows: Integers) -> None:
    """Warn if the shape's held-out `misses`, on the snapshots `rows`, are much of its whole `variation`."""
    share = np.sqrt(np.square(misses).mean()) / variation if variation > 0 else 0
    if share > _UNEXPLAINED:
        warnings.warn(
            "The shape varies between runs, but does not follow the parameters: on held-out runs its error "
            f"is {share:.0%} of its variation, and greatest in snapshot {rows[misses.argmax()]}, counting "
            "from 0. Add the parameter that sets the shape, check that snapshot's file, or add runs or "
            "saved times.",
            stacklevel=2,
        )
