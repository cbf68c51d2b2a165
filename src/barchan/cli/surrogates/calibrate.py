"""`barchan calibrate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import barchan as bc
from barchan.cli.options import Json, print_json
from barchan.cli.surrogates.common import (
    Model,
    constants,
    load_surrogate,
    naming_points,
    parse_numbers,
    parse_settings,
    print_rows,
)
from barchan.runtime.display import distinct
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

    from barchan.surrogate.base import FieldModel


def calibrate(
    model_file: Model,
    sensors: Annotated[
        Path, typer.Argument(metavar="SENSORS", help="A table with a row a sensor: x, y, z and its reading.")
    ],
    settings: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="The parameters that you know.")
    ] = None,
    field: Annotated[
        str | None, typer.Option(help="The field that was measured, if the table holds several.")
    ] = None,
    noise: Annotated[
        float | None, typer.Option(help="The readings' standard deviation.  [default: estimated]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find the parameters that explain sensor readings, and how sure they are.

    The readings' column has the field's name, or is called `value`. A column named after a parameter,
    such as `time`, gives its known value.

    Example: barchan calibrate puff.barchan sensors.csv time=0.02 --noise 0.001
    """
    from barchan.io.points import table_points
    from barchan.io.tables import numbers

    model, table = load_surrogate(model_file), bc.io.read_table(sensors)
    model.require_fields()
    points, used = table_points(table, model.domain)
    table = table.drop(columns=used)
    name, columns = _reading_columns(model, table, field)
    readings = numbers(table, columns)
    fixed = _known_parameters(model, table.drop(columns=columns), settings or [])
    with naming_points(table):
        result = model.calibrate(points, readings, noise=noise, field=name, fixed=fixed)
    found = zip(result.names, result.params, result.std, result.identified, result.on_edge, strict=True)
    estimates = {
        name: {
            "value": value,
            "std": std,
            "identified": identified,
            "fixed": name in fixed,
            "on_edge": on_edge,
        }
        for name, value, std, identified, on_edge in found
    }
    if as_json:
        print_json(
            {
                "parameters": estimates,
                "covariance": result.covariance,
                "noise": result.noise,
                "matches": result.matches,
            }
        )
        return
    source = "as given" if noise and math.isclose(noise, result.noise) else "estimated from the misfit"
    print(f"From {len(points)} readings, with noise {result.noise:.3g} ({source}):")
    print_rows([(f"  {name}", *_in_words(**estimate)) for name, estimate in estimates.items()])


def _reading_columns(
    model: "FieldModel", table: "DataFrame", field: str | None
) -> tuple[str | None, list[str]]:
    """The measured field's name, and the column of each of its components."""
    from barchan.io.points import component_columns
    from barchan.io.tables import match_name, table_error

    names = model.field_names_ or ["field"]
    groups = component_columns(list(table.columns), names)
    wanted = [name for name in names if not field or name == match_name(field, names)]
    if not wanted:
        raise InputError(f"The model has no field {field!r}. Its fields are {', '.join(names)}.")
    found = {name: column for name in wanted if (column := match_name(name, groups))}
    if len(wanted) == 1 and wanted[0] not in groups and (column := match_name("value", groups)):
        found = {wanted[0]: column}
    if not found:
        raise table_error(table, f"It has no readings. Call their column {' or '.join(map(repr, wanted))}.")
    if len(found) > 1:
        raise table_error(table, f"It holds {', '.join(found)}. Choose one with --field.")
    ((name, column),) = found.items()
    return (name if model.field_names_ else None), groups[column]


def _known_parameters(model: "FieldModel", table: "DataFrame", words: list[str]) -> dict[str, float]:
    from barchan.io.names import is_time
    from barchan.io.tables import find_column, numbers, table_error

    known = constants(model)
    for name in model.parameter_names_:
        clocks = filter(is_time, table.columns) if is_time(name) else ()
        if column := find_column(table, name, *clocks):
            values = numbers(table, [column])
            if values.min() < values.max():
                raise table_error(table, f"It has readings at several values of {name}. Keep those at one.")
            known[name] = values[0, 0]
    for name, text in parse_settings(words, model.parameter_names_).items():
        (known[name],) = parse_numbers(name, text, (1,), "VALUE")
    return known


def _in_words(value: float, std: float, identified: bool, fixed: bool, on_edge: bool) -> tuple[str, str, str]:
    if fixed:
        return f"{value:.15g}", "", "known"
    remark = (
        "at the edge of its range" if on_edge else "" if identified else "not determined by these readings"
    )
    return distinct(value, value + 100 * std)[0], f"+- {std:.2g}", remark
