"""The exact Wasserstein solver, against certificates, closed forms and independent solvers."""

import signal
import threading
import time

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from barchan.runtime.errors import ConvergenceError, InputError
from barchan.solvers.simplex import solve, solve_balanced


def unit(masses):
    masses = np.asarray(masses, float)
    return masses / masses.sum()


def pixels(*shape):
    return np.indices(shape).reshape(len(shape), -1).T.astype(float)


def least_net_costs(x, y, v):
    """min over j of |x - y_j|^2 - v_j; for large clouds, as a nearest neighbour one dimension up."""
    if len(x) * len(y) <= 4e6:
        return (cdist(x, y, "sqeuclidean") - v).min(axis=1)
    nearest = KDTree(np.c_[y, np.sqrt(v.max() - v)]).query(np.c_[x, np.zeros(len(x))])[1]
    return np.square(x - y[nearest]).sum(axis=1) - v[nearest]


def certified(x, a, y, b):
    """Solve, and prove the answer optimal by duality."""
    rows, columns, flows, u, v, cost, gap = solution = solve_balanced(x, a, y, b)
    assert (flows > 0).all() and len(flows) < len(a) + len(b)
    np.testing.assert_allclose(np.bincount(rows, flows, len(a)), a, rtol=1e-9)
    np.testing.assert_allclose(np.bincount(columns, flows, len(b)), b, rtol=1e-9)
    assert cost == pytest.approx(flows @ np.square(x[rows] - y[columns]).sum(axis=1), rel=1e-12, abs=0)
    rounding = 1e-14 * (a @ np.abs(u) + b @ np.abs(v))
    assert (u - least_net_costs(x, y, v)).max() <= 1e-11 * (cost + np.abs(u).max() + np.abs(v).max())
    assert abs(cost - a @ u - b @ v) <= 1e-9 * cost + rounding
    assert gap * cost <= 1e-9 * cost + rounding
    return solution


def awkward_cloud(rng, ndim):
    count = rng.choice([rng.integers(1, 6), rng.integers(1, 60), rng.integers(1, 400)])
    points = [
        rng.normal(size=(count, ndim)),
        rng.integers(0, 5, (count, ndim)).astype(float),
        rng.normal(size=(count, 1)) * rng.normal(size=ndim),
        rng.normal(size=(3, ndim))[rng.integers(0, 3, count)] + 1e-3 * rng.normal(size=(count, ndim)),
        rng.standard_t(2, (count, ndim)),
        np.ones((count, ndim)),
    ][rng.integers(6)]
    masses = [
        np.ones(count),
        rng.random(count),
        rng.integers(0, 4, count) + (np.arange(count) == 0),
        10.0 ** rng.uniform(-300, 0, count),
        rng.lognormal(0, 4, count),
    ][rng.integers(5)]
    return points, unit(masses)


@pytest.mark.parametrize("ndim", [1, 2, 3, 4, 7])
def test_awkward_random_problems_are_solved(ndim):
    rng = np.random.default_rng(ndim)
    for _ in range(200):
        certified(*awkward_cloud(rng, ndim), *awkward_cloud(rng, ndim))


@pytest.mark.parametrize(("n", "m", "ndim"), [(64, 225, 2), (700, 500, 2), (400, 400, 3), (300, 350, 50)])
def test_agrees_with_pot(n, m, ndim):
    ot = pytest.importorskip("ot")
    rng = np.random.default_rng(n)
    x, a, y, b = rng.normal(size=(n, ndim)), unit(rng.random(n)), rng.random((m, ndim)), unit(rng.random(m))
    assert certified(x, a, y, b).cost == pytest.approx(ot.emd2(a, b, ot.dist(x, y)), rel=1e-11)


@pytest.mark.parametrize("ndim", [1, 2, 3, 10])
def test_equal_masses_give_the_best_permutation(ndim):
    rng = np.random.default_rng(0)
    x, y, masses = rng.normal(size=(333, ndim)), rng.random((333, ndim)), unit(np.ones(333))
    solution = certified(x, masses, y, masses)
    best = linear_sum_assignment(cdist(x, y, "sqeuclidean"))[1]
    assert np.array_equal(solution.columns[solution.rows.argsort()], best)


@pytest.mark.parametrize("shape", [(500,), (40, 25), (64, 64), (9, 10, 11)])
def test_grids_full_of_ties(shape):
    x = pixels(*shape)
    masses, half = unit(np.ones(len(x))), unit(x[:, 0] < shape[0] // 2)
    assert certified(x, masses, x + 0.5, masses).cost == pytest.approx(len(shape) / 4, rel=1e-12)
    certified(x, masses, x, half)
    certified(x, unit(x.sum(axis=1) % 2), x, unit(1 - x.sum(axis=1) % 2))


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_a_measure_is_at_no_distance_from_itself(ndim):
    rng = np.random.default_rng(1)
    for _ in range(50):
        x, a = awkward_cloud(rng, ndim)
        assert certified(x, a, x, a).cost == 0


@pytest.mark.parametrize("ndim", [1, 2])
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e-120, 0), (1e120, 0), (1, 1e7), (1, -1e12)])
def test_units_and_origin_do_not_matter(ndim, scale, offset):
    rng = np.random.default_rng(2)
    x, y = rng.integers(0, 4096, (2, 300, ndim)) / 4096
    a, b = unit(rng.random(300)), unit(rng.random(300))
    moved = certified(scale * x + offset, a, scale * y + offset, b)
    assert moved.cost == pytest.approx(scale**2 * solve_balanced(x, a, y, b).cost, rel=1e-11, abs=0)


