"""Letting Ctrl-C stop a kernel, during which Python handles no signals."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

_NEVER = np.zeros(1, np.bool_)


def run_interruptibly(solve: Callable[..., Result], *arguments: Any, long: bool) -> Result:
    """Call `solve(*arguments, stop)`, a kernel that gives up soon after `stop[0]` turns true.

    A `long` call runs on a thread of its own, so that the main thread stays awake to signals.
    """
    if not long or threading.current_thread() is not threading.main_thread():
        return solve(*arguments, _NEVER)
    stop = np.zeros(1, np.bool_)
    pool = ThreadPoolExecutor(1)
    try:
        call = pool.submit(solve, *arguments, stop)
        # On Windows a wait without a timeout ignores Ctrl-C.
        while not wait([call], timeout=0.1).done:
            pass
        return call.result()
    finally:
        stop[0] = True
        pool.shutdown(wait=False)
