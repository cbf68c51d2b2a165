import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from barchan.runtime.errors import ConvergenceError
from barchan.solvers.grid import solve_on_grids
from barchan.solvers.grid.c_transform import transform
from barchan.solvers.grid.plan import axiswise_plan, improve_plan
from barchan.solvers.grid.pyramid import Level

seeds = given(st.integers(0, 2**32))
quick = settings(max_examples=25, deadline=None, derandomize=True)


def pixels(image):
    return [np.arange(float(size)) for size in image.shape]


def nodes(axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def random_image(rng, ndim, fill=0.7):
    """Uneven axes, and masses with holes but no empty slice."""
    shape = rng.integers(1, 9, ndim)
    masses = rng.random(shape) * (rng.random(shape) < fill)
    masses[tuple(np.arange(max(shape)) % size for size in shape)] = 1
    return [np.cumsum(rng.uniform(0.1, 3, size)) for size in shape], masses / masses.sum()


def check_certificate(source_axes, source, target_axes, target, tol=0.01):
    """Solve, and verify from the definitions that the plan is feasible and as good as it claims."""
    source, target = source / source.sum(), target / target.sum()
    solution = solve_on_grids(source_axes, source, target_axes, target, tol)
    rows, columns, flows, ours, theirs, cost, gap = solution
    costs = cdist(nodes(source_axes), nodes(target_axes), "sqeuclidean")
    assert flows.min() > 0
    assert np.abs(np.bincount(rows, flows, source.size) - source.ravel()).sum() < 1e-10
    assert np.abs(np.bincount(columns, flows, target.size) - target.ravel()).sum() < 1e-10
    assert cost == pytest.approx(flows @ costs[rows, columns], rel=1e-10)
    assert (ours[:, None] + theirs - costs).max() < 1e-9 * costs.max() + 1e-12
    dual = source.ravel() @ ours + target.ravel() @ theirs
    assert dual == pytest.approx(cost * (1 - gap), rel=1e-7, abs=1e-9)
    assert 0 <= gap <= 1 - (1 + tol) ** -2
    return solution, costs


X, Y = np.mgrid[:36, :40] / 40


def blob(x, y, width):
    return np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * width**2))


def disc(x, y, radius):
    return 1.0 * (np.hypot(X - x, Y - y) < radius)


NOISE = np.random.default_rng(0).random((2, *X.shape))
PAIRS = {
    "blobs": (blob(0.3, 0.3, 0.08) + blob(0.6, 0.7, 0.05), blob(0.6, 0.4, 0.12)),
    "tails that underflow": (blob(0.2, 0.2, 0.02), blob(0.6, 0.6, 0.2)),
    "disc to ring": (disc(0.4, 0.4, 0.25), disc(0.5, 0.55, 0.4) - disc(0.5, 0.55, 0.3)),
    "splitting": (disc(0.5, 0.5, 0.25), disc(0.2, 0.2, 0.1) + disc(0.7, 0.2, 0.1) + disc(0.4, 0.8, 0.15)),
    "a trickle between islands": (
        disc(0.2, 0.2, 0.15) + disc(0.7, 0.7, 0.15),
        disc(0.25, 0.2, 0.15) + 1.002 * disc(0.7, 0.75, 0.15),
    ),
    "dots": (1.0 * (NOISE[0] < 0.05), 1.0 * (NOISE[1] < 0.05)),
    "noise": tuple(NOISE),
    "a fraction of a pixel": (blob(0.5, 0.5, 0.1), blob(0.505, 0.5, 0.102)),
    "one pixel": (disc(0.5, 0.5, 0.01), NOISE[0]),
    "crossed lines": (1.0 * (X == 0.5), 1.0 * (Y == 0.25)),
}


@pytest.mark.parametrize("name", PAIRS)
def test_bounds_hold_the_exact_cost(name):
    source, target = PAIRS[name]
    solution, costs = check_certificate(pixels(source), source, pixels(target), target)
    exact = ot.emd2(source.ravel() / source.sum(), target.ravel() / target.sum(), costs, numItermax=10**7)
    assert solution.cost * (1 - solution.gap) - 1e-8 <= exact <= solution.cost + 1e-8
    assert np.sqrt(solution.cost / exact) < 1.01


ROWS, COLUMNS = pixels(X)
GRIDS = {
    "oblong pixels": ([ROWS, 4 * COLUMNS], [ROWS, 4 * COLUMNS]),
    "falling axes": ([-ROWS, COLUMNS], [ROWS, -COLUMNS]),
    "uneven axes": ([1.08**ROWS, COLUMNS**1.5 / 10], [1.08**ROWS, COLUMNS / 2]),
    "other scales": ([ROWS / 1000, COLUMNS / 1000], [ROWS, COLUMNS]),
    "map coordinates": ([ROWS + 5e6, COLUMNS + 4e5], [ROWS + 5e6 + 0.3, COLUMNS + 4e5]),
}


