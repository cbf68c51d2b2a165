"""The options and habits that commands share."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from barchan.runtime.errors import InputError


def _checked_jobs(jobs: int) -> int:
    if jobs == 0:
        raise typer.BadParameter("give a number of cores, or -1 for all of them")
    return jobs


Jobs = Annotated[int, typer.Option("--jobs", callback=_checked_jobs, help="Cores to use; -1 for all.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=2**32 - 1, help="Seed of all random choices.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def output_option(description: str) -> Any:
    """The `-o/--output` option, for use in `Annotated`."""
    return typer.Option("-o", "--output", dir_okay=False, help=description)


def protect_inputs(output: Path | None, inputs: Iterable[Path]) -> None:
    """Refuse an output path that is one of the command's inputs."""
    if output and output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input of this command. Write the result to another path.")


def check_writable(output: Path) -> None:
    """Refuse, before any long work, an output whose folder can be neither written nor made."""
    folder = next(folder for folder in output.resolve().parents if folder.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {output}: {folder} is not a writable folder. Choose another path.")


def print_json(result: Any) -> None:
    """Print a result that may hold NumPy values. NaN and infinity, which JSON lacks, become null."""
    text = json.dumps(result, default=lambda value: value.tolist())
    print(json.dumps(json.loads(text, parse_constant=lambda name: None), indent=2))
