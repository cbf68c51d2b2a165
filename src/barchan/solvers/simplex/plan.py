"""A feasible plan, and carrying it from a coarse level to the next finer one."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, kernel
from barchan.solvers.indices import int64
from barchan.solvers.kdtree import squared_distance

ROUNDING = 1e-14


class Plan(NamedTuple):
    """Arcs of positive flow that form a forest and reach every point, with the points' potentials."""

    rows: Integers
    columns: Integers
    flows: Floats
    row_potential: Floats
    column_potential: Floats


@inline
def transposed(plan: Plan) -> Plan:
    return Plan(plan.columns, plan.rows, plan.flows, plan.column_potential, plan.row_potential)


@kernel
def group(labels: Integers, count: int) -> tuple[Integers, Integers]:
    """Counting sort: `members[starts[k] : starts[k + 1]]` are the positions at which `labels` is k."""
    starts, members = np.empty(count + 2, np.uint32), np.empty(len(labels), np.uint32)
    starts[:] = 0
    for label in labels:
        starts[label + 2] += 1
    for label in range(count):
        starts[label + 2] += starts[label + 1]
    for position, label in enumerate(labels):
        members[starts[label + 1]] = position
        starts[label + 1] += 1
    return starts, members


@inline
def _sort(items: Integers, start: int, stop: int, keys: Floats) -> None:
    """Shell sort of `items[start:stop]` by `keys[item]`. Nearly all runs hold two or three items."""
    gap = stop - start
    while gap > 1:
        gap = (gap + 1) // 3
        for position in range(start + gap, stop):
            item, at = items[position], position
            while at - gap >= start and keys[items[at - gap]] > keys[item]:
                items[at] = items[at - gap]
                at -= gap
            items[at] = item


@kernel
def split_rows(plan: Plan, sources: Floats, masses: Floats, targets: Floats) -> Plan:
    """Share each row's arcs between its two halves, which are `sources` 2k and 2k + 1.

    The lighter half takes the arcs that suit it best until it is full. At most one arc is shared, so the
    plan stays a forest, and rounding falls on the heavier half, so the smallest mass is met exactly.
    """
    starts, arcs = group(plan.rows, len(plan.row_potential))
    room = len(arcs) + len(sources) // 2
    rows, columns, flows = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room)
    potential, extra_cost = np.empty(len(sources)), np.empty(len(arcs))
    count = 0
    for row in range(len(plan.row_potential)):
        light, heavy = 2 * row, min(2 * row + 1, len(sources) - 1)
        if masses[light] > masses[heavy]:
            light, heavy = heavy, light
        potential[light] = potential[heavy] = np.inf
        for at in range(starts[row], starts[row + 1]):
            column = plan.columns[arcs[at]]
            to_light = squared_distance(sources, light, targets, column)
            to_heavy = squared_distance(sources, heavy, targets, column)
            extra_cost[arcs[at]] = to_light - to_heavy
            potential[light] = min(potential[light], to_light - plan.column_potential[column])
            potential[heavy] = min(potential[heavy], to_heavy - plan.column_potential[column])
        _sort(arcs, int64(starts[row]), int64(starts[row + 1]), extra_cost)
        need, rounding = masses[light] if light != heavy else 0.0, ROUNDING * masses[light]
        for at in range(starts[row], starts[row + 1]):
            flow = plan.flows[arcs[at]]
            taken = 0.0 if need <= rounding else flow if flow <= need + rounding else need
            need -= taken
            for half, share in ((light, taken), (heavy, flow - taken)):
                if share > 0:
                    rows[count], columns[count], flows[count] = half, plan.columns[arcs[at]], share
                    count += 1
    return Plan(rows[:count], columns[:count], flows[:count], potential, plan.column_potential)
