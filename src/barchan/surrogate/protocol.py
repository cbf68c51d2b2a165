"""What a method offers, and what selection asks of it.

A method proposes candidates for a field's snapshots. A candidate is fitted offline, once for each fold
and once more if it wins, and each fit makes a small online model. Only that is stored and evaluated.
"""

import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.surrogate.snapshots import Snapshots

# This step of central differences balances truncation against single precision's rounding.
DIFFERENCE_STEP = 2.0**-10


class OnlineModel(Protocol):
    """One fitted field: a `stored` dataclass that is safe to call from many threads.

    It may also have `jacobian(params)`, which gives exact derivatives (M, Q, n, C) in the unit cube.
    """

    def __call__(self, params: Floats) -> Floats:
        """New C-ordered float64 fields (M, n, C) at `params` (M, Q) of the unit cube."""

    def formula(self, point: Floats) -> Floats:
        """The same field (n, C) at one `point` (Q,), in the plain NumPy that `export.expression` can record.

        ONNX and FMU files are generated from it, so it neither branches on `point` nor assigns to arrays.
        """

    def at(self, nodes: Integers) -> "OnlineModel":
        """The same model on some of its nodes."""

    def describe(self) -> str:
        """What it is, in a few words, such as "POD with 7 modes"."""


class Effort(NamedTuple):
    """Whether a fit is the `final` one or a fold's, and how many threads it may run."""

    final: bool
    n_jobs: int | None


class Refinement(NamedTuple):
    """A cheap second stage, which is validated on its candidate's fits, and the query time that it adds."""

    fit: Callable[[OnlineModel, Snapshots], OnlineModel]
    query_seconds: float


class Candidate(NamedTuple):
    """One way of fitting.

    Attributes
    ----------
    name : str
    fit : function of Snapshots and Effort
        It returns a model on those snapshots' nodes. A fold gets some of the rows of the snapshots
        that the method was given, on some of their nodes: see `Snapshots.rows` and `Snapshots.nodes`.
    query_seconds, fit_seconds : float
        Rough CPU times of one whole field and of one fold. They are worked out from sizes and never
        measured, so that the choice does not depend on the machine.
    refinements : sequence of Refinement
    final_share : float
        The final fit's usual error as a share of a fold's, if it is given more work. Only selection uses it.
    """

    name: str
    fit: Callable[[Snapshots, Effort], OnlineModel]
    query_seconds: float
    fit_seconds: float
    refinements: Sequence[Refinement] = ()
    final_share: float = 1.0


class Method(NamedTuple):
    """A family of models.

    Attributes
    ----------
    candidates : function of Snapshots, `random_state` and `n_jobs`
        It prepares what its candidates share, and offers none if it does not suit the snapshots.
    most_snapshots, most_in_series : int, optional
        Longer studies are thinned before the method sees them. The second limit is for runs of many
        times, whose snapshots say less each; it leaves at least ten times to a run.
    good_enough : float
        The method is skipped if an earlier one's held-out error is below this.
    """

    candidates: Callable[[Snapshots, int | None, int | None], Sequence[Candidate]]
    most_snapshots: int = sys.maxsize
    most_in_series: int = sys.maxsize
    good_enough: float = 1e-3


def slopes(function: Callable[[Floats], Floats], point: Floats) -> Floats:
    """The derivatives (Q, ...) of a model or probe at a `point` (Q,) of the unit cube.

    They are the model's own if it has a `jacobian`. Otherwise they are central differences.
    """
    if hasattr(function, "jacobian"):
        return function.jacobian(point[None])[0]
    steps = DIFFERENCE_STEP * np.eye(len(point))
    return (function(point + steps) - function(point - steps)) / (2 * DIFFERENCE_STEP)
