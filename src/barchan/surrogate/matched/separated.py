"""Sums of products of one-dimensional polynomials: evaluating them, and fitting by alternating directions.

`factors[m, q, l]` is the coefficient of the l-th Chebyshev polynomial of variable q in mode m, and
`basis[q, l, i]` is that polynomial at sample i.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.jit import inline, kernel, vector_kernel
from barchan.storage import stored

# Each degree multiplies a coefficient's penalty by this, so that simple terms explain the data first.
_GROWTH = 2.0
_MOST_SWEEPS = 500


@stored("expansion", "middle radius intercepts factors")
@dataclass(frozen=True, eq=False)
class Expansion:
    """D functions of Q variables, each an intercept plus separated modes (eq. 52).

    `factors` has shape (D, M, Q, L), padded with zeros. The polynomials' argument is `(x - middle) / radius`.
    """

    middle: Floats
    radius: Floats
    intercepts: Floats
    factors: Floats

    def __call__(self, params: Floats) -> Floats:
        """The values (n, D) at `params` (n, Q)."""
        return _evaluate(params, self.middle, self.radius, self.intercepts, self.factors)

    def formula(self, point: Floats) -> Floats:
        """The values (D,) at one `point` (Q,), for export."""
        x = (point - self.middle) / self.radius
        basis = [np.ones(len(x)), x]
        while len(basis) < self.factors.shape[3]:
            basis.append(2 * x * basis[-1] - basis[-2])
        factors = (self.factors * np.stack(basis, axis=1)[:, : self.factors.shape[3]]).sum(axis=3)
        return self.intercepts + reduce(np.multiply, [factors[..., axis] for axis in range(len(x))]).sum(
            axis=1
        )


@kernel
def chebyshev(params: Floats, middle: Floats, radius: Floats, size: int) -> Floats:
    """The first `size` Chebyshev polynomials of each variable, as (Q, size, n)."""
    basis = np.ones((len(middle), size, len(params)))
    for axis in range(len(middle)):
        for sample in range(len(params)):
            x = (params[sample, axis] - middle[axis]) / radius[axis]
            previous = x
            for degree in range(1, size):
                current = basis[axis, degree - 1, sample]
                basis[axis, degree, sample], previous = 2 * x * current - previous, current
    return basis


@kernel
def sum_of_modes(basis: Floats, factors: Floats) -> Floats:
    """The values (n,) of the modes' sum."""
    values = np.zeros(basis.shape[2])
    for sample in range(len(values)):
        for mode in range(len(factors)):
            product = 1.0
            for axis in range(len(basis)):
                factor = 0.0
                for degree in range(factors.shape[2]):
                    factor += factors[mode, axis, degree] * basis[axis, degree, sample]
                product *= factor
            values[sample] += product
    return values


@kernel
def _evaluate(params: Floats, middle: Floats, radius: Floats, intercepts: Floats, factors: Floats) -> Floats:
    basis = chebyshev(params, middle, radius, factors.shape[3])
    values = np.empty((len(params), len(factors)))
    for output in range(len(factors)):
        summed = sum_of_modes(basis, factors[output])
        for sample in range(len(params)):
            values[sample, output] = intercepts[output] + summed[sample]
    return values


