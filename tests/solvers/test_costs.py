"""The simplex on costs other than the squared distance, and where rounding could hide the optimum."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment, linprog
from scipy.sparse import coo_array, csr_array, csr_matrix, eye, kron, vstack

import barchan as bc
from barchan.solvers.ground import cost_matrix
from barchan.solvers.simplex import refine, solve, solve_balanced


def unit(masses):
    return masses / masses.sum()


def costs_between(x, y, p=2, periods=0.0):
    offsets = np.abs(x[:, None] - y)
    lengths = np.where(periods, periods, np.inf)
    offsets = np.minimum(offsets % lengths, lengths - offsets % lengths)
    return np.square(offsets).sum(axis=2) ** (p / 2)


def prove(solution, a, b, costs):
    """Check optimality by duality, from the plan and the potentials alone."""
    rows, columns, flows, u, v, cost, gap = solution
    assert (flows > 0).all()
    np.testing.assert_allclose(np.bincount(rows, flows, len(a)), a, rtol=1e-9)
    np.testing.assert_allclose(np.bincount(columns, flows, len(b)), b, rtol=1e-9)
    size = flows @ np.abs(costs[rows, columns])
    assert abs(cost - flows @ costs[rows, columns]) <= 1e-11 * size
    assert (u[:, None] + v - costs).max() <= 1e-11 * (size / a.sum() + np.abs(u).max() + np.abs(v).max())
    assert abs(cost - a @ u - b @ v) <= 1e-9 * size + 1e-14 * (a @ np.abs(u) + b @ np.abs(v))
    assert 0 <= gap <= 1e-9
    return cost


@pytest.fixture(params=["matrix", "coarse to fine"])
def route(request, monkeypatch):
    monkeypatch.setattr(solve, "suits_small_matrix", lambda *_: request.param == "matrix")


@pytest.mark.parametrize(("p", "period"), [(1, 0), (1.5, 0), (7, 0), (1, 1.0), (2, 1.0), (3, 0.3)])
def test_any_exponent_and_period_is_solved(awkward_problem, p, period, route):
    x, a, y, b = awkward_problem(13)
    periods = period * (np.arange(x.shape[1]) % 3 == 0)
    if period and np.abs(x).max() > 1e6:
        x, y = x - 1e7, y - 1e7  # so that the check's own remainders are exact enough
    prove(
        solve_balanced(x, unit(a), y, unit(b), (float(p), periods)),
        unit(a),
        unit(b),
        costs_between(x, y, p, periods),
    )


@pytest.mark.parametrize(("p", "period"), [(1, 0.0), (2.5, 0.0), (2, 1.0), (1, 1.0)])
def test_the_bounds_of_a_large_search_skip_no_better_arc(p, period, rng):
    x, y, a, b = rng.random((900, 2)), rng.normal(0.9, 0.2, (1100, 2)), rng.random(900), rng.random(1100)
    periods = np.full(2, period)
    prove(
        solve_balanced(x, unit(a), y, unit(b), (float(p), periods)),
        unit(a),
        unit(b),
        costs_between(x, y, p, periods),
    )


@pytest.mark.parametrize("p", [1, 2])
def test_many_dimensions_keep_their_digits(p, rng):
    x, masses = 1e3 + rng.normal(size=(80, 200)), np.full(80, 1 / 80)
    for y in x + 1e-7 * rng.normal(size=x.shape), x[::-1] + rng.normal(size=x.shape):
        expected = costs_between(x, y, p)
        assert cost_matrix(x, y, (float(p), np.zeros(200))) == pytest.approx(expected, rel=1e-11, abs=0)
        prove(bc.Wasserstein(p=p).transport(bc.Measure(x), bc.Measure(y)).solution, masses, masses, expected)


@pytest.mark.parametrize("far", [1e3, 1e8, 1e14, 1e100])
@pytest.mark.parametrize(("ndim", "p"), [(1, 2), (2, 2), (2, 1), (3, 2), (20, 2)])
def test_a_shared_far_point_changes_nothing(far, ndim, p, rng):
    x, y = rng.random((300, ndim)), rng.random((300, ndim)) + 0.1
    space, place = bc.Wasserstein(p=p), np.full((1, ndim), far)
    for a, b in (np.ones(300), np.ones(300)), (unit(rng.random(300)), unit(rng.random(300))):
        expected = space.transport(bc.Measure(x, a), bc.Measure(y, b)).cost * 300 / 301
        mu, nu = (bc.Measure(np.r_[z, place], np.r_[w, w.mean()]) for z, w in ((x, a), (y, b)))
        result = space.transport(mu, nu)
        assert result.cost == pytest.approx(expected, rel=1e-10)
        if ndim > 1:
            prove(result.solution, unit(mu.masses), unit(nu.masses), costs_between(mu.points, nu.points, p))


def test_far_points_in_a_batch_change_nothing(rng):
    clouds = rng.random((8, 40, 2))
    far = [bc.Measure(np.r_[cloud, [[1e9, 1e9]]]) for cloud in clouds]
    expected = bc.Wasserstein().pairwise(list(map(bc.Measure, clouds))) * np.sqrt(40 / 41)
    assert bc.Wasserstein().pairwise(far * 8)[:8, :8] == pytest.approx(expected, rel=1e-10)


def test_a_trickle_between_distant_clusters_is_solved_or_refused(rng, monkeypatch):
    # The trickle sets the clusters' potentials 1e16 apart, which leaves no digits for the plans within them.
    x, y, side = *rng.random((2, 200, 2)), np.arange(200) % 2
    mu, nu = bc.Measure(x + 1e8 * side[:, None]), bc.Measure(y + 1e8 * side[:, None], 1 + 1e-11 * side)
    rows, columns, flows = bc.Wasserstein().transport(mu, nu).solution[:3]
    within = flows * (side[rows] == side[columns]) @ np.square(x[rows] - y[columns]).sum(axis=1)
    expected = np.mean([bc.solve(None, None, costs_between(x[k::2], y[k::2])).cost for k in (0, 1)])
    assert within == pytest.approx(expected, abs=1e-9 * 5e4)  # of the whole cost
    monkeypatch.setattr(refine, "LARGEST_MATRIX", 0)
    with pytest.raises(bc.ConvergenceError, match="orders of magnitude"):
        bc.Wasserstein().transport(mu, nu)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("change", [1e-4, 1e-8, 1e-12, 1e-16])
def test_nearly_equal_measures_are_still_certified(p, change, rng):
    for x in (
        np.indices((20, 20)).reshape(2, -1).T * 0.1,
        rng.random((400, 2)),
        rng.integers(0, 6, (400, 2)) / 7,
    ):
        a = unit(rng.random(400))
        b = unit(a * (1 + change * rng.normal(size=400)))
        result = bc.Wasserstein(p=p).transport(bc.Measure(x, a), bc.Measure(x[::-1], b[::-1]))
        assert result.gap <= 1e-9 and result.cost < 10 * change + 1e-14


def by_linear_programming(a, b, costs):
    (n, m), allowed = costs.shape, np.isfinite(costs).ravel()
    sums = vstack([kron(eye(n), np.ones((1, m))), kron(np.ones((1, n)), eye(m))]).tocsc()
    return (
        linprog(costs.ravel()[allowed], A_eq=sums[:, allowed], b_eq=np.r_[a, b]).fun
        if allowed.any()
        else None
    )


def as_sparse(costs):
    return coo_array((costs[np.isfinite(costs)], np.nonzero(np.isfinite(costs))), costs.shape)


def test_awkward_matrices_agree_with_linear_programming(rng):
    refused = 0
    for _ in range(150):
        n, m = rng.integers(1, 40, 2)
        costs = [rng.normal(size=(n, m)), rng.integers(0, 3, (n, m)) * 1.0, np.zeros((n, m))][rng.integers(3)]
        costs[rng.random((n, m)) < rng.choice([0, 0.3, 0.8])] = np.inf
        a, b = (
            unit(rng.choice([rng.random(k), np.ones(k), rng.integers(0, 3, k) + np.eye(k)[0]]))
            for k in (n, m)
        )
        expected = by_linear_programming(a, b, costs)
        for given in costs, np.asfortranarray(costs), as_sparse(costs):
            if expected is None:
                refused += 1
                with pytest.raises(bc.InputError, match="infeasible"):
                    bc.solve(a, b, given)
            else:
                assert prove(bc.solve(a, b, given).solution, a, b, costs) == pytest.approx(expected, abs=1e-8)
    assert 30 < refused < 300


@pytest.mark.parametrize("dear", [1e6, 1e18, 1e200, np.inf])
def test_huge_entries_cost_no_digits(dear, rng):
    costs = rng.random((200, 200))
    mask = np.add.outer(np.arange(200) // 50, -(np.arange(200) // 50)) != 0
    best = linear_sum_assignment(np.where(mask, np.inf, costs))
    result = bc.solve(None, None, np.where(mask, dear, costs))
    assert result.cost == pytest.approx(costs[best].mean(), rel=1e-12) and result.gap < 1e-9


@pytest.mark.parametrize(("n", "m"), [(3, 5000), (5000, 3), (300, 500)])
def test_masses_of_every_magnitude_on_a_matrix(n, m, rng):
    costs, a, b = rng.random((n, m)), unit(10 ** (-200 * rng.random(n))), unit(rng.random(m))
    costs.flags.writeable = False
    prove(bc.solve(a, b, costs).solution, a, b, costs)


def test_an_infeasible_problem_names_its_cause():
    costs = np.ones((4, 5))
    costs[1:3, 1:] = np.inf
    with pytest.raises(bc.InputError, match=r"rows \[1, 2\] have mass 5, .* columns \[0\], which have 2\."):
        bc.solve([0, 2, 3, 5], [2] * 5, costs)
    with pytest.raises(bc.InputError, match=r"columns \[1, 2\] have mass 5, .* rows \[0\], which have 2\."):
        bc.solve([2] * 5, [0, 2, 3, 5], csr_matrix(as_sparse(costs).T))
    with pytest.raises(bc.InputError, match=r"columns \[1\] have mass 1e-30, but may pair with nothing"):
        bc.solve([1], [1, 1e-30], [[0, np.inf]])


@pytest.mark.parametrize(
    ("a", "b", "costs", "message"),
    [
        ([1, 1], [1, 2], np.ones((2, 2)), "equal totals"),
        ([1, 1], [2], np.ones((2, 2)), "one mass for each"),
        ([1, -1], [0], np.ones((2, 1)), r"a\[1\] is negative"),
        ([0], [0], [[1]], "some mass"),
        (None, None, [[0, 1], [np.nan, 0]], r"cost_matrix\[1, 0\] is nan"),
        (None, None, csr_array([[0, -np.inf], [1, 0]]), r"cost_matrix\[0, 1\] is -inf"),
        (None, None, [1, 2], "shape"),
        (None, None, [[1e300]], "inf to forbid"),
    ],
)
def test_bad_input_is_named(a, b, costs, message):
    with pytest.raises(bc.InputError, match=message):
        bc.solve(a, b, costs)


def test_powers_out_of_range_are_refused():
    for scale, message in (1e10, "larger units"), (1e-10, "smaller units"):
        with pytest.raises(bc.InputError, match=message):
            bc.Wasserstein(p=40).distance(bc.Measure([[0, 0]]), bc.Measure([[scale, 0]]))
