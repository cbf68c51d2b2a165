"""Symbolic arrays, which record what NumPy is asked to do with them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

# Each is an operation in both back ends.
ELEMENTWISE = {
    *("add", "subtract", "multiply", "divide", "negative", "absolute", "maximum", "minimum", "floor"),
    *("power", "sqrt", "exp", "log", "sin", "tanh"),
    *("equal", "greater", "greater_equal", "less", "less_equal", "logical_and", "logical_not", "logical_or"),
}
# These are rewritten in terms of the others.
_REWRITTEN: dict[str, Callable[..., Any]] = {
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "invert": np.logical_not,
    "cos": lambda x: np.sin(x + np.pi / 2),
    "log1p": lambda x: np.log(1 + x),
    "rint": lambda x: np.floor(x + 0.5),
    "square": lambda x: x * x,
}
_numbers = count()


class Expression(NDArrayOperatorsMixin):
    """The result of the operation `op` on `inputs`, with a fixed shape and type.

    `details` are the operation's settings. `loops` numbers the loops whose variables the value depends on,
    and `number` orders expressions so that each follows its inputs.
    """

    __hash__ = object.__hash__

    def __init__(
        self, op: str, inputs: Sequence["Expression"], shape: Iterable[int], dtype: Any, details: Any = None
    ) -> None:
        self.op, self.inputs, self.details = op, tuple(inputs), details
        self.shape, self.dtype = tuple(map(int, shape)), np.dtype(dtype)
        self.ndim, self.size, self.number = len(self.shape), prod(self.shape), next(_numbers)
        self.loops: frozenset[int] = frozenset().union(*(item.loops for item in inputs))

    @property
    def scope(self) -> int | None:
        """The innermost loop within which this must be computed."""
        return max(self.loops, default=None)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        raise TypeError("A formula cannot branch on the parameters. Use np.where.")

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("This operation of NumPy cannot be exported.")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else None
        if name in _REWRITTEN:
            return _REWRITTEN[name](*operands)
        if name == "matmul":
            return _matmul(*_promoted(operands))
        if name not in ELEMENTWISE:
            return NotImplemented
        inputs = _promoted(operands)
        dtype = ufunc.resolve_dtypes((*(item.dtype for item in inputs), None))[-1]
        return Expression(name, inputs, np.broadcast_shapes(*(item.shape for item in inputs)), dtype)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return _FUNCTIONS[function](*arguments, **options) if function in _FUNCTIONS else NotImplemented

    def __getitem__(self, key: Any) -> "Expression":
        """Integers, slices, None and an ellipsis, and at most one array of indices."""
        keys = list(key) if isinstance(key, tuple) else [key]
        rest = next((place for place, item in enumerate(keys) if item is ...), len(keys))
        keys[rest : rest + 1] = [slice(None)] * (
            self.ndim - sum(k is not None and k is not ... for k in keys)
        )
        ranges: list[range] = []
        shape: list[int] = []
        indices = None
        for item in keys:
            if item is None:
                shape.append(1)
                continue
            whole = range(self.shape[len(ranges)])
            if isinstance(item, int | np.integer):
                ranges.append(range(whole[item], whole[item] + 1))
                continue
            if not isinstance(item, slice):
                assert indices is None, "A formula takes one array of indices at a time."
                indices, item = (item, len(shape)), slice(None)
            ranges.append(whole[item])
            shape.append(len(ranges[-1]))
        sizes = tuple(map(len, ranges))
        assert all(each.step > 0 for each in ranges), "A formula's slices run forwards."
        part = self if sizes == self.shape else Expression("slice", [self], sizes, self.dtype, ranges)
        return part.reshape(shape) if indices is None else take(part.reshape(shape), *indices)

    def astype(self, dtype: Any, copy: bool = True) -> "Expression":
        return self if self.dtype == dtype else Expression("cast", [self], self.shape, dtype)

    def reshape(self, *shape: Any) -> "Expression":
        new = np.broadcast_to(0, self.size).reshape(*shape).shape
        source = self.inputs[0] if self.op == "reshape" else self
        return source if new == source.shape else Expression("reshape", [source], new, self.dtype)

    def ravel(self) -> "Expression":
        return self.reshape(-1)

    def transpose(self, *axes: int) -> "Expression":
        shape = [self.shape[axis] for axis in axes]
        if (moved := [axis for axis in axes if self.shape[axis] > 1]) == sorted(moved):
            return self.reshape(shape)
        return Expression("transpose", [self], shape, self.dtype, axes)

    @property
    def T(self) -> "Expression":  # noqa: N802
        return self.transpose(*reversed(range(self.ndim)))

    def _reduce(self, op: str, axis: Any = None, keepdims: bool = False) -> "Expression":
        axes = tuple(range(self.ndim)) if axis is None else normalize_axis_tuple(axis, self.ndim)
        kept = [1 if index in axes else size for index, size in enumerate(self.shape)]
        result = self if tuple(kept) == self.shape else Expression(op, [self], kept, self.dtype, axes)
        return result if keepdims else result.reshape(np.delete(kept, axes).astype(int))

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Expression":
        return self._reduce("sum", axis, keepdims)

    def max(self, axis: Any = None, keepdims: bool = False) -> "Expression":
        return self._reduce("max", axis, keepdims)

    def min(self, axis: Any = None, keepdims: bool = False) -> "Expression":
        return self._reduce("min", axis, keepdims)


def symbolic(value: Any, dtype: Any = None) -> Expression:
    """`value` as an expression. Constant floats keep their precision in the file, and are cast when used."""
    if not isinstance(value, Expression):
        array = np.asarray(value, dtype if np.ndim(value) == 0 else None)
        array = array.astype(np.int64) if array.dtype.kind in "iu" else array
        value = Expression("constant", [], array.shape, array.dtype, array)
    return value if dtype is None else value.astype(dtype)


def take(table: Any, indices: Any, axis: int = 0) -> Any:
    """`np.take`, which does not look at whether its indices are symbolic. They must not be negative."""
    if not isinstance(table, Expression) and not isinstance(indices, Expression):
        return np.take(table, indices, axis)
    table, indices = symbolic(table), symbolic(indices)
    assert indices.dtype.kind == "i", "A formula takes indices, not masks."
    shape = (*table.shape[:axis], *indices.shape, *table.shape[axis + 1 :])
    return Expression("take", [table, indices], shape, table.dtype, axis)


def shared(formula: Callable[[Any], Any], point: Any) -> Any:
    """`formula(point)`, recorded once however many outputs need it."""
    if not isinstance(point, Expression):
        return formula(point)
    recorded = vars(point).setdefault("recorded", {})
    if formula not in recorded:
        recorded[formula] = formula(point)
    return recorded[formula]


def in_order(outputs: Iterable[Expression]) -> list[Expression]:
    """Every expression that the outputs need, each after its inputs."""
    found: dict[int, Expression] = {}
    waiting = list(outputs)
    while waiting:
        node = waiting.pop()
        if node.number not in found:
            found[node.number] = node
            waiting += node.inputs
    return [found[number] for number in sorted(found)]


def _promoted(operands: Sequence[Any]) -> list[Expression]:
    """The operands in their common type. As in NumPy, a Python number adopts the others' precision."""
    items = [item if type(item) in (int, float, bool) else symbolic(item) for item in operands]
    dtype = np.result_type(*(getattr(item, "dtype", item) for item in items))
    return [symbolic(item, dtype) for item in items]


