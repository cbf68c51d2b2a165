"""Fitting a neural field, and how much work a fold and the final fit get."""

from collections.abc import Sequence

import numpy as np

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats
from barchan.runtime.parallel import parallel_map
from barchan.runtime.progress import task
from barchan.solvers.perceptron.training import BATCH, train
from barchan.surrogate.methods.network.field import NetworkModel, NeuralField
from barchan.surrogate.methods.network.sampling import draw_samples
from barchan.surrogate.protocol import Candidate, Effort
from barchan.surrogate.snapshots import Snapshots

_FOLD_STEPS, _FINAL_STEPS = 6_000, 24_000
_MOST_SAMPLES = 4_000_000
# A study of few values needs few steps: this many passes over them.
_MOST_PASSES = 600


def candidates(snapshots: Snapshots, random_state: int | None, n_jobs: int | None) -> list[Candidate]:
    """One network."""

    def fit(given: Snapshots, effort: Effort) -> NetworkModel:
        domains, values = [given.domain] * len(given), list(given.values)
        return fit_neural_field(given.params, domains, values, effort, random_state).on(given.domain.points)

    nodes = snapshots.values.shape[1]
    return [Candidate("network", fit, 1e-5 + 5e-8 * nodes, 3e-4 * _steps(len(snapshots) * nodes, False))]


def fit_neural_field(
    params: Floats,
    domains: Sequence[Domain],
    values: Sequence[Floats],
    effort: Effort,
    random_state: int | None,
) -> NeuralField:
    """Train on P snapshots at `params` (P, Q) of the unit cube, each with its domain and values (n, C)."""
    size = sum(map(len, values))
    steps, rng = _steps(size, effort.final), np.random.default_rng(random_state)
    count = max(min(steps * BATCH // 3, 8 * size, _MOST_SAMPLES), 4 * BATCH)
    samples, encoding, scaling = draw_samples(params, domains, values, count, rng)
    seeds = rng.spawn(2 if effort.final else 1)
    with task("Training the network", steps * len(seeds)) as advance:
        trained = parallel_map(
            lambda seed: train(samples, steps, seed, advance)[0], seeds, effort.n_jobs, "Networks"
        )
    return NeuralField(np.array(trained), encoding, *scaling)


def _steps(size: int, final: bool) -> int:
    return int(np.clip(_MOST_PASSES * size // BATCH, 500, _FINAL_STEPS if final else _FOLD_STEPS))
