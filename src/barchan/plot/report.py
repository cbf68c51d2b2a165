"""One self-contained page that shows how well a surrogate does on snapshots that it has not seen."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from barchan.geometry import Domain
from barchan.geometry.shaped_field import meshes_of
from barchan.plot import report_figures as figures
from barchan.plot.report_scores import (
    BAND,
    LEVELS,
    Cases,
    FieldScores,
    ResultScores,
    field_scores,
    result_scores,
)
from barchan.runtime.arrays import Floats, unmasked
from barchan.runtime.atomic import atomic_path
from barchan.runtime.display import data_url, percent, table
from barchan.runtime.errors import ExtrapolationWarning, InputError
from barchan.surrogate.inputs import Fields
from barchan.surrogate.model import FieldModel, PODSurrogate
from barchan.surrogate.parameters import Params
from barchan.surrogate.results import Results
from barchan.surrogate.snapshots import named_fields

_HERE = Path(__file__).parent
# Beneath this width of screen, figures are those drawn for a phone. Paper always gets the wide ones.
_NARROW_SCREEN = "screen and (max-width: 760px)"
_MOST_UNFOLDED = 40


def write_report(
    path: str | os.PathLike[str],
    model: FieldModel,
    params: Params,
    fields: Fields | None,
    labels: Sequence[str] | None = None,
    title: str = "Score report",
    baseline: FieldModel | None = None,
    results: "Results | None" = None,
) -> None:
    """Write a verdict, errors beside POD's, the typical and the worst case, and the error bars' coverage.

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
        `model.baseline()`, if you have it already. A model saved without its snapshots has none.
    results : DataFrame, or a dict of arrays of shape (M,), optional
        The true values of the model's scalar results.

    Examples
    --------
    >>> from barchan.plot.report import write_report
    >>> write_report("heat.html", model, test_params, test_fields)  # doctest: +SKIP
    """
    cases = _cases(model, params, labels)
    if baseline is None and model.fields_ and model.has_snapshots_ and not isinstance(model, PODSurrogate):
        baseline = model.baseline()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ExtrapolationWarning)  # The page marks them.
        rival = None if baseline is model else baseline
        scored = field_scores(model, rival, cases.rows, fields) if model.fields_ else []
        scalars = result_scores(model, cases.rows, results)
        sections = [_FieldSection(model, cases, scores).html() for scores in scored]
    sections += [_result_section(model, cases, scores) for scores in scalars]
    nodes = f" on {len(model.domain.volumes):,} nodes" if model.fields_ else ""
    page = (
        (_HERE / "report.html")
        .read_text("utf-8")
        .format(
            title=escape(title),
            style=(_HERE / "report.css").read_text("utf-8"),
            about=f"{type(model).__name__} fitted to {len(model.training_params_):,} snapshots{nodes}, and "
            f"tested on {len(cases.rows):,}.",
            verdict=_verdict(cases, [*scored, *scalars]),
            sections="\n".join(sections),
        )
    )
    with atomic_path(path) as draft:
        draft.write_text(page, "utf-8")


def _cases(model: FieldModel, params: Params, labels: Sequence[str] | None) -> Cases:
    space = model.parameter_space_
    rows = np.atleast_2d(space.rows(params))
    if labels is not None and len(labels) != len(rows):
        raise InputError(f"Give one label for each of the {len(rows)} snapshots, not {len(labels)}.")
    extrapolated = np.array([space.extrapolation(row[None]) is not None for row in rows])
    return Cases(rows, [""] * len(rows) if labels is None else list(labels), extrapolated)


def _verdict(cases: Cases, scored: Sequence[FieldScores | ResultScores]) -> str:
    lines = [f"<b>{escape(each.name)}.</b> {escape(' '.join(each.verdict(cases)))}" for each in scored]
    if count := np.count_nonzero(cases.extrapolated):
        lines.append(
            f"<b>Extrapolation.</b> The training runs do not reach {count} of the {len(cases.rows)} "
            "snapshots. These count in every figure here, and are marked wherever they appear."
        )
    return "".join(f"<p>{line}</p>" for line in lines)


def _figure(heading: str, caption: str, draw: figures.Drawing) -> str:
    """A heading, a caption and a picture, which stay together on paper."""
    narrow, wide = (data_url(draw(width), dpi) for width, dpi in ((figures.NARROW, 200), (figures.WIDE, 144)))
    return (
        f"<figure><figcaption><h3>{escape(heading)}</h3><p>{escape(caption)}</p></figcaption><picture>"
        f'<source media="{_NARROW_SCREEN}" srcset="{narrow}"><img src="{wide}" alt="{escape(heading)}">'
        "</picture></figure>"
    )


def _heading(name: str, method: str, numbers: Mapping[str, float]) -> str:
    """A section's name, and those of its main figures that are known."""
    known = {term: percent(value) for term, value in numbers.items() if not np.isnan(value)}
    items = "".join(f"<div><dt>{term}</dt><dd>{value}</dd></div>" for term, value in known.items())
    return f"<header><h2>{escape(name)}</h2><p>{escape(method)}</p><dl>{items}</dl></header>"


