"""Rows of parameters, with what the online models give there."""

from copy import copy
from typing import Any

from barchan.export.expression import Expression, shared
from barchan.runtime.arrays import Floats, Integers
from barchan.surrogate.parameters import ParameterSpace


class Query:
    """`rows` (M, Q) in the user's units, and the same in the `unit` cube.

    For export they are one symbolic row, at `point`, so that the code of a quantity is also its formula.
    `miss` (v, d) is an error that a moving mesh's vertices are supposed to have.
    """

    def __init__(self, space: ParameterSpace, rows: Floats) -> None:
        self.rows, self.point = rows, space.formula(rows[0]) if isinstance(rows, Expression) else None
        self.unit = space.to_unit(rows, warn=False) if self.point is None else self.point[None]
        self._outputs: dict[int, Floats] = {}
        self.miss: Floats | None = None

    def with_miss(self, miss: Floats) -> "Query":
        """The same query, which shares this one's predictions, on a shape that is wrong by `miss`."""
        query = copy(self)
        query.miss = miss
        return query

    def vertices(self, model: Any, some: Integers | slice = slice(None)) -> Floats:
        """The vertices (M, v, d) from their `model`, which gives `some` of the mesh's."""
        return self.run(model) if self.miss is None else self.run(model) + self.miss[some]

    def run(self, model: Any) -> Floats:
        """What an online model or a probe gives (M, ...). Each is run once, however many terms need it."""
        if self.point is not None:
            return shared(model.formula, self.point)[None]
        if id(model) not in self._outputs:
            self._outputs[id(model)] = model(self.unit)
        return self._outputs[id(model)]
