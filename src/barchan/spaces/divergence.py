"""The debiased Sinkhorn divergence, and its gradient."""

import math

from barchan.geometry import Measure
from barchan.geometry.signed import with_total
from barchan.runtime.errors import InputError
from barchan.solvers.entropic import entropic_optimum
from barchan.spaces.base import BaseSpace
from barchan.spaces.gradient import Gradient, c_transform, linear_potentials, point_gradients, through_scaling


def sinkhorn_divergence(
    space: BaseSpace, with_empty: tuple[bool, bool], mu: Measure, nu: Measure
) -> Gradient:
    """The entropic cost between two measures, less half that of each with itself.

    `with_empty` is as for `exact_gradient`.
    """
    if not (mu.total and nu.total):
        raise InputError("A Sinkhorn divergence takes two measures with mass. Leave the blur out.")
    between = _entropic_cost(space, with_empty, mu, nu)
    first, second = (
        _entropic_cost(space, (needed, needed), each, each)
        for each, needed in zip((mu, nu), with_empty, strict=True)
    )
    return Gradient(
        between.cost - (first.cost + second.cost) / 2,
        between.source_points - (first.source_points + first.target_points) / 2,
        between.target_points - (second.source_points + second.target_points) / 2,
        between.source_masses - (first.source_masses + first.target_masses) / 2,
        between.target_masses - (second.source_masses + second.target_masses) / 2,
    )


def _entropic_cost(space: BaseSpace, with_empty: tuple[bool, bool], mu: Measure, nu: Measure) -> Gradient:
    """The blurred problem's least value, entropy included. Unbalanced, it is homogeneous in the masses."""
    cost, dx, dy, source, target = _at_unit_mass(space, with_empty, with_total(mu, 1), with_total(nu, 1))
    source, target = through_scaling(source, mu), through_scaling(target, nu)
    if space.balanced:
        return Gradient(cost, dx, dy, source, target)
    first, second = math.sqrt(mu.total), math.sqrt(nu.total)
    price = space.kappa**2 + (space.blur or 0) ** 2
    return Gradient(
        first * second * cost + price * (first - second) ** 2,
        first * second * dx,
        first * second * dy,
        first * second * source + price + second / first * (cost / 2 - price),
        first * second * target + price + first / second * (cost / 2 - price),
    )


def _at_unit_mass(space: BaseSpace, with_empty: tuple[bool, bool], mu: Measure, nu: Measure) -> Gradient:
    """That value between measures of unit mass. The masses' derivatives are right up to a constant."""
    blur, kappa = float(space.blur or 0), None if space.balanced else float(space.kappa)
    problem = mu.points, mu.masses, nu.points, nu.masses
    arcs, f, g = entropic_optimum(*problem, blur, kappa, space.periods(mu.ndim))
    for own, other, potential, known, needed in (mu, nu, f, g, with_empty[0]), (nu, mu, g, f, with_empty[1]):
        if needed and (empty := own.masses == 0).any():
            potential[empty] = c_transform(space, own.points[empty], other, known)
    f, g = linear_potentials(space, f), linear_potentials(space, g)
    # The dual's term for the plan's mass is a multiple of the targets' term, since their marginals are exact.
    factor = 1 + 2 * blur**2 / space.kappa**2
    cost = float(mu.masses @ f + factor * (nu.masses @ g))
    return Gradient(cost, *point_gradients(space, arcs, mu.points, nu.points), factor * f, factor * g)
