import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from barchan.solvers.forest import solve_unbalanced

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


def pixels(size):
    return np.indices((size, size)).reshape(2, -1).T.copy() / size


def bump(points, centre, width):
    return np.exp(-((points - centre) ** 2).sum(axis=1) / (2 * width**2))


def awkward_problem(kind, rng, size):
    n, m = size**2, size**2 * 3 // 4
    x, a, y, b, grid = rng.random((n, 2)), rng.random(n), rng.random((m, 2)), rng.random(m), pixels(size)
    patch = (grid < 0.6).all(axis=1) * a
    return {
        "random": (x, a / a.sum(), y, b / b.sum()),
        "equal masses": (x[:m], np.full(m, 1 / m), y, np.full(m, 1 / m)),
        "counts": (x, np.floor(a * 5), y, np.floor(b * 1e6)),
        "all magnitudes": (x, 10 ** (-300 * a), y, 10 ** (-300 * b)),
        "many magnitudes": (x, 10 ** (-30 * a), y, 10 ** (-30 * b)),
        "one side tiny": (x, a * 1e-300, y, b),
        "tails": (grid, bump(grid, 0.3, 0.03), grid, bump(grid, 0.6, 0.03)),
        "wide tails": (grid, bump(grid, 0.45, 0.08), grid, bump(grid, 0.55, 0.08)),
        "ties": (grid, np.ones(n), grid + 1 / size, np.ones(n)),
        "half-pixel ties": (grid, np.full(n, 0.1), grid + 0.5 / size, np.full(n, 0.1)),
        "shifted patch": (grid, patch, grid, np.roll(patch, size + 1)),
        "duplicates": (np.round(x * 3) / 3, np.ones(n), np.round(y * 3) / 3, np.ones(m) * n / m),
        "collinear": (x[:, [0, 0]].copy(), a, y[:, [0, 0]].copy(), b),
        "one place": (0 * x, a, 0 * y, b),
        "nearly equal": (x, a, x + 1e-3 * rng.random((n, 2)), a),
        "offset": (x + 1e7, a, y + 1e7, b),
        "apart": (x, a, y + 0.9, b),
        "line": (x[:, :1].copy(), a, y[:, :1].copy(), b),
        "ten dimensions": (rng.random((n, 10)) / 3, a, rng.random((m, 10)) / 3, b),
    }[kind]


KINDS = [
    *("random", "equal masses", "counts", "all magnitudes", "many magnitudes", "one side tiny", "tails"),
    *("wide tails", "ties", "half-pixel ties", "shifted patch", "duplicates", "collinear", "one place"),
    *("nearly equal", "offset", "apart", "line", "ten dimensions"),
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [3, 12])
def test_optimal_at_every_kappa(kind, size, rng):
    for kappa in KAPPAS:
        solve_and_check(*awkward_problem(kind, rng, size), kappa)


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
