"""Exact Wasserstein transport beside POT's three exact routes, and its scaling, threads and cold start."""

import os
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec

import harness
import numpy as np
from scipy.sparse import coo_array
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

import barchan as bc

SPACE = bc.Wasserstein(solver="exact")
NO_LIMIT = 10**10
# Run in a fresh process, which reports the time of its first and second solve.
FRESH = """
import sys, time
import numpy as np
import barchan as bc
n, m, ndim = map(int, sys.argv[1:])
rng, space = np.random.default_rng(0), bc.Wasserstein(solver="exact")
for sizes in (9, 9), (n, m):
    mu, nu = (bc.Measure(rng.normal(size=(size, ndim)), rng.random(size)) for size in sizes)
    start = time.perf_counter()
    gap = space.transport(mu, nu).gap
    print(time.perf_counter() - start)
print(gap)
"""


def gaussians(rng, count, ndim, equal=False):
    """Two normal clouds, the second moved and stretched."""
    x, y = rng.normal(size=(2, count, ndim))
    a, b = (None, None) if equal else rng.random((2, count))
    return bc.Measure(x, a), bc.Measure(1 + y * rng.uniform(0.5, 1.5, ndim), b)


def one_cube(rng, count, ndim):
    """Two samples of one uniform distribution, with equal masses: the best case for POT."""
    return tuple(bc.Measure(points) for points in rng.random((2, count, ndim)))


def blobs(rng, side):
    """An image of three Gaussians on a faint floor."""
    pixels = np.indices((side, side)).T / side
    squares = np.square(pixels[:, :, None] - rng.uniform(0.2, 0.8, (3, 2))).sum(axis=-1)
    return bc.Measure.from_field(1e-3 + np.exp(-squares / (2 * rng.uniform(0.05, 0.2, 3) ** 2)).sum(axis=-1))


def against_image(rng, count, side):
    return bc.Measure(side * rng.random((count, 2))), blobs(rng, side)


def problems():
    """Each row's name and its pairs of measures."""
    rng = np.random.default_rng(2024)
    lattice = np.meshgrid(np.linspace(-1.7, 1.7, 15), np.linspace(-np.pi / 2, np.pi / 2, 15))
    reference = bc.Measure(np.reshape(lattice, (2, -1)).T)
    yield "a jet against 225 points", [(reference, jet) for jet in bc.datasets.jets()[0][:50]]
    for name, repeats, make in [
        ("100 points, 2-D", 20, partial(gaussians, rng, 100, 2)),
        ("300 points, 2-D", 10, partial(gaussians, rng, 300, 2)),
        ("1,000 points, 2-D", 2, partial(gaussians, rng, 1000, 2)),
        ("1,000 points, 3-D", 2, partial(gaussians, rng, 1000, 3)),
        ("1,000 points, 3-D, one cube", 2, partial(one_cube, rng, 1000, 3)),
        ("1,000 points, 10-D", 1, partial(gaussians, rng, 1000, 10)),
        ("1,000 points, 50-D", 1, partial(gaussians, rng, 1000, 50)),
        ("4,000 points, 2-D", 1, partial(gaussians, rng, 4000, 2)),
        ("4,000 points, 2-D, equal masses", 1, partial(gaussians, rng, 4000, 2, equal=True)),
        ("4,000 points, 3-D", 1, partial(gaussians, rng, 4000, 3)),
        ("4,000 points, 3-D, one cube", 1, partial(one_cube, rng, 4000, 3)),
        ("64 x 64 images", 1, lambda: (blobs(rng, 64), blobs(rng, 64))),
        ("30 points against 28 x 28", 10, partial(against_image, rng, 30, 28)),
        ("500 points against 64 x 64", 1, partial(against_image, rng, 500, 64)),
    ]:
        yield name, [make() for _ in range(repeats)]


def pot_dense(x, a, y, b):
    import ot

    return ot.emd2(a, b, ot.dist(x, y), numItermax=NO_LIMIT)


def pot_lazy(x, a, y, b):
    import ot

    return ot.lp.emd2_lazy(x, y, a, b, numItermax=NO_LIMIT, return_matrix=False)


def pot_sparse(neighbours, x, a, y, b):
    """POT on the arcs from each point to its nearest neighbours, once both clouds are standardised."""
    import ot

    p, q = ((z - w @ z) / np.sqrt(w @ np.square(z - w @ z)) for z, w in ((x, a), (y, b)))
    n, m = len(a), len(b)
    onward = m * np.arange(n)[:, None] + KDTree(q).query(p, min(neighbours, m))[1]
    back = m * KDTree(p).query(q, min(neighbours, n))[1] + np.arange(m)[:, None]
    rows, columns = np.divmod(np.union1d(onward, back), m)
    costs = coo_array((np.square(x[rows] - y[columns]).sum(axis=1), (rows, columns)), shape=(n, m))
    with warnings.catch_warnings(action="ignore"):  # too few arcs make the problem infeasible
        return ot.emd2(a, b, costs, numItermax=NO_LIMIT)


