"""Training a neural field: how many networks, for how long, and distilling them into a narrower one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from barchan.geometry import Domain, Mesh
from barchan.runtime.arrays import Floats
from barchan.runtime.parallel import parallel_map
from barchan.runtime.progress import task
from barchan.solvers.perceptron.training import BATCH, train
from barchan.surrogate.methods.network.field import NeuralField
from barchan.surrogate.methods.network.sampling import draw_samples
from barchan.surrogate.protocol import Effort
from barchan.surrogate.subsets import drawn_rows

# On up to this many nodes, a query can afford every member of an ensemble.
SMALL_MESH = 2_500

# 48 units fill the tiles of the matrix product, and 32 take half as long.
_WIDTH, _STUDENT_WIDTH = 48, 32
# The steps of a fold, of an ensemble's member, of a student, and of a network that must fit more closely.
FOLD_STEPS, _MEMBER_STEPS, _STUDENT_STEPS, _LONG_STEPS = 6_000, 12_000, 26_000, 36_000
# Beyond this many values the steps grow slowly, by up to four times, and below it they make few passes.
_USUAL_VALUES, _MOST_PASSES, _FEWEST_STEPS = 1_000_000, 600, 500
_MOST_SAMPLES = 4_000_000
# A parameter with so few values cannot show where the field bends, and no fold tests between them. Its input
# is shrunk and training is kept short, since a closer fit to a shock makes it wiggle between those values.
_FEW_LEVELS, _SHRINK = 4, 0.25
# Two networks that differ by this many times their training error are limited by the runs, not by training.
_DISAGREEMENT = 1.3
# Networks are compared at this many parameters, and the student learns from this many values.
_COMPARED, _TAUGHT_VALUES = 24, 3_000_000


def steps_for(values: int, usual: int) -> int:
    """The steps to take on a study of this many values, in place of the `usual` number."""
    grown = usual * np.clip((values / _USUAL_VALUES) ** 0.3, 1, 4)
    return int(np.clip(_MOST_PASSES * values / BATCH, _FEWEST_STEPS, grown))


class Trainer:
    """P snapshots at `params` (P, Q) of the unit cube, each with its own domain and values (n, C)."""

    def __init__(
        self,
        params: Floats,
        domains: Sequence[Domain],
        values: Sequence[Floats],
        effort: Effort,
        random_state: int | None,
    ) -> None:
        self.params, self.domains, self.values, self.effort = params, domains, values, effort
        self._rng, self._size = np.random.default_rng(random_state), sum(map(len, values))
        self._shrink = np.array(
            [_SHRINK if len(np.unique(each)) <= _FEW_LEVELS else 1.0 for each in params.T]
        )
        self._few_levels = bool((self._shrink < 1).any())
        if self._few_levels:
            self._size = min(self._size, _USUAL_VALUES)
        # Each sample is used a few times, and few values of a small study are left out.
        wanted = steps_for(self._size, _LONG_STEPS if effort.final else FOLD_STEPS) * BATCH // 3
        count = max(min(wanted, 8 * self._size, _MOST_SAMPLES), 4 * BATCH)
        shrunk = 0.5 + self._shrink * (params - 0.5)
        self._samples, self._encoding, self._scaling = draw_samples(shrunk, domains, values, count, self._rng)

    def fit(self, unseen: Floats) -> NeuralField:
        """The field. Networks are compared, and distilled, at the `unseen` parameters (M, Q)."""
        if not self.effort.final:
            return self._train(1, FOLD_STEPS)
        points, compared = self.domains[0].points, unseen[:_COMPARED]
        steps = FOLD_STEPS if self._few_levels else _MEMBER_STEPS
        field = self._train(2, steps)
        spread = _difference(field.member(0), field.member(1), points, compared)
        if spread < _DISAGREEMENT * field.training_error and not self._few_levels:
            field = self._train(2, _LONG_STEPS)
            return field if len(points) <= SMALL_MESH else field.member(0)
        field = replace(field, members=np.concatenate([field.members, self._train(2, steps).members]))
        if len(points) <= SMALL_MESH:
            return field
        students = self._distil(field, unseen[_COMPARED:]), field.member(0)
        return min(students, key=lambda student: _difference(student, field, points, compared))

    def _train(self, members: int, usual_steps: int, width: int = _WIDTH) -> NeuralField:
        """That many networks, the one that fits best first."""
        steps, seeds = steps_for(self._size, usual_steps), self._rng.spawn(members)
        with task("Training the network", steps * members) as advance:
            trained = parallel_map(
                lambda seed: train(self._samples, width, steps, seed, advance),
                seeds,
                self.effort.n_jobs,
                "Networks",
            )
        weights, losses = zip(*sorted(trained, key=lambda result: result[1]), strict=True)
        stacked, inputs = np.array(weights), self._samples.inputs.shape[1]
        stacked[:, 0, inputs - len(self._shrink) : inputs] *= self._shrink[:, None]
        return NeuralField(stacked, self._encoding, *self._scaling, float(np.sqrt(losses[0])))

    def _distil(self, teacher: NeuralField, unseen: Floats) -> NeuralField:
        """A narrow network that learns the snapshots, and the teacher's field at `unseen` parameters."""
        from scipy.spatial import KDTree

        # Each new snapshot takes some of the nodes of the nearest one, in case shapes differ.
        nearest = [self.domains[index] for index in KDTree(self.params).query(unseen)[1]]
        thinned = {id(domain): _thinned(domain, _TAUGHT_VALUES // len(unseen)) for domain in nearest}
        domains = [thinned[id(domain)] for domain in nearest]
        values = parallel_map(
            lambda row: teacher.on(domains[row].points)(unseen[[row]])[0],
            range(len(unseen)),
            self.effort.n_jobs,
            "Distilling",
        )
        # Of a long series it sees some snapshots only, or the teacher's fields would count for nothing.
        seen = self._rng.permutation(len(self.params))[: len(unseen)]
        domains += [self.domains[row] for row in seen]
        values += [self.values[row] for row in seen]
        seed = int(self._rng.integers(2**31))
        student = Trainer(np.vstack([unseen, self.params[seen]]), domains, values, self.effort, seed)
        # The teacher's values add no information, so the steps follow the size of the study itself.
        student._size = self._size
        return student._train(2, _STUDENT_STEPS, _STUDENT_WIDTH).member(0)


def _thinned(domain: Domain, count: int) -> Domain:
    if len(domain.volumes) <= count:
        return domain
    return Mesh.of_nodes(domain, drawn_rows(len(domain.volumes), count))


def _difference(first: NeuralField, second: NeuralField, points: Floats, params: Floats) -> float:
    """The mean L2 difference on some of the `points`, relative to the second field's variation."""
    ours, theirs = (field.on(points[:: len(points) // 4_000 | 1])(params) for field in (first, second))
    misses, variances = np.square(ours - theirs).mean(axis=1), theirs.var(axis=1)
    return float(np.sqrt(misses.sum(axis=1)).sum() / (np.sqrt(variances.sum(axis=1)).sum() or 1.0))
