"""Entropic barycentres on a grid, where applying the Gibbs kernel is a Gaussian blur along each axis.

The iteration is that of Solomon et al. (2015), on logarithms so that no blur is too small. The debiased form
(Janati, Cuturi and Gramfort, 2020) also learns a base measure that undoes the blur.
"""

import math
from collections.abc import Sequence

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ConvergenceError
from barchan.runtime.extrema import greater
from barchan.runtime.jit import finite_kernel

# Stands for the logarithm of zero, so that differences stay finite.
_LOG_ZERO = -1e30
# Both factors of a product are multiplied by e^345 and cut off at e^-345, so that none is subnormal.
_OFFSET = 345.0
# A sum this far below its line's largest term may have lost terms to that cut.
_UNDERFLOW = -650.0


def solve_convolutional(
    masses: Floats,
    volumes: Floats,
    axes: Sequence[Floats],
    weights: Floats,
    blur: float,
    debiased: bool,
    tol: float,
    max_iter: int,
) -> Floats:
    """The barycentre of (k, *shape) masses of sum 1 each, with positive weights of sum 1, as masses.

    It stops when the plans' marginals agree on all but `tol` of the mass.
    """
    with np.errstate(divide="ignore"):
        log_masses = np.maximum(np.log(masses), _LOG_ZERO)
    # The plans' potentials on the barycentre's side. Their weighted mean is the base measure's logarithm.
    potentials = np.broadcast_to(np.log(volumes / volumes.sum()), masses.shape).copy()
    size = max(np.ptp(axis) for axis in axes)
    for halvings in range(max(round(math.log2(max(float(size), blur) / (8 * blur))), 0), -1, -1):
        exponents = [-0.5 * (np.subtract.outer(axis, axis) / (blur * 2**halvings)) ** 2 for axis in axes]
        stage = _Stage(log_masses, weights, exponents, debiased and not halvings)
        barycenter, potentials = stage.run(potentials, max(tol, 1e-2) if halvings else tol, max_iter)
        # Potentials are in units of epsilon, which now falls to a quarter.
        potentials = 4 * potentials - 3 * np.tensordot(weights, potentials, 1)
    return barycenter / barycenter.sum()


class _Stage:
    """The iteration at one blur."""

    def __init__(self, log_masses: Floats, weights: Floats, exponents: list[Floats], debiased: bool) -> None:
        self.log_masses, self.weights, self.debiased = log_masses, weights, debiased
        self.exponents = exponents
        self.kernels = [_offset_exp(exponent) for exponent in exponents]

    def run(self, potentials: Floats, tol: float, max_iter: int) -> tuple[Floats, Floats]:
        """Iterate with Nesterov's momentum, dropped whenever it points against the step."""
        ahead, run = potentials, 0
        for _ in range(max_iter):
            following, barycenter, error = self._step(ahead)
            if error <= tol:
                return barycenter, following
            change = following - potentials
            run = run + 1 if (barycenter * (following - ahead) * change).sum() > 0 else 0
            potentials, ahead = following, following + run / (run + 3) * change
        raise ConvergenceError(
            f"After {max_iter} iterations the barycentre misplaces {error:.1e} of its mass. "
            "Raise blur, tol or max_iter."
        )

    def _step(self, potentials: Floats) -> tuple[Floats, Floats, float]:
        log_sums = self._blurred(self.log_masses - self._blurred(potentials))
        base = np.tensordot(self.weights, potentials, 1)
        log_barycenter = base + np.tensordot(self.weights, log_sums, 1)
        barycenter, marginals = np.exp(log_barycenter), potentials + log_sums
        following = log_barycenter - log_sums
        if self.debiased:
            own = base + self._blurred(base[None])
            following += (log_barycenter - own) / 2
            marginals = np.concatenate([marginals, own])
        misplaced = np.abs(np.exp(marginals) - barycenter).reshape(len(marginals), -1).sum(axis=1)
        return following, barycenter, misplaced.max()

    def _blurred(self, logs: Floats) -> Floats:
        """log(blur(exp(logs))) for a stack of fields. Each pass takes the last axis and puts it first."""
        for kernel, exponents in zip(self.kernels[::-1], self.exponents[::-1], strict=True):
            lines = logs.reshape(-1, len(kernel))
            maxima = lines.max(axis=1, keepdims=True)
            sums = np.log(_offset_exp(lines - maxima) @ kernel)
            _finish(sums, lines, maxima.ravel(), exponents)
            logs = np.moveaxis(sums.reshape(logs.shape), -1, 1)
        return logs


def _offset_exp(logs: Floats) -> Floats:
    return np.exp(np.maximum(logs + _OFFSET, -_OFFSET))


@finite_kernel
def _finish(sums: Floats, lines: Floats, maxima: Floats, exponents: Floats) -> None:
    """Undo the offset, and redo the sums that underflowed from their own largest term."""
    for line in range(len(lines)):
        logs = lines[line]
        for i in range(len(logs)):
            relative = sums[line, i] - 2 * _OFFSET
            sums[line, i] = relative + maxima[line]
            if relative < _UNDERFLOW:
                row, highest, total = exponents[i], 2 * _LOG_ZERO, 0.0
                for j in range(len(logs)):
                    highest = greater(highest, logs[j] + row[j])
                for j in range(len(logs)):
                    if logs[j] + row[j] > highest - 20:
                        total += math.exp(logs[j] + row[j] - highest)
                sums[line, i] = highest + math.log(max(total, 1.0))