def _matmul(left: Expression, right: Expression) -> Expression:
    """The product with a vector or one matrix on the right."""
    assert right.ndim <= 2 and left.shape[-1] == len(right), f"Cannot multiply {left.shape} by {right.shape}."
    rows, columns = left.reshape(-1, len(right)), right.reshape(len(right), -1)
    product = Expression("matmul", [rows, columns], (len(rows), columns.shape[1]), left.dtype)
    return product.reshape(left.shape[:-1] + right.shape[1:])


def _where(condition: Any, *choices: Any) -> Expression:
    inputs = [symbolic(condition), *_promoted(choices)]
    return Expression("where", inputs, np.broadcast_shapes(*(item.shape for item in inputs)), inputs[1].dtype)


def _concatenate(parts: Sequence[Any], axis: int = 0) -> Expression:
    inputs = _promoted([part for part in parts if part.size])
    axis, shape = normalize_axis_index(axis, inputs[0].ndim), list(inputs[0].shape)
    shape[axis] = sum(item.shape[axis] for item in inputs)
    return inputs[0] if len(inputs) == 1 else Expression("concatenate", inputs, shape, inputs[0].dtype, axis)


def _stack(parts: Sequence[Any], axis: int = 0) -> Expression:
    inputs = _promoted(parts)
    shape = np.expand_dims(np.broadcast_to(0, inputs[0].shape), axis).shape
    return _concatenate([item.reshape(shape) for item in inputs], axis)


def _broadcast_to(array: Expression, shape: Sequence[int]) -> Expression:
    return array if array.shape == tuple(shape) else Expression("broadcast", [array], shape, array.dtype)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.broadcast_to: _broadcast_to,
    np.clip: lambda values, low, high: np.minimum(np.maximum(values, low), high),
    np.concatenate: _concatenate,
    np.stack: _stack,
    np.where: _where,
}