@pytest.mark.parametrize("ndim", [1, 2])
@pytest.mark.parametrize("side", [-1, 1])
def test_far_faint_points_cost_no_digits(ndim, side):
    rng = np.random.default_rng(3)
    x, y, a, b = rng.random((400, ndim)), rng.random((500, ndim)), rng.random(400), rng.random(500)
    a[:5], b[:5] = 0, 0
    expected = solve_balanced(x, unit(a), y, unit(b)).cost
    x[:5], y[:5], a[:5], b[:5] = side * 1e8 * x[:5], -side * 1e8 * y[:5], 1e-40, 1e-40
    assert certified(x, unit(a), y, unit(b)).cost == pytest.approx(expected, rel=1e-11)


def test_a_tiny_move_is_measured_to_full_precision():
    rng = np.random.default_rng(4)
    x, masses = rng.random((500, 2)), unit(np.ones(500))
    y = x + 1e-8 * rng.normal(size=x.shape)
    cost = solve_balanced(x, masses, y[rng.permutation(500)], masses).cost
    assert cost == pytest.approx(np.square(x - y).sum() / 500, rel=1e-11, abs=0)


def test_gaussian_tails_keep_their_own_mass():
    x = pixels(48, 40)
    a, b = (unit(np.exp(-np.square(x - centre).sum(axis=1) / 6)) for centre in ([10, 12], [35, 30]))
    assert a.min() < 1e-150
    assert certified(x, a, x, b).cost == pytest.approx(25**2 + 18**2, rel=1e-6)


@pytest.mark.parametrize("n", [1, 1500])
def test_few_points_against_fifty_thousand(n):
    rng = np.random.default_rng(5)
    few, many = (rng.random((n, 2)), unit(np.ones(n))), (rng.random((50_000, 2)), unit(rng.random(50_000)))
    assert certified(*many, *few).cost == pytest.approx(solve_balanced(*few, *many).cost, rel=1e-12)


def test_many_duplicates_are_one_point():
    rng = np.random.default_rng(6)
    x, y, i, j = *rng.random((2, 12, 2)), *rng.integers(0, 12, (2, 20_000))
    masses = unit(np.ones(20_000))
    merged = certified(x, unit(np.bincount(i)), y, unit(np.bincount(j)))
    assert solve_balanced(x[i], masses, y[j], masses).cost == pytest.approx(merged.cost, rel=1e-10)


def test_mostly_empty_images_get_feasible_potentials_everywhere():
    x = pixels(120, 100)
    a, b = (
        unit(np.square(x - centre).sum(axis=1) < size) for centre, size in (([20, 30], 90), ([90, 60], 300))
    )
    certified(x, a, x, b)


@pytest.mark.parametrize("ndim", [1, 2])
def test_float32_masses_whose_totals_differ_by_rounding(ndim):
    rng = np.random.default_rng(7)
    x, y = rng.random((2, 200, ndim), np.float32)
    a, b = (masses / masses.sum() for masses in rng.random((2, 200), np.float32))
    expected = certified(x.astype(float), unit(a), y.astype(float), unit(b)).cost
    assert solve_balanced(x, a, y, b).cost == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("ndim", [1, 2])
def test_overflow_is_refused(ndim):
    x, masses = np.arange(3.0 * ndim).reshape(3, ndim), unit(np.ones(3))
    with pytest.raises(InputError, match="larger units"):
        solve_balanced(1e200 * x, masses, x, masses)


def test_the_size_limit_counts_points_with_mass(monkeypatch):
    monkeypatch.setattr(solve, "MOST_POINTS", 100)
    x = pixels(10, 10)
    certified(x, unit(x[:, 0] < 5), x, unit(x[:, 0] >= 5))
    with pytest.raises(InputError, match=r"at most 100 points with mass.* 150"):
        solve_balanced(x, unit(x[:, 0] < 5), x, unit(np.ones(100)))


@pytest.mark.parametrize(("seed", "ndim"), [(seed, ndim) for seed in range(2) for ndim in (2, 3)])
def test_one_heavy_point_among_faint_ties(seed, ndim):
    """Here the rounding of the faint points' potentials is far above that of the heavy one's."""
    rng = np.random.default_rng(seed)
    for _ in range(100):
        x, a = rng.integers(0, 5, (150, ndim)).astype(float), unit(10.0 ** rng.uniform(-300, 0, 150))
        certified(x, a, x + 1e-6 * rng.normal(size=x.shape), a)
        certified(x[:40] + rng.random((40, ndim)), unit(a[:40]), np.ones((150, ndim)), a)


def test_an_unfinished_solve_gives_no_answer(monkeypatch):
    stopped = np.ones(1, np.bool_)
    monkeypatch.setattr(
        solve, "run_interruptibly", lambda kernel, *arguments, long: kernel(*arguments, stopped)
    )
    x, masses = np.random.default_rng(9).random((100, 2)), unit(np.ones(50))
    with pytest.raises(ConvergenceError):
        solve_balanced(x[:50], masses, x[50:], masses)


def test_ctrl_c_stops_a_long_solve():
    rng = np.random.default_rng(8)
    x, y, masses = *rng.random((2, 200_000, 8)), unit(np.ones(200_000))
    solve_balanced(x[:9], masses[:9], y[:9], masses[:9])
    threads = set(threading.enumerate())
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        solve_balanced(x, masses, y, masses)
    # Left to itself, the solve would go on for many minutes.
    deadline = time.monotonic() + 30
    while set(threading.enumerate()) - threads:
        assert time.monotonic() < deadline
        time.sleep(0.05)
