"""The dot product. BLAS would start threads, and its result would depend on their number."""

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import vector_kernel


@vector_kernel
def dot(first: Floats, second: Floats) -> float:
    """The sum of the products of two vectors, in their own precision."""
    total = first.dtype.type(0)
    for k in range(len(first)):
        total += first[k] * second[k]
    return total  # type: ignore[return-value]


def vdot(first: Floats, second: Floats) -> float:
    """`dot` for arrays of any shape, from Python."""
    return dot(first.ravel(), second.ravel())