@vector_kernel
def alternate(
    basis: Floats, target: Floats, factors: Floats, l1: float, l2: float, centered: bool, tol: float
) -> float:
    """Improve `factors` in place, solving for all modes' factors of one variable at a time (eq. 59).

    The penalties `l1` and `l2` act on the coefficients of the expanded products, and shrink with the
    residual. With `centered`, a free intercept is fitted too. Returns the root mean square residual.
    """
    rank, n_variables, size = factors.shape
    count = len(target)
    curves = np.empty((rank, n_variables, count))
    for axis in range(n_variables):
        _trace_curves(basis, factors, axis, curves)
    previous, streak = factors.copy(), 0
    design, weights = np.empty((rank * size + 1, count)), np.empty((2, rank * size))
    gram, solution = np.empty((len(design), len(design))), np.empty(rank * size)
    for sample in range(count):
        design[-1, sample] = target[sample]
    noise = _residual(target, curves, centered)
    for _ in range(_MOST_SWEEPS):
        _extrapolate(factors, previous, max(streak - 1, 0) / (streak + 2))
        for axis in range(n_variables):
            _trace_curves(basis, factors, axis, curves)
        for axis in range(n_variables):
            _fill_design(basis, curves, axis, design)
            _fill_gram(design, centered, gram)
            _weigh(factors, axis, centered, l1 * noise * np.sqrt(count), l2 * noise**2, weights)
            for row in range(len(solution)):
                solution[row] = factors[row // size, axis, row % size]
            _solve_elastic_net(gram, weights, solution)
            for row in range(len(solution)):
                factors[row // size, axis, row % size] = solution[row]
            _trace_curves(basis, factors, axis, curves)
        before, noise = noise, _residual(target, curves, centered)
        if abs(before - noise) <= tol * noise or noise < 1e-8:
            break
        streak = streak + 1 if noise < before else 0
    return noise


@kernel
def _extrapolate(factors: Floats, previous: Floats, momentum: float) -> None:
    """Repeat part of the last sweep's move, which carries an alternation through its long, flat valleys."""
    for index in np.ndindex(factors.shape):
        move, previous[index] = factors[index] - previous[index], factors[index]
        factors[index] += momentum * move


@inline
def _trace_curves(basis: Floats, factors: Floats, axis: int, curves: Floats) -> None:
    for mode in range(len(factors)):
        for sample in range(curves.shape[2]):
            curves[mode, axis, sample] = 0
        for degree in range(factors.shape[2]):
            coefficient = factors[mode, axis, degree]
            for sample in range(curves.shape[2]):
                curves[mode, axis, sample] += coefficient * basis[axis, degree, sample]


@vector_kernel
def _residual(target: Floats, curves: Floats, centered: bool) -> float:
    residual = target.copy()
    for mode in range(len(curves)):
        for sample in range(len(target)):
            product = 1.0
            for axis in range(curves.shape[1]):
                product *= curves[mode, axis, sample]
            residual[sample] -= product
    mean, squares = residual.sum() / len(target) * centered, 0.0
    for value in residual:
        squares += (value - mean) ** 2
    return np.sqrt(squares / len(target))


@vector_kernel
def _fill_design(basis: Floats, curves: Floats, axis: int, design: Floats) -> None:
    """Row (m, l): polynomial l of this variable times mode m's factors of the others (eq. 60)."""
    size, count = (len(design) - 1) // len(curves), basis.shape[2]
    for mode in range(len(curves)):
        first = design[mode * size]
        first[:] = 1
        for other in range(len(basis)):
            if other != axis:
                for sample in range(count):
                    first[sample] *= curves[mode, other, sample]
        for degree in range(1, size):
            for sample in range(count):
                design[mode * size + degree, sample] = first[sample] * basis[axis, degree, sample]


@vector_kernel
def _fill_gram(design: Floats, centered: bool, gram: Floats) -> None:
    count = design.shape[1]
    for row in range(len(design)):
        mean = 0.0
        for sample in range(count):
            mean += design[row, sample]
        mean *= centered / count
        for sample in range(count):
            design[row, sample] -= mean
        for column in range(row + 1):
            product = 0.0
            for sample in range(count):
                product += design[row, sample] * design[column, sample]
            gram[row, column] = gram[column, row] = product


@kernel
def _weigh(factors: Floats, axis: int, centered: bool, l1: float, l2: float, weights: Floats) -> None:
    """The L1 and L2 weights (2, M L) of this variable's coefficients, given the other factors' norms."""
    rank, n_variables, size = factors.shape
    for mode in range(rank):
        absolute = squared = constant = 1.0
        for other in range(n_variables):
            if other != axis:
                own_absolute, own_squared, weight = 0.0, 0.0, 1.0
                for degree in range(size):
                    term = weight * abs(factors[mode, other, degree])
                    own_absolute, own_squared = own_absolute + term, own_squared + term * term
                    weight *= _GROWTH
                absolute, squared = absolute * own_absolute, squared * own_squared
                constant *= abs(factors[mode, other, 0])
        # Beside an intercept the product's constant term is free.
        free, weight = constant * centered, 1.0
        for degree in range(size):
            weights[0, mode * size + degree] = l1 * (weight * absolute - free)
            weights[1, mode * size + degree] = (
                l2 * (weight * weight * squared - free * free) + 1e-12 * squared
            )
            free, weight = 0.0, weight * _GROWTH


@vector_kernel
def _solve_elastic_net(gram: Floats, weights: Floats, solution: Floats) -> None:
    """Lower the penalised error: thresholding finds the zeros, then a ridge solve bounds the L1 term.

    The last row of `gram` belongs to the target. The matrix is overwritten.
    """
    size = len(solution)
    for row in range(size):
        pull = gram[size, row] + gram[row, row] * solution[row]
        for column in range(size):
            pull -= gram[row, column] * solution[column]
        stiffness = gram[row, row] * (1 + 1e-13) + weights[1, row] + 1e-100
        if gram[row, row] > 1e-20 * weights[1, row]:
            solution[row] = np.sign(pull) * max(abs(pull) - weights[0, row], 0) / stiffness
    for row in range(size):
        gram[row, row] += 1e-13 * gram[row, row] + weights[1, row] + 1e-100
        gram[row, row] += weights[0, row] / (abs(solution[row]) + 1e-100)
    _cholesky_solve(gram, solution)


@vector_kernel
def _cholesky_solve(gram: Floats, solution: Floats) -> None:
    """Solve `gram`, whose last row is the right-hand side. At this size a LAPACK call would cost more."""
    size = len(solution)
    for row in range(size + 1):
        for column in range(min(row + 1, size)):
            value = gram[row, column]
            for inner in range(column):
                value -= gram[row, inner] * gram[column, inner]
            if column < row:
                gram[row, column] = value * gram[column, column]
            else:
                gram[row, row] = 1 / np.sqrt(value) if value > 0 else 0
    for row in range(size - 1, -1, -1):
        value = gram[size, row]
        for later in range(row + 1, size):
            value -= gram[later, row] * solution[later]
        solution[row] = value * gram[row, row] if abs(value * gram[row, row]) > 1e-50 else 0
