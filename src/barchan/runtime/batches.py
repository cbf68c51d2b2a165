"""Filling a large array on several threads, with less delay than joblib adds."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import prod

import numpy as np

from barchan.runtime.arrays import Floats

# A batch of this many values stays in a core's cache, and outweighs the cost of handing it over.
_BATCH_VALUES = 200_000


def fill_rows(
    function: Callable[..., Floats], inputs: tuple[Floats, ...], shape: tuple[int, ...], n_jobs: int | None
) -> Floats:
    """`function(*inputs)`, which gives a row of `shape` for each row of the inputs, computed in batches."""
    from joblib import effective_n_jobs

    result, size = np.empty((len(inputs[0]), *shape)), max(_BATCH_VALUES // prod(shape), 1)

    def fill(start: int) -> None:
        result[start : start + size] = function(*(rows[start : start + size] for rows in inputs))

    starts = range(0, len(result), size)
    if len(starts) <= 2:
        list(map(fill, starts))
    else:
        with ThreadPoolExecutor(effective_n_jobs(n_jobs)) as pool:
            list(pool.map(fill, starts))
    return result
