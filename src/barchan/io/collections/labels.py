"""Giving each sample its label from a table."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from barchan.io.collections.roles import LABEL_NAMES, is_counter, is_id
from barchan.io.studies.columns import FILE_COLUMNS
from barchan.io.tables import find_column, read_table, table_error
from barchan.runtime.arrays import Integers
from barchan.runtime.errors import InputError

_IMAGE_COLUMNS = ("image", "image_id", "index")
# How R, NumPy, databases and spreadsheets write a missing value.
_MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null")
# What a table may add to a sample's name or leave out: nothing, the folders, the suffix, or both.
_OMISSIONS = (r"^\./", r"^.*/", r"\.[a-z]\w{2,3}$", r"^.*/|\.[a-z]\w{2,3}$")


def read_labels(path: Path, names: np.ndarray, id_column: str | None = None) -> np.ndarray:
    """Each sample's label, or NaN, from a table of names and labels or a list in the samples' order."""
    table = _read_array(path) if path.suffix.lower() == ".npy" else read_table(path)
    key, label = _choose_columns(table, id_column)
    table[label] = one_spelling(table[label])
    if key is None:
        labels = _in_order(table[label], len(names), path)
    else:
        table = table.dropna(subset=key).drop_duplicates([key, label])
        if not table[key].is_unique:
            row = table.index[table[key].duplicated()][0]
            raise table_error(table, f"{table[key][row]} has two labels. Keep one.", row, key)
        labels = table[label].reset_index(drop=True).reindex(find_names(names, table[key].to_numpy()))
    return labels.to_numpy()


def checked_labels(labels: Any, names: np.ndarray, remedy: str) -> np.ndarray:
    """`labels`, if none is missing."""
    missing = names[pd.isna(labels)]
    if len(missing):
        raise InputError(f"No label for {listed(missing)}. {remedy}, or leave out what has no label.")
    return labels


def listed(names: Sequence[object] | np.ndarray) -> str:
    """Samples as a message names them."""
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return f"sample{'s' * (len(names) > 1)} {', '.join(map(str, names[:5]))}{more}"


def find_names(names: np.ndarray, known: np.ndarray) -> Integers:
    """Where each name is among the distinct `known` ones, or -1, however the two spell a file or a number."""
    found = pd.Index(known).get_indexer(names)
    for omitted in _OMISSIONS:
        if found.min() >= 0:
            break
        ours, theirs = (pd.Index([_plain(name, omitted) for name in side]) for side in (names, known))
        # A spelling that two samples, or two rows, share identifies neither.
        rows = np.flatnonzero(~theirs.duplicated(keep=False))
        places = np.append(rows, -1)[theirs[rows].get_indexer(ours)]
        found = np.where((found < 0) & ~ours.duplicated(keep=False) & ~np.isin(places, found), places, found)
    return found


def one_spelling(labels: pd.Series) -> pd.Series:
    """Labels with QCD and qcd spelt in the more common way, and NA empty. Single letters keep their case."""
    words = [label for label in labels.value_counts().index if isinstance(label, str) and len(label) > 1]
    usual = {_folded(word).rstrip("."): unicodedata.normalize("NFC", word) for word in reversed(words)}
    spelt = {word: None if word in _MISSING else usual[_folded(word).rstrip(".")] for word in words}
    changes = {word: new for word, new in spelt.items() if new != word}
    return labels.astype(object).replace(changes) if changes else labels


def _folded(text: object) -> str:
    return unicodedata.normalize("NFKC", str(text)).casefold()


def _plain(name: object, omitted: str) -> str:
    text = re.sub(omitted, "", _folded(name).replace("\\", "/"))
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", text)


def _read_array(path: Path) -> pd.DataFrame:
    try:
        return pd.DataFrame({"label": np.load(path, allow_pickle=False).squeeze()})
    except (ValueError, EOFError) as error:
        raise InputError(f"It must hold one number or text for each sample ({error}).", file=path) from error


def _choose_columns(table: pd.DataFrame, id_column: str | None) -> tuple[str | None, str]:
    """The column of names, if there is one, and the column of labels."""
    others = [name for name in table if len(table.columns) == 2 or not is_counter(table, name)]
    key = find_column(
        table, *filter(None, (id_column, *FILE_COLUMNS, *_IMAGE_COLUMNS, *filter(is_id, table)))
    )
    label = find_column(table, *LABEL_NAMES)
    others = [name for name in others if name not in (key, label)]
    if key is None and len(others) > (label is None):
        key = others.pop(0)
    if label is None and len(others) != 1:
        known = ", ".join(map(repr, table))
        raise table_error(table, f"It has the columns {known}. Call the one that holds the labels 'label'.")
    return key, label or others[0]


def _in_order(labels: pd.Series, count: int, path: Path) -> pd.Series:
    if len(labels) == count - 1 and labels.name in labels.tolist():  # The first word was no header.
        return pd.Series([labels.name, *labels])
    if len(labels) != count:
        raise InputError(
            f"It lists {len(labels):,} labels below its header for {count:,} samples. "
            "Give one for each, or add a column of the samples' names.",
            file=path,
        )
    return labels
