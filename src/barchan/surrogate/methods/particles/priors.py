"""The Gaussian-process priors of the frames."""

from collections.abc import Sequence

from barchan.runtime.arrays import Floats
from barchan.surrogate.gaussian_process import QUADRATIC, Hyperparameters, fit_hyperparameters, fit_quadratic


def frame_priors(
    params: Floats, frames: Floats, earlier: Sequence[Hyperparameters] | None = None
) -> list[Hyperparameters]:
    """The likeliest prior for each column of one feature's `frames` (P, 2 d + 1), refined from `earlier`.

    Under a steady force a path is quadratic. Only a polynomial kernel can tell that from a handful of runs.
    """
    priors = []
    for index, column in enumerate((frames - frames.mean(axis=0)).T[..., None]):
        start = earlier[index] if earlier and earlier[index].family != QUADRATIC else None
        fits = fit_hyperparameters(params, column, start), fit_quadratic(params, column)
        priors.append(min(fits, key=lambda fit: fit[1])[0])
    return priors
