"""`barchan export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import barchan as bc
from barchan.cli.options import Json, check_writable, output_option, print_json, protect_inputs
from barchan.cli.surrogates.common import Model, load_surrogate, naming_points
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

    from barchan.surrogate import FieldModel

_MOST_NAMED = 12


def export(
    model_file: Model,
    output: Annotated[Path, output_option("The file to write, ending in .onnx or .fmu.")],
    quantity: Annotated[
        list[str] | None, typer.Option(help='An output, such as "drag=force(p, wall).x"; may be repeated.')
    ] = None,
    at: Annotated[
        Path | None, typer.Option(help="A table of probes (columns x, y, z, and optionally name) to output.")
    ] = None,
    field: Annotated[
        list[str] | None, typer.Option(help="A whole field to output; may be repeated.  [default: all]")
    ] = None,
    fmi: Annotated[
        int | None,
        typer.Option(help="2, which has no whole fields, or 3.  [default: 2 if there are only scalars]"),
    ] = None,
    platform: Annotated[
        list[str] | None, typer.Option(help="linux, windows or macos; may be repeated.  [default: all]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX, or as an FMU that runs without Python.

    The inputs are the parameters, in your units. The outputs are the results, quantities and probes, and the
    whole fields. An FMU with any scalar output leaves the fields out unless you name them or ask for FMI 3.

    \b
    Examples:
      barchan export puff.barchan -o puff.onnx
      barchan export puff.barchan -o puff.fmu --quantity "peak=max(T)" --at probes.csv
    """  # noqa: D301
    protect_inputs(output, [model_file, at or model_file])
    check_writable(output)
    model = load_surrogate(model_file)
    options: dict[str, Any] = {
        "quantities": quantity or (),
        "fields": field,
        "fmi": fmi,
        "platforms": platform,
    }
    if at:
        with naming_points(table := bc.io.read_table(at)):
            outputs = model.export(output, probes=_probes(model, table), **options)
    else:
        outputs = model.export(output, **options)
    if as_json:
        print_json({"output": str(output), "inputs": model.parameter_names_, "outputs": outputs})
    else:
        more = f" and {len(outputs) - _MOST_NAMED:,} more" * (len(outputs) > _MOST_NAMED)
        named = ", ".join(outputs[:_MOST_NAMED])
        print(f"Wrote {output}, from {', '.join(model.parameter_names_)} to {named}{more}.")


def _probes(model: "FieldModel", table: "DataFrame") -> Any:
    from barchan.io.points import table_points
    from barchan.io.tables import find_column

    model.require_fields()
    points = table_points(table, model.domain)[0]
    column = find_column(table, "name", "probe", "sensor", "label")
    if column is None:
        return points
    for row in table.index[table[column].duplicated() | table[column].isna()]:
        raise InputError(
            "Each probe needs a name of its own.", file=table.attrs["source"], row=row, column=column
        )
    return dict(zip(map(str, table[column]), points, strict=True))
