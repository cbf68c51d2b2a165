"""The implicit k-d tree."""

import numpy as np
import pytest

from barchan.solvers.kdtree import kd_order, merge_pairs, select


@pytest.mark.parametrize("distinct", [1, 3, 1000])
def test_select_puts_the_least_keys_first(distinct):
    rng = np.random.default_rng(distinct)
    for count in range(1, 80):
        original, nth = rng.integers(0, distinct, count).astype(float), int(rng.integers(count + 1))
        keys, items = original.copy(), np.arange(count, dtype=np.uint32)
        select(keys, items, 0, count, nth)
        assert np.array_equal(keys, original[items]) and len(set(items)) == count
        assert np.array_equal(np.sort(keys[:nth]), np.sort(original)[:nth])


def test_aligned_runs_of_a_grid_are_squares():
    points = np.random.default_rng(0).permutation(np.indices((16, 16)).reshape(2, -1).T).astype(float)
    ordered = points[kd_order(np.ascontiguousarray(points))]
    for side in (2, 4, 8):
        assert (np.ptp(ordered.reshape(-1, side * side, 2), axis=1) == side - 1).all()


def test_halving_merges_pairs_at_their_centre_of_mass():
    centres, totals = merge_pairs(np.array([[0.0, 0], [4, 8], [5, 5]]), np.array([3.0, 1, 2]))
    assert centres.tolist() == [[1, 2], [5, 5]]
    assert totals.tolist() == [4, 2]
