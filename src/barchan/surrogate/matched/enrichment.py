"""Growing a separated expansion, a mode or a degree at a time, for as long as it validates better."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Booleans, Floats
from barchan.surrogate.matched.separated import alternate, sum_of_modes

_HIGHEST_RANK = 12
_WORTHWHILE = 0.99
_EXACT = 1e-6


class Strategy(NamedTuple):
    """The penalties, an alternation's tolerance, the starts for a new mode, and the vain steps allowed."""

    l1: float
    l2: float
    tol: float
    starts: int
    patience: int


class Trial(NamedTuple):
    """One degree and rank: its held-out error, and its factors (M, Q, L) for each split of the samples."""

    error: float
    factors: list[Floats]


@dataclass(eq=False)
class Enrichment:
    """The search for one target, of order one.

    `splits` marks the training samples of each fit: first all, then each fold's. `bases` holds the
    polynomials at those samples. A `rank` or `degree` that is not None is fixed.
    """

    target: Floats
    splits: list[Booleans]
    bases: list[Floats]
    rank: int | None
    degree: int | None
    centered: bool
    strategy: Strategy
    rng: np.random.Generator

    def run(self) -> Trial:
        """Walk from the empty expansion, taking the better of the two steps each time."""
        empty = np.zeros((0, len(self.bases[0]), (self.degree or 1) + 1))
        best = current = self._scored([empty] * len(self.splits))
        stalls = 0
        while stalls < self.strategy.patience and best.error > _EXACT and (steps := self._steps(current)):
            current, stalls = min(steps, key=lambda trial: trial.error), stalls + 1
            if current.error < _WORTHWHILE * best.error or len(best.factors[0]) < (self.rank or 0):
                best, stalls = current, 0
            elif stalls == 1:
                # An even or odd function gains only from every second degree.
                current = steps[-1]
        return best

    def _steps(self, trial: Trial) -> list[Trial]:
        rank, _, size = trial.factors[0].shape
        moves = [self._add_mode] if rank < (self.rank or _HIGHEST_RANK) else []
        moves += [self._raise_degree] if rank and size < self.bases[0].shape[1] else []
        return [self._scored([move(*split) for split in enumerate(trial.factors)]) for move in moves]

    def _add_mode(self, split: int, factors: Floats) -> Floats:
        basis = self.bases[split]
        residual = self.target[self.splits[split]] - sum_of_modes(basis, factors)
        size, scale = factors.shape[2], np.sqrt(residual @ residual / len(residual)) or 1.0
        starts = self.rng.standard_normal((self.strategy.starts, 1, len(basis), size)) / 2 ** np.arange(size)
        # The first start is the residual's linear trend, to first order.
        starts[0] = np.eye(1, size)
        starts[0, 0, :, 1] = basis[:, 1] @ (residual - residual.mean()) / (len(residual) * scale)
        starts[:, 0, 0] *= scale
        # The L1 penalty would erase a mode before it has taken shape.
        mode = min(starts, key=lambda start: self._alternate(basis, residual, start, l1=0.0))
        return self._update(split, np.concatenate([factors, mode]))

    def _raise_degree(self, split: int, factors: Floats) -> Floats:
        return self._update(split, np.concatenate([factors, np.zeros_like(factors[..., :1])], axis=2))

    def _update(self, split: int, factors: Floats) -> Floats:
        self._alternate(self.bases[split], self.target[self.splits[split]], factors, self.strategy.l1)
        return factors

    def _alternate(self, basis: Floats, target: Floats, factors: Floats, l1: float) -> float:
        return alternate(basis, target, factors, l1, self.strategy.l2, self.centered, self.strategy.tol)

    def _scored(self, factors: list[Floats]) -> Trial:
        """The error is a geometric mean over the folds, so that one stuck in a poor minimum hides no gain."""
        misses = []
        for rows, fitted in zip(self.splits, factors, strict=True):
            residual = self.target - sum_of_modes(self.bases[0], fitted)
            misses.append(abs(residual - residual[rows].mean() * self.centered))
        # A fold that does better on all samples than the fit to all has found a better minimum.
        if leader := np.argmin([miss @ miss for miss in misses]):
            factors[0] = self._update(0, factors[leader].copy())
        errors = [miss[~rows].mean() for miss, rows in zip(misses[1:], self.splits[1:], strict=True)]
        return Trial(float(np.exp(np.log(np.add(errors or misses[0].mean(), _EXACT / 10)).mean())), factors)
