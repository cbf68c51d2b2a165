"""The published genetic algorithm for matching (section 3.3, algorithm 1)."""

import numpy as np
from numpy.typing import ArrayLike

from barchan.runtime.arrays import Floats, Integers, checked_count
from barchan.runtime.errors import InputError
from barchan.runtime.jit import kernel
from barchan.runtime.progress import task
from barchan.surrogate.matched.matching import Matching, assign, checked_clouds


def match_genetic(
    clouds: ArrayLike,
    *,
    population: int = 50,
    generations: int = 500,
    crossover: float = 0.8,
    mutation: float = 0.3,
    tournament: int = 5,
    random_state: int = 0,
) -> Matching:
    """Match clouds by evolving a population of random orderings. `match` is quicker and reaches a lower cost.

    The paper gives no values for these settings, so the defaults are ours.

    Parameters
    ----------
    clouds : array of shape (P, N, d)
    population, generations : int
    crossover : float
        The share of each generation that takes a random set of its clouds' orders from one parent and
        the rest from another. The others are copies.
    mutation : float
        The share in which one random cloud is then assigned exactly to another.
    tournament : int
        Each parent or copy is the best of this many individuals, drawn with replacement.
    random_state : int

    Examples
    --------
    >>> from barchan.surrogate.matched import match_genetic
    >>> match_genetic([[[0, 0], [0, 5]], [[1, 5], [1, 0]], [[2, 0], [2, 5]]], generations=5).cost
    12.0
    """
    stack = checked_clouds(clouds)
    for name, count in (("population", population), ("generations", generations), ("tournament", tournament)):
        checked_count(count, name, 1)
    if not (0 <= crossover <= 1 and 0 <= mutation <= 1):
        raise InputError(f"crossover and mutation are shares from 0 to 1, not {crossover} and {mutation}.")
    rng = np.random.default_rng(random_state)
    shapes = stack - stack.mean(axis=1, keepdims=True)
    individuals = rng.permuted(np.tile(np.arange(stack.shape[1]), (population, len(stack), 1)), axis=2)
    with task("Evolving", generations) as advance:
        for _ in range(generations if len(stack) > 1 else 0):
            fitness = _fitness(shapes, individuals)
            children = individuals[_select(fitness, population, tournament, rng)]
            mothers = individuals[_select(fitness, round(crossover * population), tournament, rng)]
            inherited = rng.random(mothers.shape[:2]) < rng.random((len(mothers), 1))
            children[: len(mothers)][inherited] = mothers[inherited]
            for child in rng.choice(population, round(mutation * population), replace=False):
                kept, moved = rng.choice(len(stack), 2, replace=False)
                children[child, moved] = assign(shapes[kept, children[child, kept]], shapes[moved])
            individuals = children
            advance(1)
    return Matching.of(stack, individuals[_fitness(shapes, individuals).argmax()])


def _select(fitness: Floats, count: int, tournament: int, rng: np.random.Generator) -> Integers:
    entrants = rng.integers(len(fitness), size=(count, tournament))
    return entrants[np.arange(count), fitness[entrants].argmax(axis=1)]


@kernel
def _fitness(clouds: Floats, individuals: Integers) -> Floats:
    """The squared size of each individual's summed cloud, which is a constant less its cost."""
    fitness = np.zeros(len(individuals))
    for index, orders in enumerate(individuals):
        for particle in range(clouds.shape[1]):
            for axis in range(clouds.shape[2]):
                summed = 0.0
                for cloud in range(len(clouds)):
                    summed += clouds[cloud, orders[cloud, particle], axis]
                fitness[index] += summed * summed
    return fitness
