"""Choosing some of a table's rows."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers


def drawn_rows(count: int, most: int) -> Integers:
    """Up to `most` of `count` rows, in a random order that is the same every time."""
    return np.random.default_rng(0).permutation(count)[:most]


def first_occurrences(table: Floats) -> Integers:
    """The rows of `table` (P, Q) that repeat no earlier one, in order."""
    return np.sort(np.unique(table, axis=0, return_index=True)[1])
