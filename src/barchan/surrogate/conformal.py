"""Sizing a scalar's error bar by its errors on held-out runs."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers

# The half width of a 90% band, in standard deviations.
NORMAL_90 = 1.6448536269514722
TOO_FEW_RUNS = "Error bars are calibrated on held-out runs, so they need at least 3. Add runs."


def band_factor(errors: Floats, deviations: Floats, runs: Integers) -> float:
    """The factor on `deviations` (K,) with which a 90% band would hold nine new errors in ten.

    This is split conformal prediction: with R independent `runs`, it takes the quantile 0.9 (R + 1) / R.
    """
    known = np.isfinite(errors) & (deviations > 0)
    if not known.any():
        return 1.0
    count = len(np.unique(runs[known]))
    level = min(0.9 * (count + 1) / count, 1)
    return float(np.quantile(abs(errors[known]) / deviations[known], level) / NORMAL_90)
