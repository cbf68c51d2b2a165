"""Spreading independent work over cores, or over a cluster through joblib's backends."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from barchan.runtime.progress import task

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNKS_PER_WORKER = 16
_LARGEST_CHUNK = 256


def _apply(function: Callable[[Item], Result], chunk: Sequence[Item]) -> list[Result]:
    return [function(item) for item in chunk]


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, description: str
) -> list[Result]:
    """Apply `function` to each item, in order, on threads unless a joblib backend is active."""
    from joblib import Parallel, delayed, effective_n_jobs

    size = min(max(len(items) // (effective_n_jobs(n_jobs) * _CHUNKS_PER_WORKER), 1), _LARGEST_CHUNK)
    chunks = (items[start : start + size] for start in range(0, len(items), size))
    # Dask would park a large argument on one worker, and lose it if that died. A bound one it sends again.
    jobs = (delayed(partial(_apply, function, chunk))() for chunk in chunks)
    results: list[Result] = []
    with task(description, len(items)) as advance:
        for chunk in Parallel(n_jobs, prefer="threads", return_as="generator")(jobs):
            results += chunk
            advance(len(chunk))
    return results
