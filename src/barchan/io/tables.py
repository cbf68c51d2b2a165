"""Study, point, sensor and label tables, as people save them."""

import io
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from barchan.io.sheets import NUMBER, Sheet, read_text, read_workbook
from barchan.runtime.arrays import Floats
from barchan.runtime.atomic import atomic_path, check_suffix
from barchan.runtime.errors import InputError, in_file
from barchan.runtime.extras import require

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm", ".parquet")

# A spreadsheet would run such text, unless an apostrophe comes first.
_FORMULA = r"[=+\-@\t\r]"
# 1,500 and 1.500 each mean one and a half in some countries, and fifteen hundred in others.
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[%s]\d{3}$"


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a CSV, tab-separated, Excel or Parquet table, as people save it.

    The separator, a decimal comma, a title above the header and empty rows and columns are all
    recognised. A column that holds only numbers is numeric; any other is text.

    Parameters
    ----------
    path : str or path
        The file. Text must be UTF-8.

    Returns
    -------
    DataFrame
        Indexed by the file's own row numbers. Columns without a name are called "column 1" and so on.

    Examples
    --------
    >>> runs = bc.io.read_table("train.xlsx")  # doctest: +SKIP
    """
    path = Path(path)
    suffix = path.suffix.lower()
    with in_file(path):
        if suffix in (".xls", ".ods"):
            raise InputError("barchan does not read this format. Save it as .xlsx or .csv.")
        try:
            if suffix == ".parquet":
                with path.open("rb") as file:
                    table = numbered_rows(pd.read_parquet(file), 1)
            else:
                table = _typed(read_workbook(path) if suffix in (".xlsx", ".xlsm") else read_text(path))
        except pa.ArrowException as error:
            raise InputError(f"It is not a {suffix} file, or is truncated ({error}).") from error
        except OSError as error:
            raise InputError(f"Cannot open it: {error.strerror or error}. Check the path.") from error
        if table.empty:
            raise InputError("It has no rows below its header.")
        if _ends_in_totals(table):
            raise InputError("This is a row of totals. Remove it.", row=table.index[-1])
    table.attrs["source"] = str(path)
    return table


def write_table(path: str | os.PathLike[str], table: pd.DataFrame) -> None:
    """Write `table`, without its index, as .csv, .tsv, .xlsx or .parquet. Text never becomes a formula."""
    suffix = Path(path).suffix.lower()
    check_suffix(Path(path), (".csv", ".tsv", ".txt", ".xlsx", ".parquet"))
    if suffix == ".xlsx" and (len(table) >= 2**20 or len(table.columns) > 2**14):
        raise InputError(f"A table of shape {table.shape} is too large for Excel. Use .csv or .parquet.")
    with atomic_path(path) as draft, draft.open("wb") as file:
        if suffix == ".parquet":
            table.to_parquet(file, index=False)
        elif suffix == ".xlsx":
            require("openpyxl", "files")
            workbook = io.BytesIO()  # A workbook that a full disk interrupts goes on raising errors.
            escape_formulas(table).to_excel(workbook, index=False, engine="openpyxl")
            file.write(workbook.getvalue())
        else:
            escape_formulas(table).to_csv(file, index=False, sep="," if suffix == ".csv" else "\t")


def match_name(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that `name` means: itself, else the only one that differs just in letter case."""
    alike = [other for other in names if other.casefold() == name.strip().casefold()]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The table's own spelling of the first of `names` that it has as a column."""
    return next(filter(None, (match_name(name, table.columns) for name in names)), None)


def require_column(table: pd.DataFrame, *names: str) -> str:
    """As `find_column`, but a table without it is an error."""
    column = find_column(table, *names)
    if column is None:
        known = ", ".join(map(repr, table.columns))
        raise table_error(table, f"The table has no column {names[0]!r}, only {known}. Add or rename one.")
    return column


def numbers(table: pd.DataFrame, names: Sequence[str], allow_missing: bool = False) -> Floats:
    """The named columns as a (rows, names) array. Cells must be finite, or NaN with `allow_missing`."""
    values = np.empty((len(table), len(names)))
    for index, name in enumerate(names):
        cells = table[require_column(table, name)]
        values[:, index] = pd.to_numeric(cells, errors="coerce")
        bad = cells[~np.isfinite(values[:, index])]
        bad = bad.dropna() if allow_missing else bad
        if len(bad):
            # Decimal commas stay text in a column that a word spoils, and it is the word that is at fault.
            row = min(bad.index[:1000], key=lambda row: bool(NUMBER.fullmatch(str(bad[row]))))
            found = "empty or NaN" if pd.isna(bad[row]) else f"'{bad[row]}'"
            reason = f"It is {found}, but must be a finite number. Correct it, or remove the row."
            raise table_error(table, reason, row, cells.name)
    return values


