"""`barchan score`."""

import math
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import barchan as bc
from barchan.cli.options import Jobs, Json, check_writable, print_json, protect_inputs
from barchan.cli.surrogates.common import Model, by_field, constants, load_surrogate, print_rows, warning_once
from barchan.cli.surrogates.score_results import print_result_scores, reading_options, result_scores
from barchan.runtime.display import percent
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from barchan.io import Study
    from barchan.surrogate.base import FieldModel

_ERRORS = {
    "error": "Error, of the variation",
    "pod_error": "  of POD",
    "relative_l2": "Relative L2 error",
    "pod_relative_l2": "  of POD",
    "wasserstein": "W2 error",
}


def score(
    model_file: Model,
    source: Annotated[
        Path, typer.Argument(metavar="STUDY", help="A table of runs that the model has not seen.")
    ],
    report: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write a page with errors and pictures, as HTML.")
    ] = None,
    wasserstein: Annotated[bool, typer.Option(help="Measure the W2 error too.")] = True,
    field: Annotated[
        str | None, typer.Option(help="The field's name in the files, if the model does not know it.")
    ] = None,
    jobs: Jobs = -1,
    as_json: Json = False,
) -> None:
    """Measure a model's error on other runs, beside POD's.

    The first error is the volume-weighted L2 error over the field's variation about its mean, which an
    offset does not change. The second is relative to the field itself. The W2 error is the transport distance
    from the truth over the largest one between training snapshots. In JSON, all are fractions. Scalar
    results are scored too, if the table has their columns.

    Example: barchan score puff.barchan test.csv --report report.html
    """
    model = load_surrogate(model_file).set_params(n_jobs=jobs)
    if field and len(model.summaries_) > 1:
        raise InputError(
            f"--field is for models of one field; this one scores {', '.join(model.field_names_ or ())}."
        )
    study = _read_runs(model, source, field or model.field_names_, jobs)
    if report:
        protect_inputs(report, [model_file, *study.files])
        check_writable(report)
    with warning_once(model, study.params):
        is_pod = isinstance(model, bc.PODSurrogate)
        baseline: FieldModel | None = model
        scores = {}
        if model.fields_:
            if not is_pod:
                baseline = model.baseline() if model.has_snapshots_ else None
            scores = _scores(model, baseline, study, wasserstein and model.has_snapshots_)
        results = result_scores(model, study)
        if report:
            from barchan.plot.report import write_report

            title = f"{model_file.name} on {source.name}"
            write_report(
                report, model, study.params, study.fields, study.labels, title, baseline, study.results
            )
    if as_json:
        keys = (*_ERRORS, "coverage") if scores else ()
        means = {key: sum(own[key] for own in scores.values()) / len(scores) for key in keys}
        counts = {"snapshots": len(study.labels), "labels": study.labels}
        print_json({**means, **counts, "fields": scores, "results": results})
    else:
        _print_scores(scores, study.labels, compared=not is_pod)
        print_result_scores(results)
        if report:
            print(f"Wrote {report}.")


def _read_runs(model: "FieldModel", source: Path, fields: Any, jobs: int) -> "Study":
    # A grid that only stands in for meshes of many shapes is no place to compare with them.
    stands_in = bool(model.level_sets_) and model.domain.layout is None
    study = bc.io.read_study(
        source,
        fields,
        parameters=model.parameter_names_,
        defaults=constants(model),
        domain=None if stands_in else model.domain,
        n_jobs=jobs,
        **reading_options(model, source),
    )
    if stands_in and isinstance(study.domain, bc.Mesh) and study.domain.shape != model.domain.shape:
        meshes: Any = study.domains
        study.fields = {name: bc.ShapedField(values, meshes) for name, values in study.fields.items()}
    for name in study.params.columns.difference(model.parameter_names_):
        raise InputError(
            f"The files of {source} have several values of {name}, which is not a parameter of the model. "
            "List files of one step each."
        )
    trained = set(map(tuple, model.training_params_))
    if seen := sum(tuple(row) in trained for row in study.params.to_numpy()):
        warnings.warn(
            f"The model was fitted to {seen} of these {len(study.params)} snapshots, so they flatter it.",
            stacklevel=1,
        )
    return study


def _scores(
    model: "FieldModel", baseline: "FieldModel | None", study: "Study", wasserstein: bool
) -> dict[str, Any]:
    import pandas as pd

    runs = study.params.to_numpy(), study.fields
    asked = {"error": (model, "variation"), "pod_error": (baseline, "variation")}
    asked |= {"relative_l2": (model, "l2"), "pod_relative_l2": (baseline, "l2")}
    asked |= {"wasserstein": (model if wasserstein else None, "wasserstein")}
    errors = {key: by_field(who.errors(*runs, metric)) if who else {} for key, (who, metric) in asked.items()}
    has_error_bars = all(field.error_bars for field in model.fields_)
    coverage = by_field(model.coverage(*runs)) if has_error_bars else {}
    scores = {}
    for name in errors["error"]:
        # A snapshot without mass has no W2 error, and pandas leaves its NaN out.
        each = pd.DataFrame({key: found.get(name) for key, found in errors.items()}, dtype=float)
        scores[name] = {
            **each.mean(),
            "coverage": coverage.get(name, float("nan")),
            "worst": dict(each.max()),
            "per_snapshot": each.to_dict("list"),
        }
    return scores


def _print_scores(scores: dict[str, Any], labels: list[str], compared: bool) -> None:
    for name, own in scores.items():
        rows = [(f"{name}, {len(labels)} snapshots", "mean", "worst")]
        for key, title in _ERRORS.items():
            if (compared or not key.startswith("pod")) and not math.isnan(own[key]):
                rows.append((f"  {title}", percent(own[key]), percent(own["worst"][key])))
        print_rows(rows)
        worst = own["per_snapshot"]["error"].index(own["worst"]["error"])
        print(f"  The worst snapshot is {labels[worst]}.")
        if not math.isnan(own["coverage"]):
            print(
                f"  The 90% error bars hold {percent(own['coverage'])} of the true values near the feature."
            )
