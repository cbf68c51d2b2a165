"""What grids and meshes have in common."""

from typing import Any, Protocol

from barchan.geometry.period import Period, PeriodLike
from barchan.runtime.arrays import Floats


class Domain(Protocol):
    """Where a field lives: n nodes in d dimensions, each standing for a volume."""

    @property
    def points(self) -> Floats:
        """(n, d) coordinates of the nodes, in the order of a flattened field."""

    @property
    def volumes(self) -> Floats:
        """(n,) length, area or volume that each node stands for."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a scalar field."""

    @property
    def ndim(self) -> int:
        """The number of coordinates of a node."""

    @property
    def period(self) -> Period:
        """The length after which each axis repeats, or None for one that does not; None if none does."""

    @property
    def layout(self) -> Any:
        """How the file that the domain came from was laid out, so that results can be written alike."""

    def with_period(self, period: PeriodLike) -> "Domain":
        """The same domain with another `period`."""
