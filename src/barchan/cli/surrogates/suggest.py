"""`barchan suggest`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import barchan as bc
from barchan.cli.options import Json, Seed, output_option, protect_inputs
from barchan.cli.surrogates.common import load_surrogate, parse_numbers, parse_settings, print_table
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from pandas import Series


def suggest(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="[MODEL] [NAME=LOW:HIGH]...", help="A model, ranges of parameters, or both."),
    ],
    count: Annotated[int, typer.Option("-n", "--count", min=1, help="How many runs to suggest.")] = 8,
    output: Annotated[Path | None, output_option("The table to write.  [default: print it]")] = None,
    files: Annotated[
        str | None,
        typer.Option(
            help="The `file` column, with {} for each row's number.  [default: runs/{}.vtu, or alike]"
        ),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Suggest which simulations to run, as a study table.

    From a model, these are the runs that it would learn most from, within any ranges that you give and
    otherwise within its own. From ranges alone, they are a first design that fills the box, and
    depends on --seed.

    \b
    Examples:
      barchan suggest x0=0.005:0.055 diffusivity=6e-4:3e-3 -n 12 -o train.csv
      barchan suggest puff.barchan x0=0:0.06 -n 4 -o next.csv
    """  # noqa: D301
    if output and output.exists():
        protect_inputs(output, map(Path, sources))
        raise InputError(
            f"{output} exists, and may list runs that you have made. Remove it, or choose another."
        )
    has_model = "=" not in sources[0] or Path(sources[0]).is_file()
    model = load_surrogate(Path(sources[0])) if has_model else None
    settings = parse_settings(sources[has_model:], model.parameter_names_ if model else None)
    ranges: dict[str, Any] = {
        name: parse_numbers(name, text, (2,), "LOW:HIGH") for name, text in settings.items()
    }
    if model:
        runs, done = model.suggest(count, ranges), len(model.training_params_)
        ranges = dict(zip(model.parameter_names_, model.parameter_ranges_, strict=True)) | ranges
        suffix = bc.io.default_suffix(model.domain) if model.fields_ else ".vtu"
    else:
        runs, done, suffix = bc.surrogate.first_design(ranges, count, random_state=seed), 0, ".vtu"
    runs = runs.apply(lambda values: _rounded(values, *ranges[values.name]))
    pattern = files or f"runs/{{}}{suffix}"
    if model:
        runs = runs.assign(**dict.fromkeys(model.result_names_))
    if files or not model or model.fields_:
        runs["file"] = [pattern.replace("{}", f"{done + row:03d}") for row in range(1, len(runs) + 1)]
    if output:
        bc.io.write_table(output, runs)
    if as_json or not output:
        print_table(runs, as_json)
    else:
        step = "see that the 'file' column names the results" if "file" in runs else "fill in the results"
        print(f"Wrote {len(runs)} rows to {output}. Run them, and {step}.")


def _rounded(values: "Series", low: float, high: float) -> "Series":
    """Values short enough to type into a solver: five digits, or more if the range's ends share some."""
    digits = 5 + max(int(math.log10(max(-low, high) / (high - low))), 0) if low < high else 12
    return values.map(lambda value: float(f"{value:.{digits}g}"))
