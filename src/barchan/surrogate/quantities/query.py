"""Rows of parameters, with what the online models give there."""

from typing import Any

from barchan.export.expression import Expression, shared
from barchan.runtime.arrays import Floats
from barchan.surrogate.parameters import ParameterSpace


class Query:
    """`rows` (M, Q) in the user's units, and the same in the `unit` cube.

    For export they are one symbolic row, at `point`, so that the code of a quantity is also its formula.
    """

    def __init__(self, space: ParameterSpace, rows: Floats) -> None:
        self.rows, self.point = rows, space.formula(rows[0]) if isinstance(rows, Expression) else None
        self.unit = space.to_unit(rows, warn=False) if self.point is None else self.point[None]
        self._outputs: dict[int, Floats] = {}

    def run(self, model: Any) -> Floats:
        """What an online model or a probe gives (M, ...). Each is run once, however many terms need it."""
        if self.point is not None:
            return shared(model.formula, self.point)[None]
        if id(model) not in self._outputs:
            self._outputs[id(model)] = model(self.unit)
        return self._outputs[id(model)]
