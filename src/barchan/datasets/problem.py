"""A parametric problem with its training and test runs."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats, checked_count, finite_array, sobol_points
from barchan.runtime.errors import InputError
from barchan.runtime.progress import task

_TEST_MARGIN = 0.05

Ranges = Mapping[str, tuple[float, float]]


class Problem:
    """A solver, with Sobol training runs over its parameter ranges and test runs in their inner 90%.

    `n_train` and `n_test` are the numbers of runs to draw, or else the runs themselves, as arrays (P, Q).

    Attributes
    ----------
    domain : Grid or Mesh
    field : str
        The name of the field.
    ranges : dict of name to (low, high)
    train_params, test_params : DataFrame of shape (P, Q)
    train_fields, test_fields : array of shape (P, *domain.shape[, components])

    Examples
    --------
    >>> problem = bc.datasets.heat(n_train=8, n_test=2)
    >>> problem.train_fields.shape, list(problem.ranges)
    ((8, 65, 65), ['sx', 'sy', 't', 'kx', 'ky'])
    """

    def __init__(
        self,
        domain: Domain,
        field: str,
        ranges: Ranges,
        solver: Callable[..., Floats],
        n_train: int | Floats,
        n_test: int | Floats,
        random_state: int = 0,
    ) -> None:
        self.domain, self.field, self.ranges, self._solver = domain, field, dict(ranges), solver
        train_rng, test_rng = np.random.default_rng(random_state).spawn(2)
        self.train_params = self._design(n_train, "n_train", 1, 0, train_rng)
        self.test_params = self._design(n_test, "n_test", 0, _TEST_MARGIN, test_rng)
        self.train_fields = self.solve(self.train_params)
        self.test_fields = self.solve(self.test_params) if len(self.test_params) else self.train_fields[:0]

    def solve(self, params: Any) -> Floats:
        """Run the solver: one field for a row or a dict by name, a stack for (M, Q) or a DataFrame."""
        if isinstance(params, Mapping | pd.Series | pd.DataFrame):
            if missing := [name for name in self.ranges if name not in params]:
                raise InputError(f"Give a value for {', '.join(missing)} too.")
            params = np.transpose([params[name] for name in self.ranges])
        rows = finite_array(params, "params")
        if rows.ndim not in (1, 2) or rows.shape[-1] != len(self.ranges) or not rows.size:
            raise InputError(f"Each run needs {', '.join(self.ranges)}, but params has shape {rows.shape}.")
        return self._solve_each(rows) if rows.ndim == 2 else self._solve_each(rows[None])[0]

    def _solve_each(self, rows: Floats) -> Floats:
        # The solvers multiply small matrices, which threads only slow down.
        with threadpool_limits(1), task(f"Solving for {self.field}", len(rows)) as advance:
            for index, row in enumerate(rows):
                field = self._solver(**dict(zip(self.ranges, row, strict=True)))
                if index == 0:
                    fields = np.empty((len(rows), *field.shape), field.dtype)
                fields[index] = field
                advance(1)
        return fields

    def _design(
        self, runs: int | Floats, name: str, least: int, margin: float, rng: np.random.Generator
    ) -> pd.DataFrame:
        if not isinstance(runs, np.ndarray):
            fractions = sobol_points(checked_count(runs, name, least), len(self.ranges), rng)
            runs = within(self.ranges, fractions, margin)
        return pd.DataFrame(runs, columns=list(self.ranges))

    def __repr__(self) -> str:
        runs = f"{len(self.train_params)} training and {len(self.test_params)} test runs"
        return f"<Problem: {self.field}({', '.join(self.ranges)}), {runs} on {self.domain!r}>"


def within(ranges: Ranges, fractions: Floats, margin: float = 0.0) -> Floats:
    """Points (P, Q) of the unit cube, scaled to the ranges less a `margin` (a share) at each end."""
    low, high = np.transpose(list(ranges.values()))
    return low + (high - low) * (margin + (1 - 2 * margin) * fractions)
