"""Array types, and turning what users pass into arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from barchan.runtime.errors import InputError

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Booleans: TypeAlias = NDArray[np.bool_]


def unmasked(values: Any, fill: float) -> Any:
    """A masked array, or a list of them, with `fill` in its masked places. Anything else is left as it is."""
    if isinstance(values, list | tuple) and values and isinstance(values[0], np.ma.MaskedArray):
        return [unmasked(each, fill) for each in values]
    return np.where(values.mask, fill, values.data) if isinstance(values, np.ma.MaskedArray) else values


def real_array(values: ArrayLike, name: str) -> Floats:
    """A C-ordered float64 copy of `values`, NaN where masked; `name` is what an error calls them."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        return np.array(unmasked(values, np.nan), dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error


def finite_array(values: ArrayLike, name: str) -> Floats:
    """As `real_array`, and refuses NaN and infinity."""
    array = real_array(values, name)
    finite = np.isfinite(array)
    if not finite.all():
        index = [int(i) for i in np.argwhere(~finite)[0]]
        found = "NaN" if np.isnan(array[tuple(index)]) else "infinite"
        raise InputError(f"{name}{index or ''} is {found}. Remove or replace it.")
    return array


def checked_count(count: int, name: str, least: int = 1) -> int:
    """`count`, if it is a whole number of at least `least`."""
    if not isinstance(count, int | np.integer) or count < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {count!r}.")
    return int(count)


def round_to_24_bits(values: Floats) -> Floats:
    """Values of order one, rounded to hide the last-digit noise of a change of units from optimisers."""
    return np.rint(values * 2.0**24) / 2.0**24


def sobol_points(count: int, ndim: int, rng: np.random.Generator) -> Floats:
    """The first `count` points of a scrambled Sobol sequence in the unit cube."""
    from scipy.stats import qmc

    return qmc.Sobol(ndim, rng=rng).random_base2(max(count - 1, 0).bit_length())[:count]
