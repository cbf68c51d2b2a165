"""A feasible plan, and carrying it from a coarse level to the next finer one."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, kernel, step
from barchan.solvers.indices import int64
from barchan.solvers.simplex.costs import Costs

ROUNDING = 1e-14
_LEAST_MASS = 5e-324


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


@step
def scale_in_place(values: Floats, factor: float) -> None:
    for at in range(len(values)):
        values[at] *= factor


@step
def _divide_by_largest(masses: Floats) -> tuple[float, float]:
    """Returns the totals before and after."""
    largest = before = after = 0.0
    for mass in masses:
        largest, before = max(largest, mass), before + mass
    for at in range(len(masses)):
        masses[at] = max(masses[at] / largest, _LEAST_MASS)
        after += masses[at]
    return before, after


@step
def rescale_masses(a: Floats, b: Floats) -> tuple[float, float]:
    """Make the totals agree, and equal masses whole numbers, whose ties rounding cannot break.

    Returns the totals of `a` before and after.
    """
    (total, a_units), (_, b_units) = _divide_by_largest(a), _divide_by_largest(b)
    scale_in_place(a, b_units)
    scale_in_place(b, a_units)
    return total, a_units * b_units


@inline
def evaluate(rows: Integers, columns: Integers, flows: Floats, costs: Costs) -> tuple[float, float]:
    """A plan's cost, and the same sum with every cost taken as positive."""
    cost = size = 0.0
    for arc in range(len(flows)):
        term = flows[arc] * costs.between(int64(rows[arc]), int64(columns[arc]))
        cost, size = cost + term, size + abs(term)
    return cost, size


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
def sort_by_key(items: Integers, start: int, stop: int, keys: Floats) -> None:
    """Shell sort of `items[start:stop]` by `keys[item]`. It is quick to compile, and on short runs."""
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
def split_rows(plan: Plan, costs: Costs, masses: Floats) -> Plan:
    """Share each row's arcs between its two halves, which are the rows 2k and 2k + 1.

    The lighter half takes the arcs that suit it best until it is full. At most one arc is shared, so the
    plan stays a forest, and rounding falls on the heavier half, so the smallest mass is met exactly.
    """
    starts, arcs = group(plan.rows, len(plan.row_potential))
    room = len(arcs) + len(masses) // 2
    rows, columns, flows = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room)
    potential, extra_cost = np.empty(len(masses)), np.empty(len(arcs))
    count = 0
    for row in range(len(plan.row_potential)):
        light, heavy = 2 * row, min(2 * row + 1, len(masses) - 1)
        if masses[light] > masses[heavy]:
            light, heavy = heavy, light
        potential[light] = potential[heavy] = np.inf
        for at in range(starts[row], starts[row + 1]):
            column = int64(plan.columns[arcs[at]])
            to_light = costs.between(light, column)
            to_heavy = costs.between(heavy, column)
            extra_cost[arcs[at]] = to_light - to_heavy
            potential[light] = min(potential[light], to_light - plan.column_potential[column])
            potential[heavy] = min(potential[heavy], to_heavy - plan.column_potential[column])
        sort_by_key(arcs, int64(starts[row]), int64(starts[row + 1]), extra_cost)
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
