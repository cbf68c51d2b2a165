"""Further trials that are made of the finalists' fits: blends, and corrections at the snapshots."""

from collections.abc import Sequence

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.parallel import parallel_map
from barchan.surrogate.combined import Blend, residual_modes
from barchan.surrogate.protocol import Candidate, Effort, OnlineModel
from barchan.surrogate.selection import Trial, error
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.validation import Fold, Validation

# A combination must cut the error to this share, since a smaller gain may be the folds' chance.
_WORTHWHILE = 0.95
# The first model's shares in the blends that are tried.
_WEIGHTS = np.linspace(0.1, 0.9, 9)
# A correction evaluates the model at every snapshot and keeps a mode for each.
_MOST_CORRECTED = 600
# It removes the error on the snapshots, which is worth trying if that is this share of the whole error.
_LARGE_FLOOR = 0.3


def combinations(trials: Sequence[Trial], validation: Validation) -> list[Trial]:
    """The most accurate trial, blended with each other method's best and then corrected, while that helps."""
    if not validation.splits:
        return []
    best_by_method: dict[int, Trial] = {}
    for trial in sorted(trials, key=lambda trial: error(trial.folds, validation)):
        best_by_method.setdefault(id(trial.method), trial)
    first, *others = best_by_method.values()
    found = [first]
    for other in [*others, None]:
        new = _blended(found[-1], other, validation) if other else _corrected(found[-1], validation)
        if new and error(new.folds, validation) < _WORTHWHILE * error(found[-1].folds, validation):
            found.append(new)
    return found[1:]


def _blended(first: Trial, second: Trial, validation: Validation) -> Trial:
    """The errors of any blend follow from the products of the two models' misses."""
    pairs, volumes = list(zip(first.folds, second.folds, strict=True)), validation.sample.domain.volumes

    def products(index: int) -> Floats:
        misses = (validation.misses(fold.model, fold.split.rows) for fold in pairs[index])
        return np.einsum("snc,snc->sn", *misses) @ volumes / volumes.sum()

    crossed = parallel_map(products, range(len(pairs)), validation.n_jobs, "Blending")

    def folds(weight: float) -> list[Fold]:
        shares = np.array([weight, 1 - weight])
        return [
            Fold(
                a.split,
                Blend(a.model, b.model, weight),
                np.sqrt(abs(shares**2 @ np.square([a.errors, b.errors]) + 2 * shares.prod() * both)),
                float(np.linalg.norm(shares * [a.first_floor, b.first_floor])),
            )
            for (a, b), both in zip(pairs, crossed, strict=True)
        ]

    weight = float(min(_WEIGHTS, key=lambda weight: error(folds(weight), validation)))

    def fit(snapshots: Snapshots, effort: Effort) -> OnlineModel:
        return Blend(first.train(snapshots, effort), second.train(snapshots, effort), weight)

    share = weight * first.candidate.final_share + (1 - weight) * second.candidate.final_share
    seconds = first.query_seconds + second.query_seconds
    candidate = Candidate("blend", fit, seconds, first.candidate.fit_seconds, final_share=share)
    return Trial(first.method, candidate, None, validation.snapshots.rows, True, folds(weight))


def _corrected(trial: Trial, validation: Validation) -> Trial | None:
    """With all the modes of its residual, a model is exact at the snapshots, and as good as POD near them."""
    snapshots, floor = validation.snapshots, np.mean([fold.floor for fold in trial.folds])
    if len(snapshots) > _MOST_CORRECTED or floor < _LARGE_FLOOR * error(trial.folds, validation):
        return None
    candidate = trial.candidate._replace(fit=trial.train, query_seconds=trial.query_seconds)
    new = Trial(trial.method, candidate, residual_modes(snapshots, len(snapshots)), snapshots.rows, True)

    def correct(fold: Fold) -> Fold:
        model = new.finish(fold.model, validation.sample.take(fold.split.training))
        return validation.score(fold.split, model)._replace(first_floor=max(fold.floor, fold.first_floor))

    new.folds.extend(parallel_map(correct, trial.folds, validation.n_jobs, "Correcting"))
    return new
