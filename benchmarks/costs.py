"""Exact transport for W1, cost matrices, many dimensions and the energy mover's distance, beside peers.

Times are CPU seconds on one core. The `wasserstein` package needs NumPy 1, so it runs in a process of its
own: `pip install --target DIR wasserstein`, and then pass `--wasserstein DIR`.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import harness
import numpy as np
import ot
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import barchan as bc

NO_LIMIT = 10**10
PEER = """
import sys, time
import numpy as np, wasserstein
events, solver = list(np.load(sys.argv[1]).values()), wasserstein.PairwiseEMD(R=1.0, num_threads=1, verbose=0)
start = time.process_time()
solver(events)
print(time.process_time() - start, solver.emds().sum() / 2)
"""


def clouds(kind, count, ndim):
    """Normal clouds with random masses, one moved and stretched; or equal masses in one cube."""
    rng = np.random.default_rng([count, ndim])
    if kind == "one cube":
        return [bc.Measure(points) for points in rng.random((2, count, ndim))]
    (x, y), (a, b) = rng.normal(size=(2, count, ndim)), rng.random((2, count))
    return [bc.Measure(x, a / a.sum()), bc.Measure(1 + y * rng.uniform(0.5, 1.5, ndim), b / b.sum())]


def timed(solve):
    """The best CPU time of a solve, and its cost."""
    costs = []
    return harness.seconds(lambda: costs.append(solve()), 0.15, time.process_time), costs[0]


def row(name, ours, theirs):
    return {
        "problem": name,
        "barchan": harness.duration(ours[0]),
        "peer": harness.duration(theirs[0]),
        "speed-up": f"{theirs[0] / ours[0]:.1f}x",
        "costs differ by": f"{abs(ours[1] / theirs[1] - 1):.0e}",
    }


def between_clouds(name, p, costs, mu, nu):
    ours = timed(lambda: bc.Wasserstein(p=p).transport(mu, nu).cost)
    theirs = timed(lambda: ot.emd2(mu.masses, nu.masses, costs(mu.points, nu.points), numItermax=NO_LIMIT))
    return row(name, ours, theirs)


def on_matrix(name, a, b, costs):
    return row(
        name,
        timed(lambda: bc.solve(a, b, costs).cost),
        timed(partial(ot.emd2, a, b, costs, numItermax=NO_LIMIT)),
    )


def beside_pot():
    for kind in "normal", "one cube":
        for count, ndim in (1000, 2), (1000, 3), (4000, 2), (4000, 3):
            yield between_clouds(
                f"W1, {count:,} points, {ndim}-D, {kind}", 1, cdist, *clouds(kind, count, ndim)
            )
    for count in 100, 1000, 4000:
        mu, nu = clouds("normal", count, 2)
        yield on_matrix(f"matrix of {count:,}, distances", mu.masses, nu.masses, cdist(mu.points, nu.points))
        mu, nu = clouds("one cube", count, 2)
        squares = cdist(mu.points, nu.points, "sqeuclidean")
        yield on_matrix(f"matrix of {count:,}, squares in one cube", mu.masses, nu.masses, squares)
        random = np.random.default_rng(count).random((count, count))
        yield on_matrix(f"matrix of {count:,}, random", mu.masses, nu.masses, random)
    for count, ndim in (256, 100), (256, 1000), (2000, 100), (2000, 1000):
        yield between_clouds(
            f"W2, {count:,} points, {ndim:,}-D", 2, ot.dist, *clouds("one cube", count, ndim)
        )


def pot_emd(mu, nu):
    mu, nu = sorted((mu, nu), key=lambda each: each.total)
    costs = np.vstack([cdist(mu.points, nu.points), np.ones(len(nu))])
    return ot.emd2(np.append(mu.masses, nu.total - mu.total), nu.masses, costs)


def on_jets(count, peer_folder):
    jets = bc.datasets.jets()[0][:count]
    ours = timed(lambda: bc.EnergyMover().pairwise(jets, n_jobs=1).sum() / 2)
    name = f"energy mover's distances of {count:,} jets"
    yield row(f"{name}, POT", ours, timed(lambda: sum(pot_emd(*pair) for pair in combinations(jets, 2))))
    if peer_folder:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(file := Path(folder) / "jets.npz", *(np.c_[jet.masses, jet.points] for jet in jets))
            environment = os.environ | {"PYTHONPATH": peer_folder}
            printed = subprocess.check_output([sys.executable, "-c", PEER, file], env=environment)
        yield row(f"{name}, `wasserstein`", ours, [*map(float, printed.split())])


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--jets", type=int, default=100, help="how many jets, up to 1,200")
    parser.add_argument("--wasserstein", metavar="DIR", help="where the wasserstein package is installed")
    options = parser.parse_args()
    threadpool_limits(1)
    # Compile the kernels first.
    for ndim in 2, 100:
        bc.Wasserstein(p=1).distance(*clouds("normal", 300, ndim))
    bc.EnergyMover().pairwise(bc.datasets.jets()[0][:60], n_jobs=1)
    rows = [*on_jets(options.jets, options.wasserstein), *beside_pot()]
    harness.report("other costs", rows, options.publish)


if __name__ == "__main__":
    main()
