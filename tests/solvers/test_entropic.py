import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from barchan import ConvergenceError, InputError
from barchan.solvers.entropic import sinkhorn, solve_entropic
from barchan.solvers.forest import solve_unbalanced
from barchan.solvers.simplex import solve_balanced


def dense_plan(found, n, m):
    plan = np.zeros((n, m))
    plan[found.rows, found.columns] = found.flows
    return plan


def plain_sinkhorn(x, a, y, b, blur, kappa):
    costs, epsilon, shrink = cdist(x, y) ** 2, 2 * blur**2, 1
    if kappa:
        costs = -2 * kappa**2 * np.log(np.cos(np.minimum(np.sqrt(costs) / kappa, np.pi / 2)))
        shrink = kappa**2 / (kappa**2 + epsilon)
    scale, a, b, g = np.sqrt(a.sum() * b.sum()), a / a.sum(), b / b.sum(), np.zeros(len(b))
    for _ in range(300):
        f = -shrink * logsumexp(g - costs / epsilon, axis=1, b=b)
        g = -shrink * logsumexp(f - costs.T / epsilon, axis=1, b=a)
    return scale * np.outer(a, b) * np.exp(f[:, None] + g - costs / epsilon)


@pytest.mark.parametrize(
    ("ndim", "blur", "kappa"), [(2, 0.1, None), (2, 0.07, 0.4), (50, 0.4, None), (50, 0.4, 3.0)]
)
def test_plan_is_the_fixed_point_of_the_plain_iteration(ndim, blur, kappa, rng):
    x, a, y, b = rng.random((20, ndim)), rng.random(20), rng.random((30, ndim)), rng.random(30)
    a, b = (a, b) if kappa else (a / a.sum(), b / b.sum())
    expected = plain_sinkhorn(x, a, y, b, blur, kappa)
    found = dense_plan(solve_entropic(x, a, y, b, blur, kappa), 20, 30)
    assert np.abs(found - expected).sum() < 1e-5 * expected.sum()


@pytest.mark.parametrize("blur", [0.004, 0.02])
def test_blur_is_a_length_in_the_users_units(blur):
    # Between even densities, each point spreads over a Gaussian of that standard deviation.
    x, a = np.linspace(0, 1000, 501)[:, None], np.full(501, 1 / 501)
    row = dense_plan(solve_entropic(x, a, x + 1e7, a, 1000 * blur), 501, 501)[250]
    assert np.average((x[:, 0] - 500) ** 2, weights=row) ** 0.5 == pytest.approx(1000 * blur, rel=1e-4)


@pytest.mark.parametrize("kappa", [None, 0.05, 1.0, 1000.0])
def test_brackets_the_exact_cost_and_reaches_it_as_the_blur_vanishes(awkward_problem, kappa):
    x, a, y, b = awkward_problem(7)
    a, b = (a, b) if kappa else (a / a.sum(), b / b.sum())
    exact = (solve_unbalanced(x, a, y, b, kappa) if kappa else solve_balanced(x, a, y, b)).cost
    for blur in 0.1, 0.012, 1e-3, 1e-12:
        found = solve_entropic(x, a, y, b, blur, kappa)
        dual = a @ found.source_potential + b @ found.target_potential
        assert dual <= exact * (1 + 1e-9) + 1e-14 and found.cost >= exact * (1 - 1e-4)
        assert found.cost * (1 - found.gap) == pytest.approx(dual, rel=1e-4)
        if not kappa:
            plan = dense_plan(found, len(a), len(b))
            assert plan.sum(axis=1) == pytest.approx(a, rel=1e-9, abs=0)
            assert np.abs(plan.sum(axis=0) - b).sum() < 1.01e-6
            assert (
                found.source_potential[:, None] + found.target_potential <= cdist(x, y) ** 2 + 1e-12
            ).all()
    assert found.cost == pytest.approx(exact, rel=1e-4) and found.gap < 1e-3


@pytest.mark.parametrize(("n", "m"), [(0, 0), (0, 2), (2, 0), (2, 2)])
def test_with_nothing_in_reach_all_mass_vanishes_or_appears(n, m):
    x, y = np.zeros((n + 1, 2)), np.full((m, 2), 9.0)
    found = solve_entropic(x, np.r_[np.ones(n), 0], y, np.ones(m), 0.1, 2.0)
    assert found.cost == pytest.approx(4 * (n + m)) and len(found.flows) == 0 and found.gap < 1e-12


def test_too_large_a_problem_is_refused():
    x, a = np.zeros((10_001, 1)), np.full(10_001, 1 / 10_001)
    with pytest.raises(InputError, match="10,001 x 10,001"):
        solve_entropic(x, a, x, a, 1.0)


def test_an_unfinished_solve_is_an_error(rng, monkeypatch):
    monkeypatch.setattr(sinkhorn, "_MOST_STEPS", 2)
    with pytest.raises(ConvergenceError, match="larger blur"):
        solve_entropic(rng.random((20, 2)), np.full(20, 0.05), rng.random((20, 2)), np.full(20, 0.05), 0.02)


@pytest.mark.parametrize("far", [1e3, 1e8])
def test_a_shared_far_point_does_not_widen_the_blur(far, rng):
    x, y, masses = rng.random((100, 2)), rng.random((100, 2)) + 0.1, np.full(101, 1 / 101)
    expected = solve_entropic(x, np.full(100, 0.01), y, np.full(100, 0.01), 0.05).cost * 100 / 101
    found = solve_entropic(np.r_[x, [[far, far]]], masses, np.r_[y, [[far, far]]], masses, 0.05)
    assert found.cost == pytest.approx(expected, rel=1e-4)
