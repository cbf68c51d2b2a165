"""The `barchan` command: its subcommands, and how errors, warnings and progress reach the terminal."""

import gc
import io
import sys
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from barchan import __version__
from barchan.cli import collections, serve, surrogates
from barchan.runtime.errors import BarchanError
from barchan.runtime.progress import show_progress


class _Commands(TyperGroup):
    """Runs a subcommand with progress bars, one line a warning, and no traceback for a user's mistake."""

    def invoke(self, ctx: Any) -> Any:
        try:
            with warnings.catch_warnings(), show_progress():
                warnings.showwarning = _print_warning
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Typer ends quietly when the output goes to `head`.
        except BarchanError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        except MemoryError:
            message = "Out of memory. Use fewer or smaller inputs, or a larger machine."
        print(f"Error: {message}", file=sys.stderr)
        raise typer.Exit(1)


def _print_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print("Warning:", *str(message).split(), file=sys.stderr)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"barchan {__version__}")
        raise typer.Exit


# Plain help, because drawing it with Rich triples the time that it takes.
app = typer.Typer(
    cls=_Commands,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.add_typer(surrogates.app)
app.add_typer(serve.app)
app.add_typer(collections.app)


@app.callback()
def _barchan(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Optimal transport for data in which things move. Start with `barchan demo`."""


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Users' names may not fit the terminal's encoding.
    # Scanning the libraries' objects for cycles, on import and at exit, takes a fifth of a short run.
    gc.set_threshold(100_000)
    try:
        app(prog_name="barchan")
    finally:
        gc.freeze()
