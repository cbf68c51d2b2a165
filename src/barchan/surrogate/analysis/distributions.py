"""The distributions of uncertain parameters, as users give them."""

import re
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from barchan.runtime.arrays import Floats, sobol_points
from barchan.runtime.errors import InputError
from barchan.surrogate.parameters import ParameterSpace

# A number, a range (low, high), one of SciPy's distributions, or a text such as "normal(3, 0.1)".
Distribution: TypeAlias = Any

_FORMS = (
    "VALUE, LOW:HIGH, normal(MEAN, STD), lognormal(MEAN, STD), uniform(LOW, HIGH), loguniform(LOW, HIGH) "
    "or triangular(LOW, MODE, HIGH)"
)


class Marginals(NamedTuple):
    """The `free` parameters, by index, and their distributions. The others are as in `row` (Q,)."""

    row: Floats
    free: list[int]
    distributions: list[Any]

    def sample(self, n: int, random_state: int | None, copies: int = 1) -> Floats:
        """Independent sets (copies, n, Q) of rows, from one scrambled Sobol sequence."""
        shares = sobol_points(n, copies * len(self.free), np.random.default_rng(random_state))
        # A share of exactly zero would be an infinite value of a normal distribution.
        shares = np.maximum(shares.T.reshape(copies, -1, n), 2.0**-31)
        rows = np.tile(self.row, (copies, n, 1))
        for place, (index, distribution) in enumerate(zip(self.free, self.distributions, strict=True)):
            rows[..., index] = distribution.ppf(shares[:, place])
        return rows


def marginals(space: ParameterSpace, given: Mapping[str, Distribution] | None, required: bool) -> Marginals:
    """Unless all are `required`, one that is left out is uniform on its range, on the model's scale."""
    given = dict(given or {})
    space.check_names(given)
    result = Marginals(space.ranges[:, 0].copy(), [], [])
    for index, (name, (low, high)) in enumerate(zip(space.names, space.ranges.tolist(), strict=True)):
        if name not in given and index not in space.varying:
            continue
        if name not in given and required:
            raise InputError(
                f"No value or distribution for {name}, which the runs cover from {low:g} to {high:g}."
            )
        whole_range = f"{'log' * bool(space.logarithmic[index])}uniform({low!r}, {high!r})"
        distribution = _distribution(name, given.get(name, whole_range))
        if isinstance(distribution, float):
            result.row[index] = distribution
        else:
            result.free.append(index)
            result.distributions.append(distribution)
    if not result.free:
        raise InputError(f"Every parameter is fixed. Give one a distribution: {_FORMS}.")
    return result


def _distribution(name: str, given: Distribution) -> Any:
    """A float, or an object with SciPy's `ppf`."""
    if hasattr(given, "ppf") or hasattr(given, "icdf"):
        return given if hasattr(given, "ppf") else SimpleNamespace(ppf=given.icdf)
    family, words = "", given
    if isinstance(given, str):
        call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", given)
        family, words = (call[1].lower(), call[2].split(",")) if call else ("", given.split(":"))
    try:
        numbers = np.array(words, dtype=np.float64, ndmin=1).tolist()
        distribution = _family(family, numbers) if np.isfinite(numbers).all() else None
    except (TypeError, ValueError):
        distribution = None
    if distribution is None:
        raise InputError(f"Cannot read {name}={given}. Write {_FORMS}, with STD above 0 and LOW below HIGH.")
    return distribution


def _family(family: str, numbers: list[float]) -> Any:
    from scipy import stats

    match family, numbers:
        case "", [value]:
            return float(value)
        case "" | "uniform", [low, high] if low < high:
            return stats.uniform(low, high - low)
        case "loguniform", [low, high] if 0 < low < high:
            return stats.loguniform(low, high)
        case "normal", [mean, std] if std > 0:
            return stats.norm(mean, std)
        case "lognormal", [mean, std] if mean > 0 and std > 0:
            ratio = 1 + (std / mean) ** 2
            return stats.lognorm(np.sqrt(np.log(ratio)), scale=mean / np.sqrt(ratio))
        case "triangular", [low, mode, high] if low <= mode <= high and low < high:
            return stats.triang((mode - low) / (high - low), low, high - low)
    return None
