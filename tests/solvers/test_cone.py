import numpy as np
import pytest
from scipy.special import kl_div

from barchan.solvers.cone import UNREACHABLE, divergence, to_arc_costs


def test_arc_costs_keep_their_digits_at_every_length():
    lengths = np.r_[0, np.geomspace(1e-100, 1, 500), np.linspace(0, 1.56, 5000)]
    costs = np.r_[lengths, np.pi / 2, 2, np.inf] ** 2
    to_arc_costs(costs)
    assert costs[:-3] == pytest.approx(np.log1p(np.tan(lengths) ** 2), rel=2e-14, abs=0)
    assert (costs[-3:] == UNREACHABLE).all()


@pytest.mark.parametrize("marginal", [0, 1e-250, 0.1, 1.5, 1.99, 2.01, 2.5, 40])
def test_divergence(marginal):
    assert divergence(np.array([marginal, 0.0]), np.array([2.0, 0.0])) == pytest.approx(
        kl_div(marginal, 2), rel=1e-9
    )
