"""Letting kernels call methods of named tuples, so that one kernel serves several kinds of argument.

Numba compiles the kernel anew for each kind, so the choice costs nothing at run time.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from numba import types
from numba.extending import overload_method


def compile_methods(example: type, *names: str, allocating: bool = False) -> None:
    """Let kernels call these methods on any named tuple that has them, with the arguments of `example`'s.

    Unless `allocating`, they have the limits of a `step`.
    """
    flags = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False, "_nrt": allocating}
    options: dict[str, Any] = {"jit_options": flags, "strict": False}
    for name in names:
        lookup = wraps(getattr(example, name))(_lookup(name))
        overload_method(types.BaseNamedTuple, name, **options)(lookup)


def _lookup(name: str) -> Callable[..., Any]:
    return lambda self, *arguments: getattr(self.instance_class, name, None)
