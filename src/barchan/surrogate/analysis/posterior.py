"""Sampling a posterior over the unit cube by sequential Monte Carlo."""

from collections.abc import Callable

import numpy as np

from barchan.runtime.arrays import Floats

# Metropolis steps after each tempering step, and after the last.
_MOVES, _FINAL_MOVES = 2, 6

# From points (M, Q) to their residuals (M, k).
Function = Callable[[Floats], Floats]


def sample_posterior(misses: Function, samples: Floats, rng: np.random.Generator) -> Floats:
    """From uniform `samples`: the likelihood is brought in by steps that keep half of the samples' weight."""
    from scipy.optimize import brentq

    costs, remaining = np.square(misses(samples)).sum(axis=1) / 2, 1.0

    def surplus(step: float) -> float:
        weights = np.exp(-step * (costs - costs.min()))
        return weights.sum() ** 2 / (weights @ weights) - len(weights) / 2

    while remaining > 0:
        step = remaining if surplus(remaining) >= 0 else brentq(surplus, 0, remaining, xtol=1e-300, rtol=1e-3)
        remaining -= step
        weights = np.exp(-step * (costs - costs.min()))
        picks = np.searchsorted(np.cumsum(weights), (np.arange(len(costs)) + 0.5) * weights.mean())
        samples, costs = samples[picks], costs[picks]
        for _ in range(_MOVES if remaining > 0 else _FINAL_MOVES):
            _move(misses, samples, costs, 1 - remaining, rng)
    return samples


def _move(misses: Function, samples: Floats, costs: Floats, power: float, rng: np.random.Generator) -> None:
    """A Metropolis step along the difference of two other samples, which follows ridges at any scale."""
    lengths = np.exp(rng.uniform(-1.5, 0.5, (len(samples), 1))) * 1.7 / np.sqrt(samples.shape[1])
    trials = samples + lengths * (rng.permutation(samples) - rng.permutation(samples))
    inside = np.flatnonzero(((trials >= 0) & (trials <= 1)).all(axis=1))
    trial_costs = np.square(misses(trials[inside])).sum(axis=1) / 2
    accepted = power * (trial_costs - costs[inside]) < rng.exponential(size=len(inside))
    samples[inside[accepted]], costs[inside[accepted]] = trials[inside[accepted]], trial_costs[accepted]
