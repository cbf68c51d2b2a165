"""Spreading independent work over cores, or over a cluster through joblib's backends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import call
from typing import TypeVar

from barchan.runtime.progress import task
from barchan.runtime.tally import record, solvers_used

Item = TypeVar("Item")
Result = TypeVar("Result")

_CHUNKS_PER_WORKER = 16
_LARGEST_CHUNK = 256


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, description: str
) -> list[Result]:
    """Apply `function` to each item, in order, on threads unless a joblib backend is active."""
    from joblib import effective_n_jobs

    workers = min(effective_n_jobs(n_jobs), len(items)) or 1
    size = min(max(len(items) // (workers * _CHUNKS_PER_WORKER), 1), _LARGEST_CHUNK)
    jobs = (partial(_apply, function, items[start : start + size]) for start in range(0, len(items), size))
    results: list[Result] = []
    with task(description, len(items)) as advance:
        for chunk, solvers in _run(jobs, workers):
            results += chunk
            record(solvers)
            advance(len(chunk))
    return results


def _apply(function: Callable[[Item], Result], chunk: Sequence[Item]) -> tuple[list[Result], set[str]]:
    with solvers_used() as solvers:
        return [function(item) for item in chunk], solvers


def _run(jobs: Iterable[Callable[[], Result]], workers: int) -> Iterator[Result]:
    from multiprocessing.pool import ThreadPool

    from joblib import Parallel, delayed
    from joblib.parallel import ThreadingBackend, get_active_backend

    if not isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend):
        # Dask parks a large argument on one worker, and loses it if that dies. A bound one it sends again.
        yield from Parallel(workers, return_as="generator")(delayed(job)() for job in jobs)
    elif workers == 1:
        yield from map(call, jobs)
    else:
        # joblib's own threads poll for results, which adds 10 ms to every call.
        with ThreadPool(workers) as pool:
            yield from pool.imap(call, jobs)
