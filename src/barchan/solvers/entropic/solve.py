"""From two measures to a cost matrix, and from the blurred plan to a `Solution`."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.solvers.cone import UNREACHABLE, divergence, reported, to_arc_costs
from barchan.solvers.entropic.gibbs import column_maxima, read_arcs, row_maxima
from barchan.solvers.entropic.sinkhorn import Sinkhorn
from barchan.solvers.forest import solve_unbalanced
from barchan.solvers.ground import Ground, cost_matrix, simplified
from barchan.solvers.simplex import solve_balanced
from barchan.solvers.solution import Solution

LARGEST_PROBLEM = 10**8
"""The most pairs of points with mass. A pair takes 8 bytes, and up to 32 if the blur is wide."""

# Below this share of the data's size, annealing would be slow, and the exact potentials are a better start.
_NARROW = 1 / 40
# Lighter points are solved as if they had this share of the mass, which keeps the kernel in range.
_LEAST_SHARE = 1e-100
# Stands for the infinite potential of a point that nothing reaches.
_INFINITE = 100.0


def solve_entropic(
    source_points: Floats,
    source_masses: Floats,
    target_points: Floats,
    target_masses: Floats,
    blur: float,
    kappa: float | None = None,
    periods: Floats | None = None,
) -> Solution:
    """The plan that spreads each point over a Gaussian of standard deviation `blur`: epsilon is 2 blur^2.

    Without `kappa` the geometry is Wasserstein, and the masses sum to 1. The cost is the plan's own, with no
    entropy term, and the potentials are feasible for the exact problem: the gap bounds the blur's bias.
    `periods` (d,) has the period of each axis, or 0.
    """
    a, b = source_masses, target_masses
    rows, columns, flows, f, g, cost, _ = _centred(
        source_points, a, target_points, b, blur, kappa, periods, True
    )
    if kappa is not None:
        f, g = reported(f / kappa**2, float(kappa)), reported(g / kappa**2, float(kappa))
        for ends, masses in (rows, a), (columns, b):
            cost += kappa**2 * divergence(np.bincount(ends, flows, len(masses)).astype(float), masses)
    gap = max(float(1 - (a @ f + b @ g) / cost), 0.0) if cost else 0.0
    return Solution(rows, columns, flows, f, g, float(cost), gap)


def entropic_optimum(
    x: Floats, a: Floats, y: Floats, b: Floats, blur: float, kappa: float | None, periods: Floats
) -> tuple[tuple[Integers, Integers, Floats], Floats, Floats]:
    """For masses that sum to 1: the arcs of the plan a b exp((f + g - cost) / epsilon), and f and g.

    The potentials of points without mass are left unset.
    """
    rows, columns, flows, f, g, _, _ = _centred(x, a, y, b, blur, kappa, periods, False)
    return (rows, columns, flows), f, g


def _centred(
    x: Floats,
    a: Floats,
    y: Floats,
    b: Floats,
    blur: float,
    kappa: float | None,
    periods: Floats | None,
    feasible: bool,
) -> Solution:
    """`_blurred`, on centred clouds where that keeps the plan: a long shift would swamp the costs."""
    n, m = np.count_nonzero(a), np.count_nonzero(b)
    if n * m > LARGEST_PROBLEM:
        raise InputError(
            f"With a blur, the measures may make {LARGEST_PROBLEM:,} pairs of points with mass, but these "
            f"make {n:,} x {m:,}. Leave the blur out: the exact solver has no such limit."
        )
    ground = simplified(x, y, None if periods is None else (2.0, periods))
    if ground or kappa is not None:
        return _blurred(x, a, y, b, blur, kappa, ground, feasible)
    shift = x[a.argmax()] - y[b.argmax()]
    x, y = x - x[a.argmax()], y - y[b.argmax()]
    shift, x, y = shift + (a @ x - b @ y), x - a @ x, y - b @ y
    rows, columns, flows, f, g, cost, gap = _blurred(x, a, y, b, blur, None, None, feasible)
    f, g = f + (2 * x + shift) @ shift, g - 2 * y @ shift
    return Solution(rows, columns, flows, f, g, cost + shift @ shift, gap)


def _blurred(
    x: Floats,
    a: Floats,
    y: Floats,
    b: Floats,
    blur: float,
    kappa: float | None,
    ground: Ground | None,
    feasible: bool,
) -> Solution:
    """The blurred plan, the cost of its arcs alone, and potentials: Sinkhorn's own, or `feasible` ones."""
    rows, columns, unbalanced = np.flatnonzero(a), np.flatnonzero(b), kappa is not None
    size = _spread(x[rows], y[columns]) or blur
    unit = kappa or size
    costs_between = partial(_costs, ground=ground, unit=unit, unbalanced=unbalanced)
    costs = costs_between(x[rows], y[columns])
    if unbalanced:
        within = costs < UNREACHABLE
        sending, receiving = within.any(axis=1), within.any(axis=0)
        if not (sending.all() and receiving.all()):
            rows, columns, costs = rows[sending], columns[receiving], costs[np.ix_(sending, receiving)]
    f, g = np.full(len(a), _INFINITE), np.full(len(b), _INFINITE)
    arcs: tuple[Integers, Integers, Floats, float] = rows, columns, np.zeros(0), 0.0
    if costs.size:
        sent, received = a[rows].sum(), b[columns].sum()
        shares = np.maximum(a[rows] / sent, _LEAST_SHARE), np.maximum(b[columns] / received, _LEAST_SHARE)
        sinkhorn = Sinkhorn(costs, *shares, min(size / unit, 1), unbalanced)
        if not feasible and np.array_equal(x, y) and np.array_equal(a, b):
            potentials, last = sinkhorn.solve(np.zeros(len(columns)), blur / unit, symmetric=True)
        elif blur < _NARROW * min(size, unit):
            potentials, last = sinkhorn.refine(
                *_without_blur(x[rows], shares[0], y[columns], shares[1], ground, unit, unbalanced),
                blur / unit,
            )
        else:
            potentials, last = sinkhorn.anneal(blur / unit)
        left = last.left * (a[rows] / shares[0]) * (math.sqrt(received) / math.sqrt(sent))
        if feasible:
            f[rows] = -row_maxima(costs, 1.0, potentials + 0.5 * (math.log(received) - math.log(sent)))
            g[columns] = -column_maxima(costs, 1.0, f[rows])
        else:
            # Sinkhorn scaled the points within reach to unit mass, but the entropy is relative to all points.
            excess = sinkhorn.epsilon / (4 + 2 * sinkhorn.epsilon) * (math.log(sent) + math.log(received))
            tilt, (own_f, own_g) = 0.5 * (math.log(sent) - math.log(received)), sinkhorn.potentials(last)
            f[rows], g[columns], left = own_f + tilt - excess, own_g - tilt - excess, left * math.exp(excess)
        arcs = read_arcs(sinkhorn.gibbs, costs, left, last.right, rows, columns)
    if feasible:
        ceiling = _INFINITE if unbalanced else np.inf
        g[b == 0] = np.minimum(_c_transform(costs_between, y[b == 0], x[a > 0], f[a > 0]), ceiling)
        f[a == 0] = np.minimum(_c_transform(costs_between, x[a == 0], y, g), ceiling)
    return Solution(*arcs[:3], unit**2 * f, unit**2 * g, unit**2 * arcs[3], math.nan)


