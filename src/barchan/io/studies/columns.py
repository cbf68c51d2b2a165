"""A study table's columns: which one names the files, and which are parameters."""

import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from barchan.io.names import is_time
from barchan.io.sheets import NUMBER
from barchan.io.tables import find_column, numbers, require_column, table_error

FILE_COLUMNS = (
    "file",
    "files",
    "path",
    *(f"file{gap}{end}" for gap in ("", " ", "_") for end in ("name", "path")),
)

_IDENTIFIER = re.compile(
    r"(run|case|sim|simulation|job|sample|trial|experiment|design|row|snapshot)"
    r"[ _.-]?(id|no|nr|number|name|#)?\.?"
    r"|(.*[ _])?id|index|idx|n[or]\.?|#|column \d+|unnamed: \d+",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"(.*[ _])?(comment|note|remark|description|label|name|title|status|author|owner|user|date|folder)s?",
    re.IGNORECASE,
)


def study_files(table: pd.DataFrame, folder: Path) -> list[Path]:
    """The file of each row, relative to `folder`."""
    column = require_column(table, *FILE_COLUMNS)
    files = []
    foreign: dict[Path | None, PureWindowsPath] = {}
    for row, cell in table[column].items():
        if pd.isna(cell):
            raise table_error(table, "It is empty. Name the run's file, or remove the row.", row, column)
        file = locate(str(cell), folder)
        typed = PureWindowsPath(str(cell))
        # Two paths from another machine may end alike, and then the one file here is neither of them.
        if file is None or (typed.drive and foreign.setdefault(file, typed) != typed):
            reason = f"There is no file {cell}. Paths are relative to the table's folder, {folder.resolve()}."
            raise table_error(table, reason, row, column)
        files.append(file)
    return files


def listed_files(table: pd.DataFrame, folder: Path) -> Iterator[Path]:
    """Those files that exist, of any that the table names."""
    column = find_column(table, *FILE_COLUMNS)
    return filter(None, (locate(str(cell), folder) for cell in (table[column].unique() if column else ())))


def locate(name: str, folder: Path) -> Path | None:
    """The file that `name` means, also if typed on Windows, with backslashes and in any letter case."""
    if (folder / name).exists():
        return folder / name
    typed = PureWindowsPath(name.strip('"'))
    if not typed.drive:
        return _descend(Path(typed.root and "/") if typed.root else folder, typed.parts[bool(typed.root) :])
    # A study that was copied from another machine keeps the end of each path, below the table's folder.
    tails = (_descend(folder, typed.parts[start:]) for start in range(1, len(typed.parts)))
    return next(filter(None, tails), None)


def _descend(folder: Path, parts: Sequence[str]) -> Path | None:
    for part in parts:
        alike = [folder / part] if (folder / part).exists() else []
        if not alike and folder.is_dir():
            alike = [entry for entry in folder.iterdir() if entry.name.casefold() == part.casefold()]
        if len(alike) != 1:
            return None
        (folder,) = alike
    return folder


def study_parameters(
    table: pd.DataFrame, wanted: Sequence[str] | None, ignore: Sequence[str]
) -> pd.DataFrame:
    """The `wanted` columns, or else all that are neither ignored nor the files, a run's name or a remark."""
    if wanted is None:
        skipped = {find_column(table, *FILE_COLUMNS), *(require_column(table, name) for name in ignore)}
        rest = [name for name in table.columns if name not in skipped]
        wanted = [name for name in rest if _is_parameter(table, name)]
        if len(wanted) < len(rest):
            others = ", ".join(repr(name) for name in rest if name not in wanted)
            warnings.warn(
                f"Not taken as parameters: {others}. To choose the columns, use --param.", stacklevel=2
            )
        for name in wanted:
            if len(wanted) > 1 and not is_time(name) and _counts_rows(table[name]):
                warnings.warn(
                    f"Column {name!r} is taken as a parameter, though it counts the rows as a run number "
                    "would. If it is one, use --ignore.",
                    stacklevel=2,
                )
    return pd.DataFrame(numbers(table, wanted), columns=list(wanted), index=table.index)


def _is_parameter(table: pd.DataFrame, name: str) -> bool:
    cells = table[name].dropna()
    numeric = cells.dtype.kind in "iuf"
    if cells.empty or _REMARK.fullmatch(name):
        return False
    if _IDENTIFIER.fullmatch(name):
        return numeric and bool((cells % 1).any())  # An ID of 0.25 is an inner diameter.
    if numeric or any(NUMBER.match(str(cell)) for cell in cells):
        return True
    if len(cells) < len(table):  # Text beside only some of the runs is a remark.
        return False
    reason = (
        f"It is the text '{cells.iloc[0]}', but parameters must be numbers. Give numbers, fit a model for "
        f"each value, or leave it out with --ignore {name!r}."
    )
    raise table_error(table, reason, cells.index[0], name)


def _counts_rows(cells: pd.Series) -> bool:
    return len(cells) > 3 and any(np.array_equal(cells, np.arange(len(cells)) + start) for start in (0, 1))
