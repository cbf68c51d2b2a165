"""Embedding a collection into a file, in parts that outlive a killed job."""

import copy
import hashlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from barchan import __version__
from barchan.geometry import Measure
from barchan.io.collections.collection import Collection
from barchan.io.collections.folders import PARTS_SUFFIX, AnyPath
from barchan.io.collections.streaming import PointStream
from barchan.io.tables import write_table
from barchan.runtime.arrays import Floats
from barchan.runtime.atomic import atomic_path, check_suffix
from barchan.runtime.progress import task
from barchan.storage.codec import encode

if TYPE_CHECKING:
    from barchan.embedding import LinearEmbedding

VECTOR_SUFFIXES = (".parquet", ".npy", ".csv", ".tsv")

_SAMPLES_TO_FIT = 4000
_NUMBERS_A_PART = 2**22
_BYTES_A_ROW_GROUP = 2**26
# Each column costs Parquet about a kilobyte of memory in every row group, until the file is closed.
_MOST_COLUMNS = 2048


def embed_to_file(embedding: "LinearEmbedding", collection: Collection | PointStream, path: AnyPath) -> int:
    """Write the vectors of a collection of any length, resuming the work of a run that was killed.

    Finished parts wait in a folder beside `path`. Each is named by a digest of the embedding and of its
    samples, so a part is reused only where it is right.

    Parameters
    ----------
    embedding : LinearEmbedding
        If it is not fitted yet, it is fitted to at most 4,000 samples, drawn with its `random_state`.
    collection
        From `open_collection` or `read_collection`.
    path : str or path
        A .parquet or .csv table of name, label if any, and `v0`, `v1` and so on, or a bare .npy array.
        In Parquet, vectors of more than 2,048 numbers are one column of lists, `vector`.
        Parquet and .npy are written at constant memory.

    Returns
    -------
    int
        How many samples' vectors were reused.

    Examples
    --------
    >>> jets = bc.io.open_collection("jets.parquet")  # doctest: +SKIP
    >>> bc.io.embed_to_file(bc.LinearEmbedding(), jets, "vectors.parquet")  # doctest: +SKIP
    """
    path = Path(path)
    check_suffix(path, VECTOR_SUFFIXES)
    if not hasattr(embedding, "reference_"):
        chosen = np.random.default_rng(embedding.random_state).permutation(len(collection))[:_SAMPLES_TO_FIT]
        embedding.fit(collection.take(np.sort(chosen)).samples)
    folder = path.with_name(path.name + PARTS_SUFFIX)
    parts, reused = _write_parts(embedding, collection, folder)
    _join(parts, collection, folder / path.name)
    with atomic_path(path) as draft:
        shutil.move(folder / path.name, draft)
    shutil.rmtree(folder)
    return reused


def key_columns(collection: Collection | PointStream) -> dict[str, np.ndarray]:
    """The columns that say which sample each row of a table of results is about."""
    keys = {(collection.columns and collection.columns.id) or "name": collection.names}
    return keys if collection.labels is None else keys | {"label": collection.labels}


def _write_parts(
    embedding: "LinearEmbedding", collection: Collection | PointStream, folder: Path
) -> tuple[list[Path], int]:
    arrays: list[np.ndarray] = []
    description = encode(copy.copy(embedding).set_params(n_jobs=None), arrays)
    job = _digest(json.dumps([__version__, description]), arrays)
    parts, reused = [], 0
    with task("Samples", len(collection)) as advance:
        for batch in collection.batches(_NUMBERS_A_PART // len(embedding.get_feature_names_out()) + 1):
            samples = batch.samples
            parts.append(folder / f"{_digest(job, _arrays_of(samples))}.npy")
            if parts[-1].exists():
                reused += len(batch)
            else:
                vectors = embedding.transform(samples)
                with atomic_path(parts[-1]) as draft:
                    np.save(draft, np.asfortranarray(vectors))
            advance(len(batch))
    return parts, reused


def _arrays_of(samples: Floats | list[Measure]) -> list[np.ndarray]:
    if isinstance(samples, list):
        return [array for measure in samples for array in (measure.points, measure.masses)]
    return [samples]


def _digest(text: str, arrays: list[np.ndarray]) -> str:
    digest = hashlib.sha256(f"{text}{[array.shape for array in arrays]}".encode())
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def _join(parts: list[Path], collection: Collection | PointStream, path: Path) -> None:
    if path.suffix.lower() == ".npy":
        shape = (len(collection), np.load(parts[0]).shape[1])
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        with atomic_path(path) as draft, draft.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(np.load(part).astype("<f8").tobytes("C") for part in parts)
        return
    if path.suffix.lower() != ".parquet":
        vectors = pd.DataFrame(np.concatenate([np.load(part) for part in parts])).add_prefix("v")
        write_table(path, pd.concat([pd.DataFrame(key_columns(collection)), vectors], axis=1))
        return
    groups = _row_groups(parts, collection)
    group = next(groups)
    options = {"use_dictionary": False, "write_statistics": False}  # Both cost much, and suit no vector.
    with atomic_path(path) as draft, pq.ParquetWriter(draft, group.schema, **options) as writer:
        while group is not None:
            writer.write_table(group)
            group = next(groups, None)


def _row_groups(parts: list[Path], collection: Collection | PointStream) -> Iterator[pa.Table]:
    """Large runs of rows, because Parquet's index grows with their number and stays in memory."""
    keys = pa.table(key_columns(collection))
    waiting: list[pa.Table] = []
    row = 0
    for number, part in enumerate(parts, 1):
        vectors = np.load(part)
        named = {name: keys[name][row : row + len(vectors)] for name in keys.column_names}
        waiting.append(pa.table(named | _vector_columns(vectors)))
        row += len(vectors)
        if number == len(parts) or sum(table.nbytes for table in waiting) >= _BYTES_A_ROW_GROUP:
            yield pa.concat_tables(waiting)
            waiting = []


def _vector_columns(vectors: Floats) -> dict[str, Any]:
    if vectors.shape[1] > _MOST_COLUMNS:
        return {"vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])}
    return {f"v{index}": column for index, column in enumerate(vectors.T)}
