import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import cdist
from scipy.special import rel_entr

import barchan as bc

W, HK = bc.Wasserstein, bc.HellingerKantorovich
PERIOD = (None, 0.7)
EXACT = [
    W(),
    W(p=1),
    W(p=3),
    W(period=PERIOD),
    W(p=1, period=PERIOD),
    HK(0.3),
    HK(50.0),
    HK(0.5, period=PERIOD),
]
EMD = bc.EnergyMover(0.4)
BLURRED = [HK(0.15, 0.05), W(0.15), W(0.15, period=PERIOD), HK(0.6, 0.15), HK(0.5, 0.15, period=PERIOD)]
# With a narrow blur, the cost is linear in a new mass over too short a range for a finite difference.
WIDE = [W(0.4), W(0.4, period=PERIOD), HK(1.0, 0.4), HK(0.8, 0.4, period=PERIOD)]


@pytest.fixture
def problem(rng):
    return [rng.random((9, 2)), rng.random((7, 2)), rng.uniform(0.2, 2, 9), rng.uniform(0.2, 2, 7)]


def measures(x, y, a, b):
    return bc.Measure(x, a), bc.Measure(y, b)


def changed(space, problem, index, change):
    return space.divergence(
        *measures(*(each + change if k == index else each for k, each in enumerate(problem)))
    )


@pytest.mark.parametrize("space", [*EXACT, *BLURRED, EMD], ids=repr)
def test_all_four_gradients_match_central_differences(space, problem, rng):
    cost, *gradients = space.gradient(*measures(*problem))
    assert cost == space.divergence(*measures(*problem))
    for index, gradient in enumerate(gradients):
        direction = rng.normal(size=gradient.shape)
        ahead, behind = (changed(space, problem, index, step * direction) for step in (1e-5, -1e-5))
        assert np.vdot(gradient, direction) == approx((ahead - behind) / 2e-5, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("space", [*EXACT[:5], EMD, HK(1.0), HK(0.8, period=PERIOD), *WIDE], ids=repr)
def test_a_zero_mass_gets_its_derivative_from_above(space, problem):
    for masses in problem[2:]:
        masses[[1, 4]] = 0
    cost, *gradients = space.gradient(*measures(*problem))
    for index in (2, 3):
        assert not gradients[index - 2][[1, 4]].any()
        for point in (1, 4):
            step = 1e-6 * np.eye(len(problem[index]))[point]
            slope = (changed(space, problem, index, step) - cost) / 1e-6
            assert gradients[index][point] == approx(slope, rel=1e-3, abs=1e-5)


def test_two_diracs_have_the_closed_form_and_mass_out_of_reach_is_priced():
    found = HK(2.0).gradient(bc.Measure([0, 50, 99], [4, 0, 0]), bc.Measure([1, 100], [9, 1]))
    assert found.source_points[0] == approx([-2 * 2 * 6 * np.sin(0.5)])
    assert found.source_masses[:2] == approx([4 * (1 - 1.5 * np.cos(0.5)), 4])
    assert -np.inf < found.source_masses[2] < -1e12
    assert found.target_masses == approx([4 * (1 - np.cos(0.5) / 1.5), 4])


@pytest.mark.parametrize("space", EXACT + BLURRED, ids=repr)
def test_equal_measures_have_no_cost_and_no_pull(space, problem):
    mu, nu = measures(*problem)
    found = space.gradient(mu, bc.Measure(mu.points[::-1], mu.masses[::-1]))
    assert (found.cost, found.source_points) == (approx(0, abs=1e-10), approx(0, abs=1e-5))
    assert space.divergence(mu, nu) == approx(space.divergence(nu, mu))


def test_the_divergence_agrees_with_pot(problem):
    ot = pytest.importorskip("ot")
    x, y, a, b = problem

    def entropic(x, a, y, b):
        a, b, costs = a / a.sum(), b / b.sum(), cdist(x, y, "sqeuclidean")
        plan = ot.sinkhorn(a, b, costs, 2 * 0.2**2, stopThr=1e-14, numItermax=10**5)
        return np.vdot(plan, costs) + 2 * 0.2**2 * rel_entr(plan, np.outer(a, b)).sum()

    expected = entropic(x, a, y, b) - (entropic(x, a, x, a) + entropic(y, b, y, b)) / 2
    assert W(0.2).divergence(*measures(*problem)) == approx(expected, rel=1e-8)


@pytest.mark.parametrize("shift", [0.01, 1e4])
def test_the_divergence_of_a_shift_is_its_square(problem, shift):
    mu = measures(*problem)[0]
    found = W(0.3).gradient(mu, bc.Measure(mu.points + np.array([shift, 0]), mu.masses))
    assert found.cost == approx(shift**2, rel=1e-6)
    assert found.target_points.sum(axis=0) == approx([2 * shift, 0], abs=1e-4 * shift)


@pytest.mark.parametrize("space", [W(), HK(0.5)], ids=repr)
def test_the_divergence_tends_to_the_exact_cost(space, problem):
    exact = space.transport(*measures(*problem)).cost
    assert space.divergence(*measures(*problem)) == exact
    blurred = type(space)(**space.get_params() | {"blur": 1e-4})
    assert blurred.divergence(*measures(*problem)) == approx(exact, rel=1e-3)


def test_the_unbalanced_divergence_scales_with_mass(problem):
    x, y, a, b = problem
    space = HK(0.5, 0.1)
    assert space.divergence(*measures(x, y, 7 * a, 7 * b)) == approx(
        7 * space.divergence(*measures(*problem))
    )
