"""Solving many pairs of measures, the small ones together."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from barchan.geometry import Measure
from barchan.runtime.parallel import parallel_map
from barchan.solvers.batch import is_small
from barchan.spaces.base import BaseSpace
from barchan.spaces.transport import Transport

Pair = tuple[Measure, Measure]
Result = TypeVar("Result")

# Fewer pairs than this are not worth compiling a kernel for.
_SMALLEST_BATCH, _LARGEST_BATCH = 16, 128
_FEWEST_BATCHES = 32


def transports(space: BaseSpace, pairs: Sequence[Pair]) -> Iterator[Transport]:
    """`space.transport` of each pair, with the same results."""
    small = [k for k, pair in enumerate(pairs) if _can_batch(space, *pair)]
    solutions = {}
    if len(small) >= _SMALLEST_BATCH:
        chosen = [pairs[k] for k in small]
        masses = {each: space.masses(each) for each in {each for pair in chosen for each in pair}}
        problems = [(mu.points, masses[mu], nu.points, masses[nu]) for mu, nu in chosen]
        solutions = dict(zip(small, space.solve_batch(problems), strict=True))
    for k, pair in enumerate(pairs):
        yield (
            Transport(solution, "exact", space.p)
            if (solution := solutions.get(k))
            else space.transport(*pair)
        )


def map_transports(
    function: Callable[[Measure, Measure, Transport], Result],
    space: BaseSpace,
    pairs: Sequence[Pair],
    n_jobs: int | None,
    description: str,
) -> list[Result]:
    """`function(mu, nu, transport)` for each pair, in parallel."""
    size = min(len(pairs) // _FEWEST_BATCHES + 1, _LARGEST_BATCH) if _can_batch(space, *pairs[0]) else 1
    batches = [pairs[start : start + size] for start in range(0, len(pairs), size)]
    done = parallel_map(partial(_apply, function, space), batches, n_jobs, description)
    return [result for batch in done for result in batch]


def _apply(
    function: Callable[[Measure, Measure, Transport], Result], space: BaseSpace, pairs: Sequence[Pair]
) -> list[Result]:
    return [function(*pair, result) for pair, result in zip(pairs, transports(space, pairs), strict=True)]


def _can_batch(space: BaseSpace, mu: Measure, nu: Measure) -> bool:
    # The unbalanced batch kernel does not take zero masses, which most images have.
    plain = mu.ndim == nu.ndim and (space.kappa == math.inf or nu.domain is None)
    return plain and is_small(mu.points, nu.points) and space.solver_for(mu, nu) == "exact"
