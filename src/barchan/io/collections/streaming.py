"""Parquet tables of points that are read a piece at a time, however long they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from barchan.io.collections.clouds import Columns, choose_columns, read_clouds, sample_ids, sample_labels
from barchan.io.collections.collection import Collection, refuse_empty
from barchan.io.collections.folders import AnyPath, find_files, folder_of
from barchan.io.collections.labels import read_labels
from barchan.io.collections.reading import read_collection
from barchan.io.tables import require_column
from barchan.runtime.arrays import Integers
from barchan.runtime.errors import InputError

_ROWS_A_PIECE = 2**18
# A table whose samples are scattered through it has to be read whole.
_MOST_SCATTERED_ROWS = 20_000_000


@dataclass(eq=False, repr=False)
class PointStream:
    """A collection of which only the names and labels are in memory. It is read as a `Collection` is."""

    files: list[Path]
    columns: Columns
    names: np.ndarray
    labels: np.ndarray | None

    def take(self, indices: Integers) -> Collection:
        """The samples at these rising positions."""
        wanted = self.names[indices]
        chosen = (piece[piece[self.columns.id].isin(wanted)] for piece in self._pieces())
        measures = [measure for piece in chosen if len(piece) for measure in self._read(piece).measures]
        return Collection(measures, wanted, columns=self.columns)

    def batches(self, size: int) -> Iterator[Collection]:
        """The samples in order, at most `size` at a time."""
        for piece in self._pieces():
            yield from self._read(piece).batches(size)

    def _pieces(self) -> Iterator[pd.DataFrame]:
        for file in self.files:
            yield from _whole_samples(file, str(self.columns.id))

    def _read(self, piece: pd.DataFrame) -> Collection:
        ids, measures, _ = read_clouds(piece, self.columns._replace(label=None))
        return refuse_empty(Collection(measures, ids, columns=self.columns))

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        return f"{len(self):,} point clouds ({self.columns})"


def open_collection(
    paths: AnyPath | Sequence[AnyPath], labels: AnyPath | None = None, **options: Any
) -> Collection | PointStream:
    """As `read_collection`, but Parquet in which each sample's rows lie together stays on disk."""
    files = find_files(paths, labels)
    if all(file.suffix.lower() == ".parquet" for file in files.values()):
        first = next(_tables(next(iter(files.values()))))
        columns = choose_columns(first, *map(options.get, ("id_column", "coordinates", "mass")))
        stream = _survey(files, columns) if columns.id else None
        if stream is not None:
            if labels is not None:
                stream.labels = read_labels(Path(labels), stream.names, columns.id)
            return stream
        if (
            columns.id
            and sum(pq.read_metadata(file).num_rows for file in files.values()) > _MOST_SCATTERED_ROWS
        ):
            raise InputError(
                f"A sample's rows lie apart in {first.attrs['source']}, which is too long to read whole. "
                f"Sort it by {columns.id!r}."
            )
    return read_collection(paths, labels, **options)


def _survey(files: dict[str, Path], columns: Columns) -> PointStream | None:
    """One pass for the names and labels. None if a sample turns up in two places."""
    ids: list[np.ndarray] = []
    labels = []
    for name, file in files.items():
        for piece in _whole_samples(file, str(columns.id)):
            owners, found = pd.factorize(piece[columns.id])
            if ids and found.isin(ids[-1]).any():
                return None
            own = sample_labels(piece, columns.label, owners)
            ids.append(np.asarray(found))
            labels.append(np.full(len(found), folder_of(name), object) if own is None else own)
    names, known = np.concatenate(ids), np.concatenate(labels)
    if not pd.Index(names).is_unique:
        return None
    return PointStream(list(files.values()), columns, names, None if pd.isna(known).all() else known)


def _whole_samples(file: Path, id_column: str) -> Iterator[pd.DataFrame]:
    """Pieces of a table that end where a sample ends."""
    rest = None
    for table in _tables(file):
        table = table.rename(columns={require_column(table, id_column): id_column})
        table = table if rest is None else pd.concat([rest, table])
        ids = sample_ids(table, id_column)
        unfinished = (ids == ids.iloc[-1]).to_numpy()
        rest = table[unfinished]
        if not unfinished.all():
            yield table[~unfinished]
    yield rest


def _tables(file: Path) -> Iterator[pd.DataFrame]:
    """Runs of rows, each as `read_table` gives a whole file."""
    row = 1
    try:
        # With a buffer, pages are read as they are needed, rather than a whole row group at once.
        with pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as parquet:
            for batch in parquet.iter_batches(_ROWS_A_PIECE, use_threads=False):
                table = batch.to_pandas()
                table = table.reset_index(drop=not any(table.index.names)).rename(columns=str.strip)
                table.index, table.attrs["source"] = pd.RangeIndex(row, row + len(table)), str(file)
                row += len(table)
                yield table
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is not a Parquet file, or is damaged ({error}).") from error
    if row == 1:
        raise InputError(f"{file} has no rows.")
