"""What a transport solver returns."""

from typing import NamedTuple

from barchan.runtime.arrays import Floats, Integers

# The fields of a `Solution`; a kernel returns a plain tuple sooner. An infinite gap marks a failed solve.
Fields = tuple[Integers, Integers, Floats, Floats, Floats, float, float]


class Solution(NamedTuple):
    """A plan between n sources and m targets as a list of arcs, with the potentials that certify it.

    The dual value is `source_masses @ source_potential + target_masses @ target_potential`, in the units
    of `cost`, the squared distance. `gap` is the cost less the dual value, relative to the cost.
    """

    rows: Integers
    columns: Integers
    flows: Floats
    source_potential: Floats
    target_potential: Floats
    cost: float
    gap: float

    def transposed(self) -> "Solution":
        """The same plan, from the targets to the sources."""
        rows, columns, flows, f, g, cost, gap = self
        return Solution(columns, rows, flows, g, f, cost, gap)
