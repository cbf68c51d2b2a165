"""From the distributions of the parameters to that of a quantity, by quasi-Monte Carlo."""

from dataclasses import dataclass, field

import numpy as np

from barchan.runtime.arrays import Floats, checked_count, finite_array
from barchan.runtime.errors import InputError
from barchan.surrogate.analysis.distributions import Marginals
from barchan.surrogate.conformal import NORMAL_90
from barchan.surrogate.quantities.quantity import Quantities

MAX_SAMPLES = 2**22
LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)
# Error bars vary slowly and cost several predictions each, so they are averaged over this many samples.
_ERROR_SAMPLES = 32


@dataclass(frozen=True, eq=False)
class Propagation:
    """The result of `propagate`, in the quantity's units.

    Attributes
    ----------
    quantity : str
    mean, std : float
        The mean and the spread that the parameters' uncertainty causes.
    quantiles : dict
        The values below which 1%, 5%, 25%, 50%, 75%, 95% and 99% of the samples lie, by fraction.
    model_std : float
        The model's own error bar, as a root mean square over the distribution. It is not part of `std`.
        NaN if the model has too few runs for error bars.
    limit, exceedance : float or None
        The limit that you gave, and the chance that the quantity exceeds it.
    exceedance_range : pair of floats, or None
        That chance if the model were too high, and too low, by its whole 90% band.
    params, values : arrays of shape (n, Q) and (n,)
        The samples.
    """

    quantity: str
    mean: float
    std: float
    quantiles: dict[float, float]
    model_std: float
    limit: float | None
    exceedance: float | None
    exceedance_range: tuple[float, float] | None
    params: Floats = field(repr=False)
    values: Floats = field(repr=False)


def propagate(
    quantity: Quantities, marginals: Marginals, limit: float | None, n: int, random_state: int | None
) -> Propagation:
    """Evaluate one quantity on `n` points of a scrambled Sobol sequence."""
    check_samples(n)
    limit = None if limit is None else float(finite_array(limit, "limit"))
    rows = marginals.sample(n, random_state)[0]
    values = sampled(quantity, rows)
    error = float(np.sqrt(np.mean(quantity.std_if_known(rows[:_ERROR_SAMPLES]) ** 2)))
    chance, chances = None, None
    if limit is not None:
        low, high = (
            float(np.mean(values + shift > limit)) for shift in (-NORMAL_90 * error, NORMAL_90 * error)
        )
        chance, chances = float(np.mean(values > limit)), None if np.isnan(error) else (low, high)
    quantiles = dict(zip(LEVELS, np.quantile(values, LEVELS).tolist(), strict=True))
    mean, std = float(values.mean()), float(values.std())
    return Propagation(quantity.labels[0], mean, std, quantiles, error, limit, chance, chances, rows, values)


def check_samples(n: int) -> None:
    if checked_count(n, "n", 2) > MAX_SAMPLES:
        raise InputError(f"n is {n:,}, over the limit of {MAX_SAMPLES:,} samples. Ask for fewer.")


def sampled(quantity: Quantities, rows: Floats) -> Floats:
    """One quantity (M,) at `rows`, with a warning if some are extrapolations. It must be defined at all."""
    quantity.model._query(rows)
    values = quantity(rows)[:, 0]
    if len(undefined := np.flatnonzero(~np.isfinite(values))):
        example = ", ".join(map("{}={:g}".format, quantity.model.parameter_names_, rows[undefined[0]]))
        raise InputError(
            f"{quantity.labels[0]} has no value at {len(undefined):,} of {len(rows):,} samples, such as "
            f"{example}. A point may lie in a solid there, or a box be empty. Narrow the parameters' ranges."
        )
    return values