@pytest.mark.parametrize("name", GRIDS)
def test_any_rectilinear_grids(name):
    check_certificate(GRIDS[name][0], PAIRS["splitting"][1], GRIDS[name][1], PAIRS["blobs"][0])


def test_grids_of_different_sizes():
    source, target = PAIRS["blobs"]
    check_certificate([ROWS[::3], COLUMNS[::2]], source[::3, ::2], [ROWS, COLUMNS], target)


def test_volumes():
    x, y, z = np.mgrid[:10, :12, :14]
    ball = 1.0 * ((x - 4) ** 2 + (y - 5) ** 2 + (z - 5) ** 2 < 16)
    slabs = 1.0 * (abs(z - 7) > 3) * (x + y > 6)
    solution, _ = check_certificate(pixels(ball), ball, pixels(slabs), slabs)
    assert len(solution.flows) < 4 * ball.size


def test_a_smaller_tolerance_is_met():
    source, target = PAIRS["disc to ring"]
    check_certificate(pixels(source), source, pixels(target), target, tol=2e-4)


def test_a_tolerance_out_of_reach_is_an_error():
    source, target = NOISE[:, :12, :12]
    with pytest.raises(ConvergenceError, match=r"between 0\.\d+ and 0\.\d+\. Raise tol"):
        check_certificate(pixels(source), source, pixels(target), target, tol=1e-12)


@pytest.mark.parametrize("shift", [(0, 0), (1, 0), (-3, 4)])
def test_a_shifted_copy_is_exact(shift):
    image = disc(0.4, 0.5, 0.3) * NOISE[0]
    solution, _ = check_certificate(pixels(image), image, pixels(image), np.roll(image, shift, (0, 1)), 1e-8)
    assert solution.cost == pytest.approx(np.dot(shift, shift), rel=1e-12)


def test_swapping_the_images_transposes_the_plan():
    source, target = (image / image.sum() for image in PAIRS["blobs"])
    there = solve_on_grids(pixels(X), source, pixels(X), target, 0.01)
    back = solve_on_grids(pixels(X), target, pixels(X), source, 0.01)
    assert there.cost == back.cost
    assert np.array_equal(there.rows, back.columns)


@quick
@seeds
def test_random_small_problems(seed):
    rng = np.random.default_rng(seed)
    ndim = rng.integers(2, 4)
    check_certificate(*random_image(rng, ndim), *random_image(rng, ndim))


@quick
@seeds
def test_transforms_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    ndim, epsilon = rng.integers(2, 4), 10 ** rng.uniform(-2, 2)
    (start, masses), (end, _) = random_image(rng, ndim), random_image(rng, ndim)
    values = np.where(masses > 0, rng.normal(0, 10, masses.shape), -np.inf)
    costs = cdist(nodes(end), nodes(start), "sqeuclidean")
    hard, soft = transform(values, start, end, 0), transform(values, start, end, epsilon, backwards=True)
    assert hard[-1].ravel() == pytest.approx((values.ravel() - costs).max(axis=1), abs=1e-8)
    assert soft[-1].ravel() == pytest.approx(
        logsumexp(values.ravel() - costs / epsilon, axis=1), rel=1e-5, abs=1e-3
    )


@quick
@seeds
def test_any_guides_give_a_feasible_plan_and_rerouting_never_costs_more(seed):
    rng = np.random.default_rng(seed)
    ndim = rng.integers(2, 4)
    (start, source), (end, target) = random_image(rng, ndim), random_image(rng, ndim)
    intermediates = [rng.random(target.shape[:axis] + source.shape[axis:]) for axis in range(1, ndim)]
    first = axiswise_plan(source, target, intermediates)
    second = improve_plan(source, target, first)
    for rows, columns, flows in (first, second):
        assert np.bincount(rows, flows, source.size) == pytest.approx(source.ravel(), abs=1e-13)
        assert np.bincount(columns, flows, target.size) == pytest.approx(target.ravel(), abs=1e-13)
    costs = cdist(nodes(start), nodes(end), "sqeuclidean")
    assert second.flows @ costs[second[:2]] <= first.flows @ costs[first[:2]] + 1e-10


@quick
@seeds
def test_coarsening_keeps_the_mass_and_its_centre(seed):
    axes, masses = random_image(np.random.default_rng(seed), 3)
    coarser = Level(masses, axes).coarser
    assert coarser.masses.sum() == pytest.approx(1)
    assert coarser.masses.ravel() @ nodes(coarser.axes) == pytest.approx(masses.ravel() @ nodes(axes))


@pytest.mark.parametrize("far", [1e8, 1e10])
def test_a_far_row_of_nodes_gives_no_false_lower_bound(far, rng):
    axes, images = [np.r_[np.arange(12.0), far], np.arange(12.0)], rng.random((2, 13, 12))
    images[:, -1] = 1e-3 * images[:, :-1].sum(axis=(1, 2))[:, None]
    images /= images.sum(axis=(1, 2), keepdims=True)
    with pytest.raises(ConvergenceError, match="between 0 and"):
        solve_on_grids(axes, images[0], axes, images[1], 0.05)
