"""The part of `barchan score` that concerns scalar results."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import barchan as bc
from barchan.runtime.display import percent

if TYPE_CHECKING:
    from barchan.io import Study
    from barchan.surrogate import FieldModel


def reading_options(model: "FieldModel", source: Path) -> dict[str, Any]:
    """What `read_study` needs to read the model's results: beside fields, only those that the table has."""
    from barchan.io.studies.columns import FILE_COLUMNS
    from barchan.io.tables import TABLE_SUFFIXES, find_column

    names = model.result_names_
    if not names or (model.fields_ and source.suffix.lower() not in TABLE_SUFFIXES):
        return {}
    table = bc.io.read_table(source)
    if model.fields_:
        return {"results": [name for name in names if find_column(table, name)]}
    return {"results": names, "ignore": list(filter(None, [find_column(table, *FILE_COLUMNS)]))}


def result_scores(model: "FieldModel", study: "Study") -> dict[str, dict[str, float]]:
    """For each result: its root mean square and greatest errors, and the share of runs in its 90% band."""
    from barchan.surrogate.conformal import NORMAL_90

    if study.results.empty:
        return {}
    quantities, rows = model.prepared_quantities(list(study.results)), study.params.to_numpy()
    misses = abs(study.results - quantities(rows))
    covered = (misses <= NORMAL_90 * quantities.std_if_known(rows)).mean()
    return {
        name: {
            "rms_error": math.sqrt((misses[name] ** 2).mean()),
            "worst_error": misses[name].max(),
            "spread": study.results[name].std(ddof=0),
            "coverage": covered[name] if model.has_error_bars_ else math.nan,
        }
        for name in study.results
    }


def print_result_scores(scores: dict[str, dict[str, float]]) -> None:
    for name, own in scores.items():
        print(
            f"{name}: an error of {own['rms_error']:.3g} (root mean square), and at worst "
            f"{own['worst_error']:.3g}, on runs whose standard deviation is {own['spread']:.3g}."
        )
        if not math.isnan(own["coverage"]):
            print(f"  The 90% error bars hold {percent(own['coverage'])} of the true values.")
