"""What the surrogate commands share: the model argument, `name=value` settings, and printing."""

import math
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from barchan.cli.options import print_json
from barchan.runtime.errors import ExtrapolationWarning, InputError

if TYPE_CHECKING:
    from pandas import DataFrame

    from barchan.surrogate.base import FieldModel

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `barchan fit` wrote.")]


def load_surrogate(path: Path) -> "FieldModel":
    from barchan.storage import load
    from barchan.surrogate.base import FieldModel

    model = load(path)
    if not isinstance(model, FieldModel):
        raise InputError(
            f"{path} holds a {type(model).__name__}, not a surrogate. Make one with barchan fit."
        )
    return model


def by_field(result: Any) -> dict[str, Any]:
    """A model's result by field name, also if it was fitted in Python to a bare array."""
    return result if isinstance(result, dict) else {"field": result}


def constants(model: "FieldModel") -> dict[str, float]:
    """The parameters that never varied in training, which a user need not give."""
    ranges = zip(model.parameter_names_, model.parameter_ranges_, strict=True)
    return {name: low for name, (low, high) in ranges if low == high}


@contextmanager
def warning_once(model: "FieldModel", queries: "DataFrame") -> Iterator[None]:
    """Say now if any query is outside the training range, rather than at each use of it."""
    model.parameter_space_.to_unit(model.parameter_space_.rows(queries))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ExtrapolationWarning)
        yield


@contextmanager
def naming_points(table: "DataFrame") -> Iterator[None]:
    """The model counts points from 0, but here they are known by their rows in a file."""
    try:
        yield
    except InputError as error:
        if error.argument == "points" and error.row is not None:
            error.file, error.row = table.attrs["source"], table.index[error.row]
        raise


def parse_settings(words: Sequence[str], known: Collection[str] | None = None) -> dict[str, str]:
    """The text of each `name=value`, by the `known` parameter that it names."""
    from barchan.io.tables import match_name

    settings = {}
    for word in words:
        typed, _, text = (part.strip() for part in word.rpartition("="))
        if not typed or not text:
            raise InputError(f"Cannot read {word!r}. Give each parameter as name=value, with no spaces.")
        name = typed if known is None else match_name(typed, known)
        if name is None:
            raise InputError(f"There is no parameter {typed!r}. The parameters are {', '.join(known or ())}.")
        if name in settings:
            raise InputError(f"{name} is given twice. Keep one.")
        settings[name] = text
    return settings


def parse_numbers(name: str, text: str, counts: Collection[int], form: str) -> list[float]:
    """The numbers between the colons of `text`. `form` shows what is expected, should they not be that."""
    try:
        values = [float(part) for part in text.split(":")]
    except ValueError:
        values = []
    if len(values) not in counts or not all(map(math.isfinite, values)):
        raise InputError(f"Cannot read {name}={text}. Write {name}={form}, with points for decimals.")
    return values


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """Print cells in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_table(table: "DataFrame", as_json: bool) -> None:
    """Print a table as CSV, or as a JSON list of rows."""
    from barchan.io.tables import escape_formulas

    if as_json:
        print_json(table.to_dict("records"))
    else:
        print(escape_formulas(table).to_csv(index=False, float_format="%.10g", lineterminator="\n"), end="")
