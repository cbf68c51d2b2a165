"""Spreading independent work over cores, or over a cluster through joblib's backends."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from math import prod
from threading import Thread
from typing import TypeVar

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.progress import task

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough chunks to even out items of unequal cost, and small enough to keep the progress bar moving.
_CHUNKS_PER_WORKER, _LARGEST_CHUNK = 16, 256
# A batch of this many values stays in a core's cache, and outweighs the cost of handing it over.
_BATCH_VALUES = 200_000


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, description: str
) -> list[Result]:
    """Apply `function` to each item, in order, on threads unless a joblib backend is active."""
    from joblib import Parallel, delayed, effective_n_jobs
    from joblib.parallel import ThreadingBackend, get_active_backend

    workers = min(effective_n_jobs(n_jobs), len(items)) or 1
    size = min(max(len(items) // (workers * _CHUNKS_PER_WORKER), 1), _LARGEST_CHUNK)
    jobs = [partial(_apply, function, items[start : start + size]) for start in range(0, len(items), size)]
    if isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend):
        chunks = _run_on_threads(jobs, workers)
    else:
        # Dask parks a large argument on one worker, and loses it if that dies. A bound one it sends again.
        chunks = Parallel(workers, return_as="generator")(delayed(job)() for job in jobs)
    results: list[Result] = []
    with task(description, len(items)) as advance:
        for chunk in chunks:
            results += chunk
            advance(len(chunk))
    return results


def fill_rows(
    function: Callable[..., Floats], inputs: tuple[Floats, ...], shape: tuple[int, ...], n_jobs: int | None
) -> Floats:
    """`function(*inputs)`, which gives a row of `shape` for each row of the inputs, computed in batches."""
    from joblib import effective_n_jobs

    result, size = np.empty((len(inputs[0]), *shape)), max(_BATCH_VALUES // prod(shape), 1)

    def fill(start: int) -> None:
        result[start : start + size] = function(*(rows[start : start + size] for rows in inputs))

    jobs = [partial(fill, start) for start in range(0, len(result), size)]
    list(_run_on_threads(jobs, min(effective_n_jobs(n_jobs), len(jobs)) if len(jobs) > 2 else 1))
    return result


def _apply(function: Callable[[Item], Result], chunk: Sequence[Item]) -> list[Result]:
    return [function(item) for item in chunk]


def _run_on_threads(jobs: Sequence[Callable[[], Result]], workers: int) -> Iterator[Result]:
    """Yield each job's result, in order.

    joblib's threads add 10 ms to a call, and after Ctrl-C an executor's would keep the process alive.
    """
    if workers == 1:
        yield from (job() for job in jobs)
        return
    futures: list[Future[Result]] = [Future() for _ in jobs]
    waiting = iter(list(zip(jobs, futures, strict=True)))

    def work() -> None:
        for job, future in waiting:
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)

    for _ in range(workers):
        Thread(target=work, daemon=True).start()
    try:
        yield from (future.result() for future in futures)
    finally:
        list(waiting)  # After an error, start no more jobs.
