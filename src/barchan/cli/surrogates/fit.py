"""`barchan fit`."""

import math
import sys
import time
import warnings
from dataclasses import asdict, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import barchan as bc
from barchan.cli.options import Jobs, Json, Seed, check_writable, output_option, print_json, protect_inputs
from barchan.cli.periods import parse_periods
from barchan.cli.surrogates.common import parse_settings, print_rows
from barchan.runtime.display import distinct, percent
from barchan.runtime.errors import InputError, ValidationWarning

if TYPE_CHECKING:
    from barchan.io import Study
    from barchan.surrogate.base import FieldModel


class Method(StrEnum):
    """The surrogates, by their names on the command line."""

    auto = "auto"
    joint = "joint"
    network = "network"
    matched = "matched"
    pod = "pod"


def fit(
    source: Annotated[Path, typer.Argument(metavar="STUDY", help="A table of runs, or one time series.")],
    field: Annotated[
        list[str] | None, typer.Option(help="A field to fit; may be repeated. Needed if there are several.")
    ] = None,
    result: Annotated[
        list[str] | None, typer.Option(help="A column that is an output, such as Tmax; may be repeated.")
    ] = None,
    output: Annotated[
        Path | None, output_option("The model file.  [default: STUDY's name, .barchan]")
    ] = None,
    method: Annotated[
        Method,
        typer.Option(
            help="auto: the best by validation. joint: particles or POD, which answer in microseconds. "
            "matched: the published particle method."
        ),
    ] = Method.auto,
    bounds: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FIELD=]LOW:HIGH",
            help="Bounds to keep, such as alpha=0:1, 0: or none; may be repeated.  [default: guessed]",
        ),
    ] = None,
    conserve: Annotated[
        bool | None, typer.Option(help="Keep each field's integral.  [default: where the runs conserve it]")
    ] = None,
    snapshots: Annotated[
        bool, typer.Option(help="Save the training snapshots, for score's comparison with POD and W2 error.")
    ] = True,
    param: Annotated[
        list[str] | None, typer.Option(help="Take just this column as a parameter; may be repeated.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column to leave out; may be repeated.")] = None,
    mesh: Annotated[
        Path | None, typer.Option(help="The mesh or grid to fit on.  [default: one of the runs']")
    ] = None,
    part: Annotated[
        str | None, typer.Option(help="Fit on this boundary patch or block alone, such as wall.")
    ] = None,
    period: Annotated[
        list[str] | None,
        typer.Option(help="A periodic axis, as x=1; may be repeated.  [default: as the runs show]"),
    ] = None,
    point_data: Annotated[
        bool, typer.Option("--point-data", help="Fit on the mesh's points, not its cells.")
    ] = False,
    jobs: Jobs = -1,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fit a surrogate to simulation results.

    The table has a row for each snapshot: a column for each parameter, and a `file` column with paths
    relative to the table. With --result it may have no files.

    Example: barchan fit train.csv --field T -o puff.barchan
    """
    output = output or Path(f"{source.resolve().stem}.barchan")
    check_writable(output)
    domain = bc.io.read_domain(mesh, point_data, part) if mesh else None
    study = bc.io.read_study(
        source,
        field,
        results=result or (),
        parameters=param,
        ignore=ignore or (),
        domain=domain,
        part=part,
        point_data=point_data,
        n_jobs=jobs,
    )
    protect_inputs(output, [*study.files, mesh or source])
    if study.params.columns.empty:
        raise InputError(
            f"{source} has no parameter. List the runs in a table, with a column for each parameter and a "
            "'file' column."
        )
    if period:
        study = _with_period(study, period)
    if not as_json:
        _print_study(study)
    model = _estimator(method, study, bounds or [], conserve, seed).set_params(n_jobs=jobs)
    start = time.perf_counter()
    _fit(model, study)
    seconds = time.perf_counter() - start
    model.save(output, snapshots)
    if as_json:
        print_json(
            {
                "model": str(output),
                "snapshots": len(study.params),
                "seconds": seconds,
                "parameters": dict(zip(model.parameter_names_, model.parameter_ranges_, strict=True)),
                "fields": {summary.name: asdict(summary) for summary in model.summaries_},
                "results": {summary.name: asdict(summary) for summary in model.result_summaries_},
                "boundary_error": _boundary_errors(model),
            }
        )
    else:
        print(f"Fitted in {seconds:.1f} s, and saved to {output}.")
        _print_validation(model, method)
        _print_results(model)
        for shape, error in _boundary_errors(model).items():
            print(f"Shape: {shape}.")
            if not math.isnan(error):
                print(f"  Error of the boundary on held-out runs: {error:.2g} cells")


def _boundary_errors(model: "FieldModel") -> dict[str, float]:
    """For each way in which the shape changes, its error in cells."""
    moving = {model.shape_.describe(): model.shape_.error} if model.shape_ else {}
    return moving | {f"a solid where {name} is NaN": each.error for name, each in model.level_sets_.items()}


def _with_period(study: "Study", entries: list[str]) -> "Study":
    from barchan.geometry.layout import axis_names

    if not study.fields or getattr(study.domain, "snapshot_meshes", None):
        raise InputError("--period needs fields on a mesh that is the same in every run. Leave it out.")
    period = parse_periods(entries, axis_names(study.domain), study.domain.period)
    if period is None:
        raise InputError("--period gives no axis a length. Write it as in --period x=1, or leave it out.")
    return replace(study, domain=study.domain.with_period(period))


def _estimator(
    method: Method, study: "Study", bounds: list[str], conserve: bool | None, seed: int
) -> "FieldModel":
    if method in (Method.pod, Method.matched):
        if bounds or conserve is not None:
            raise InputError(f"--method {method} keeps no bounds or totals. Use another method.")
        return (
            bc.PODSurrogate(study.domain)
            if method == Method.pod
            else bc.MatchedSurrogate(study.domain, random_state=seed)
        )
    named = parse_settings([word for word in bounds if "=" in word], study.fields)
    common = {name: word for word in bounds if "=" not in word for name in study.fields}
    ends = {name: _ends(text) for name, text in (common | named).items()}
    kept = "auto" if conserve is None else conserve
    return bc.Surrogate(study.domain, method.value, bounds=ends, conserve=kept, random_state=seed)


def _ends(text: str) -> tuple[float | None, float | None] | None:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        if text.lower() == "none":
            return None
        raise InputError(f"Cannot read --bounds {text}. Write LOW:HIGH, LOW:, :HIGH or none.") from None
    return low, high


def _fit(model: "FieldModel", study: "Study") -> None:
    """The model counts snapshots from 0, but here they are known by their files."""
    try:
        with warnings.catch_warnings(action="ignore", category=ValidationWarning):
            model.fit(study.params.set_axis(study.labels), study.fields, study.results)
    except InputError as error:
        if error.argument in ("params", "fields") and error.row is not None and not error.file:
            rows = error.row if isinstance(error.row, tuple) else [error.row]
            error.file, error.row = " and ".join(study.labels[row] for row in rows), None
        raise
    for warning in (each for summary in model.summaries_ for each in summary.warnings()):
        place = "" if warning.row is None else f"{study.labels[warning.row]}: "
        warnings.warn(place + warning.reason, stacklevel=1)


def _print_study(study: "Study") -> None:
    domain, parts = study.domain, [", ".join(study.results)] * (not study.results.empty)
    if study.fields:
        size = " x ".join(f"{count:,}" for count in domain.shape)
        nodes = "cells" if getattr(domain.layout, "on_cells", False) else "points"
        parts.insert(0, f"{', '.join(study.fields)} on {size} {nodes} in {domain.ndim}-D")
    print(f"Read {len(study.params)} {'snapshots' if study.fields else 'runs'} of {', and '.join(parts)}.")
    print_rows(
        [
            (f"  {name}", " to ".join(distinct(low, high)) if low < high else f"always {low:g}")
            for name, low, high in zip(study.params, study.params.min(), study.params.max(), strict=True)
        ]
    )
    sys.stdout.flush()


def _print_validation(model: "FieldModel", method: Method) -> None:
    for summary in model.summaries_:
        print(f"{summary.name}: {summary.method}.")
        if math.isnan(summary.validation_error):
            print("  No validation error: holding runs out takes at least 3 of them.")
        else:
            beside = "" if method == Method.pod else f" (POD: {percent(summary.pod_error)})"
            print(f"  Validation error: {percent(summary.validation_error)} of its variation{beside}")
            if summary.advice:
                print(f"  {summary.advice}")


def _print_results(model: "FieldModel") -> None:
    for summary in model.result_summaries_:
        print(f"{summary.name}: {summary.method}.")
        if not math.isnan(summary.validation_error):
            print(f"  Validation error: {percent(summary.validation_error)} of its standard deviation")
