"""Large problems: coarse to fine, with a short list of arcs at each point and no matrix.

Every kernel call here is brief, so Ctrl-C is handled between them.
"""

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.solvers.cone import Cone
from barchan.solvers.forest.certificate import certify
from barchan.solvers.forest.feasibility import restore_feasibility
from barchan.solvers.forest.pricing import pivot_on_lists
from barchan.solvers.forest.search import Shortlists
from barchan.solvers.forest.start import balanced_arcs, empty_forest, start_from_plan, start_greedily
from barchan.solvers.forest.trees import read_potentials
from barchan.solvers.kdtree import merge_pairs
from barchan.solvers.simplex.solve import MOST_POINTS
from barchan.solvers.solution import Fields

_MOST_POINTS = 5_000_000
# Partners in a list. Fewer do where kappa spans only a few of the spacings that points in a plane would have.
_WIDTH, _NARROW_WIDTH = 10, 6
_COARSEST = 128
_PIVOTS_PER_CALL = 4096
# Many times what any problem has needed. Past it the duality gap decides whether the answer stands.
_MOST_PIVOTS_PER_NODE = 100
# A point that nothing reaches has no potential to pass on, and is guessed to keep e^-5 of its mass.
_HIGHEST_GUESS = 5.0


def solve_multiscale(x: Floats, a: Floats, y: Floats, b: Floats, cone: Cone, size: float) -> Fields:
    """Solve for positive masses in k-d order, at least as many sources as targets, in a box of this size."""
    most = MOST_POINTS if _is_large_kappa(cone.kappa, size, x.shape[1]) else _MOST_POINTS
    if len(a) + len(b) > most:
        raise InputError(
            f"At this kappa, the two measures may have {most:,} points with mass between them, but these "
            f"have {len(a) + len(b):,}. Coarsen them."
        )
    level = _Level(x, a, y, b, cone, size)
    return certify(level.nodes, level.trees, level.solve(), a, b, cone.kappa)


def _is_large_kappa(kappa: float, size: float, ndim: int) -> bool:
    """Whether trees will be so deep, and pivots so slow, that a Wasserstein plan is worth it as a start."""
    return kappa > size * (0.35 if ndim > 1 else 0.02)


def _coarse_potentials(x: Floats, a: Floats, y: Floats, b: Floats, cone: Cone, size: float) -> Floats:
    """The targets' potentials, from the problem with points merged by fours."""
    if len(a) <= _COARSEST:
        return np.zeros(len(b))
    sources = merge_pairs(*merge_pairs(x, a))
    targets = merge_pairs(*merge_pairs(y, b)) if 2 * len(b) > len(a) else (y, b)
    potentials = _Level(*sources, *targets, cone, size).solve(rough=True)[: len(sources[1])]
    net = Shortlists.empty(len(b), 1).improve(y, sources[0], np.minimum(potentials, _HIGHEST_GUESS), cone)
    return np.minimum(net, _HIGHEST_GUESS)


class _Level:
    """A forest and its lists at one resolution, started from the potentials of the next coarser one."""

    def __init__(self, x: Floats, a: Floats, y: Floats, b: Floats, cone: Cone, size: float) -> None:
        self.points, self.cone, self.n = (x, y), cone, len(a)
        self.sides = slice(len(a)), slice(len(a), None)
        potentials = np.concatenate([np.zeros(len(a)), _coarse_potentials(x, a, y, b, cone, size)])
        self.nodes, self.trees = empty_forest(a, b)
        self.lists = Shortlists.empty(
            len(self.nodes), _WIDTH if cone.kappa * len(a) ** 0.5 > 5 * size else _NARROW_WIDTH
        )
        for side in 0, 1:
            potentials[self.sides[side]] = np.minimum(self._search(side, potentials, None), _HIGHEST_GUESS)
        if _is_large_kappa(cone.kappa, size, x.shape[1]):
            marginals = self.nodes["mass"] * np.exp(-potentials)
            arcs = balanced_arcs(x, marginals[: self.n], y, marginals[self.n :], cone.periods)
            start_from_plan(self.nodes, x, y, 1 / cone.kappa**2, cone.periods, arcs)
        else:
            start_greedily(self.nodes, self.n, potentials, *self.lists)
        restore_feasibility(self.nodes, self.trees)
        self.allowance = _MOST_PIVOTS_PER_NODE * len(self.nodes)

    def solve(self, rough: bool = False) -> Floats:
        """Pivot and search, each side in turn, until no arc is violated. Returns feasible potentials.

        A `rough` solve, which only guides a finer level, stops as soon as a round needs few pivots.
        """
        few, side = len(self.nodes) // 20 if rough else 0, 0
        if self._pivot() <= 3 * few and rough:
            return read_potentials(self.nodes, self.trees)
        while True:
            potentials = read_potentials(self.nodes, self.trees)
            own = potentials[self.sides[side]]
            np.minimum(own, self._search(side, potentials, own), out=own)
            if self._pivot() <= few:
                return potentials
            side = 1 - side

    def _search(self, side: int, potentials: Floats, ceilings: Floats | None) -> Floats:
        others = potentials[self.sides[1 - side]]
        return self.lists.of(self.sides[side]).improve(
            self.points[side], self.points[1 - side], others, self.cone, ceilings
        )

    def _pivot(self) -> int:
        """Pivot until no listed arc is violated, and count the pivots."""
        total, at, pivots = 0, 0, _PIVOTS_PER_CALL
        while pivots == _PIVOTS_PER_CALL and total < self.allowance:
            pivots, at = pivot_on_lists(self.nodes, self.trees, self.n, *self.lists, at, _PIVOTS_PER_CALL)
            total += pivots
        if total:
            restore_feasibility(self.nodes, self.trees)
            self.allowance -= max(total, len(self.nodes) // 10)
        return total
