"""`barchan predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import barchan as bc
from barchan.cli.options import Json, output_option, print_json, protect_inputs
from barchan.cli.surrogates.common import (
    Model,
    by_field,
    constants,
    load_surrogate,
    naming_points,
    parse_numbers,
    parse_settings,
    print_table,
    warning_once,
)
from barchan.runtime.errors import InputError, in_file
from barchan.runtime.progress import task

if TYPE_CHECKING:
    from pandas import DataFrame

    from barchan.geometry import Domain
    from barchan.surrogate.base import FieldModel

MOST_QUERIES = 1_000_000


def predict(
    model_file: Model,
    settings: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TABLE] [NAME=VALUE]...",
            help="A table with a row a query, or each parameter's value. NAME=FIRST:LAST:COUNT sweeps it.",
        ),
    ] = None,
    output: Annotated[
        Path | None, output_option("The file to write, such as T.vtu, T.pvd, T.nc, T.npz or T.csv.")
    ] = None,
    std: Annotated[
        bool, typer.Option("--std", help="Add error bars: each field's standard deviation, as NAME_std.")
    ] = False,
    at: Annotated[
        Path | None, typer.Option(help="A table of points (columns x, y, z): give the values there only.")
    ] = None,
    mesh: Annotated[
        Path | None, typer.Option(help="A mesh or grid to predict on.  [default: the model's, in its shape]")
    ] = None,
    quantity: Annotated[
        list[str] | None, typer.Option(help='A number to give, such as "max(T)"; may be repeated.')
    ] = None,
    as_json: Json = False,
) -> None:
    """Predict the fields at new parameters.

    They are written on the original mesh, moved to the predicted shape, or taken --at chosen points.
    Several queries make a series that ParaView plays, or a stack of arrays. Without --output, the result is
    printed: the values at the points, or else each field's least, mean and greatest value. Scalar results
    and each --quantity are columns of the table, or are printed if the fields are written.

    \b
    Examples:
      barchan predict puff.barchan x0=0.03 y0=0.01 diffusivity=1e-3 time=0.02 -o T.vtu
      barchan predict puff.barchan x0=0.03 y0=0.01 diffusivity=1e-3 time=0.005:0.025:50 -o T.pvd
      barchan predict puff.barchan queries.csv --at probes.csv -o readings.csv
      barchan predict puff.barchan queries.csv --quantity "max(T)" --quantity "integral(T)" --std
    """  # noqa: D301
    from barchan.io.writers.formats import TABLE_FORMATS

    model = load_surrogate(model_file)
    words = settings or []
    tables = [Path(word) for word in words if _is_table(word)]
    protect_inputs(output, [model_file, *tables, at or model_file, mesh or model_file])
    if at and mesh:
        raise InputError("Give either --at or --mesh, not both.")
    onto = _read_mesh(model, mesh) if mesh else None
    queries = _queries(model, tables, [word for word in words if not _is_table(word)], output)
    numbers_only = not model.fields_ or bool(
        quantity and (not output or output.suffix.lower() in TABLE_FORMATS)
    )
    with warning_once(model, queries):
        scalars, printed = _scalars(model, queries, quantity or [], std), False
        if output and not at and not numbers_only:
            written = _write_fields(model, queries, std, onto, output, bool(tables) or len(queries) > 1)
            printed = bool(quantity or model.result_names_)
        else:
            table = _values_at(model, scalars, std, at) if at else scalars
            if not at and not numbers_only:
                table = scalars.join(_statistics(model, queries, std, onto))
            if not output:
                print_table(table, as_json)
                return
            bc.io.write_table(written := output, table)
    if as_json:
        values = {"values": scalars.to_dict("records")} if printed else {}
        print_json({"output": str(written), "queries": len(queries)} | values)
        return
    if printed:
        print_table(scalars, as_json=False)
    print(f"Wrote {written}" + (f", with {len(queries):,} predictions." if len(queries) > 1 else "."))


def _scalars(model: "FieldModel", queries: "DataFrame", quantities: list[str], std: bool) -> "DataFrame":
    """The queries, with a column for each result and quantity."""
    texts = [*model.result_names_, *quantities]
    return queries.assign(**_named(model.quantity(texts, queries, std), std)) if texts else queries


def _is_table(word: str) -> bool:
    return Path(word).suffix[1:].isalpha()


def _queries(model: "FieldModel", tables: list[Path], words: list[str], output: Path | None) -> "DataFrame":
    """Every combination of the table's rows and the settings' values, with the parameters in order."""
    import numpy as np
    import pandas as pd

    from barchan.io.studies.columns import listed_files
    from barchan.io.tables import find_column, numbers

    if len(tables) > 1:
        raise InputError(f"Give one table of queries, not {len(tables)}.")
    settings = parse_settings(words, model.parameter_names_)
    queries = pd.DataFrame(index=[0])
    for path in tables:
        table = bc.io.read_table(path)
        protect_inputs(output, listed_files(table, path.parent))
        names = [name for name in model.parameter_names_ if name not in settings and find_column(table, name)]
        queries = pd.DataFrame(numbers(table, names), columns=names)
    for name, text in settings.items():
        values = parse_numbers(name, text, (1, 3), "VALUE, or FIRST:LAST:COUNT")
        first, last, count = values if len(values) == 3 else (values[0], values[0], 1)
        if count % 1 or not 1 <= count * len(queries) <= MOST_QUERIES:
            raise InputError(f"{name}={text} needs a whole count, for 1 to {MOST_QUERIES:,} queries in all.")
        queries = queries.merge(pd.DataFrame({name: np.linspace(first, last, int(count))}), how="cross")
    queries = queries.assign(
        **{name: value for name, value in constants(model).items() if name not in queries}
    )
    ranges = zip(model.parameter_names_, model.parameter_ranges_, strict=True)
    if missing := [f"{name} ({low:g} to {high:g})" for name, (low, high) in ranges if name not in queries]:
        raise InputError(f"No value for {', '.join(missing)}. Give name=value, or a table with that column.")
    return queries[model.parameter_names_]


def _named(result: Any, std: bool) -> dict[str, Any]:
    from barchan.io.names import with_error_bars

    return with_error_bars(*map(by_field, result)) if std else by_field(result)


def _read_mesh(model: "FieldModel", path: Path) -> "Domain":
    """A mesh's cells, or its points if that is where the model's values are."""
    from barchan.geometry.shaped_field import in_frame_of

    model.require_fields()
    layout = model.domain.layout
    on_points = getattr(layout, "on_cells", None) is False
    with in_file(path):
        return in_frame_of(model.domain, bc.io.read_domain(path, on_points, getattr(layout, "part", None)))


def _domains(model: "FieldModel", queries: "DataFrame", onto: "Domain | None") -> Iterator["Domain"]:
    """Where each query's values lie."""
    return (onto or model.domain_at(row) for row in queries.to_numpy())


