"""Coarse to fine, then epsilon scaling on the full grid until the bounds meet."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ConvergenceError
from barchan.solvers.dot import vdot
from barchan.solvers.grid.ascent import Iterate, dual_ascent
from barchan.solvers.grid.c_transform import transform
from barchan.solvers.grid.certificate import Certificate, feasible_potential
from barchan.solvers.grid.image import Image
from barchan.solvers.grid.plan import Arcs, axiswise_plan, improve_plan
from barchan.solvers.grid.pyramid import Level
from barchan.solvers.solution import Solution

# Epsilon and errors are in squared spacings. At this epsilon the entropic problem is smooth on the grid,
# which leaves a gap of at most _LATTICE_GAP for each axis.
_EPSILON = 2.0
_LATTICE_GAP = 0.15
# The full grid is first checked after this many steps at most. Coarser levels are cheaper, so they get more.
_FIRST_STEPS = 6
_COARSE_STEPS = 40
_FINE_STEPS = 100
_STEPS_UNCHECKED = 20
# A level is done when its error is this part of `tol` times the cost. Rounding to a plan multiplies it.
_GOAL = 3e-4


def solve_on_grids(
    source_axes: Sequence[Floats],
    source: Floats,
    target_axes: Sequence[Floats],
    target: Floats,
    tol: float,
    slack: float = 0.0,
) -> Solution:
    """A plan between two images of unit mass whose distance is at most `1 + tol` times the exact one.

    The images have one entry for each node of their own axes, which rise or fall. Rows, columns and
    potentials refer to the flattened images. Where `tol` is out of reach, as it is for distances under half a
    pixel, an error of `slack` pixels will do. Failing both, raises `ConvergenceError`.
    """
    images = Image(source_axes, source), Image(target_axes, target)
    # The ascent is quicker with the potential on the wider image. This also makes the result symmetric.
    swap = images[0].variance > images[1].variance
    certificate = Certificate(*images[:: -1 if swap else 1])
    if not _match_copies(certificate):
        _close_gap(certificate, tol, slack)
    return certificate.solution().transposed() if swap else certificate.solution()


def _match_copies(certificate: Certificate) -> bool:
    """If the images are equal once cropped, as after a shift, it is optimal to pair their nodes in order."""
    source, target = certificate.source.level, certificate.target.level
    if source.masses.shape != target.masses.shape or not np.allclose(source.masses, target.masses, 1e-11, 0):
        return False
    places = np.flatnonzero(source.masses).astype(np.int32)
    certificate.update_plan(Arcs(places, places, source.masses.ravel()[places]))
    parts = [
        y**2 - np.cumsum(np.append(0, np.diff(y) * (x[1:] + x[:-1])))
        for x, y in zip(source.axes, target.axes, strict=True)
    ]
    certificate.update_potential(reduce(np.add.outer, parts))
    return True


def _close_gap(certificate: Certificate, tol: float, slack: float) -> None:
    pixel = min(image.spacing * image.finest for image in (certificate.source, certificate.target))
    for low, high in _bounds(certificate, tol):
        if high <= (1 + tol) * low or (high < pixel / 2 and high - low < slack * pixel):
            return
    if not high - low < slack * pixel:
        raise ConvergenceError(
            f"The grid solver could only place the distance between {low:.4g} and {high:.4g}. "
            'Raise tol, or use solver="exact".'
        )


def _bounds(certificate: Certificate, tol: float) -> Iterator[tuple[float, float]]:
    """Yield bounds on the distance as they tighten."""
    source, target = certificate.source.level, certificate.target.level
    stretch = math.sqrt((certificate.target.variance + 1) / (certificate.source.variance + 1))
    potential, goal = _from_coarser(source, target, stretch, tol)
    previous = None
    for epsilon in _epsilons(min(certificate.source.finest, certificate.target.finest)):
        scale = min(epsilon, 1) ** 2
        steps = dual_ascent(source, target, potential, epsilon, stretch)
        first_check = (goal, _FIRST_STEPS) if previous is None else (1e-5 * scale, _STEPS_UNCHECKED)
        for error, potential, intermediates in _checkpoints(steps, *first_check):
            certificate.update_potential(potential)
            if previous is not None:  # the potential is nearly linear in epsilon: continue it to zero
                certificate.update_potential(2 * potential - previous)
            certificate.update_plan(
                improve_plan(
                    source.masses, target.masses, axiswise_plan(source.masses, target.masses, intermediates)
                )
            )
            yield certificate.distances
            at_lattice_gap = certificate.excess < _LATTICE_GAP * potential.ndim
            if error < (1e-4 if at_lattice_gap else 1e-6) * scale:
                break
        previous = potential


def _epsilons(finest: float) -> list[float]:
    """Halvings down to 1/32 of the finest squared spacing, past which steps gain too little."""
    halvings = min(5 - round(2 * math.log2(finest)), 12)
    return [_EPSILON, *(0.5**count for count in range(1, halvings + 1))]


def _checkpoints(
    iterates: Iterator[Iterate], goal: float, patience: int
) -> Iterator[tuple[float, Floats, list[Floats]]]:
    """The iterates that are worth certifying: at the goal, after each tenfold gain, and now and then."""
    for iterate in islice(iterates, _FINE_STEPS):
        patience -= 1
        if iterate.error < goal or patience == 0:
            yield iterate.error, iterate.potential, iterate.take_intermediates()
            goal, patience = min(goal, iterate.error / 10), _STEPS_UNCHECKED


def _from_coarser(source: Level, target: Level, stretch: float, tol: float) -> tuple[Floats, float]:
    """A first target potential for these levels, and the error at which they may stop."""
    if source.is_coarsest and target.is_coarsest:
        return np.zeros(target.masses.shape), 1e-3 * source.spacing**2
    start, end = source.coarser, target.coarser
    potential, goal = _from_coarser(start, end, stretch, tol)
    epsilon = _EPSILON * start.spacing**2
    most = min(_FIRST_STEPS * round(start.spacing), _COARSE_STEPS)
    for iterate in islice(dual_ascent(start, end, potential, epsilon, stretch), most):
        if iterate.error < goal / 2:
            break
    partner = feasible_potential(start, end, iterate.potential)
    cost = max(vdot(start.masses, partner) + vdot(end.masses, iterate.potential), 0)
    # A transform, unlike interpolation, keeps the kinks where the map is discontinuous.
    finer = transform(iterate.forward[0], start.axes, target.axes, epsilon)[-1]
    return -epsilon * finer, _GOAL * tol * (cost + 30 * source.spacing**2)
