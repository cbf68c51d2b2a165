"""What a transport solver returns."""

from typing import NamedTuple

import numpy as np

from barchan.runtime.arrays import Floats, Integers

# An exact solver that cannot prove this relative gap takes a slower route, or raises an error.
LARGEST_GAP = 1e-9

# The fields of a `Solution`; a kernel returns a plain tuple sooner. An infinite gap marks a failed solve.
Fields = tuple[Integers, Integers, Floats, Floats, Floats, float, float]


class Solution(NamedTuple):
    """A plan between n sources and m targets as a list of arcs, with the potentials that certify it.

    The dual value is `source_masses @ source_potential + target_masses @ target_potential`, in the units
    of `cost`, the squared distance. `gap` bounds the cost's excess over the optimum, relative to it.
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

    def expanded(self, rows: Integers, n: int, columns: Integers, m: int) -> "Solution":
        """A solution for some `rows` and `columns` as one for all n and m, with potentials 0 elsewhere."""
        f, g = np.zeros(n), np.zeros(m)
        f[rows], g[columns] = self.source_potential, self.target_potential
        return Solution(rows[self.rows], columns[self.columns], self.flows, f, g, self.cost, self.gap)
