"""Finding the table in a text file or workbook: its separator, its sheet, its header and its cells."""

import csv
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path
from statistics import median_high

import pyarrow as pa
import pyarrow.csv

from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

NUMBER = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+)([eE][-+\u2212]?\d+)?")
_DECIMAL = re.compile(r"-?\d+(\.\d*|\.?\d*[eE][-+]?\d+)")
_UNIT = re.compile(r"\[.*\]|\(\D*\)|-?")
# T (K), and COMSOL's T (K) @ t=0.5, k=2
_SPACED_NAME = re.compile(r"\S+( [(\[]\S*[)\]])? @ (\d+: )?\S+=[^\s,]+(, \S+=[^\s,]+)*|\S+ [(\[]\S*[)\]]")
_HEAD_ROWS = 200

Row = list[str]


@dataclass
class Sheet:
    """A table's cells, as text or as decimals. The columns start at the file's row number `first_row`."""

    names: list[str]
    columns: list[pa.Array]
    first_row: int
    separator: str = ""


def read_text(path: Path) -> Sheet:
    """The table in a delimited text file."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(islice(file, _HEAD_ROWS))
            separator = _separator(lines, path)
            file.seek(0)
            rows = _split(file, separator)
            head = list(islice(rows, _HEAD_ROWS))
            names, start = _header(head)
            if len(head) == _HEAD_ROWS and separator != " ":
                # Arrow is many times quicker, but takes only rows of equal length.
                with suppress(pa.ArrowInvalid):
                    columns = _arrow_columns(path, separator, head, start, len(names))
                    return Sheet(names, columns, start + 1, separator)
            return Sheet(names, _columns([*head, *rows], start, len(names)), start + 1, separator)
    except UnicodeDecodeError as error:
        raise InputError("It is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from error
    except csv.Error as error:
        raise InputError(f"It is not a table ({error}). Look for an unclosed quote.") from error


def read_workbook(path: Path) -> Sheet:
    """The table in an Excel file: on the first sheet with rows of numbers, else on the widest."""
    openpyxl = require("openpyxl", "files")
    try:
        with path.open("rb") as file:
            sheets = {
                sheet.title: [
                    ["" if cell is None else str(cell).strip() for cell in row] for row in sheet.values
                ]
                for sheet in openpyxl.load_workbook(file, data_only=True).worksheets
            }
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
        raise InputError(f"It is not an Excel workbook ({error}). Save it again as .xlsx.") from error
    numeric = [title for title, rows in sheets.items() if _holds_numbers(rows[:_HEAD_ROWS])]
    title = numeric[0] if numeric else max(sheets, key=lambda title: _usual_width(sheets[title]))
    if len(numeric) > 1:
        warnings.warn(f"{path} has tables on several sheets; reading the first, {title!r}.", stacklevel=2)
    names, start = _header(sheets[title][:_HEAD_ROWS])
    return Sheet(names, _columns(sheets[title], start, len(names)), start + 1)


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").lstrip("#% ") for line in _without_comments(lines))
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield [cell.strip() for cell in row]


def _without_comments(lines: Iterable[str]) -> Iterator[str]:
    """Blank the comments but for a header right above numbers, whose names may hold spaces."""
    for line, below in pairwise(chain(lines, [""])):
        is_comment = line.startswith(("#", "%"))
        if (
            (is_comment or not NUMBER.match(line.lstrip()))
            and NUMBER.match(below.lstrip())
            and '"' not in line
        ):
            yield _SPACED_NAME.sub(r'"\g<0>"', line.lstrip("#% "))
        else:
            yield "\n" if is_comment and not NUMBER.match(below.lstrip()) else line


def _separator(lines: list[str], path: Path) -> str:
    """The separator that cuts most rows alike; among equals, the one that leaves most numbers whole."""

    def score(separator: str) -> tuple[bool, int, int]:
        rows = [row for row in _split(lines, separator) if any(row)]
        cut = sum(len(row) > 1 for row in rows[len(rows) // 2 :])
        alike = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        return cut > len(rows) / 4, sum(map(_count_numbers, rows)), alike

    best = max(",;\t|", key=score)
    if path.suffix.lower() != ".csv" and score(" ")[:2] > score(best)[:2]:
        return " "
    return best


def _count_numbers(row: Row) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in row)


def _count_filled(row: Row) -> int:
    return sum(map(bool, row))


def _usual_width(rows: list[Row]) -> int:
    """How many cells a row of data fills, judged by the later rows, since titles come first."""
    counts = [_count_filled(row) for row in rows if any(row)]
    return median_high(counts[len(counts) // 2 :] or [0])


def _holds_numbers(rows: list[Row]) -> bool:
    filled = [row for row in rows if any(row)]
    return len(filled) > 1 and sum(_count_numbers(row) > 0 for row in filled) >= len(filled) / 2


def _header(rows: list[Row]) -> tuple[Row, int]:
    """The column names, empty where there are none, and the index of the first row below them."""
    width = _usual_width(rows)
    if width == 0:
        raise InputError("It is empty. Save the table again.")
    first = next(index for index, row in enumerate(rows) if _count_filled(row) >= width)
    if not _count_numbers(rows[first]):
        below = rows[first + 1] if first + 1 < len(rows) else []
        has_units = any(below) and all(_UNIT.fullmatch(cell) for cell in below)
        return [rows[first][0].lstrip("#% "), *rows[first][1:]], first + 1 + has_units
    # Above the numbers may stand a header with gaps, as over an index or beside numbered columns.
    above = [index for index in range(first) if any(rows[index])]
    while above and _count_numbers(rows[above[-1]]) and len(rows[above[-1]]) >= width:
        first = above.pop()  # Data, with an empty cell.
    if above and not _count_numbers(rows[above[-1]]):
        header = rows[above[-1]]
        if _count_filled(header) > 1 or (above[-1] == first - 1 and not header[0].startswith(("#", "%"))):
            return header, above[-1] + 1
    return [""] * len(rows[first]), first


def _columns(rows: list[Row], start: int, width: int) -> list[pa.Array]:
    for number, row in enumerate(rows[start:], start + 1):
        if any(row[width:]):
            raise InputError(
                f"It has {len(row)} cells, but the table has {width} columns. "
                "Name every column, and put quotes round any cell that holds the separator.",
                row=number,
            )
    columns = islice(zip_longest([""] * width, *rows[start:], fillvalue=""), width)
    return [pa.array(column[1:], pa.string()) for column in columns]


def _arrow_columns(path: Path, separator: str, head: list[Row], start: int, width: int) -> list[pa.Array]:
    """Columns that begin with plain decimals are parsed at once, unless a comma may put those in doubt."""
    cells = list(zip_longest(*(row for row in head[start:] if any(row)), fillvalue=""))
    plain = not any("," in cell for column in cells for cell in column)
    decimals = [index for index, column in enumerate(cells) if plain and all(map(_DECIMAL.fullmatch, column))]
    names = [str(index) for index in range(width)]
    types = {name: pa.float64() if index in decimals else pa.string() for index, name in enumerate(names)}
    return pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(skip_rows=start, column_names=names),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=types, null_values=[""]),
    ).columns
