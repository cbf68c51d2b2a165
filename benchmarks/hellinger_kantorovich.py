"""Exact Hellinger-Kantorovich and entropic transport beside their peers: POT, and linot if installed."""

import pickle
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
import ot
import pandas as pd
from harness import duration, parser, report, run_measured, seconds
from scipy.special import kl_div
from skimage import data, transform
from threadpoolctl import threadpool_limits

import barchan as bc

timed = partial(seconds, budget=0.3, clock=time.process_time)
ITERATIONS = np.unique(np.geomspace(1, 400, 45).round().astype(int))
LARGE = [
    ("photographs", 256, 5),
    ("discs", 256, 5),
    ("photographs", 512, 5),
    ("photographs", 256, 50),
    ("photographs", 128, 128_000),
    ("clouds", 1500, 0.1),
    ("clouds", 50_000, 0.1),
]


def unit_mass(measure):
    return measure.with_masses(measure.masses / measure.total)


def read_jets(path, count):
    table = pd.read_parquet(path)
    chosen = table[table.jet.isin(table.jet.unique()[:: table.jet.nunique() // count])]
    return [unit_mass(bc.Measure(jet[["y", "phi"]], jet.pt)) for _, jet in chosen.groupby("jet")]


def images(kind, size):
    x, y = np.indices((size, size)) / size
    if kind == "photographs":
        pair = [transform.resize(image, (size, size)) for image in (data.camera(), data.moon())]
    else:
        pair = [np.hypot(x - 0.45, y - 0.5) < 0.35, np.hypot((x - 0.55) / 1.2, y - 0.5) < 0.3]
    return [unit_mass(bc.Measure.from_field(image)) for image in pair]


def clouds(n, m, ndim=2):
    rng = np.random.default_rng(0)
    return bc.Measure(rng.random((n, ndim))), bc.Measure(rng.normal(0.5, 0.2, (m, ndim)))


def cost_matrix(mu, nu, kappa):
    angles = np.minimum(np.sqrt(ot.dist(mu.points, nu.points)) / kappa, np.pi / 2)
    return -2 * np.log(np.cos(angles))


def value_of(plan, mu, nu, kappa):
    marginals = kl_div(plan.sum(axis=1), mu.masses).sum() + kl_div(plan.sum(axis=0), nu.masses).sum()
    return kappa**2 * (np.vdot(plan, cost_matrix(mu, nu, kappa)) + marginals)


def pot_plans(reference, jets, kappa, reg, count):
    """By `mm_unbalanced` if `reg` is zero, otherwise by Sinkhorn, with costs capped against underflow."""
    plans, options = [], {"numItermax": count, "stopThr": 0}
    for jet in jets:
        problem, costs = (reference.masses, jet.masses), cost_matrix(reference, jet, kappa)
        if reg:
            plans.append(ot.sinkhorn_unbalanced(*problem, np.minimum(costs, 500 * reg), reg, 1.0, **options))
        else:
            plans.append(ot.unbalanced.mm_unbalanced(*problem, costs, 1.0, **options))
    return plans


def fastest_pot(reference, jets, kappa, exact):
    """The time and name of the quickest route and settings whose mean error in the cost is within 1%."""
    best = (np.inf, "")
    for reg in 0, 0.2, 0.1, 0.05, 0.02:
        for count in ITERATIONS:
            work, start = partial(pot_plans, reference, jets, kappa, reg, count), time.process_time()
            plans = work()
            if time.process_time() - start > 1.3 * best[0]:
                break
            values = [value_of(plan, reference, jet, kappa) for plan, jet in zip(plans, jets, strict=True)]
            if np.mean(np.abs(np.divide(values, exact) - 1)) <= 0.01:
                route = f"`sinkhorn_unbalanced`, reg {reg}" if reg else "`mm_unbalanced`"
                best = min(best, (timed(work), f"{route}, {count} iterations"))
                break
    return best


def jet_tables(arguments):
    path = arguments.data / "jets" / "jets.parquet"
    if not path.exists():
        print(f"Skipping the jets: {path} is absent.")
        return
    grid = bc.Grid(np.linspace(-1.7, 1.7, 15), np.linspace(-np.pi / 2, np.pi / 2, 15))
    reference, jets = bc.Measure(grid.points), read_jets(path, 25)

    def solve(space):
        return [space.transport(reference, jet) for jet in jets]

    beside_pot, beside_w2 = [], []
    solve(bc.Wasserstein())
    for kappa in 0.01, 0.1, 0.5, 1, 2, 5, 10, 100:
        results = solve(bc.HellingerKantorovich(kappa))
        ours, balanced = (
            timed(partial(solve, s)) for s in (bc.HellingerKantorovich(kappa), bc.Wasserstein())
        )
        row, gap = {"kappa": kappa, "barchan, exact": duration(ours / len(jets))}, max(r.gap for r in results)
        beside_w2.append(row | {"over our W2 time": f"{ours / balanced:.2f}", "worst gap": f"{gap:.0e}"})
        if kappa in (0.1, 0.5, 1):
            theirs, route = fastest_pot(reference, jets, kappa, [result.cost for result in results])
            row["POT, to 1%"] = duration(theirs / len(jets))
            beside_pot.append(row | {"speed-up": f"{theirs / ours:.1f}x", "POT's route": route})
    report("hk-jets", beside_pot, arguments.publish)
    report("hk-kappas", beside_w2, arguments.publish)


def fastest_linot(mu, nu, kappa, exact):
    """The time and error at the largest epsilon, in square pixels, that brings the cost within 1%."""
    from LinOT.SinkhornNP import SolveHK

    mu, nu = (measure.select(np.flatnonzero(measure.masses)) for measure in (mu, nu))
    for epsilon in 0.5 ** np.arange(2, 6):
        # Annealing costs time, but without enough of it linot's truncated kernel loses the longest arcs.
        for first in epsilon, 1.0, 4.0:
            start = time.process_time()
            value, _ = SolveHK(mu.masses, mu.points, nu.masses, nu.points, kappa, 1e-3, epsilon, first)
            spent, error = time.process_time() - start, abs(value / exact - 1)
            if error <= 0.01:
                return spent, error
    raise RuntimeError("linot did not reach 1%.")


def linot_table(arguments):
    if not find_spec("LinOT"):
        print("Skipping linot: pip install linot.")
        return
    space, rows = bc.HellingerKantorovich(5), []
    for kind in "photographs", "discs":
        mu, nu = images(kind, 64)
        theirs, error = fastest_linot(mu, nu, 5, space.transport(mu, nu).cost)
        ours = timed(partial(space.transport, mu, nu))
        row = {"images": kind, "barchan, exact": duration(ours), "linot": duration(theirs)}
        rows.append(row | {"linot's error": f"{error:.2%}", "speed-up": f"{theirs / ours:.0f}x"})
    report("hk-linot", rows, arguments.publish)


# Run in a fresh process, so that the peak memory is that of one solve and of nothing that the peers import.
ONE_SOLVE = """
import pickle, sys, time
import barchan as bc
space, warm_up, problem = pickle.load(sys.stdin.buffer)
space.transport(*warm_up)
start = time.process_time()
gap = space.transport(*problem).gap
print(time.process_time() - start, gap)
"""


def large_table(arguments):
    rows = []
    for name, size, kappa in LARGE:
        problem = clouds(size, 50_000) if name == "clouds" else images(name, size)
        with tempfile.TemporaryFile() as file:
            pickle.dump((bc.HellingerKantorovich(kappa), clouds(1000, 1000), problem), file)
            file.seek(0)
            _, peak, output = run_measured([sys.executable, "-c", ONE_SOLVE], stdin=file)
        spent, gap = map(float, output.split())
        title = f"{size:,} against 50,000 points" if name == "clouds" else f"{size} x {size} {name}"
        row = {"problem": title, "kappa": f"{kappa:,}", "time": duration(spent)}
        rows.append(row | {"peak memory": f"{peak / 1e6:.0f} MB", "gap": f"{gap:.0e}"})
    report("hk-large", rows, arguments.publish)


def pot_sinkhorn(mu, nu, blur):
    """POT stops on the 2-norm of the marginal's error. This threshold matches our 1e-6 in the 1-norm."""
    costs, threshold = ot.dist(mu.points, nu.points), 1e-6 / len(nu) ** 0.5
    plan = ot.sinkhorn(mu.masses, nu.masses, costs, 2 * blur**2, numItermax=10**4, stopThr=threshold)
    return np.vdot(plan, costs)


def entropic_table(arguments):
    rows = []
    for ndim, blur in (2, 0.1), (2, 0.03), (50, 0.3), (50, 0.15):
        pair = clouds(1000, 1000, ndim)
        works = partial(bc.Wasserstein(blur=blur).transport, *pair), partial(pot_sinkhorn, *pair, blur)
        difference = abs(works[0]().cost / works[1]() - 1)
        ours, theirs = map(timed, works)
        row = {"dimensions": ndim, "blur": blur, "barchan": duration(ours), "POT": duration(theirs)}
        rows.append(row | {"speed-up": f"{theirs / ours:.1f}x", "difference in cost": f"{difference:.0e}"})
    report("entropic", rows, arguments.publish)


if __name__ == "__main__":
    tables = {"large": large_table, "jets": jet_tables, "linot": linot_table, "entropic": entropic_table}
    options = parser(__doc__)
    options.add_argument("--only", choices=tables, nargs="+", default=tables)
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in arguments.only:
            tables[name](arguments)
