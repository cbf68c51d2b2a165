"""The smaller and the larger of two finite floats, for kernels.

A loop that keeps a running `min` or `max` of floats does not vectorise, even with `finite_kernel`. With
these it does, in any kernel.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _extremum(instruction: str) -> Any:
    @intrinsic
    def choose(typing: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = arguments[0].type
            function = builder.module.declare_intrinsic(
                instruction, [kind], ir.FunctionType(kind, [kind, kind])
            )
            return builder.call(function, arguments, fastmath=("nnan", "nsz"))

        kind = typing.unify_types(first, second)
        return (kind(kind, kind), generate) if isinstance(kind, types.Float) else None

    return choose


lesser = _extremum("llvm.minnum")
greater = _extremum("llvm.maxnum")
