"""Tables and arrays with one signal in each row, and telling them from point clouds and images."""

import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from barchan.io.collections.labels import one_spelling
from barchan.io.collections.roles import LABEL_NAMES, holds_numbers, is_id, is_unnamed, is_whole
from barchan.io.tables import find_column, numbers, require_column, table_error
from barchan.runtime.arrays import Floats

# A table with fewer values in a row is taken for points, unless the user says otherwise.
FEWEST_VALUES = 8
_LAST_NUMBER = re.compile(r"-?\d+(\.\d+)?(?=\D*$)")
# Names such as t12, time_0.5 and 400 nm, with # for the number.
_TIME_OR_WAVELENGTH = re.compile(r"(t|time)[ _=]?#.*|.*#[ _]?(s|ms|nm|hz)", re.IGNORECASE)
# Enough rows to tell smooth from rough.
_ROWS_TO_JUDGE = 1000


class Signals(NamedTuple):
    """The k signals of one table, of n values each."""

    values: Floats
    positions: Floats
    ids: np.ndarray
    labels: np.ndarray


def array_holds_signals(array: Floats) -> bool:
    """Whether a 2-D array's rows are smooth, and unrelated to the rows beside them, as an image's are not."""
    array = array[:_ROWS_TO_JUDGE]
    return array.shape[1] >= FEWEST_VALUES and _is_smooth(array) and not _is_smooth(array.T)


def table_holds_signals(table: pd.DataFrame, id_column: str | None) -> bool:
    """Whether a table has a long run of numbered columns that are times, or along which rows are smooth."""
    if len(table.columns) < FEWEST_VALUES:
        return False
    table = _with_header(table.iloc[:_ROWS_TO_JUDGE])
    names = _value_columns(table)
    ids = [require_column(table, id_column)] if id_column else list(filter(is_id, table))
    if len(names) < FEWEST_VALUES or not all(map(_LAST_NUMBER.search, names)):
        return False
    if not all(table[name].is_unique for name in ids):  # Rows that share an id are the points of one cloud.
        return False
    values = table[names].apply(pd.to_numeric, errors="coerce").fillna(0).to_numpy(float)
    return bool(_TIME_OR_WAVELENGTH.fullmatch(_pattern(names[0]))) or _is_smooth(values)


def read_signals(table: pd.DataFrame, id_column: str | None) -> Signals:
    """The rows of a table as signals. Numbers in the columns' names are the positions of the values."""
    table = _with_header(table)
    id_column = id_column and require_column(table, id_column)
    names = [name for name in _value_columns(table) if name != id_column]
    if len(names) < 2:
        raise table_error(table, "A signal takes at least two columns of numbers. Leave out --signals.")
    inside = table.loc[:, names[0] : names[-1]].drop(columns=names)
    if strays := [name for name in inside if _is_value(inside, name) and name != id_column]:
        reason = "It lies among the signal's columns, but is not named like them. Rename or move it."
        raise table_error(table, reason, column=strays[0])
    key, label = _id_and_label(table.drop(columns=names), id_column)
    positions = _positions(names)
    order = positions.argsort()
    return Signals(
        numbers(table, names)[:, order],
        positions[order],
        table[key].to_numpy() if key else np.arange(len(table)),
        one_spelling(table[label]).to_numpy() if label else np.full(len(table), None),
    )


def _id_and_label(table: pd.DataFrame, id_column: str | None) -> tuple[str | None, str | None]:
    """Of the columns beside the values, those of ids and labels. Unnamed, ids are unique and labels not."""
    unique = [name for name in table if table[name].is_unique and not table[name].hasnans]
    if id_column and id_column not in unique:
        raise table_error(table, "Each signal needs an id of its own. Correct the ids.", column=id_column)
    repeating = [name for name in table if is_unnamed(name) and name not in unique]
    label = find_column(table, *LABEL_NAMES, *repeating)
    unsure = [
        name for name in unique if name != label and (is_unnamed(name) or not holds_numbers(table[name]))
    ]
    return id_column or next(iter([*filter(is_id, unique), *unsure]), None), label


def _is_smooth(rows: Floats) -> bool:
    """Whether neighbours in a row have a correlation above a half, once means are taken out."""
    rows = rows - rows.mean(axis=1, keepdims=True)
    rows = rows - rows.mean(axis=0) if len(rows) > 1 else rows
    return bool(np.mean(np.diff(rows) ** 2) <= np.mean(rows**2)) if rows.shape[1] > 1 else True


def _with_header(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a first row of times or wavelengths, which reads as data, made its header."""
    if len(table) < 2 or not all(map(is_unnamed, table)):
        return table
    cells = table.iloc[:_ROWS_TO_JUDGE].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    numbered = np.isfinite(cells[0])
    steps = np.diff(cells[:, numbered])
    monotonic = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
    titles = ["" if pd.isna(cell) else str(cell) for cell in table.iloc[0]]
    is_titled = any(is_id(title) or title.casefold() in ("", *LABEL_NAMES) for title in titles)
    if (
        numbered.sum() < 2
        or not monotonic[0]
        or not (is_titled or (steps[0] == 1).all() or monotonic.sum() == 1)
    ):
        return table
    body = table.iloc[1:].set_axis([title or name for title, name in zip(titles, table, strict=True)], axis=1)
    for name in body.columns[~numbered]:
        with suppress(ValueError):
            values = pd.to_numeric(body[name])
            body[name] = values.astype(int) if is_whole(values) and not values.hasnans else values
    return body


def _value_columns(table: pd.DataFrame) -> list[str]:
    """The largest family of columns that differ only in a number, or without one all that hold numbers."""
    names = [name for name in table if _is_value(table, name)]
    for pattern, count in Counter(map(_pattern, names)).most_common(1):
        names = [name for name in names if _pattern(name) == pattern] if 2 * count > len(names) else names
    if len(names) < 3 or not is_unnamed(names[0]) or all(is_whole(table[name]) for name in names[1:-1]):
        return names
    # Without a header, whole numbers before or after fractions are ids or labels.
    ends = [name for name in (names[0], names[-1]) if is_whole(table[name]) and table[name].nunique() > 1]
    return [name for name in names if name not in ends]


def _is_value(table: pd.DataFrame, name: str) -> bool:
    return name.casefold() not in LABEL_NAMES and not is_id(name) and holds_numbers(table[name])


def _pattern(name: str) -> str:
    return _LAST_NUMBER.sub("#", name)


def _positions(names: list[str]) -> Floats:
    found = [float(match[0]) for match in map(_LAST_NUMBER.search, names) if match]
    are_positions = len(set(found)) == len(names) and len(set(map(_pattern, names))) == 1
    return (
        np.array(found) if are_positions and not is_unnamed(names[0]) else np.arange(len(names), dtype=float)
    )