def _spread(points: Floats, others: Floats) -> float:
    """The length whose square is the scale on which a point's costs differ from another point's."""
    if not (len(points) and len(others)):
        return 0.0
    return math.sqrt(np.linalg.norm(np.concatenate([points, others]).var(axis=0)))


def _costs(points: Floats, others: Floats, ground: Ground | None, unit: float, unbalanced: bool) -> Floats:
    costs = cost_matrix(points, others, ground)
    costs *= unit**-2
    if unbalanced:
        to_arc_costs(costs.ravel())
    return costs


def _without_blur(
    x: Floats, a: Floats, y: Floats, b: Floats, ground: Ground | None, unit: float, unbalanced: bool
) -> tuple[Floats, float]:
    """The exact problem's target potentials and cost, in the units of `_costs`."""
    exact = (
        solve_unbalanced(x, a, y, b, unit, ground[1] if ground else None)
        if unbalanced
        else solve_balanced(x, a, y, b, ground)
    )
    potentials, cost = exact.target_potential / unit**2, exact.cost / unit**2
    if not unbalanced:
        return potentials, cost
    # The potentials give more digits of a ratio near 1, and the flows of one near 0.
    ratios = np.maximum(np.bincount(exact.columns, exact.flows, len(b)) / b, 1e-300)
    return -np.where(ratios < 0.5, np.log(ratios), np.log1p(-potentials)), cost


def _c_transform(
    costs_between: Callable[..., Floats], points: Floats, others: Floats, known: Floats
) -> Floats:
    """The highest potentials at `points` that are feasible beside those `known` at `others`."""
    blocks = np.array_split(points, len(points) * len(others) // 10**6 + 1)
    return -np.concatenate([row_maxima(costs_between(block, others), 1.0, known) for block in blocks])
