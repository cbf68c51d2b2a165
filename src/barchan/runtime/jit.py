"""Compiling kernels with Numba: the options, the cache and the notice."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from barchan.runtime.sources import source_digest

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    dispatcher: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    if dispatcher is function:  # Compiling is switched off.
        return dispatcher
    # With no source file or no writable folder, beside the source or at home, compile in every process.
    with suppress(RuntimeError, OSError):
        digest = source_digest(function.__code__.co_filename)
        dispatcher.enable_caching()
        # Numba watches only the kernel's own file, and has no public way to add its callees' files.
        dispatcher._cache._cache_file._source_stamp = digest
    return dispatcher


def kernel(function: Function) -> Function:
    """Compile with strict IEEE arithmetic. The kernel is serial, cached, and releases the GIL."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered so that loops vectorise. NaN and infinity still work."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def finite_kernel(function: Function) -> Function:
    """As `vector_kernel`, for code that meets no NaN or infinity, which frees the compiler further."""
    return _compile(function, fastmath=True)


def step(function: Function) -> Function:
    """A strict kernel that only kernels call, and that neither makes nor returns an array.

    It needs no Python wrapper, cache file or reference counts, so it compiles sooner and runs faster.
    """
    options: dict[str, Any] = {
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "_nrt": False,
        "fastmath": False,
    }
    return cast(Function, numba.njit(function, error_model="numpy", **options))


def inline(function: Function) -> Function:
    """A small step that is compiled into each kernel that calls it, with that kernel's arithmetic."""
    return cast(Function, numba.njit(function, inline="always", error_model="numpy"))


class _CompileNotice(event.Listener):
    """Explains the pause when the first of our kernels misses the cache."""

    shown = False

    def on_start(self, event: event.Event) -> None:
        if not self.shown and event.data["dispatcher"].py_func.__module__.startswith("barchan."):
            self.shown = True
            print("barchan: compiling kernels for this machine; later runs reuse them.", file=sys.stderr)

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
