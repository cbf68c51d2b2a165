"""One self-contained page that shows how well a surrogate does on snapshots that it has not seen."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from barchan.plot import report_figures as figures
from barchan.runtime.arrays import Floats
from barchan.runtime.atomic import atomic_path
from barchan.runtime.display import image, percent, table
from barchan.runtime.errors import ExtrapolationWarning, InputError
from barchan.surrogate.base import FieldModel
from barchan.surrogate.fitted import Summary
from barchan.surrogate.snapshots import named_fields

_LEVELS = (0.2, 0.5, 0.7, 0.9, 0.99)

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<h1>{title}</h1>
<p>{about}</p>
{sections}
</body>
</html>
"""


def write_report(
    path: str | os.PathLike[str],
    model: FieldModel,
    params: Any,
    fields: Any,
    labels: Sequence[str] | None = None,
    title: str = "Score report",
    baseline: FieldModel | None = None,
) -> None:
    """Write a page of errors beside POD's, the typical and the worst case, and the error bars' coverage.

    Parameters
    ----------
    path : str or path
        The HTML file, which needs no other.
    model : a fitted surrogate
    params, fields
        M snapshots that the model was not fitted to, as for its `errors`.
    labels : list of M str, optional
        What to call the snapshots, such as their file names.
    title : str
    baseline : PODSurrogate, optional
        `model.baseline()`, if you have it already.

    Examples
    --------
    >>> from barchan.plot.report import write_report
    >>> write_report("heat.html", model, test_params, test_fields)  # doctest: +SKIP
    """
    ours = named_fields(model.errors(params, fields))
    rows = np.atleast_2d(model.parameter_space_.rows(params))
    if labels is not None and len(labels) != len(rows):
        raise InputError(f"Give one label for each of the {len(rows)} snapshots, not {len(labels)}.")
    names = [
        f"{index + 1}" if labels is None else f"{index + 1}: {labels[index]}" for index in range(len(rows))
    ]
    given = named_fields(fields)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ExtrapolationWarning)  # Once is enough.
        pod = named_fields((baseline or model.baseline()).errors(rows, fields))
        has_bars = all(field.error_bars for field in model.fields_)
        coverages = [named_fields(model.coverage(rows, fields, level)) for level in _LEVELS if has_bars]
        sections = []
        for summary in model.summaries_:
            name = summary.name
            truths = given.get(name, next(iter(given.values())))
            covered = np.array([coverage[name] for coverage in coverages])
            sections.append(
                _Section(model, summary, rows, names, truths, ours[name], pod[name], covered).html()
            )
    about = (
        f"{type(model).__name__} fitted to {len(model.training_params_):,} snapshots on "
        f"{len(model.domain.volumes):,} nodes, and tested on {len(rows):,}."
    )
    style = Path(__file__).with_name("report.css").read_text("utf-8")
    page = _PAGE.format(title=escape(title), style=style, about=about, sections="\n".join(sections))
    with atomic_path(path) as draft:
        draft.write_text(page, "utf-8")


@dataclass
class _Section:
    """One field's part of the page."""

    model: FieldModel
    summary: Summary
    rows: Floats
    names: list[str]
    truths: Any
    errors: Floats
    pod_errors: Floats
    covered: Floats

    def html(self) -> str:
        order = np.argsort(self.errors)
        wins = int(np.sum(self.errors < self.pod_errors))
        parts = [
            f"<h2>{escape(self.summary.name or 'Field')}</h2><p>{escape(self.summary.method)}</p>",
            self._headline(),
            "<h3>Error of each snapshot</h3><p>Volume-weighted relative L2 error. POD is fitted to the same "
            f"snapshots; this model has the lower error on {wins} of {len(order)}.</p>",
            image(figures.errors(self.errors, self.pod_errors), "Each snapshot's error, and POD's"),
            self._case("Typical case", order[(len(order) - 1) // 2]),
            self._case("Worst case", order[-1]),
            self._coverage(),
            f"<details><summary>All snapshots</summary>{table(self._listing())}</details>",
        ]
        return "<section>\n" + "\n".join(parts) + "\n</section>"

    def _headline(self) -> str:
        numbers = {
            "Mean error": self.errors.mean(),
            "POD's mean error": self.pod_errors.mean(),
            "Worst error": self.errors.max(),
            "Estimated at fitting": self.summary.validation_error,
            "Inside the 90% band": self.covered[_LEVELS.index(0.9)] if len(self.covered) else np.nan,
        }
        items = (f"<div><dt>{name}</dt><dd>{percent(value)}</dd></div>" for name, value in numbers.items())
        return f"<dl>{''.join(items)}</dl>"

    def _case(self, heading: str, index: int) -> str:
        predicted = named_fields(self.model.predict(self.rows[index]))[self.summary.name]
        true: Floats = np.ma.filled(np.ma.asarray(self.truths[index], float), np.nan)
        figure = figures.comparison(self.model.domain, np.where(np.isnan(predicted), np.nan, true), predicted)
        values = zip(self.model.parameter_names_, self.rows[index], strict=True)
        settings = ", ".join(f"{name} = {value:.4g}" for name, value in values)
        caption = f"Snapshot {self.names[index]}, at {settings}."
        if self.summary.components > 1:
            caption += " Vectors are shown by their magnitude."
        return f"<h3>{heading}: {percent(self.errors[index])}</h3><p>{escape(caption)}</p>" + image(
            figure, f"{heading}: the truth, the prediction and their difference"
        )

    def _coverage(self) -> str:
        heading = "<h3>Coverage of the error bars</h3>"
        if not len(self.covered):
            return f"{heading}<p>The model has no error bars, which need at least three training runs.</p>"
        return (
            f"{heading}<p>The share of true values inside each band, where the feature is. Above the "
            "diagonal the bars are cautious; below it they promise too much.</p>"
            + image(figures.coverage(np.array(_LEVELS), self.covered), "Measured against nominal coverage")
        )

    def _listing(self) -> list[list[Any]]:
        header = ["Snapshot", *self.model.parameter_names_, "Error", "POD's error"]
        lines = zip(self.names, self.rows, self.errors, self.pod_errors, strict=True)
        return [header, *([name, *row, percent(ours), percent(pod)] for name, row, ours, pod in lines)]
