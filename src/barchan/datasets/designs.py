"""The training and test runs of the studies of shocks, fronts, wakes and swarms."""

import numpy as np
from scipy.stats import qmc

from barchan.datasets.problem import Ranges, within
from barchan.runtime.arrays import Floats, checked_count

# Few runs do not reach the ends of their ranges, and a test beyond them would measure extrapolation.
_TEST_MARGIN = 0.08
_TEST_TIMES = 4


def scattered_runs(ranges: Ranges, n_train: int, n_test: int, random_state: int) -> tuple[Floats, Floats]:
    """Sobol training runs over the ranges, and a Latin hypercube of test runs in their inner 84%."""
    n_train, n_test = checked_count(n_train, "n_train", 1), checked_count(n_test, "n_test", 0)
    # SciPy's `seed` and `rng` give different points, and the published figures rest on the former.
    train = qmc.Sobol(len(ranges), seed=random_state).random_base2((n_train - 1).bit_length())[:n_train]
    test = qmc.LatinHypercube(len(ranges), seed=random_state + 1).random(n_test)
    return within(ranges, train), within(ranges, test, _TEST_MARGIN)


def series_runs(
    ranges: Ranges, n_times: int, n_train: int, n_test: int, random_state: int
) -> tuple[Floats, Floats]:
    """As `scattered_runs`, with time as the last range. Tests fall midway between the times saved."""
    *others, (_, span) = ranges.items()
    train, test = scattered_runs(dict(others), n_train, n_test, random_state)
    times = np.linspace(*span, checked_count(n_times, "n_times", 2))
    between = (times[1:] + times[:-1])[:: max(n_times // _TEST_TIMES, 1)] / 2
    return at_times(train, times), at_times(test, between)


def at_times(runs: Floats, times: Floats) -> Floats:
    """Each of `runs` (R, Q) at each of `times` (T,), as rows (R T, Q + 1)."""
    return np.column_stack([np.repeat(runs, len(times), axis=0), np.tile(times, len(runs))])