def _listing(model: FieldModel, cases: Cases, columns: Mapping[str, Sequence[Any]]) -> str:
    """Every snapshot's scores and parameters. A long table starts folded."""
    numbers = [f"{index}{' (extrapolated)' * bool(out)}" for index, out in enumerate(cases.extrapolated, 1)]
    header = ["Snapshot", *columns, *model.parameter_names_, "Name" if any(cases.labels) else ""]
    rows = zip(numbers, *columns.values(), *cases.rows.T, cases.labels, strict=True)
    return (
        f"<details{' open' * (len(numbers) <= _MOST_UNFOLDED)}><summary>All snapshots</summary>"
        f'<div class="scrolls" tabindex="0">{table([header, *rows])}</div></details>'
    )


def _result_section(model: FieldModel, cases: Cases, scores: ResultScores) -> str:
    numbers = {
        "Error": scores.error,
        "Estimated at fitting": scores.summary.validation_error,
        f"Inside the {BAND:.0%} band": scores.coverage,
    }
    chart = figures.parity(scores.truths, scores.predicted, scores.reach, cases.extrapolated)
    columns = {"True": scores.truths, "Predicted": scores.predicted, f"{BAND:.0%} band, ±": scores.reach}
    parts = (
        _heading(scores.name, scores.summary.method, numbers),
        _figure(
            "Predicted against true",
            f"Each bar is the {BAND:.0%} band, and should cross the diagonal.",
            chart,
        ),
        _listing(model, cases, {name: list(column) for name, column in columns.items()}),
    )
    return f"<section>{''.join(parts)}</section>"


@dataclass
class _FieldSection:
    """One field's part of the page."""

    model: FieldModel
    cases: Cases
    scores: FieldScores

    def html(self) -> str:
        scores, order = self.scores, np.argsort(self.scores.errors)
        numbers = {
            "Mean error": scores.errors.mean(),
            "Worst error": scores.errors.max(),
            "Estimated at fitting": scores.estimate,
            "POD's mean error": np.nan if scores.pod_errors is None else scores.pod_errors.mean(),
            f"Inside the {BAND:.0%} band": scores.coverage,
        }
        shares = {
            "Error": scores.errors,
            "POD's error": scores.pod_errors,
            "In the band": scores.covered,
            "Relative L2": scores.relative_l2,
        }
        columns = {name: list(map(percent, column)) for name, column in shares.items() if column is not None}
        parts = [
            _heading(scores.name, scores.summary.method, numbers),
            self._errors(),
            self._case("Typical case", order[(len(order) - 1) // 2]),
            self._case("Worst case", order[-1]),
            *self._coverage(),
            _listing(self.model, self.cases, columns),
        ]
        return "<section>\n" + "\n".join(parts) + "\n</section>"

    def _errors(self) -> str:
        ours, pod = self.scores.errors, self.scores.pod_errors
        caption = "As a share of the field's variation."
        if pod is not None:
            caption += f" This model has a lower error than POD on {np.sum(ours < pod)} of {len(ours)}."
        return _figure("Error of each snapshot", caption, figures.errors(ours, pod, self.cases.extrapolated))

    def _case(self, heading: str, index: int) -> str:
        scores, row = self.scores, self.cases.rows[index]
        settings = zip(self.model.parameter_names_, row, strict=True)
        label = self.cases.labels[index]
        caption = f"Snapshot {index + 1}{label and f': {label}'}, at "
        caption += ", ".join(f"{name}\N{NBSP}=\N{NBSP}{value:.6g}" for name, value in settings) + "."
        if self.cases.extrapolated[index]:
            caption += " This is an extrapolation."
        if scores.covered is not None:
            caption += f" The {BAND:.0%} band covers {percent(scores.covered[index])} of it."
        if scores.summary.components > 1:
            caption += " Vectors are shown by their magnitude."
        if self.model.shape_:
            caption += " The prediction is drawn on the predicted shape, and the others on the run's own."
        picture = figures.comparison(*self._panels(index))
        return _figure(f"{heading}: {percent(scores.errors[index])}", caption, picture)

    def _panels(self, index: int) -> list[tuple[Domain, Floats]]:
        """The truth, the prediction and their difference, each with the domain that it lies on."""
        model, row, name = self.model, self.cases.rows[index], self.scores.summary.name
        true, domain = np.asarray(unmasked(self.scores.truths[index], np.nan), float), model.domain_at(row)
        predicted = _field(model.predict(row), name)
        own, there = domain, predicted
        if meshes := meshes_of(self.scores.truths):
            own, there = meshes[index], _field(model.predict_at(row, meshes[index]), name)
        elif name not in model.level_sets_:  # A hole may hold any number, but a solid that moves is NaN.
            true = np.where(np.isnan(predicted), np.nan, true)
        return [(own, true), (domain, predicted), (own, there - true)]

    def _coverage(self) -> list[str]:
        covered, calibration = self.scores.covered, self.scores.calibration
        if covered is None or calibration is None:
            return []
        return [
            _figure(
                "Coverage of each snapshot",
                f"The share of the truth inside the {BAND:.0%} band. The least is {percent(covered.min())}.",
                figures.coverages(covered, BAND, self.cases.extrapolated),
            ),
            _figure(
                "Coverage of all snapshots together",
                "Above the diagonal the error bars are cautious; below it they promise too much.",
                figures.calibration(np.array(LEVELS), calibration),
            ),
        ]


def _field(answer: Any, name: str | None) -> Floats:
    fields = named_fields(answer)
    return fields[name if name in fields else "field"]
