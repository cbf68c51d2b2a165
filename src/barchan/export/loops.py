"""Loops for formulas. Given arrays they run; given expressions they record their body once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from barchan.export.expression import Expression, symbolic, take


@dataclass(frozen=True, eq=False)
class Loop:
    """`body` is computed for each `index` below `count`.

    With a `start`, `state` stands for the previous pass's `body`, and the last is the result. Without one,
    the passes' results are stacked. Passes for which `mask` is false are skipped, and `done` ends the loop.
    """

    count: int
    index: Expression
    body: Expression
    start: Expression | None = None
    state: Expression | None = None
    mask: Expression | None = None
    done: Expression | None = None


def sum_over(term: Callable[[Any], Any], rows: Any, mask: Any) -> Any:
    """The sum of `term(row)` over the `rows` for which `mask` is true, without holding every term at once."""
    if not isinstance(rows, Expression):
        return sum(map(term, rows[mask]), np.zeros_like(term(rows[0])))
    index = _index()
    addend = term(take(rows, index))
    start = Expression("broadcast", [symbolic(0, addend.dtype)], addend.shape, addend.dtype)
    state = _state(start, index)
    return _recorded(Loop(len(rows), index, state + addend, start, state, mask=symbolic(mask)))


def iterate(step: Callable[[Any], tuple[Any, Any]], start: Any, most: int) -> Any:
    """Repeat `state, done = step(state)` until `done`, at `most` so many times, and return the state."""
    if not isinstance(start, Expression):
        for _ in range(most):
            start, done = step(start)
            if done:
                break
        return start
    index = _index()
    state = _state(start, index)
    body, done = step(state)
    return _recorded(Loop(most, index, body.astype(start.dtype), start, state, done=done))


def in_blocks(function: Callable[[Any], Any], rows: Any, size: int) -> Any:
    """The expression `function(rows)`, recorded for `size` rows at a time so that its work stays in cache.

    The rows reach `function` as an expression even if they are constants. What it makes of them is therefore
    computed by the exported model, rather than stored in it.
    """
    total = len(rows)
    count = -(-total // size)
    size = -(-total // count)
    padded = np.concatenate([rows, rows[: count * size - total]])
    index = _index()
    stacked = _recorded(Loop(count, index, function(take(padded.reshape(count, size, -1), index))))
    return stacked.reshape(-1, *stacked.shape[2:])[:total]


def _index() -> Expression:
    index = Expression("index", [], (), np.int64)
    index.loops = frozenset([index.number])
    return index


def _state(start: Expression, index: Expression) -> Expression:
    return Expression("state", [start, index], start.shape, start.dtype)


def _recorded(loop: Loop) -> Expression:
    shape = (loop.count, *loop.body.shape) if loop.start is None else loop.start.shape
    parts = [part for part in vars(loop).values() if isinstance(part, Expression)]
    result = Expression("loop", parts, shape, loop.body.dtype, loop)
    result.loops -= loop.index.loops
    return result
