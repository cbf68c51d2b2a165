"""Shortest paths between measures."""

import math

import numpy as np

from barchan.geometry import Measure
from barchan.geometry.footprints import RAMP, WIDTH, divide
from barchan.geometry.measure import merge
from barchan.geometry.pooling import pooled
from barchan.geometry.wrapping import nearest_images, wrap
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.spaces.base import BaseSpace
from barchan.spaces.logarithm import carried_masses, initial_motion

# In cells. Wider edges would blur a sharp feature.
_WIDEST_RAMP = 1.7


class Geodesic:
    """The constant-speed path from `mu` to `nu`. Call it with a time to get the Measure then.

    Each arc of the plan is a particle that travels, and in Hellinger-Kantorovich space grows or shrinks.
    Mass beyond the other measure's reach fades as (1 - t)^2 or appears as t^2. Times outside 0 to 1
    continue each particle's motion.

    Attributes
    ----------
    transport : Transport
        The solved problem.
    """

    def __init__(self, space: BaseSpace, mu: Measure, nu: Measure) -> None:
        if space.kappa == math.inf and not space.balanced:
            space.require_quadratic("A geodesic")
        self.transport = space.transport(mu, nu)
        self._space, self._domain = space, mu.domain or nu.domain
        self._ends = [
            Measure(end.points, space.masses(end), end.domain or self._domain, end.footprints)
            for end in (mu, nu)
        ]
        mu, nu = self._ends
        solution = self.transport.solution
        used = solution.flows > 0
        rows, columns, flows = solution.rows[used], solution.columns[used], solution.flows[used]
        self._start, leaving, self._fading = _split(mu, rows, flows)
        stop, arriving, self._appearing = _split(nu, columns, flows)
        arcs = np.arange(len(flows), dtype=rows.dtype)
        one_to_one = solution._replace(rows=arcs, columns=arcs, flows=flows)
        self._periods = space.periods(mu.ndim)
        self._velocity, self._growth, _ = initial_motion(
            self._start, stop, one_to_one, float(space.kappa), self._periods
        )
        self._footprints = None
        if mu.has_extent or nu.has_extent:
            origins, ends = self._start.points, stop.points
            self._footprints = (
                divide(self._start.boxes(), rows, leaving, nearest_images(ends, origins, self._periods)),
                divide(stop.boxes(), columns, arriving, nearest_images(origins, ends, self._periods)),
                _smoothing_ramps(mu, rows, leaving, space.offsets(origins, ends))[rows],
            )

    def __call__(self, t: float) -> Measure:
        """The measure at time `t`."""
        if np.ndim(t) or not math.isfinite(t):
            raise InputError(f"t must be one number, usually from 0 to 1, not {t!r}.")
        if t in (0, 1):
            return self._ends[int(t)]
        shifts, masses = self._space.shoot(self._start.masses, t * self._velocity, t * self._growth)
        parts = [Measure(self._start.points + shifts, masses, self._domain, self._footprints_at(t))]
        for part, root in ((self._fading, 1 - t), (self._appearing, t)):
            if len(part) and root > 0 and not self._space.balanced:
                parts.append(part.with_masses(root**2 * part.masses))
        return wrap(merge(parts), self._periods, self._ends)

    def _footprints_at(self, t: float) -> Floats | None:
        if self._footprints is None:
            return None
        first, last, ramps = self._footprints
        footprints = (1 - t) * first + t * last
        footprints[:, RAMP] += 2 * math.sqrt(abs(t * (1 - t))) * ramps
        footprints[:, WIDTH:] = np.abs(footprints[:, WIDTH:])
        return footprints


def _smoothing_ramps(mu: Measure, rows: Integers, shares: Floats, shifts: Floats) -> Floats:
    """(n, d) edge widths that smooth the pixel-scale noise of a plan; zero where the map is affine."""
    moved = mu.moved(pooled(rows, shares, shifts, len(mu))[1]).boxes()
    return np.minimum(2 * moved[:, RAMP], _WIDEST_RAMP * mu.boxes()[:, WIDTH])


def _split(measure: Measure, ends: Integers, flows: Floats) -> tuple[Measure, Floats, Measure]:
    """One particle for each arc, the share of its point that each is, and the points that have no arc."""
    shares, unmatched = carried_masses(ends, flows, measure.masses)
    return (
        measure.select(ends).with_masses(shares * measure.masses[ends]),
        shares,
        measure.select(np.flatnonzero(unmatched)),
    )
