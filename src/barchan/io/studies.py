"""Reading a study: the parameters of each snapshot, and its fields on one domain."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from barchan.geometry import Domain
from barchan.io.columns import FILE_COLUMNS, study_files, study_parameters
from barchan.io.files import can_read_in_threads, read_snapshots, reading
from barchan.io.labelled import read_xarray
from barchan.io.points import coordinate_columns
from barchan.io.resample import Target, pixel_domain
from barchan.io.snapshots import TIME, Request, Snapshot, is_time
from barchan.io.tables import TABLE_SUFFIXES, find_column, match_name, read_table
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import parallel_map

# Each reader holds a whole mesh, and the disk is the limit beyond a few.
_MOST_READERS = 4


@dataclass(eq=False, repr=False)
class Study:
    """P snapshots on one domain, ready for `Surrogate(study.domain).fit(study.params, study.fields)`.

    Attributes
    ----------
    domain : Grid or Mesh
    params : DataFrame of P rows
    fields : dict of arrays of shape (P, *domain.shape[, components])
    labels : list of str
        Where each snapshot came from.
    files : list of Path
        The files that were read.
    """

    domain: Domain
    params: pd.DataFrame
    fields: dict[str, Floats]
    labels: list[str]
    files: list[Path]

    def __repr__(self) -> str:
        names = ", ".join(self.params.columns) or "no parameter"
        fields = ", ".join(self.fields)
        return f"<Study of {len(self.params)} snapshots of {fields} over {names} on {self.domain}>"


def read_study(
    source: Any,
    fields: str | Sequence[str] | None = None,
    *,
    parameters: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    defaults: Mapping[str, float] | None = None,
    domain: Domain | None = None,
    point_data: bool = False,
    space: Sequence[str] | None = None,
    n_jobs: int | None = -1,
) -> Study:
    """Read the snapshots that a table lists, or those in one file or xarray object.

    Parameters
    ----------
    source : path, xarray.Dataset or xarray.DataArray
        A table has a column for each parameter and a `file` column, relative to the table. A file with
        a time series gives a snapshot a step, or the step that the table's `time` column names.
    fields : str or list of str, optional
        Which to read. Needed if the files hold several.
    parameters, ignore : list of str, optional
        The columns that are parameters, or some that are not. By default run ids and remarks are left out.
    defaults : dict, optional
        Values for those of `parameters` that neither the table nor the files state.
    domain : Grid or Mesh, optional
        Where to put the fields, by default on the first file's mesh. Other meshes are resampled onto it,
        with a warning, and arrays without coordinates must have its shape.
    point_data : bool
        Use a mesh's points. By default a field that is also on the cells is read there.
    space : list of str, optional
        An xarray object's spatial dimensions, if their names and attributes do not tell.
    n_jobs : int
        How many files to read at once; -1 for one a core.

    Examples
    --------
    >>> study = bc.io.read_study("train.csv", "T")  # doctest: +SKIP
    >>> model = bc.Surrogate(study.domain).fit(study.params, study.fields)  # doctest: +SKIP
    """
    names = [fields] if isinstance(fields, str) else None if fields is None else list(dict.fromkeys(fields))
    on_cells = False if point_data else getattr(domain and domain.layout, "on_cells", None)
    reader = _Reader(
        Request(names or None, None, on_cells, domain), None if domain is None else Target(domain)
    )
    files: list[Path] = []
    if hasattr(source, "dims"):
        with _naming("The xarray object"):
            rows = [_Row({}, "snapshot", reader.conformed(read_xarray(source, reader.request, space)))]
    elif (table := _study_table(Path(source), names)) is not None:
        files = study_files(table, Path(source).parent)
        # The files themselves may supply a parameter that the table lacks.
        listed = parameters and [name for name in parameters if find_column(table, name)]
        rows = reader.rows(study_parameters(table, listed, ignore), files, n_jobs, source)
        files = [Path(source), *dict.fromkeys(files)]
    else:
        files = [_existing(source)]
        rows = reader.rows(pd.DataFrame(index=[0]), files, n_jobs, None)
    assert reader.target is not None
    params, labels = _parameters(
        rows, parameters, ignore, defaults or {}, str(files[0]) if files else "The xarray object"
    )
    stacks = _stacked([snapshot for row in rows for snapshot in row.snapshots], labels)
    for notice in reader.target.notices(
        len(labels), "the first file's mesh" if domain is None else "the model's mesh"
    ):
        warnings.warn(notice, stacklevel=2)
    return Study(reader.target.domain, params, stacks, labels, files)


def read_domain(path: str | os.PathLike[str], point_data: bool = False) -> Domain:
    """The cells, or the points, of a mesh file; or the grid or points that an array file's coordinates give.

    Examples
    --------
    >>> study = bc.io.read_study("train.csv", domain=bc.io.read_domain("mesh.vtu"))  # doctest: +SKIP
    """
    file = _existing(path)
    with reading([file]), _naming(file):
        domain = next(read_snapshots(file, Request([], on_cells=not point_data))).domain
        if domain is None:
            raise InputError("It holds no coordinates. Save them as x, y and z, or as points and volumes.")
    return domain


def _study_table(path: Path, fields: Sequence[str] | None) -> pd.DataFrame | None:
    """The table at `path`, unless that is a file of fields, as a table of values at points also is."""
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".xls", ".ods"):
        return None
    table = read_table(path)
    holds_fields = fields and all(find_column(table, name, f"{name}:0", f"{name}_0") for name in fields)
    return (
        None
        if holds_fields and coordinate_columns(table) and not find_column(table, *FILE_COLUMNS)
        else table
    )


def _existing(path: str | os.PathLike[str]) -> Path:
    if not Path(path).exists():
        raise InputError(f"There is no file {path}. Check the path.")
    return Path(path)


@contextmanager
def _naming(source: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = str(error)
        if message.startswith(str(source)):
            raise
        if message.startswith("It "):
            raise InputError(f"{source}{message[2:]}") from error
        raise InputError(f"{source}: {message}") from error


@dataclass
class _Row:
    """A row of the table, and the snapshots that it stands for."""

    params: dict[str, float]
    label: str
    snapshots: list[Snapshot]


@dataclass
class _Reader:
    """Reads files onto one domain. The first snapshot settles what the caller left open."""

    request: Request
    target: Target | None

    def conformed(self, snapshots: Iterable[Snapshot]) -> list[Snapshot]:
        kept = []
        for snapshot in snapshots:
            if self.target is None:
                values = min(snapshot.fields.values(), key=np.ndim)
                domain = snapshot.domain or pixel_domain(values)
                self.target = Target(domain, np.isnan(values).reshape(len(domain.volumes), -1).all(axis=1))
            domain = self.target.domain
            on_cells = getattr(domain.layout, "on_cells", self.request.on_cells)
            self.request = Request(self.request.fields or list(snapshot.fields), None, on_cells, domain)
            kept.append(Snapshot(snapshot.params, None, self.target.fields_of(snapshot)))
        return kept

    def rows(self, params: pd.DataFrame, files: list[Path], n_jobs: int | None, table: Any) -> list[_Row]:
        """Read each file once, however many rows name it."""
        from joblib import effective_n_jobs, parallel_config

        clock = next(filter(is_time, params.columns), None)
        positions: dict[Path, list[int]] = {}
        for position, file in enumerate(files):
            positions.setdefault(file, []).append(position)

        def read(file: Path) -> list[_Row]:
            own = params.iloc[positions[file]]
            times = None if clock is None else own[clock].tolist()
            with _naming(file):
                found = self.conformed(read_snapshots(file, replace(self.request, times=times)))
                if len(own) > 1 and times is None:
                    found = [replace(snapshot) for _ in range(len(own)) for snapshot in found]
            each = len(found) // len(own)
            name = os.path.relpath(file, Path(table).parent) if table else str(file)
            return [
                _Row(
                    own.loc[row].to_dict(),
                    f"{name} (row {row})" if table else name,
                    found[start : start + each],
                )
                for row, start in zip(own.index, range(0, len(found), each), strict=True)
            ]

        first, *rest = positions
        threads = min(effective_n_jobs(n_jobs), _MOST_READERS) if can_read_in_threads(rest) else 1
        with reading(positions), parallel_config(backend="threading"):
            groups = [read(first), *parallel_map(read, rest, threads, "Reading files")]
        order = np.argsort(np.concatenate(list(positions.values())))
        rows = [row for group in groups for row in group]
        return [rows[index] for index in order]


def _parameters(
    rows: list[_Row],
    wanted: Sequence[str] | None,
    ignore: Sequence[str],
    defaults: Mapping[str, float],
    source: str,
) -> tuple[pd.DataFrame, list[str]]:
    """A row and a label for each snapshot. What a file states counts if it varies there or is wanted."""
    listed = list(rows[0].params)
    stated = dict.fromkeys(name for row in rows for snapshot in row.snapshots for name in snapshot.params)
    series = [
        name for name in stated if any(len({s.params.get(name) for s in row.snapshots}) > 1 for row in rows)
    ]
    wanted = listed if wanted is None else list(wanted)
    settled = [TIME if is_time(name) else name for name in (*wanted, *ignore)]
    wanted += [name for name in series if not match_name(name, settled)]
    records, labels = [], []
    for row in rows:
        for snapshot in row.snapshots:
            known = {**defaults, **snapshot.params, **row.params}
            sources = [match_name(name, known) or (TIME if is_time(name) else name) for name in wanted]
            lacking = [name for name, own in zip(wanted, sources, strict=True) if own not in known]
            if lacking:
                raise InputError(
                    f"{source} has no column {lacking[0]!r}, nor does {row.label} state it. Add one."
                )
            records.append([known[own] for own in sources])
            steps = "".join(
                f", {name} {snapshot.params[name]:g}" for name in series if name in snapshot.params
            )
            labels.append(row.label + steps)
    return pd.DataFrame(records, columns=list(wanted), index=range(len(records)), dtype=float), labels


def _stacked(snapshots: list[Snapshot], labels: list[str]) -> dict[str, Floats]:
    """One array a field. Each snapshot is let go as it is copied, so that none is held twice."""
    stacks = {}
    for name in list(snapshots[0].fields):
        first = snapshots[0].fields[name]
        dtype = np.result_type(*{snapshot.fields.get(name, first).dtype for snapshot in snapshots})
        stacks[name] = stack = np.empty((len(snapshots), *first.shape), dtype)
        for row, (snapshot, label) in enumerate(zip(snapshots, labels, strict=True)):
            values = snapshot.fields.get(name)
            if values is None or values.shape != first.shape:
                raise InputError(f"{label} has no {name!r} with the same components as in {labels[0]}.")
            stack[row] = values
            snapshot.fields = {key: item for key, item in snapshot.fields.items() if key != name}
        _check_finite(stack, name, labels)
    return stacks


def _check_finite(stack: Floats, name: str, labels: list[str]) -> None:
    hole = np.ones(stack.shape[1:], dtype=bool)
    for values in stack:
        hole &= np.isnan(values)
    if hole.all():
        raise InputError(
            f"{name!r} is NaN everywhere, in {labels[0]} and any other snapshot. Check the runs."
        )
    for values, label in zip(stack, labels, strict=True):
        bad = ~(np.isfinite(values) | hole)
        if bad.any():
            found = "infinite" if np.isinf(values).any() else "NaN, where other snapshots are not,"
            raise InputError(
                f"{label}: {name!r} is {found} at {bad.sum():,} of {bad.size:,} values. "
                "The run may have diverged: repair it, or remove its row."
            )
