"""Reading a study: the parameters of each snapshot, and its fields on one domain."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from barchan.geometry import Domain
from barchan.io.points import coordinate_columns
from barchan.io.readers.cells import ThicknessError
from barchan.io.readers.formats import read_snapshots, reading
from barchan.io.readers.labelled import read_xarray
from barchan.io.readers.snapshots import Request
from barchan.io.readers.tecplot import is_tecplot
from barchan.io.studies.columns import FILE_COLUMNS, study_files, study_parameters
from barchan.io.studies.resample import Target
from barchan.io.studies.rows import Reader, Row
from barchan.io.studies.shapes import settle_shapes
from barchan.io.studies.stacking import stacked_fields, stacked_parameters
from barchan.io.tables import TABLE_SUFFIXES, find_column, numbers, read_table, require_column
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError, in_file

if TYPE_CHECKING:
    import xarray


@dataclass(eq=False, repr=False)
class Study:
    """P snapshots on one domain, ready for `Surrogate(study.domain).fit(study.params, study.fields)`.

    Attributes
    ----------
    domain : Grid or Mesh
        If the shape changes, the mesh of the most central run.
    params : DataFrame of P rows
    fields : dict of arrays of shape (P, *domain.shape[, components])
        If the shape changes, each is a `ShapedField`, whose snapshots lie on their own meshes.
    labels : list of str
        Where each snapshot came from.
    files : list of Path
        The files that were read.
    results : DataFrame of P rows
        The scalar results that were asked for. If the study has only these, `domain` is None.
    """

    domain: Domain
    params: pd.DataFrame
    fields: dict[str, Floats]
    labels: list[str]
    files: list[Path]
    results: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def domains(self) -> list[Domain]:
        """The domain that each snapshot's values lie on."""
        return list(getattr(self.domain, "snapshot_meshes", ()) or [self.domain] * len(self.params))

    def __repr__(self) -> str:
        names = ", ".join(self.params.columns) or "no parameter"
        outputs, place = ", ".join([*self.fields, *self.results]), f" on {self.domain}" * bool(self.fields)
        return f"<Study of {len(self.params)} snapshots of {outputs} over {names}{place}>"


def read_study(
    source: "str | os.PathLike[str] | pd.DataFrame | xarray.Dataset | xarray.DataArray",
    fields: str | Sequence[str] | None = None,
    *,
    results: str | Sequence[str] = (),
    parameters: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    defaults: Mapping[str, float] | None = None,
    domain: Domain | None = None,
    part: str | None = None,
    point_data: bool = False,
    space: Sequence[str] | None = None,
    n_jobs: int | None = -1,
) -> Study:
    """Read the snapshots that a table lists, or those in one file or xarray object.

    Parameters
    ----------
    source : path, DataFrame, xarray.Dataset or xarray.DataArray
        A table has a column for each parameter and a `file` column, relative to the table or, for a
        DataFrame, to the working folder. A file with a time series gives a snapshot a step, or the step
        that the table's `time` column names.
    fields : str or list of str, optional
        Which to read. Needed if the files hold several.
    results : str or list of str, optional
        The table's columns that are outputs of the runs, rather than parameters. With these, the table
        needs no `file` column, or may have it ignored.
    parameters, ignore : list of str, optional
        The columns that are parameters, or some that are not. By default run ids and remarks are left out.
    defaults : dict, optional
        Values for those of `parameters` that neither the table nor the files state.
    domain : Grid or Mesh, optional
        Where to put the fields, by default on the first file's mesh. Other meshes of the same shape are
        resampled onto it, with a warning, and arrays without coordinates must have its shape. Meshes of
        other shapes keep their values, and `domain` is the mesh that a model morphs onto them.
    part : str, optional
        A boundary patch or a block to read alone, such as "wall".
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
    outputs = pd.DataFrame()
    if results:
        table, outputs = _result_columns(
            source, [results] if isinstance(results, str) else results, parameters
        )
        ignore, listing = [*ignore, *outputs], find_column(table, *FILE_COLUMNS)
        if not names and listing in (None, *(find_column(table, name) for name in ignore)):
            return _without_files(source, table, outputs, parameters, ignore, defaults or {})
    on_cells = False if point_data else getattr(domain and domain.layout, "on_cells", None)
    part = part or getattr(domain and domain.layout, "part", None)
    request = Request(names or None, None, on_cells, domain, part=part)
    try:
        reader, rows, files = _read_rows(source, request, parameters, ignore, space, n_jobs)
    except ThicknessError:
        request = replace(request, keep_thickness=True)
        reader, rows, files = _read_rows(source, request, parameters, ignore, space, n_jobs)
    assert reader.target is not None
    origin = str(source) if isinstance(source, str | os.PathLike) else f"The {type(source).__name__}"
    params, labels = stacked_parameters(rows, parameters, ignore, defaults or {}, origin)
    snapshots = [snapshot for row in rows for snapshot in row.snapshots]
    common = settle_shapes(snapshots, labels, reader.target, chosen=domain is not None)
    stacks = stacked_fields(snapshots, labels, getattr(common, "snapshot_meshes", ()))
    if part and getattr(common.layout, "part", None) is None:
        raise InputError(f"{origin} has no part {part!r}, since its files hold no cells of a mesh.")
    whose = "the first file's mesh" if domain is None else "the model's mesh"
    for notice in reader.target.notices(len(labels), whose):
        warnings.warn(notice, stacklevel=2)
    if results:
        outputs = outputs.iloc[np.repeat(range(len(rows)), [len(row.snapshots) for row in rows])]
    return Study(common, params, stacks, labels, files, outputs.reset_index(drop=True))


def _result_columns(
    source: object, names: Sequence[str], parameters: Sequence[str] | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of runs, and the columns of it that hold results."""
    if hasattr(source, "dims") or (table := _table(source)) is None:
        raise InputError("Results are columns of a table of runs. List the runs in one, such as a CSV file.")
    columns = {name: require_column(table, name) for name in names}
    for name in parameters or ():
        if find_column(table, name) in columns.values():
            raise InputError(f"{name} is given as a parameter and as a result. Keep one.")
    return table, pd.DataFrame(numbers(table, list(columns)), columns=list(columns))


