import math
import signal
import threading
import time

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from barchan import ConvergenceError
from barchan.solvers.forest import multiscale, solve_unbalanced

KAPPAS = [1e-3, 0.03, 0.1, 0.3, 1, 10, 1e3]


def entropy(marginal, mass):
    """KL(marginal | mass) in extended precision, by a series where the two nearly agree."""
    assert not marginal[mass == 0].any()
    marginal, mass = marginal[mass > 0], mass[mass > 0].astype(np.longdouble)
    ratio, change = marginal / mass, (marginal - mass) / mass
    near = np.clip(change, -1e-4, 1e-4)
    series = near**2 * (1 / 2 - near / 6 + near**2 / 12)
    return mass @ np.where(near == change, series, ratio * np.log(np.maximum(ratio, 1e-300)) - change)


def arc_costs(angles):
    inside = np.minimum(angles, 1.5707963267948966).astype(np.longdouble)
    return np.where(angles < np.pi / 2, -2 * np.log1p(-2 * np.sin(inside / 2) ** 2), np.inf)


def solve_and_check(x, a, y, b, kappa):
    """Solve, then prove optimality from the plan and the potentials alone."""
    found = solve_unbalanced(x, a, y, b, kappa)
    assert (found.flows > 0).all()
    sent, received = np.zeros(len(a), np.longdouble), np.zeros(len(b), np.longdouble)
    np.add.at(sent, found.rows, found.flows)
    np.add.at(received, found.columns, found.flows)
    moved = found.flows @ arc_costs(np.linalg.norm(x[found.rows] - y[found.columns], axis=1) / kappa)
    primal = moved + entropy(sent, a) + entropy(received, b)

    # Feasibility is (1 - f)(1 - g) >= cos^2. Enforce it, so that the dual value is a true lower bound.
    f, g = found.source_potential / kappa**2, found.target_potential / kappa**2
    assert (f < 1).all() and (g < 1).all()
    allowed = np.ones(len(a))
    for start in range(0, len(a), 512):
        angles = cdist(x[start : start + 512], y) / kappa
        bounds = np.where(angles < np.pi / 2, (np.sin(angles) ** 2 - g) / (1 - g), 1)
        allowed[start : start + 512] = bounds.min(axis=1, initial=1)
    dual = math.fsum([*(a * np.minimum(f, allowed)), *(b * g)])

    assert abs(primal - dual) <= 1e-9 * primal
    assert found.cost == pytest.approx(float(kappa**2 * primal), rel=1e-9, abs=0)
    assert 0 <= found.gap < 1e-9
    return found


@pytest.mark.parametrize("size", [3, 12, 20])
def test_optimal_at_every_kappa(awkward_problem, size):
    for kappa in KAPPAS:
        solve_and_check(*awkward_problem(size), kappa)


@pytest.mark.parametrize("distance", [0, 1e-9, 0.3, 3.1, 3.2, 50])
@pytest.mark.parametrize("masses", [(1.0, 1.0), (2.0, 0.3), (1e-300, 1.0)])
def test_two_diracs(distance, masses):
    a, b = masses
    found = solve_unbalanced(
        np.zeros((1, 1)), np.array([a]), np.array([[distance]], float), np.array([b]), 2.0
    )
    angle = min(distance / 2, np.pi / 2)
    expected = 4 * ((a**0.5 - b**0.5) ** 2 + 4 * (a * b) ** 0.5 * np.sin(angle / 2) ** 2)
    assert found.cost == pytest.approx(expected, rel=1e-12, abs=0)
    assert found.flows.sum() == pytest.approx(
        (a * b) ** 0.5 * np.cos(angle) * (distance < np.pi), rel=1e-12, abs=0
    )


@pytest.mark.parametrize(("n", "m"), [(0, 0), (0, 3), (3, 0)])
def test_empty_measure_costs_the_other_mass(n, m):
    found = solve_and_check(np.ones((n, 2)), np.ones(n), np.ones((m, 2)), np.ones(m), 2.0)
    assert found.cost == pytest.approx(4 * (n + m)) and len(found.flows) == 0


@pytest.mark.parametrize("kappa", [0.01, 0.3, 1e3])
@pytest.mark.parametrize(("n", "m"), [(1, 50_000), (3, 20_000), (150, 5000)])
def test_few_points_against_many(n, m, kappa, rng):
    solve_and_check(rng.random((n, 2)), np.full(n, 1 / n), rng.random((m, 2)), np.full(m, 1 / m), kappa)


@pytest.mark.parametrize("count", [30, 400])
def test_identical_measures_cost_nothing(count, rng):
    x, a = rng.random((count, 2)), rng.random(count)
    for kappa in KAPPAS:
        found = solve_unbalanced(x, a, x, a, kappa)
        assert found.cost == 0 and (found.rows == found.columns).all()


@pytest.mark.parametrize("count", [30, 400])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_cost_scales_with_the_unit_of_length(count, unit, rng):
    (x, y), (a, b) = rng.random((2, count, 3)), rng.random((2, count))
    scaled = solve_and_check(unit * x, a, unit * y, b, unit * 0.3)
    assert scaled.cost / unit**2 == pytest.approx(solve_unbalanced(x, a, y, b, 0.3).cost, rel=1e-12)


@pytest.mark.parametrize("count", [40, 400])
def test_light_points_get_flows_as_exact_as_heavy_ones(count):
    # The logarithm divides flows by masses, so the gap, which weighs points by mass, is not enough.
    x = np.linspace(0, 1, count)[:, None]
    a, b = np.exp(-200 * (x[:, 0] - 0.1) ** 2), np.exp(-200 * (x[:, 0] - 0.15) ** 2)
    found = solve_and_check(x, a, x, b, 0.4)
    u, v = np.bincount(found.rows, found.flows) / a, np.bincount(found.columns, found.flows) / b
    tightness = np.outer(u, v) / np.cos(np.minimum(cdist(x, x) / 0.4, np.pi / 2)) ** 2
    assert a.min() < 1e-70 and tightness.min() > 1 - 1e-9
    assert tightness[found.rows, found.columns] == pytest.approx(1, rel=1e-9)


def test_an_unfinished_solve_is_an_error(rng, monkeypatch):
    monkeypatch.setattr(multiscale, "_MOST_PIVOTS_PER_NODE", 0)
    (x, y), (a, b) = rng.random((2, 600, 2)), rng.random((2, 600))
    with pytest.raises(ConvergenceError, match="gap"):
        solve_unbalanced(x, a, y, b, 0.2)


def test_ctrl_c_stops_a_long_solve(rng):
    (x, y), a = rng.random((2, 100_000, 10)), np.ones(100_000)
    solve_unbalanced(x[:300], a[:300], y[:300], a[:300], 1.0)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        solve_unbalanced(x, a, y, a, 1.0)
    assert time.process_time() - start < 20, "the whole solve takes minutes"
