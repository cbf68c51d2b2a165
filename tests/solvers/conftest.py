import numpy as np
import pytest

KINDS = [
    *("random", "equal masses", "counts", "all magnitudes", "many magnitudes", "one side tiny", "tails"),
    *("wide tails", "ties", "half-pixel ties", "shifted patch", "duplicates", "collinear", "one place"),
    *("nearly equal", "offset", "apart", "line", "ten dimensions"),
]


def pixels(size):
    return np.indices((size, size)).reshape(2, -1).T.copy() / size


def bump(points, centre, width):
    return np.exp(-((points - centre) ** 2).sum(axis=1) / (2 * width**2))


def make_problem(kind, rng, size):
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


@pytest.fixture(params=KINDS)
def awkward_problem(request, rng):
    """Makes two measures of one awkward kind, about one unit across, with up to `size**2` points each."""
    return lambda size: make_problem(request.param, rng, size)
