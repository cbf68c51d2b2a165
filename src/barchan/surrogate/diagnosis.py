"""Finding a run that does not belong with the others."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import parallel_map
from barchan.surrogate.protocol import Effort
from barchan.surrogate.selection import Trial
from barchan.surrogate.validation import NEW_RUN, Fold, Validation

# A few runs whose values are this many times those of all others have diverged, unless the others' own
# sizes climb by such steps, as over a parameter that spans decades.
_DIVERGED = 1_000
# A run is suspect if it is predicted this badly, and this many times worse than the usual run...
_BAD, _UNUSUAL = 0.05, 2.5
# ... and is named if other runs' errors are over the first figure with it, and fall to the second share
# without it. A run that is merely hard, such as one on the edge of the design, helps the others.
_SPOILED, _RELIEF = 0.2, 0.5


def refuse_diverged(values: Floats, runs: Integers, rows: Integers, name: str | None) -> None:
    """Refuse snapshots `values` (P, n, C), the user's `rows`, if a few runs dwarf all the others."""
    spans, peaks = np.ptp(values, axis=(1, 2)), np.zeros(runs.max() + 1)
    np.maximum.at(peaks, runs, spans)
    peaks = np.sort(peaks[peaks > 0])
    steps = peaks[1:] / peaks[:-1]
    for last in range(max(2 * len(peaks) // 3, 2), len(steps) + 1):
        if steps[last - 1] > _DIVERGED * steps[: last - 1].max(initial=1) ** 2:
            row = int(np.argmax(spans >= peaks[last]))
            raise InputError(
                f"This run seems to have diverged: {name or 'the field'} spans {spans[row]:.3g} in it, and "
                f"at most {peaks[last - 1]:.3g} in the sound runs. Repair it or leave it out.",
                argument="fields",
                row=int(rows[row]),
            )


def suspect_rows(trial: Trial, validation: Validation) -> Integers:
    """The snapshots of the run that spoils the predictions of the others, if one does."""
    runs, none = validation.snapshots.runs, np.empty(0, dtype=int)
    rows = np.concatenate([fold.split.rows[fold.split.kinds == NEW_RUN] for fold in trial.folds])
    errors = np.concatenate([fold.errors[fold.split.kinds == NEW_RUN] for fold in trial.folds])
    misses = errors * validation.sizes[rows]
    worst = np.argmax(misses)
    if runs.max() < 4 or errors[worst] < _BAD or misses[worst] < _UNUSUAL * np.median(misses):
        return none
    suspect = np.flatnonzero(runs == runs[rows[worst]])

    def new_run_error(fold: Fold) -> float:
        return float(fold.errors[fold.split.kinds == NEW_RUN].mean())

    def without_suspect(fold: Fold) -> Fold:
        training = validation.sample.take(np.setdiff1d(fold.split.training, suspect))
        return validation.score(fold.split, trial.train(training, Effort(False, 1)))

    with_suspect = [fold for fold in trial.folds if np.isin(suspect, fold.split.training).any()]
    spoiled = sorted(with_suspect, key=new_run_error)[-2:]
    if new_run_error(spoiled[-1]) < _SPOILED:
        return none
    repaired = parallel_map(without_suspect, spoiled, validation.n_jobs, "Checking a run")
    relieved = all(
        new_run_error(new) < _RELIEF * new_run_error(old) for new, old in zip(repaired, spoiled, strict=True)
    )
    return suspect if relieved else none