def _without_files(
    source: object,
    table: pd.DataFrame,
    results: pd.DataFrame,
    parameters: Sequence[str] | None,
    ignore: Sequence[str],
    defaults: Mapping[str, float],
) -> Study:
    lacking = {name: value for name, value in defaults.items() if not find_column(table, name)}
    params = study_parameters(table.assign(**lacking), parameters, ignore).reset_index(drop=True)
    files = [Path(source)] if isinstance(source, str | os.PathLike) else []
    return Study(cast(Domain, None), params, {}, [f"row {row}" for row in table.index], files, results)


def _read_rows(
    source: object,
    request: Request,
    parameters: Sequence[str] | None,
    ignore: Sequence[str],
    space: Sequence[str] | None,
    n_jobs: int | None,
) -> tuple[Reader, list[Row], list[Path]]:
    """The reader, which has settled on a domain, the rows that it read, and all the study's files."""
    reader = Reader(request, None if request.domain is None else Target(request.domain))
    if hasattr(source, "dims"):
        return reader, [Row({}, "snapshot", reader.conformed(read_xarray(source, request, space)))], []
    table = _study_table(source, request.fields)
    if table is None:
        files = [_existing(str(source))]
        return reader, reader.rows(pd.DataFrame(index=[0]), files, n_jobs, None), files
    own = [Path(source)] if isinstance(source, str | os.PathLike) else []
    folder = own[0].parent if own else Path()
    files = study_files(table, folder)
    # The files themselves may supply a parameter that the table lacks.
    listed = parameters and [name for name in parameters if find_column(table, name)]
    rows = reader.rows(study_parameters(table, listed, ignore), files, n_jobs, folder)
    return reader, rows, [*own, *dict.fromkeys(files)]


def read_domain(path: str | os.PathLike[str], point_data: bool = False, part: str | None = None) -> Domain:
    """The cells, or the points, of a mesh file; or the grid or points that an array file's coordinates give.

    `part` names a boundary patch or a block to read alone.

    Examples
    --------
    >>> study = bc.io.read_study("train.csv", domain=bc.io.read_domain("mesh.vtu"))  # doctest: +SKIP
    """
    file = _existing(path)
    with reading([file]), in_file(file):
        domain = next(read_snapshots(file, Request([], on_cells=not point_data, part=part))).domain
        if domain is None:
            raise InputError("It holds no coordinates. Save them as x, y and z, or as points and volumes.")
    return domain


def _table(source: object) -> pd.DataFrame | None:
    """The source as a table, unless it is a file of another kind."""
    if isinstance(source, pd.DataFrame):
        return source.reset_index(drop=not any(source.index.names)).rename(columns=str)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A study is a path, a DataFrame or an xarray object, not a {type(source).__name__}."
        )
    if Path(source).suffix.lower() not in (*TABLE_SUFFIXES, ".xls", ".ods") or is_tecplot(Path(source)):
        return None
    return read_table(source)


def _study_table(source: object, fields: Sequence[str] | None) -> pd.DataFrame | None:
    """The table of runs, unless the source is a file of fields, as a table of values at points also is."""
    table = _table(source)
    if table is None or isinstance(source, pd.DataFrame):
        return table
    named = [any(column.lower().startswith(name.lower()) for column in table) for name in fields or ()]
    holds_fields = all(named) if fields else all(kind.kind in "iuf" for kind in table.dtypes)
    at_points = holds_fields and coordinate_columns(table) and not find_column(table, *FILE_COLUMNS)
    return None if at_points else table


def _existing(path: str | os.PathLike[str]) -> Path:
    if not Path(path).exists():
        raise InputError("There is no file of this name. Check the path.", file=path)
    return Path(path)
