"""Progress bars on long work. The library is silent unless a caller turns them on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw progress bars on standard error for the work inside the block, if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    display = Progress(console=console, transient=True, redirect_stdout=False)
    token = _display.set(display if console.is_interactive else None)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def task(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar of `total` steps. Yields a function, safe from any thread, that advances it by a count."""
    display = _display.get()
    if display is None:
        yield lambda steps: None
        return
    bar = display.add_task(description, total=total)
    display.start()
    try:
        yield lambda steps: display.advance(bar, steps)
    finally:
        display.remove_task(bar)
        if not display.tasks:
            display.stop()
