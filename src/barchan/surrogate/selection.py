"""Choosing among any methods' candidates by successive halving on held-out runs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.parallel import parallel_map
from barchan.runtime.progress import task
from barchan.surrogate.protocol import Candidate, Effort, Method, OnlineModel, Refinement
from barchan.surrogate.validation import Fold, Validation

# A model that answers ten times later must cut the error by a fifth.
_COST_EXPONENT = np.log10(1.25)
# For each round, the folds run by its end, and how many times worse than the best a trial may then be.
_ROUNDS = ((2, 1.2), (None, np.inf))
# Candidates that take less than this to fit run every fold, since they cost next to nothing.
_FREE_SECONDS = 0.05

Constrain = Callable[[OnlineModel], OnlineModel]


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate, with or without a refinement; the `rows` that it may use; and its folds."""

    candidate: Candidate
    refinement: Refinement | None
    rows: Integers
    folds: list[Fold] = field(default_factory=list)

    def errors(self, folds: int | None = None) -> Floats:
        """The held-out errors in the first `folds` folds."""
        return np.concatenate([fold.errors for fold in self.folds[:folds]])

    @property
    def query_seconds(self) -> float:
        return self.candidate.query_seconds + (self.refinement.query_seconds if self.refinement else 0)

    def fit(self, validation: Validation) -> OnlineModel:
        """The final model, from all the snapshots that it may use."""
        snapshots = validation.snapshots.take(self.rows)
        with task("Fitting", None):
            model = self.candidate.fit(snapshots, Effort(True, validation.n_jobs))
            return self.refinement.fit(model, snapshots) if self.refinement else model


def select(
    methods: Iterable[Method],
    validation: Validation,
    constrain: Constrain = lambda model: model,
    incumbent: Trial | None = None,
) -> Trial | None:
    """The best trial, judged with its models under `constrain`; None if no method offers a candidate.

    The `incumbent` has run its folds already, and stays unless a challenger is better on most snapshots.
    With too few runs to validate, the first candidate on offer is taken.
    """
    trials = []
    if incumbent:
        folds = [validation.score(fold.held_out, constrain(fold.model)) for fold in incumbent.folds]
        trials.append(incumbent := replace(incumbent, folds=folds))
    for method in methods:
        if any(trial.folds and trial.errors().mean() < method.good_enough for trial in trials):
            continue
        entrants = _enter(method, validation)
        if entrants and not validation.masks:
            return entrants[0]
        trials += entrants
        _run(entrants, _ROUNDS[0][0], validation, constrain)
    if not (trials and validation.masks):
        return incumbent
    for folds_run, slack in _ROUNDS:
        _run(trials, folds_run, validation, constrain)
        trials = _survivors(trials, folds_run, slack)
    best = min(trials, key=lambda trial: trial.errors().mean() * trial.query_seconds**_COST_EXPONENT)
    # One snapshot that had to be extrapolated can sway the mean.
    return incumbent if incumbent and np.median(best.errors() - incumbent.errors()) >= 0 else best


def _enter(method: Method, validation: Validation) -> list[Trial]:
    rows = validation.snapshots.thinned_rows(method.most_snapshots)
    candidates = method.candidates(
        validation.snapshots.take(rows), validation.random_state, validation.n_jobs
    )
    return [Trial(each, refinement, rows) for each in candidates for refinement in (None, *each.refinements)]


def _survivors(trials: Sequence[Trial], folds: int | None, slack: float) -> list[Trial]:
    """The trials of each candidate that has one within `slack` of the best, or that is free to fit."""
    errors = [trial.errors(folds).mean() for trial in trials]
    ahead = [
        trial.candidate for trial, error in zip(trials, errors, strict=True) if error / slack <= min(errors)
    ]
    return [
        trial
        for trial in trials
        if trial.candidate.fit_seconds < _FREE_SECONDS or any(trial.candidate is each for each in ahead)
    ]


def _run(trials: Sequence[Trial], folds: int | None, validation: Validation, constrain: Constrain) -> None:
    """Bring each trial up to that many folds. The trials of one candidate share its fits."""
    groups: dict[int, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(id(trial.candidate), []).append(trial)
    jobs = [
        (group, mask) for group in groups.values() for mask in validation.masks[len(group[0].folds) : folds]
    ]

    def run(index: int) -> list[Fold]:
        group, held_out = jobs[index]
        training = validation.sample.take(group[0].rows[~held_out[group[0].rows]])
        model = group[0].candidate.fit(training, Effort(False, 1))
        models = (trial.refinement.fit(model, training) if trial.refinement else model for trial in group)
        return [validation.score(held_out, constrain(each)) for each in models]

    results = parallel_map(run, range(len(jobs)), validation.n_jobs, "Validating")
    for (group, _), new_folds in zip(jobs, results, strict=True):
        for trial, fold in zip(group, new_folds, strict=True):
            trial.folds.append(fold)
