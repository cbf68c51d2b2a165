"""Coarse to fine, then ever sharper on the full grid until the bounds meet."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.errors import ConvergenceError
from barchan.solvers.grid.ascent import Iterate, ascend, dot
from barchan.solvers.grid.certificate import Certificate, feasible_potential
from barchan.solvers.grid.envelope import transform
from barchan.solvers.grid.frame import Frame
from barchan.solvers.grid.plan import Arcs, reroute, route
from barchan.solvers.grid.pyramid import Level
from barchan.solvers.solution import Solution

# Softness is in squared pitches. At 2 the entropic problem is smooth: it does not feel the lattice.
_SOFTNESS = 2.0
_SHARPER = (0.5, 0.25, 0.125, 0.0625, 0.03125)
_COARSE_STEPS = 40
_FINE_STEPS = 100
_STEPS_UNCHECKED = 20
# A level is done when its error is this part of `tol` times the cost. Rounding to a plan multiplies it.
_GOAL = 2e-3


def solve_on_grids(
    source_axes: Sequence[Floats], source: Floats, target_axes: Sequence[Floats], target: Floats, tol: float
) -> Solution:
    """A plan between two images of unit mass whose distance is at most `1 + tol` times the exact one.

    The images have one entry for each node of their own axes, which rise or fall. Rows, columns and
    potentials refer to the flattened images. Raises `ConvergenceError` if no such plan can be certified.
    """
    frames = Frame(source_axes, source), Frame(target_axes, target)
    # The ascent is quicker with the potential on the wider image. This also makes the result symmetric.
    swap = frames[0].variance > frames[1].variance
    certificate = Certificate(*frames[:: -1 if swap else 1])
    if not _match_copies(certificate):
        _close_gap(certificate, tol)
    rows, columns, flows, ours, theirs, cost, gap = solution = certificate.solution()
    return Solution(columns, rows, flows, theirs, ours, cost, gap) if swap else solution


def _match_copies(certificate: Certificate) -> bool:
    """If the images are equal once cropped, as after a shift, it is optimal to pair their nodes in order."""
    source, target = certificate.source.level, certificate.target.level
    if source.masses.shape != target.masses.shape or not np.allclose(source.masses, target.masses, 1e-11, 0):
        return False
    places = np.flatnonzero(source.masses).astype(np.int32)
    certificate.offer_plan(Arcs(places, places, source.masses.ravel()[places]))
    parts = [
        y**2 - np.cumsum(np.append(0, np.diff(y) * (x[1:] + x[:-1])))
        for x, y in zip(source.axes, target.axes, strict=True)
    ]
    certificate.offer_potential(reduce(np.add.outer, parts))
    return True


def _close_gap(certificate: Certificate, tol: float) -> None:
    source, target = certificate.source.level, certificate.target.level
    stretch = np.sqrt((certificate.target.variance + 1) / (certificate.source.variance + 1))
    potential, goal = _from_coarser(source, target, stretch, tol)
    previous = None
    for softness in (_SOFTNESS, *_SHARPER):
        for iterate in _checkpoints(ascend(source, target, potential, softness, stretch), goal):
            _offer(certificate, iterate, previous, tol)
            if certificate.error <= tol:
                return
            on_lattice = certificate.excess < 0.15 * source.masses.ndim
            if iterate.error < (1e-4 if on_lattice else 1e-6) * min(softness, 1) ** 2:
                break
        potential = previous = iterate.potential
        goal = 1e-5 * min(softness, 1) ** 2
    raise ConvergenceError(
        f"The grid solver could only place the distance between {np.sqrt(max(certificate.lower, 0)):.4g} and "
        f'{np.sqrt(certificate.upper):.4g}. Raise tol, or use solver="exact".'
    )


def _offer(certificate: Certificate, iterate: Iterate, previous: Floats | None, tol: float) -> None:
    source, target = certificate.source.level.masses, certificate.target.level.masses
    certificate.offer_potential(iterate.potential)
    if previous is not None:
        certificate.offer_potential(2 * iterate.potential - previous)
    arcs = route(source, target, iterate.guides())
    certificate.offer_plan(arcs)
    if certificate.error > tol:
        certificate.offer_plan(reroute(source, target, arcs))


def _checkpoints(iterates: Iterator[Iterate], goal: float) -> Iterator[Iterate]:
    """The iterates that are worth certifying: at the goal, after each tenfold gain, and now and then."""
    waited = 0
    for iterate in islice(iterates, _FINE_STEPS):
        waited += 1
        if iterate.error < goal or waited == _STEPS_UNCHECKED:
            yield iterate
            goal, waited = min(goal, iterate.error / 10), 0


def _from_coarser(source: Level, target: Level, stretch: float, tol: float) -> tuple[Floats, float]:
    """A first target potential for these levels, and the error at which they may stop."""
    if source.is_coarsest and target.is_coarsest:
        return np.zeros(target.masses.shape), 1e-3 * source.pitch**2
    coarse = source.coarser, target.coarser
    potential, goal = _from_coarser(*coarse, stretch, tol)
    softness = _SOFTNESS * coarse[0].pitch ** 2
    for iterate in islice(ascend(*coarse, potential, softness, stretch), _COARSE_STEPS):
        if iterate.error < goal * 0.5:
            break
    cost = dot(coarse[1].masses, iterate.potential) + dot(
        coarse[0].masses, feasible_potential(*coarse, iterate.potential)
    )
    finer = transform(iterate.forth[0], coarse[0].axes, target.axes, softness)[-1]
    return np.multiply(finer, -softness, order="C"), _GOAL * tol * (max(cost, 0) + source.pitch**2)
