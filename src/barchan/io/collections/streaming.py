"""Parquet tables of points that are read a chunk at a time, however long they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from barchan.geometry.period import Period
from barchan.io.collections.clouds import read_clouds, sample_ids, sample_labels
from barchan.io.collections.collection import Collection, refuse_empty
from barchan.io.collections.folders import AnyPath, find_files
from barchan.io.collections.labels import checked_labels, read_labels
from barchan.io.collections.reading import name_samples, read_collection
from barchan.io.collections.roles import Columns, choose_columns
from barchan.io.collections.signals import table_holds_signals
from barchan.io.tables import numbered_rows, require_column
from barchan.runtime.arrays import Integers
from barchan.runtime.errors import InputError

_ROWS_PER_CHUNK = 2**18
# A table whose samples are scattered through it has to be read whole.
_MOST_SCATTERED_ROWS = 20_000_000


@dataclass(eq=False, repr=False)
class PointStream:
    """A collection of which only the names and labels are in memory. It is read as a `Collection` is."""

    files: list[Path]
    columns: Columns
    names: np.ndarray
    labels: np.ndarray | None
    grid: None = None
    signed: bool = False

    @property
    def period(self) -> Period:
        """As for `Collection`."""
        return self.columns.period

    @property
    def axis_names(self) -> tuple[str, ...]:
        """As for `Collection`."""
        return self.columns.coordinates

    def take(self, indices: Integers) -> Collection:
        """The samples at these rising positions."""
        measures, first = [], 0
        for chunk in self._chunks():
            owners = first + pd.factorize(chunk[self.columns.id])[0]
            if (wanted := np.isin(owners, indices)).any():
                measures += read_clouds(chunk[wanted], self.columns._replace(label=None))[1]
            first = owners.max() + 1
        return refuse_empty(Collection(measures, self.names[indices], columns=self.columns))

    def batches(self, size: int) -> Iterator[Collection]:
        """The samples in order, at most `size` at a time."""
        first = 0
        for chunk in self._chunks():
            measures = read_clouds(chunk, self.columns._replace(label=None))[1]
            names = self.names[first : first + len(measures)]
            yield from refuse_empty(Collection(measures, names, columns=self.columns)).batches(size)
            first += len(measures)

    def _chunks(self) -> Iterator[pd.DataFrame]:
        for file in self.files:
            yield from _whole_samples(file, str(self.columns.id))

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        return f"{len(self):,} point clouds ({self.columns})"


def open_collection(
    paths: AnyPath | Sequence[AnyPath],
    labels: AnyPath | None = None,
    *,
    select: Sequence[object] | None = None,
    id_column: str | None = None,
    coordinates: Sequence[str] | None = None,
    mass: str | None = None,
    background: Literal["auto", "dark", "light"] = "auto",
    volumes: bool = False,
    pad: bool = False,
    signals: bool | None = None,
) -> Collection | PointStream:
    """As `read_collection`, but Parquet in which each sample's rows lie together stays on disk.

    Examples
    --------
    >>> for batch in bc.io.open_collection("jets.parquet").batches(1000):  # doctest: +SKIP
    ...     vectors = embedding.transform(batch.samples)
    """
    files = find_files(paths, labels)
    stream = None
    if not select and all(file.suffix.lower() == ".parquet" for file in files.values()):
        first = next(_tables(next(iter(files.values()))))
        if not (signals or table_holds_signals(first, id_column)):
            columns = choose_columns(first, id_column, coordinates, mass)
            stream = _index_samples(files, columns) if columns.id else None
    if stream is None:
        return read_collection(
            paths,
            labels,
            select=select,
            id_column=id_column,
            coordinates=coordinates,
            mass=mass,
            background=background,
            volumes=volumes,
            pad=pad,
            signals=signals,
        )
    if labels is not None:
        found = read_labels(Path(labels), stream.names, stream.columns.id)
        stream.labels = checked_labels(found, stream.names, f"Add to {labels}")
    return stream


def _index_samples(files: dict[str, Path], columns: Columns) -> PointStream | None:
    """One pass for the names and labels. None if a sample's rows lie apart, and the table can be held."""
    ids: list[np.ndarray | None] = []
    labels = []
    for file in files.values():
        runs: list[np.ndarray] = []
        for chunk in _whole_samples(file, str(columns.id)):
            owners, found = pd.factorize(chunk[columns.id])
            runs.append(np.asarray(found))
            labels.append(sample_labels(chunk, columns.label, owners))
            if not pd.Index(np.concatenate(runs[-2:])).is_unique:
                break
        own = np.concatenate(runs)
        if not pd.Index(own).is_unique:
            if sum(pq.read_metadata(each).num_rows for each in files.values()) <= _MOST_SCATTERED_ROWS:
                return None
            reason = (
                f"A sample's rows lie apart, and it is too long to read whole. Sort it by {columns.id!r}."
            )
            raise InputError(reason, file=file)
        ids.append(own if len(own) > 1 or len(files) == 1 else None)
    return PointStream(list(files.values()), columns, *name_samples(files, ids, np.concatenate(labels)))


def _whole_samples(file: Path, id_column: str) -> Iterator[pd.DataFrame]:
    """Chunks of a table that end where a sample ends."""
    rest = None
    for table in _tables(file):
        table = table.rename(columns={require_column(table, id_column): id_column})
        table = table if rest is None else pd.concat([rest, table])
        ids = sample_ids(table, id_column)
        table[id_column] = ids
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
            for batch in parquet.iter_batches(_ROWS_PER_CHUNK, use_threads=False):
                table = numbered_rows(batch.to_pandas(), row)
                table.attrs["source"] = str(file)
                row += len(table)
                yield table
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"It is not a Parquet file, or is damaged ({error}).", file=file) from error
    if row == 1:
        raise InputError("It has no rows.", file=file)
