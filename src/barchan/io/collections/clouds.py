"""Long tables of points: which column is what, and the cloud of each sample."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from barchan.geometry import Measure
from barchan.io.tables import cell_name, find_column, numbers, require_column
from barchan.runtime.errors import InputError

ID_NAMES = ("sample", "sample_id", "jet", "jet_id", "event", "event_id", "cloud", "cloud_id", "id", "name")
LABEL_NAMES = ("label", "labels", "class", "category", "target")
_MASS_NAMES = ("mass", "masses", "weight", "weights", "pt", "energy", "intensity", "density", "count")
_AXIS_NAMES = ("x", "y", "z")
_NEVER_IDS = (*_AXIS_NAMES, *_MASS_NAMES, *LABEL_NAMES, "row", "col", "column", "i", "j")
_UNNAMED = re.compile(r"column \d+|unnamed: \d+", re.IGNORECASE)


class Columns(NamedTuple):
    """The part that each column of a table of points plays."""

    id: str | None
    coordinates: tuple[str, ...]
    mass: str | None
    label: str | None

    def __str__(self) -> str:
        parts = [f"id {self.id}"] if self.id else []
        parts += [f"coordinates {', '.join(self.coordinates)}"]
        return "; ".join([*parts, f"mass {self.mass}" if self.mass else "equal masses"])


def choose_columns(
    table: pd.DataFrame, id_column: str | None, coordinates: Sequence[str] | None, mass: str | None
) -> Columns:
    """The columns that were asked for, and the rest by their names. A doubt is an error."""
    axes = [require_column(table, name) for name in coordinates or ()]
    id_column = id_column and require_column(table, id_column)
    mass = mass and require_column(table, mass)
    free = [name for name in table if name not in (*axes, id_column, mass) and not is_counter(table, name)]
    label = find_column(table[free], *LABEL_NAMES)
    id_column = id_column or _find_id(table[free])
    free = [name for name in free if name not in (id_column, label)]
    masses = [name for name in free if name.casefold() in _MASS_NAMES]
    if not mass and len(masses) > 1:
        raise InputError(
            f"{table.attrs['source']}: the mass could be {' or '.join(masses)}. Choose with --mass."
        )
    axes = axes or _find_coordinates(table[[name for name in free if name not in masses]], mass or masses)
    return Columns(id_column, tuple(axes), mass or next(iter(masses), None), label)


def is_counter(table: pd.DataFrame, name: str) -> bool:
    """Whether a column only numbers the rows, as the one that pandas and R put first."""
    if not _UNNAMED.fullmatch(name) or all(_UNNAMED.fullmatch(other) for other in table):
        return False
    return name == table.columns[0] and table[name].dtype.kind == "i" and table[name].is_unique


def _find_id(table: pd.DataFrame) -> str | None:
    named = [find_column(table, name) for name in ID_NAMES]
    first = [name for name in table.columns[:1] if name.casefold() not in _NEVER_IDS]
    first = [name for name in first if (table[name].dtype.kind != "f" or (table[name] % 1 == 0).all())]
    # Values that never repeat number the points, not the samples.
    return next((name for name in (*named, *first) if name and not table[name].is_unique), None)


def _find_coordinates(table: pd.DataFrame, has_mass: object) -> list[str]:
    # One stray word makes a column text. It is still a coordinate, and `numbers` will name the word.
    names = [
        name
        for name in table
        if name.casefold() not in ID_NAMES
        and (table[name].dtype.kind in "iuf" or table[name][:100].astype(str).str.match(r"-?\d").mean() > 0.5)
    ]
    axes = [name for name in (find_column(table, axis) for axis in _AXIS_NAMES) if name]
    others = [name for name in names if name not in axes]
    if len(axes) > 1 and not others:
        return axes
    unnamed = all(_UNNAMED.fullmatch(name) for name in names)
    if not names or len(axes) > 1 or (unnamed and len(names) > 2 and not has_mass):
        raise InputError(
            f"{table.attrs['source']}: cannot tell which columns are coordinates "
            f"({', '.join(map(repr, names)) or 'none holds numbers'}). Name them with --coordinates, "
            "and a column of masses with --mass."
        )
    return names


def sample_ids(table: pd.DataFrame, id_column: str) -> pd.Series:
    """The id of each row. An empty one is an error."""
    ids = table[require_column(table, id_column)]
    if ids.hasnans:
        row = ids.index[ids.isna()][0]
        raise InputError(f"{cell_name(table, row, id_column)} is empty. Give every point its sample's id.")
    return ids


def read_clouds(table: pd.DataFrame, columns: Columns) -> tuple[np.ndarray, list[Measure], np.ndarray | None]:
    """The ids, measures and labels of the samples, in the order in which they first appear."""
    owners, ids = pd.factorize(sample_ids(table, columns.id) if columns.id else np.zeros(len(table), int))
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], np.arange(len(ids) + 1))
    points = numbers(table, columns.coordinates)[order]
    masses = _masses(table, columns.mass) if columns.mass else 1 / np.diff(starts)[owners]
    masses = masses[order]
    spans = map(slice, starts[:-1].tolist(), starts[1:].tolist())
    measures = [Measure(points[span], masses[span]) for span in spans]
    return np.asarray(ids), measures, sample_labels(table, columns.label, owners)


def _masses(table: pd.DataFrame, name: str) -> np.ndarray:
    masses = numbers(table, [name])[:, 0]
    if masses.min() < 0:
        cell = cell_name(table, table.index[masses.argmin()], name)
        raise InputError(
            f"{cell} is {masses.min():g}, but mass cannot be negative. Correct or remove the row."
        )
    return masses


def sample_labels(table: pd.DataFrame, name: str | None, owners: np.ndarray) -> np.ndarray | None:
    """Each sample's label; None if there is no such column, or it labels single points."""
    if name is None:
        return None
    groups = table[require_column(table, name)].groupby(owners)
    return groups.first().to_numpy() if groups.nunique().max() == 1 else None


def points_table(measures: Sequence[Measure], columns: Columns | None) -> pd.DataFrame:
    """Measures as a long table, with the column names of the table that they came from."""
    points = np.concatenate([measure.points for measure in measures])
    columns = columns or Columns(None, _AXIS_NAMES[: points.shape[1]], None, None)
    table = pd.DataFrame(points, columns=list(columns.coordinates))
    table.insert(0, columns.id or "id", np.repeat(np.arange(len(measures)), [len(m) for m in measures]))
    table[columns.mass or "mass"] = np.concatenate([measure.masses for measure in measures])
    return table[table.iloc[:, -1] > 0]
