"""Between long tables of points and the cloud of each sample."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from barchan.geometry import Measure
from barchan.io.collections.labels import one_spelling
from barchan.io.collections.roles import AXIS_NAMES, Columns
from barchan.io.tables import numbers, require_column, table_error


def sample_ids(table: pd.DataFrame, id_column: str) -> pd.Series:
    """The id of each row. An empty one is an error."""
    ids = table[require_column(table, id_column)]
    if ids.hasnans:
        row = ids.index[ids.isna()][0]
        raise table_error(table, "It is empty. Give every point its sample's id.", row, id_column)
    return ids.astype(int) if ids.dtype.kind == "f" and not (ids % 1).any() else ids


def read_clouds(table: pd.DataFrame, columns: Columns) -> tuple[np.ndarray, list[Measure], np.ndarray]:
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
        reason = f"It is {masses.min():g}, but mass cannot be negative. Correct or remove the row."
        raise table_error(table, reason, table.index[masses.argmin()], name)
    return masses


def sample_labels(table: pd.DataFrame, name: str | None, owners: np.ndarray) -> np.ndarray:
    """Each sample's label; None for each if there is no such column, or it labels single points."""
    if name is not None:
        groups = one_spelling(table[require_column(table, name)]).groupby(owners)
        if groups.nunique().max() == 1:
            return groups.first().to_numpy()
    return np.full(owners.max() + 1, None)


def points_table(measures: Sequence[Measure], columns: Columns | None) -> pd.DataFrame:
    """Measures as a long table, with the column names of the table that they came from."""
    points = np.concatenate([measure.points for measure in measures])
    columns = columns or Columns(None, AXIS_NAMES[: points.shape[1]], None, None)
    table = pd.DataFrame(points, columns=list(columns.coordinates))
    table.insert(0, columns.id or "id", np.repeat(np.arange(len(measures)), [len(m) for m in measures]))
    table[columns.mass or "mass"] = np.concatenate([measure.masses for measure in measures])
    return table[table.iloc[:, -1] > 0]
