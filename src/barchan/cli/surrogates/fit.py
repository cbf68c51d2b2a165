"""`barchan fit`."""

import math
import sys
import time
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import barchan as bc
from barchan.cli.options import Jobs, Json, Seed, check_writable, output_option, print_json, protect_inputs
from barchan.cli.surrogates.common import print_rows
from barchan.runtime.display import percent
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from barchan.io import Study
    from barchan.surrogate.base import FieldModel


class Method(StrEnum):
    """The surrogates, by their names on the command line."""

    joint = "joint"
    matched = "matched"
    pod = "pod"


_ESTIMATORS = {Method.joint: "Surrogate", Method.matched: "MatchedSurrogate", Method.pod: "PODSurrogate"}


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
        Method, typer.Option(help="Particles fitted jointly, the published particle method, or POD.")
    ] = Method.joint,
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
    if not as_json:
        _print_study(study)
    model = getattr(bc, _ESTIMATORS[method])(study.domain, n_jobs=jobs)
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    start = time.perf_counter()
    _fit(model, study)
    seconds = time.perf_counter() - start
    model.save(output)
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


def _fit(model: "FieldModel", study: "Study") -> None:
    try:
        model.fit(study.params, study.fields, study.results)
    except InputError as error:
        # The model counts snapshots from 0, but here they are known by their files.
        if error.argument == "params" and isinstance(error.row, tuple):
            error.file, error.row = " and ".join(study.labels[index] for index in error.row), None
        raise


def _print_study(study: "Study") -> None:
    domain, parts = study.domain, [", ".join(study.results)] * (not study.results.empty)
    if study.fields:
        size = " x ".join(f"{count:,}" for count in domain.shape)
        nodes = "cells" if getattr(domain.layout, "on_cells", False) else "points"
        parts.insert(0, f"{', '.join(study.fields)} on {size} {nodes} in {domain.ndim}-D")
    print(f"Read {len(study.params)} {'snapshots' if study.fields else 'runs'} of {', and '.join(parts)}.")
    print_rows(
        [
            (f"  {name}", f"{low:g} to {high:g}" if low < high else f"always {low:g}")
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
            print(f"  Validation error on held-out runs: {percent(summary.validation_error)}{beside}")


def _print_results(model: "FieldModel") -> None:
    for summary in model.result_summaries_:
        print(f"{summary.name}: {summary.method}.")
        if not math.isnan(summary.validation_error):
            print(f"  Validation error: {percent(summary.validation_error)} of its standard deviation")
