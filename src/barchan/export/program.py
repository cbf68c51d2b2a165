"""What the back ends are given: named outputs as expressions of the parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from barchan.export.expression import Expression, symbolic
from barchan.runtime.arrays import Floats


@dataclass(frozen=True, eq=False)
class Program:
    """Float64 `outputs` as functions of one row of `params` (Q,), which have `names` and `ranges` (Q, 2)."""

    names: list[str]
    ranges: Floats
    params: Expression
    outputs: dict[str, Expression]

    @classmethod
    def record(
        cls, function: Callable[[Any], Mapping[str, Any]], names: list[str], ranges: Floats
    ) -> "Program":
        """Run `function` on a symbolic row of parameters."""
        params = Expression("input", [], (len(names),), np.float64)
        outputs = {name: symbolic(value, np.float64) for name, value in function(params).items()}
        return cls(names, ranges, params, outputs)
