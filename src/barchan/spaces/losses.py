"""Costs and gradients for batches of plain arrays: what `barchan.jax` and `barchan.torch` share."""

from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Measure
from barchan.geometry.measure import checked_masses
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import parallel_map
from barchan.spaces.base import BaseSpace
from barchan.spaces.batches import Pair, map_transports
from barchan.spaces.divergence import sinkhorn_divergence
from barchan.spaces.gradient import Gradient, exact_gradient

Shape = tuple[int, ...]


def gradients(
    space: BaseSpace, pairs: Sequence[Pair], with_empty: tuple[bool, bool], n_jobs: int | None
) -> list[Gradient]:
    """The gradient of each pair's cost, or with a blur of its Sinkhorn divergence."""
    if space.blur:
        return parallel_map(
            lambda pair: sinkhorn_divergence(space, with_empty, *pair), pairs, n_jobs, "Gradients"
        )
    return (
        map_transports(partial(exact_gradient, space, with_empty), space, pairs, n_jobs, "Gradients")
        if pairs
        else []
    )


def batch_shapes(space: BaseSpace, *shapes: Shape | None) -> list[Shape]:
    """The shapes of x, y, a and b once their batch axes are broadcast. Masses that are left out are None."""
    if not isinstance(space, BaseSpace):
        raise InputError(f"space must be Wasserstein() or HellingerKantorovich(kappa), not {space!r}.")
    x, y = shapes[0] or (), shapes[1] or ()
    if min(len(x), len(y)) < 2 or x[-1] != y[-1] or not all(x[-2:] + y[-2:]):
        raise InputError(
            f"x and y must have shapes (..., n, d) and (..., m, d), with some points and one d, "
            f"not {x} and {y}."
        )
    a, b = (
        points[-2:-1] if masses is None else masses for points, masses in zip((x, y), shapes[2:], strict=True)
    )
    for name, points, masses in ("a", x, a), ("b", y, b):
        if masses[-1:] != points[-2:-1]:
            raise InputError(
                f"{name} must have one mass for each of the {points[-2]} points, not shape {masses}."
            )
    try:
        batch = np.broadcast_shapes(x[:-2], y[:-2], a[:-1], b[:-1])
    except ValueError as error:
        raise InputError(f"The batch axes of x {x}, y {y}, a {a} and b {b} do not broadcast.") from error
    return [batch + x[-2:], batch + y[-2:], batch + a[-1:], batch + b[-1:]]


def evaluate(
    space: BaseSpace, arrays: Sequence[ArrayLike], wanted: Sequence[bool], n_jobs: int | None
) -> list[Floats]:
    """The costs of a batch, and then their gradients in those of x, y, a and b that are wanted.

    The arrays have the shapes that `batch_shapes` gives.
    """
    x, y = map(finite_array, arrays[:2], "xy")
    a, b = map(checked_masses, arrays[2:], "ab")
    for name, masses in (("a", a), ("b", b)) if space.balanced else ():
        for index in np.argwhere(~masses.any(axis=-1)).tolist():
            raise InputError(f"{name}{index or ''} has no mass, so it cannot be scaled to 1.")
    batch = a.shape[:-1]
    pairs = [(Measure(x[index], a[index]), Measure(y[index], b[index])) for index in np.ndindex(batch)]
    found = gradients(space, pairs, (wanted[2], wanted[3]), n_jobs)
    fields = compress(enumerate((batch, x.shape, y.shape, a.shape, b.shape)), (True, *wanted))
    return [np.array([each[field] for each in found]).reshape(shape) for field, shape in fields]
