import numpy as np
from pytest import approx

import barchan as bc


def test_size_moves_mass_between_the_ellipses_and_elongation_does_not():
    images, factors = bc.datasets.ellipses()
    assert images.sum(axis=(1, 2)) == approx(1)
    assert not images[:, [0, 31, 32, -1]].any()
    ratio = images[:, :32].sum(axis=(1, 2)) / images[:, 32:].sum(axis=(1, 2))
    assert ratio == approx(1.2 ** (4 * factors[:, 1]), rel=0.01)
    rows, columns = (np.count_nonzero(images[:, :32].sum(axis), axis=1) for axis in (2, 1))
    assert columns / rows == approx(1.4 ** (2 * factors[:, 0]), rel=0.15)