def table_error(
    table: pd.DataFrame, reason: str, row: int | None = None, column: str | None = None
) -> InputError:
    """An error that points to a table's file, and to a row or column in it."""
    return InputError(reason, file=table.attrs.get("source"), row=row, column=column)


def _ends_in_totals(table: pd.DataFrame) -> bool:
    if not re.fullmatch(r"(?i)(grand )?(total|sum)s?:?", str(table.iloc[-1, 0])):
        return False
    values = table.select_dtypes("number")
    return bool(np.isclose(values.iloc[:-1].sum(), values.iloc[-1]).any())


def numbered_rows(table: pd.DataFrame, first: int) -> pd.DataFrame:
    """Rows of a Parquet file, indexed by their numbers. A named index becomes a column."""
    table = table.reset_index(drop=not any(table.index.names))
    table.index = pd.RangeIndex(first, first + len(table), name="row")
    return table.rename(columns=lambda name: str(name).strip())


def _typed(sheet: Sheet) -> pd.DataFrame:
    text: dict[str, pa.Array] = {}
    for position, (name, cells) in enumerate(zip(sheet.names, sheet.columns, strict=True), 1):
        cells = _trimmed(cells) if pa.types.is_string(cells.type) else cells
        name = re.sub(f"^'({_FORMULA})", r"\1", name)
        if name in text:
            raise InputError(f"It has two columns called {name!r}. Rename one.")
        if name or cells.null_count < len(cells):
            text[name or f"column {position}"] = cells
    columns = {name: _as_numbers(cells) for name, cells in text.items()}
    columns |= _local_numbers(text, [name for name, cells in columns.items() if cells is None], sheet)
    for name in columns:
        if columns[name] is None:
            columns[name] = pc.replace_substring_regex(text[name], f"^'({_FORMULA})", r"\1")
    cells = pa.table(columns)
    rows = pd.RangeIndex(sheet.first_row, sheet.first_row + len(cells), name="row")
    if all(column.null_count for column in cells.columns):
        filled = np.any([column.is_valid().to_numpy() for column in cells.columns], axis=0)
        cells, rows = cells.filter(filled), rows[filled]
    return cells.to_pandas().set_axis(rows)


def _trimmed(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    empty = pc.equal(cells, "")
    return pc.if_else(empty, None, cells) if pc.any(empty).as_py() else cells


def _as_numbers(cells: pa.Array) -> pa.Array | None:
    if pa.types.is_floating(cells.type):
        return cells
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(kind)  # A cast that fails is slow, so try a few cells first.
            values = cells.cast(kind)
            # 007 is a name.
            return cells if kind == pa.int64() and _matches(cells, r"^0.") else values
    return None


def _local_numbers(text: dict[str, pa.Array], unread: list[str], sheet: Sheet) -> dict[str, pa.Array]:
    """Those of the `unread` columns that are numbers with decimal commas or typographic minus signs."""
    found = {}
    for name in unread:
        values = _as_numbers(pc.replace_substring(pc.replace_substring(text[name], "\u2212", "-"), ",", "."))
        if values is not None:
            found[name] = values
    commas = [name for name in found if _matches(text[name], ",")]
    if commas:
        text = {name: cells.cast(pa.string()) for name, cells in text.items()}
        sure = any(_matches(text[name], ",") > _matches(text[name], _THOUSANDS % ",") for name in commas)
        points = any(_matches(cells, r"^[-+]?\d*\.\d+$") for cells in text.values())
        doubtful = _THOUSANDS % ("." if sure or (sheet.separator == ";" and not points) else ",")
        for name in [name for name in text if name in found or name not in unread]:
            index = pc.index(pc.match_substring_regex(text[name], doubtful), True).as_py()
            if index >= 0:
                reason = (
                    f"'{text[name][index]}' may hold decimals or thousands. "
                    "Use one decimal mark throughout, and no thousands separator."
                )
                raise InputError(reason, row=sheet.first_row + index, column=name)
    return found


def _matches(cells: pa.Array, pattern: str) -> int:
    return pc.sum(pc.match_substring_regex(cells, pattern)).as_py() or 0


def escape_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """The table with an apostrophe before any text that a spreadsheet would take for a formula."""

    def quoted(cell: Any) -> Any:
        risky = isinstance(cell, str) and re.match(_FORMULA, cell) and not NUMBER.fullmatch(cell)
        return f"'{cell}" if risky else cell

    text = table.select_dtypes(exclude=["number", "bool"])
    return table.assign(**{name: text[name].map(quoted) for name in text}).rename(columns=quoted)
