"""What the score report measures, and its verdict on that in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from barchan.runtime.arrays import Booleans, Floats, finite_array
from barchan.runtime.display import percent
from barchan.runtime.errors import InputError
from barchan.surrogate.model import FieldModel
from barchan.surrogate.results import Results, ResultSummary
from barchan.surrogate.snapshots import named_fields
from barchan.surrogate.summary import Summary
from barchan.surrogate.uncertainty import normal_quantile

LEVELS = (0.2, 0.5, 0.7, 0.9, 0.99)
BAND = 0.9
# A 90% band is taken to hold if it covers this much of all snapshots, and this much of a single one.
_FAIR_COVERAGE, POOR_COVERAGE = 0.8, 0.7
# One that covers more than this is wider than it need be.
_AMPLE_COVERAGE = 0.98
# Errors within this factor of each other are called alike, and an estimate within the second is borne out.
_ALIKE, _BORNE_OUT = 1.2, 2.0


@dataclass(frozen=True)
class Cases:
    """M test snapshots: their `rows` (M, Q) of parameters, their `labels`, and which are `extrapolated`."""

    rows: Floats
    labels: list[str]
    extrapolated: Booleans


@dataclass(frozen=True)
class FieldScores:
    """One field's scores on M snapshots. All but `relative_l2` are errors relative to its variation.

    `covered` (M,) is each snapshot's share inside the band, and `calibration` that of all together at each
    of the `LEVELS`. They are None without error bars, as `pod_errors` is without a baseline.
    """

    summary: Summary
    truths: Any
    errors: Floats
    relative_l2: Floats
    pod_errors: Floats | None
    covered: Floats | None
    calibration: Floats | None

    @property
    def name(self) -> str:
        return self.summary.name or "Field"

    @property
    def estimate(self) -> float:
        """The error that fitting led one to expect. A format-1 model measured it in another way."""
        return np.nan if np.isnan(self.summary.relative_l2) else self.summary.validation_error

    @property
    def coverage(self) -> float:
        """The share of all snapshots' values inside the band."""
        return np.nan if self.calibration is None else self.calibration[LEVELS.index(BAND)]

    def verdict(self, cases: Cases) -> Iterator[str]:
        """Sentences on the error, on the model's own estimate of it, on POD, and on the error bars."""
        mean, worst = self.errors.mean(), self.errors.argmax()
        note = ", an extrapolation" if cases.extrapolated[worst] else ""
        yield (
            f"The error is {percent(mean)} of the field's variation on average, and "
            f"{percent(self.errors[worst])} at worst (snapshot {worst + 1}{note})."
        )
        if mean > _BORNE_OUT * self.estimate:
            yield f"That is well above the {percent(self.estimate)} that was estimated at fitting."
        elif not np.isnan(self.estimate):
            fit = "was cautious" if self.estimate > _BORNE_OUT * mean else "is borne out"
            yield f"The estimate at fitting, {percent(self.estimate)}, {fit}."
        if self.pod_errors is not None:
            pod = self.pod_errors.mean()
            rank = "worse" if pod > _ALIKE * mean else "better" if mean > _ALIKE * pod else "about as well"
            yield f"POD does {rank}, with {percent(pod)}."
        yield from self._on_error_bars()

    def _on_error_bars(self) -> Iterator[str]:
        if self.covered is None:
            yield "The model has no error bars, which need at least three training runs."
            return
        poor, least = np.count_nonzero(self.covered < POOR_COVERAGE), self.covered.argmin()
        judgement = "hold" if not poor else "hold on average, but not everywhere"
        if self.coverage < _FAIR_COVERAGE:
            judgement = "are too narrow"
        elif self.coverage > _AMPLE_COVERAGE and not poor:
            judgement = "are cautious"
        yield f"The error bars {judgement}: the {BAND:.0%} band covers {percent(self.coverage)} of the truth."
        if poor:
            yield (
                f"In {poor} of {len(self.covered)} snapshots it covers under {POOR_COVERAGE:.0%}, and in "
                f"snapshot {least + 1} only {percent(self.covered[least])}."
            )


def field_scores(
    model: FieldModel, baseline: FieldModel | None, rows: Floats, fields: Any
) -> list[FieldScores]:
    """The scores of each of the model's fields."""
    errors, plain = (named_fields(model.errors(rows, fields, metric)) for metric in ("variation", "l2"))
    pod = named_fields(baseline.errors(rows, fields, "variation")) if baseline else {}
    given, singly, together = named_fields(fields), [], []
    if model.has_error_bars_:
        together = [named_fields(model.coverage(rows, fields, level)) for level in LEVELS]
        singly = [
            named_fields(model.coverage(rows[index : index + 1], _one(given, index), BAND))
            for index in range(len(rows))
        ]
    scores = []
    for summary in model.summaries_:
        name = summary.name
        shares = (np.array([each[name] for each in part]) if part else None for part in (singly, together))
        truths = given.get(name, next(iter(given.values())))
        scores.append(FieldScores(summary, truths, errors[name], plain[name], pod.get(name), *shares))
    return scores


def _one(fields: dict[str | None, Any], index: int) -> Any:
    """One snapshot of each field, as a study of its own."""
    single = {name: values[index : index + 1] for name, values in fields.items()}
    return single.get(None, single)


@dataclass(frozen=True)
class ResultScores:
    """A scalar result's true and `predicted` values (M,), and the `reach` of its band, which may be NaN."""

    summary: ResultSummary
    truths: Floats
    predicted: Floats
    reach: Floats
    spread: float

    @property
    def name(self) -> str:
        return self.summary.name

    @property
    def miss(self) -> float:
        """The root mean square error, in the result's units."""
        return float(np.sqrt(np.mean(np.square(self.predicted - self.truths))))

    @property
    def error(self) -> float:
        """The same over the result's standard deviation among the training runs."""
        return self.miss / self.spread if self.spread else np.nan

    @property
    def coverage(self) -> float:
        inside = abs(self.predicted - self.truths) <= self.reach
        return np.nan if np.isnan(self.reach).any() else float(inside.mean())

    def verdict(self, cases: Cases) -> Iterator[str]:
        """Sentences on the error and on the error bars."""
        yield f"The error is {self.miss:.3g}, which is {percent(self.error)} of the training runs' spread."
        if not np.isnan(self.coverage):
            count = len(cases.rows)
            yield f"The {BAND:.0%} band holds {round(self.coverage * count)} of the {count} true values."


def result_scores(model: FieldModel, rows: Floats, results: "Results | None") -> list[ResultScores]:
    """The scores of those of the model's results that are among `results`."""
    space, scores = model.parameter_space_, []
    unit, trained = (space.to_unit(each, warn=False) for each in (rows, model.training_params_))
    for result in model.results_:
        if results is None or (name := result.summary.name) not in results:
            continue
        truths = finite_array(results[name], name)
        if truths.shape != (len(rows),):
            raise InputError(f"Give one value of {name} for each of the {len(rows)} snapshots.")
        stds = result.model.std(unit) if model.has_error_bars_ else np.full(len(rows), np.nan)
        spread = float(result.model(trained).std())
        scores.append(
            ResultScores(result.summary, truths, result.model(unit), normal_quantile(BAND) * stds, spread)
        )
    return scores