def _frames(
    model: "FieldModel", queries: "DataFrame", std: bool, onto: "Domain | None"
) -> Iterator[dict[str, Any]]:
    """One prediction at a time, in single precision if that is what the solver wrote."""
    single = all(field.is_single_precision for field in model.fields_)
    with task("Predicting", len(queries)) as advance:
        for row in queries.to_numpy():
            found = model.predict_at(row, onto, std) if onto else model.predict(row, std)
            fields = {name: values for name, values in _named(found, std).items() if values.ndim}
            yield {name: values.astype("float32") if single else values for name, values in fields.items()}
            advance(1)


def _write_fields(
    model: "FieldModel", queries: "DataFrame", std: bool, onto: "Domain | None", output: Path, series: bool
) -> Path:
    from barchan.io.writers.meshes import VTK_SUFFIXES

    frames, domains = _frames(model, queries, std, onto), _domains(model, queries, onto)
    if series and (len(queries) > 1 or output.suffix.lower() not in (*VTK_SUFFIXES, ".vtm")):
        moving = domains if model.shape_ and not onto else None
        return bc.io.write_series(output, onto or model.domain, frames, queries, moving)
    bc.io.write_field(output, next(domains), *frames)
    return output


def _values_at(model: "FieldModel", queries: "DataFrame", std: bool, path: Path) -> "DataFrame":
    from barchan.io.points import table_points
    from barchan.io.writers.formats import value_table

    model.require_fields()
    table = bc.io.read_table(path)
    points, coordinates = table_points(table, model.domain)
    with naming_points(table):
        result = model.predict_at(queries[model.parameter_names_].to_numpy(), points, return_std=std)
    # The table's other columns, such as the probes' names, go along, unless the result would replace them.
    fields = _named(result, std)
    replaced = {*fields, *queries} - {*coordinates}
    return value_table(table.drop(columns=list(replaced), errors="ignore"), fields, queries)


def _statistics(model: "FieldModel", queries: "DataFrame", std: bool, onto: "Domain | None") -> "DataFrame":
    import numpy as np
    import pandas as pd

    from barchan.plot.fields import node_scalars

    rows = []
    for fields, domain in zip(
        _frames(model, queries, std, onto), _domains(model, queries, onto), strict=True
    ):
        row: dict[str, Any] = {}
        for name, field in fields.items():
            values = np.ma.masked_invalid(node_scalars(domain, field))
            mean = np.ma.average(values, weights=domain.volumes)
            label = name if field.size == values.size else f"|{name}|"
            row |= {f"{label} min": values.min(), f"{label} mean": mean, f"{label} max": values.max()}
        rows.append(row)
    return pd.DataFrame(rows)
