"""The Gaussian-process priors of the frames."""

from collections.abc import Sequence

import numpy as np

from barchan.runtime.arrays import Booleans, Floats
from barchan.surrogate.gaussian_process import (
    MATERN_3_2,
    QUADRATIC,
    Hyperparameters,
    Regression,
    fit_hyperparameters,
    fit_quadratic,
)

# Even a frame that looks constant may be off by a hundredth.
_LEAST_VARIANCE = 1e-4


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


def rough_priors(params: Floats, frames: Floats) -> list[Hyperparameters]:
    """Priors that let each frame go where its snapshot wants it, while some are only guesses."""
    prior = Hyperparameters.isotropic(params.shape[1], 0.0, MATERN_3_2)
    return [
        prior._replace(log_variance=np.log(variance + _LEAST_VARIANCE)) for variance in frames.var(axis=0)
    ]


def regress_frames(
    params: Floats, frames: Floats, seen: Booleans, earlier: Sequence[Hyperparameters] | None = None
) -> tuple[Floats, list[Hyperparameters]]:
    """The `frames` with those not `seen` predicted from the others, and the priors that did so."""
    known, frames = frames[seen], frames.copy()
    priors = frame_priors(params[seen], known, earlier)
    if not seen.all():
        packed = np.array([prior.packed() for prior in priors])
        frames[~seen] = Regression.fit(params[seen], list(known.T[..., None]), packed)(params[~seen])
    return within_seen(frames, seen), priors


def within_seen(frames: Floats, seen: Booleans) -> Floats:
    """The `frames`, with no size or amount beyond those `seen`: extrapolated logarithms run wild."""
    centres, logarithms = np.hsplit(frames, [frames.shape[1] // 2])
    return np.hstack(
        [centres, np.clip(logarithms, logarithms[seen].min(axis=0), logarithms[seen].max(axis=0))]
    )
