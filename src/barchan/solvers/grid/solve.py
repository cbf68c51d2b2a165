"""Coarse to fine, then ever sharper on the full grid until the bounds meet."""

import math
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

# Softness and errors are in squared pitches. At this softness the entropic problem does not feel the lattice,
# which leaves a gap of at most _LATTICE_GAP for each axis.
_SOFTNESS = 2.0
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
    frames = Frame(source_axes, source), Frame(target_axes, target)
    # The ascent is quicker with the potential on the wider image. This also makes the result symmetric.
    swap = frames[0].variance > frames[1].variance
    certificate = Certificate(*frames[:: -1 if swap else 1])
    if not _match_copies(certificate):
        _close_gap(certificate, tol, slack)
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


def _close_gap(certificate: Certificate, tol: float, slack: float) -> None:
    pixel = min(frame.pitch * frame.finest for frame in (certificate.source, certificate.target))
    for low, high in _narrow(certificate, tol):
        if high <= (1 + tol) * low or (high < pixel / 2 and high - low < slack * pixel):
            return
    if not high - low < slack * pixel:
        raise ConvergenceError(
            f"The grid solver could only place the distance between {low:.4g} and {high:.4g}. "
            'Raise tol, or use solver="exact".'
        )


def _narrow(certificate: Certificate, tol: float) -> Iterator[tuple[float, float]]:
    """Ever closer bounds on the distance."""
    source, target = certificate.source.level, certificate.target.level
    stretch = math.sqrt((certificate.target.variance + 1) / (certificate.source.variance + 1))
    potential, goal = _from_coarser(source, target, stretch, tol)
    softer = None
    for softness in _softnesses(min(certificate.source.finest, certificate.target.finest)):
        scale = min(softness, 1) ** 2
        steps = ascend(source, target, potential, softness, stretch)
        first_check = (goal, _FIRST_STEPS) if softer is None else (1e-5 * scale, _STEPS_UNCHECKED)
        for error, potential, guides in _checkpoints(steps, *first_check):
            certificate.offer_potential(potential)
            if softer is not None:  # the potential is nearly linear in the softness: continue it to zero
                certificate.offer_potential(2 * potential - softer)
            certificate.offer_plan(
                reroute(source.masses, target.masses, route(source.masses, target.masses, guides))
            )
            yield certificate.distances
            on_lattice = certificate.excess < _LATTICE_GAP * potential.ndim
            if error < (1e-4 if on_lattice else 1e-6) * scale:
                break
        softer = potential


def _softnesses(finest: float) -> list[float]:
    """Halvings down to 1/32 of the finest squared spacing, past which steps gain too little."""
    halvings = min(5 - round(2 * math.log2(finest)), 12)
    return [_SOFTNESS, *(0.5**count for count in range(1, halvings + 1))]


def _checkpoints(
    iterates: Iterator[Iterate], goal: float, patience: int
) -> Iterator[tuple[float, Floats, list[Floats]]]:
    """The iterates that are worth certifying: at the goal, after each tenfold gain, and now and then."""
    for iterate in islice(iterates, _FINE_STEPS):
        patience -= 1
        if iterate.error < goal or patience == 0:
            yield iterate.error, iterate.potential, iterate.take_guides()
            goal, patience = min(goal, iterate.error / 10), _STEPS_UNCHECKED


def _from_coarser(source: Level, target: Level, stretch: float, tol: float) -> tuple[Floats, float]:
    """A first target potential for these levels, and the error at which they may stop."""
    if source.is_coarsest and target.is_coarsest:
        return np.zeros(target.masses.shape), 1e-3 * source.pitch**2
    start, end = source.coarser, target.coarser
    potential, goal = _from_coarser(start, end, stretch, tol)
    softness = _SOFTNESS * start.pitch**2
    most = min(_FIRST_STEPS * round(start.pitch), _COARSE_STEPS)
    for iterate in islice(ascend(start, end, potential, softness, stretch), most):
        if iterate.error < goal / 2:
            break
    partner = feasible_potential(start, end, iterate.potential)
    cost = max(dot(start.masses, partner) + dot(end.masses, iterate.potential), 0)
    # A transform, unlike interpolation, keeps the creases where the map tears.
    finer = transform(iterate.forth[0], start.axes, target.axes, softness)[-1]
    return -softness * finer, _GOAL * tol * (cost + 30 * source.pitch**2)
