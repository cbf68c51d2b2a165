"""Sinkhorn's iteration at one blur, with Newton steps where it slows down.

Potentials f and g are in units of epsilon, and the plan is a_i b_j exp(f_i + g_j - cost_ij / epsilon). Its
marginals must be a exp(-f epsilon / rho) and b exp(-g epsilon / rho), with rho = kappa^2, or inf if balanced.
"""

import math
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ConvergenceError
from barchan.solvers.entropic.gibbs import (
    TRUNCATION,
    Gibbs,
    column_maxima,
    fill_exponents,
    row_maxima,
    scale_rows,
)

# A potential that has moved this far is absorbed into the kernel, before truncated entries could matter.
_ABSORB_AT = 8.0
_MOST_STEPS = 2000
_TOLERANCE = 1e-6


class Iterate(NamedTuple):
    """Target potentials, less those absorbed in the kernel, and the plan whose rows are exact for them."""

    move: Floats
    left: Floats
    right: Floats
    received: Floats
    demand: Floats
    error: float


class Sinkhorn:
    """Solves at any blur for one cost matrix, in which every row and column has an entry within reach.

    The masses sum to 1. `size` is the data's, as a length in the costs' units; if `unbalanced`, kappa is 1.
    """

    def __init__(
        self, costs: Floats, source_masses: Floats, target_masses: Floats, size: float, unbalanced: bool
    ) -> None:
        self.costs, self.size, self.unbalanced = costs, size, unbalanced
        self.least_blur = 1e-6 * size
        self.log_a, self.log_b = np.log(source_masses), np.log(target_masses)
        # Only the pages that a kernel fills are ever touched.
        starts = np.zeros(len(costs) + 1, np.int64)
        self.gibbs = Gibbs(starts, np.empty(costs.size, np.uint32), np.empty(costs.size))

    def anneal(self, blur: float) -> tuple[Floats, Iterate]:
        """As `solve`, from nothing, by halving a blur of about a quarter of the size."""
        start: Floats = np.zeros(len(self.log_b))
        for halvings in range(round(math.log2(self.size / (4 * blur))), 0, -1):
            start, _ = self.solve(start, blur * 2**halvings, 1e-3 * 2**halvings)
        return self.solve(start, blur)

    def refine(self, potentials: Floats, cost: float, blur: float) -> tuple[Floats, Iterate]:
        """As `solve`, from the exact solution. Misplaced mass could travel far, so a low cost allows less."""
        share = (cost + 2 * blur**2) / self.size**2
        # A far point makes the data's size huge, but rounding goes by the size of the potentials.
        if magnitude := np.abs(potentials).max() + cost:
            self.least_blur = min(self.least_blur, 1e-6 * math.sqrt(magnitude))
        return self.solve(potentials, blur, _TOLERANCE * min(max(100 * share, 1e-4), 1))

    def solve(
        self, start: Floats, blur: float, tol: float = _TOLERANCE, symmetric: bool = False
    ) -> tuple[Floats, Iterate]:
        """Improve target potentials, in the costs' units, until at most `tol` of the mass is misplaced.

        Between a measure and itself, `symmetric` steps to the mean of both potentials. That about halves the
        error at any blur, so it needs no annealing.
        """
        # Past these bounds costs over epsilon have no digits left, and the plan has long ceased to change.
        self.epsilon = 2 * min(max(blur, self.least_blur), 1e6) ** 2
        self.eps_over_rho = self.epsilon if self.unbalanced else 0.0
        current, slow = self._absorb(start / self.epsilon), False
        for _ in range(_MOST_STEPS):
            if current.error <= tol:
                return self.epsilon * (self.g + current.move), current
            if symmetric:
                following = self._evaluate((self.f + np.log(current.left) - self.g + current.move) / 2)
            else:
                following = self._sinkhorn_step(self._newton_step(current, tol) if slow else current)
            slow = slow or following.error > 0.6 * current.error
            current = (
                following
                if np.abs(following.move).max() < _ABSORB_AT
                else self._absorb(self.g + following.move)
            )
        raise ConvergenceError(
            f"Sinkhorn's iteration misplaced {current.error:.1e} of the mass. Use a larger blur, or none."
        )

    def potentials(self, last: Iterate) -> tuple[Floats, Floats]:
        """An iterate's source potentials, and target ones that are exact for them, in the costs' units."""
        return self.epsilon * (self.f + np.log(last.left)), self.epsilon * (self.g + self._exact_move(last))

    def _absorb(self, g: Floats) -> Iterate:
        """Build the kernel as the plan near these potentials, each row's largest entry at its marginal."""
        inv_epsilon, shrink = 1 / self.epsilon, 1 / (1 + self.eps_over_rho)
        for _ in range(2):
            self.g, columns = g, g + self.log_b
            maxima = row_maxima(self.costs, inv_epsilon, columns)
            self.f = -shrink * maxima
            rows = self.f + self.log_a
            best = column_maxima(self.costs, inv_epsilon, rows)
            # The tolerance ignores light columns, so they may have been left far from where they belong.
            g = np.clip(g, -shrink * best - TRUNCATION, -shrink * best + TRUNCATION)
            if (g == self.g).all():
                break
        floors = rows + maxima - TRUNCATION, columns + best - TRUNCATION
        fill_exponents(self.gibbs, self.costs, inv_epsilon, rows, columns, floors)
        values = self.gibbs.values[: self.gibbs.starts[-1]]
        np.exp(values, out=values)
        self.row_weights = np.exp(shrink * (self.log_a - self.eps_over_rho * self.f))
        return self._evaluate(np.zeros(len(g)))

    def _evaluate(self, move: Floats) -> Iterate:
        right = np.exp(move)
        left, sums = scale_rows(self.gibbs, right, self.row_weights, -1 / (1 + self.eps_over_rho))
        received, demand = right * sums, np.exp(self.log_b - self.eps_over_rho * (self.g + move))
        misplaced = np.abs(received - demand)
        error = misplaced.sum()
        if self.unbalanced:
            # At large kappa the price of misplaced mass, second order though it is, could swamp the cost.
            error = max(error, (misplaced**2 / (received + demand)).sum() / max(self.size**2, 1e-16))
        return Iterate(move, left, right, received, demand, error / demand.sum())

    def _sinkhorn_step(self, current: Iterate) -> Iterate:
        return self._evaluate(self._exact_move(current))

    def _exact_move(self, current: Iterate) -> Floats:
        """The move that makes the columns exact."""
        return current.move + np.log(current.demand / current.received) / (1 + self.eps_over_rho)

    def _sent(self, current: Iterate) -> Floats:
        """The plan's row sums."""
        return np.exp(self.log_a - self.eps_over_rho * (self.f + np.log(current.left)))

    def _newton_step(self, current: Iterate, tol: float) -> Iterate:
        """A damped Newton step on the dual, solved by conjugate gradients and halved until it gains."""
        from scipy.sparse.linalg import LinearOperator, cg

        # In units of the roots of the marginals, light and heavy columns count alike.
        size, root = len(current.move), np.sqrt(current.received)
        right, weights = (
            current.right / root,
            current.left**2 / ((1 + self.eps_over_rho) * self._sent(current)),
        )
        diagonal = (
            1
            + self.eps_over_rho * current.demand / current.received
            + 0.1 * np.abs(current.demand - current.received).sum() / current.demand.sum()
        )
        hessian = LinearOperator(
            (size, size),
            lambda v: diagonal * v - right * scale_rows(self.gibbs, right * v, weights, 1.0)[1],
            dtype=float,
        )
        gradient = (current.demand - current.received) / root
        solution, _ = cg(hessian, gradient, rtol=max(0.03, 0.3 * tol / current.error), maxiter=2000)
        step = np.clip(solution / root, -_ABSORB_AT, _ABSORB_AT)
        for halvings in range(6):
            trial = self._evaluate(current.move + step / 2**halvings)
            if trial.error < current.error / 2 or self._gain(current, trial) > 0:
                return trial
        return current

    def _gain(self, old: Iterate, new: Iterate) -> float:
        """The rise in the dual value."""
        changes, eps_over_rho = (np.log(new.left / old.left), new.move - old.move), self.eps_over_rho
        rows, columns = (
            -np.expm1(-eps_over_rho * change) / eps_over_rho if eps_over_rho else change for change in changes
        )
        return (1 + eps_over_rho) * (self._sent(old) * rows).sum() + (old.demand * columns).sum()
