"""Choosing among any methods' candidates by successive halving on held-out runs and times."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from barchan.runtime.arrays import Integers
from barchan.runtime.parallel import parallel_map
from barchan.runtime.progress import task
from barchan.surrogate.constraints import clipped
from barchan.surrogate.expected_error import ExpectedError
from barchan.surrogate.protocol import Candidate, Effort, Method, OnlineModel, Refinement
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import NEW_RUN, Fold, Validation

# A model that answers ten times later must cut the error by a fifth.
_COST_EXPONENT = np.log10(1.25)
# After so many folds, a candidate drops out if it is this many times worse than its method's best, or the
# best of all. The last is wider, since methods differ more from fold to fold, and a runner-up may be blended.
_ROUNDS = ((1, 2.0, 3.0), (2, 1.2, 1.6))
# Candidates that take less than this to fit run every fold, since they cost next to nothing.
_FREE_SECONDS = 0.05
# A larger ratio comes from one fold in which a runner-up failed, rather than from the winner's luck.
_MOST_OPTIMISM = 1.5


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate of a `method`, with or without a refinement, and the folds that it has run.

    It may use the study's `rows`, and is `bounded` by the snapshots' bounds. `optimism` is the factor by
    which its folds flatter it, for having been chosen on them.
    """

    method: Method
    candidate: Candidate
    refinement: Refinement | None
    rows: Integers
    bounded: bool
    folds: list[Fold] = field(default_factory=list)
    optimism: float = 1.0

    @property
    def query_seconds(self) -> float:
        return self.candidate.query_seconds + (self.refinement.query_seconds if self.refinement else 0)

    def allowed(self, snapshots: Snapshots, rows: Integers | None = None) -> Snapshots:
        """Those of the `snapshots`, or of their `rows`, that it may use."""
        usable = np.flatnonzero(np.isin(snapshots.rows, self.rows))
        return snapshots.take(usable if rows is None else np.intersect1d(usable, rows))

    def finish(self, model: OnlineModel, snapshots: Snapshots) -> OnlineModel:
        """The candidate's `model` of `snapshots`, refined and bounded."""
        model = self.refinement.fit(model, snapshots) if self.refinement else model
        return clipped(model, snapshots.bounds) if self.bounded else model

    def train(self, snapshots: Snapshots, effort: Effort) -> OnlineModel:
        snapshots = self.allowed(snapshots)
        return self.finish(self.candidate.fit(snapshots, effort), snapshots)

    def fit(self, validation: Validation) -> OnlineModel:
        """The final model."""
        with task("Fitting", None):
            return self.train(validation.snapshots, Effort(True, validation.n_jobs))


def error(folds: Sequence[Fold], validation: Validation) -> float:
    """What selection lowers: the geometric mean of the expected errors at saved times and between them."""
    expected = ExpectedError.of(folds, validation)
    return float(np.sqrt(expected.mean(validation) * expected.mean(validation, times=False)))


def compete(
    methods: Iterable[Method], validation: Validation, bounded: bool = False, seeded: Sequence[Trial] = ()
) -> list[Trial]:
    """The trials that run every fold, of the methods' candidates and of the `seeded` trials.

    With too few runs to validate, it is the first candidate on offer alone.
    """
    trials = [_rescored(trial, validation) if bounded else trial for trial in seeded]
    for method in methods:
        if any(trial.folds and error(trial.folds, validation) < method.good_enough for trial in trials):
            continue
        entrants = _enter(method, validation, bounded)
        if entrants and not validation.splits:
            return entrants[:1]
        # A method's only candidate runs two folds at once, which takes two cores no longer than one.
        _run(entrants, 1 if len(entrants) > 1 else 2, validation)
        trials += entrants
    if validation.splits:
        for folds, slack_in_method, slack in _ROUNDS:
            _run(trials, folds, validation)
            trials = _survivors(trials, validation, folds, slack_in_method, slack)
        _run(trials, len(validation.splits), validation)
    return trials


def plain_error(folds: Sequence[Fold], validation: Validation) -> float:
    """The mean error on held-out runs, in which those that had to be extrapolated count in full."""
    return float(np.concatenate([fold.errors[fold.split.kinds == NEW_RUN] for fold in folds]).mean())


def winner(
    trials: Sequence[Trial],
    validation: Validation,
    criterion: Callable[[Sequence[Fold], Validation], float] = error,
) -> Trial:
    """The trial with the least `criterion` for its query time."""
    if len(trials) == 1:
        return trials[0]

    def best(without: int | None) -> Trial:
        def cost(trial: Trial) -> float:
            folds = [fold for index, fold in enumerate(trial.folds) if index != without]
            return (
                criterion(folds, validation)
                * trial.candidate.final_share
                * trial.query_seconds**_COST_EXPONENT
            )

        return min(trials, key=cost)

    # Nested validation: each fold judges the trial that the other folds would have chosen.
    chosen, nested = best(None), [best(index).folds[index] for index in range(len(validation.splits))]
    optimism = error(nested, validation) / (error(chosen.folds, validation) or 1)
    return replace(chosen, optimism=float(np.clip(optimism, 1, _MOST_OPTIMISM)))


def _rescored(trial: Trial, validation: Validation) -> Trial:
    folds = [
        validation.score(fold.split, clipped(fold.model, validation.sample.bounds)) for fold in trial.folds
    ]
    return replace(trial, bounded=True, folds=folds)


def _enter(method: Method, validation: Validation, bounded: bool) -> list[Trial]:
    runs = len(np.unique(validation.snapshots.runs))
    rows = validation.snapshots.thinned_rows(
        min(method.most_snapshots, max(method.most_in_series, 10 * runs))
    )
    offered = method.candidates(validation.snapshots.take(rows), validation.random_state, validation.n_jobs)
    return [
        Trial(method, candidate, refinement, rows, bounded)
        for candidate in offered
        for refinement in (None, *candidate.refinements)
    ]


def _survivors(
    trials: list[Trial], validation: Validation, folds: int, slack_in_method: float, slack: float
) -> list[Trial]:
    errors = {trial: error(trial.folds[:folds], validation) for trial in trials}

    def is_ahead(trial: Trial) -> bool:
        in_method = min(errors[other] for other in trials if other.method is trial.method)
        return errors[trial] <= min(slack_in_method * in_method, slack * min(errors.values()))

    ahead = {id(trial.candidate) for trial in trials if is_ahead(trial)}
    return [
        each for each in trials if id(each.candidate) in ahead or each.candidate.fit_seconds < _FREE_SECONDS
    ]


def _run(trials: Sequence[Trial], folds: int, validation: Validation) -> None:
    """Bring each trial up to that many folds. The trials of one candidate share its fits."""
    groups: dict[int, list[Trial]] = {}
    for trial in sorted(trials, key=lambda trial: -trial.candidate.fit_seconds):
        groups.setdefault(id(trial.candidate), []).append(trial)
    jobs = [
        (group, split)
        for group in groups.values()
        for split in validation.splits[len(group[0].folds) : folds]
    ]

    def run(index: int) -> list[Fold]:
        group, split = jobs[index]
        training = group[0].allowed(validation.sample, split.training)
        model = group[0].candidate.fit(training, Effort(False, 1))
        plain, *refined = (validation.score(split, trial.finish(model, training)) for trial in group)
        return [plain, *(fold._replace(first_floor=plain.floor) for fold in refined)]

    results = parallel_map(run, range(len(jobs)), validation.n_jobs, "Validating")
    for (group, _), new_folds in zip(jobs, results, strict=True):
        for trial, fold in zip(group, new_folds, strict=True):
            trial.folds.append(fold)