def timed(solve, pairs):
    """The best time a pair, and the costs."""
    costs = []

    def work():
        costs[:] = [solve(*pair) for pair in pairs]

    return harness.seconds(work, budget=0.4) / len(pairs), np.array(costs)


def sparse_in_hindsight(arrays, exact, limit):
    """The time of the sparse route with the fewest neighbours that prove enough, if it is under `limit`."""
    for neighbours in (8, 16, 32, 64, 128, 256):
        seconds, costs = timed(partial(pot_sparse, neighbours), arrays)
        if seconds > limit:
            break
        if np.allclose(costs, exact, rtol=1e-9, atol=0):
            return seconds
    return None


def beside_pot():
    point, mass = np.zeros((1, 2)), np.ones(1)
    pot_dense(point, mass, point, mass)  # so that importing POT is not timed
    threadpool_limits(1)
    for name, pairs in problems():
        arrays = [(mu.points, mu.masses / mu.total, nu.points, nu.masses / nu.total) for mu, nu in pairs]
        ours, costs = timed(lambda mu, nu: SPACE.transport(mu, nu).cost, pairs)
        (dense, exact), (lazy, _) = timed(pot_dense, arrays), timed(pot_lazy, arrays)
        sparse = sparse_in_hindsight(arrays, exact, dense)
        yield {
            "problem": name,
            "barchan": harness.duration(ours),
            "POT dense": harness.duration(dense),
            "POT lazy": harness.duration(lazy),
            "speed-up": f"{min(dense, lazy) / ours:.1f}x",
            "POT sparse, in hindsight": f"{harness.duration(sparse)} ({sparse / ours:.1f}x)"
            if sparse
            else "slower",
            "costs differ by": f"{np.abs(costs / exact - 1).max():.0e}",
        }


def fresh(n, m, ndim, **options):
    """A new process's first solve, its solve of this size, that one's gap, and the peak memory."""
    _, peak, output = harness.run_measured([sys.executable, "-c", FRESH, *map(str, (n, m, ndim))], **options)
    return *map(float, output.split()), peak


def scaling():
    for n, m, ndim in [
        (1500, 50_000, 2),
        (10_000, 10_000, 2),
        (50_000, 50_000, 2),
        (200_000, 200_000, 2),
        (20_000, 20_000, 3),
        (1_000_000, 1_000_000, 1),
    ]:
        _, seconds, gap, peak = fresh(n, m, ndim)
        yield {
            "points": f"{n:,} against {m:,}, {ndim}-D",
            "time": harness.duration(seconds),
            "gap": f"{gap:.0e}",
            "peak memory of the process": f"{peak / 1e6:.0f} MB",
        }


def threads():
    rng = np.random.default_rng(1)
    SPACE.transport(*gaussians(rng, 9, 2))
    for name, measures in [
        ("150 jets", bc.datasets.jets()[0][:150]),
        ("60 clouds of 300 points", [gaussians(rng, 300, 2)[1] for _ in range(60)]),
        ("40 images, 28 x 28", [blobs(rng, 28) for _ in range(40)]),
    ]:
        one, two = (harness.seconds(partial(SPACE.pairwise, measures, n_jobs=jobs), 2.5) for jobs in (1, 2))
        yield {
            "all pairs of": name,
            "1 thread": harness.duration(one),
            "2 threads": harness.duration(two),
            "speed-up": f"{one / two:.2f}x",
        }


def first_calls():
    with tempfile.TemporaryDirectory() as cache:
        for name in ("compiling the kernels", "loading them from the cache"):
            seconds = fresh(9, 9, 2, env=os.environ | {"NUMBA_CACHE_DIR": cache})[0]
            yield {"first solve of a process": name, "time": harness.duration(seconds)}


def main():
    options = harness.parser(__doc__).parse_args()
    start = time.perf_counter()
    # A child's peak memory starts from this process's, so it is measured before anything heavy is loaded.
    for ndim in (1, 2):
        fresh(9, 9, ndim)
    harness.report("wasserstein scaling", list(scaling()), options.publish)
    harness.report("wasserstein threads", list(threads()), options.publish)
    harness.report("wasserstein start", list(first_calls()), options.publish)
    if find_spec("ot"):
        harness.report("wasserstein beside pot", list(beside_pot()), options.publish)
    else:
        print("POT is not installed, so the comparison with it is skipped.")
    print(f"Took {harness.duration(time.perf_counter() - start)}.")


if __name__ == "__main__":
    main()
