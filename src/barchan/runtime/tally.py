"""Noting which solvers ran, wherever `parallel_map` sent the work."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_names: ContextVar[set[str] | None] = ContextVar("solvers", default=None)


@contextmanager
def solvers_used() -> Iterator[set[str]]:
    """Collect the names of the solvers that run inside the block, on any thread or cluster.

    Examples
    --------
    >>> with solvers_used() as names:
    ...     centre = bc.Wasserstein().barycenter([bc.Measure([0]), bc.Measure([1]), bc.Measure([5])])
    >>> names
    {'exact'}
    """
    names: set[str] = set()
    token = _names.set(names)
    try:
        yield names
    finally:
        _names.reset(token)
        record(names)


def record(solvers: Iterable[str]) -> None:
    if (names := _names.get()) is not None:
        names.update(solvers)
