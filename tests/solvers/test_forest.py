import math
import signal
import threading
import time

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from barchan import ConvergenceError, HellingerKantorovich, InputError
from barchan.solvers.forest import multiscale, solve, solve_unbalanced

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
        lengths = cdist(x[start : start + 512], y)
        i, j = np.nonzero(lengths < kappa * np.pi / 2)
        np.minimum.at(allowed, start + i, (np.sin(lengths[i, j] / kappa) ** 2 - g[j]) / (1 - g[j]))
    dual = math.fsum([*(a * np.minimum(f, allowed)), *(b * g)])

    assert abs(primal - dual) <= 1e-9 * primal
    assert found.cost == pytest.approx(float(kappa**2 * primal), rel=1e-9, abs=0)
    assert 0 <= found.gap < 1e-9
    return found


@pytest.fixture(params=["matrix", "short lists"])
def route(request, monkeypatch):
    """Sends problems of any size down one route."""
    monkeypatch.setattr(solve, "_suits_matrix", lambda *_: request.param == "matrix")


@pytest.mark.parametrize("size", [3, 14])
def test_optimal_at_every_kappa(awkward_problem, size, route):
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


def test_fifteen_hundred_against_fifty_thousand(rng):
    x, y = rng.random((1500, 2)), rng.normal(0.5, 0.2, (50_000, 2))
    solve_and_check(x, np.full(1500, 1 / 1500), y, np.full(50_000, 1 / 50_000), 0.1)


@pytest.mark.parametrize("kappa", [1.5, 5, 50])
def test_images_with_an_empty_background(kappa):
    x = np.indices((40, 56)).reshape(2, -1).T * [1.0, 0.7]
    a, b = (np.maximum(r - np.linalg.norm(x - centre, axis=1), 0) for centre, r in ((17, 14), (22, 17)))
    solve_and_check(x.copy(), a, x.copy(), b, kappa)


@pytest.mark.parametrize("kappa", [0.02, 0.1, 0.5])
def test_masses_of_every_magnitude_keep_the_weights_in_range(kappa, rng):
    for _ in range(100):
        x, a = rng.integers(0, 9, (60, 2)) / 8, 10 ** (-300 * rng.random(60))
        solve_and_check(x, a, x + rng.normal(0, 0.01, x.shape), a, kappa)


def test_repeated_points_share_their_place_in_proportion_to_mass(rng):
    (x, y), (a, b) = rng.integers(0, 4, (2, 3000, 2)) / 3, 10 ** (-30 * rng.random((2, 3000)))
    found = solve_and_check(x, a, y + 0.1, b, 0.5)
    assert len(found.flows) < 6000
    sent = a * (1 - found.source_potential / 0.25)
    assert np.bincount(found.rows, found.flows) == pytest.approx(sent, rel=1e-9, abs=0)


def test_a_cost_near_zero_is_as_right_as_rounding_allows(rng):
    for _ in range(100):
        x, a = rng.integers(0, 2, (50, 2)) + 1e-9 * rng.random((50, 2)), rng.random(50)
        b = a * (1 + 1e-7 * rng.random(50))
        in_place = 100**2 * ((np.sqrt(a) - np.sqrt(b)) ** 2).sum()
        by_totals = 100**2 * (np.sqrt(a.sum()) - np.sqrt(b.sum())) ** 2
        assert by_totals < solve_unbalanced(x, a, x, b, 100).cost < in_place


def test_input_past_the_limits_is_refused(rng, monkeypatch):
    with pytest.raises(InputError, match="1e100"):
        HellingerKantorovich(1e200)
    monkeypatch.setattr(multiscale, "_MOST_POINTS", 1000)
    with pytest.raises(InputError, match="1,000 points"):
        solve_unbalanced(rng.random((600, 2)), np.ones(600), rng.random((600, 2)), np.ones(600), 0.1)


def test_identical_measures_cost_nothing(route, rng):
    x, a = rng.random((200, 2)), rng.random(200)
    for kappa in KAPPAS:
        found = solve_unbalanced(x, a, x, a, kappa)
        assert found.cost == 0 and (found.rows == found.columns).all()


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_cost_scales_with_the_unit_of_length(route, unit, rng):
    (x, y), (a, b) = rng.random((2, 200, 3)), rng.random((2, 200))
    scaled = solve_and_check(unit * x, a, unit * y, b, unit * 0.3)
    assert scaled.cost / unit**2 == pytest.approx(solve_unbalanced(x, a, y, b, 0.3).cost, rel=1e-12)


def test_light_points_get_flows_as_exact_as_heavy_ones(route):
    # The logarithm divides flows by masses, so the gap, which weighs points by mass, is not enough.
    x = np.linspace(0, 1, 200)[:, None]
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
    solve_unbalanced(x[:900, :2].copy(), a[:900], y[:900, :2].copy(), a[:900], 1.0)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        solve_unbalanced(x, a, y, a, 1.0)
    assert time.process_time() - start < 20, "the whole solve takes minutes"
