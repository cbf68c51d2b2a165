"""Signals and images that have negative values, as two measures."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry.domain import Domain
from barchan.geometry.measure import Measure, merge
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError


@dataclass(eq=False)
class SignedMeasure:
    """A signal or image of either sign: a positive part less a negative part, on one grid or mesh.

    `distance`, `pairwise` and the estimators take these. They transport each part to the part of the same
    sign, and make them by themselves from a stack that has negative values.

    Examples
    --------
    >>> early, late = map(bc.SignedMeasure.from_field, ([1, -1, 0, 0, 0], [0, 0, 0, 1, -1]))
    >>> round(bc.Wasserstein().distance(early, late), 9)
    3.0
    """

    positive: Measure
    negative: Measure

    @classmethod
    def from_field(cls, values: ArrayLike, domain: Domain | None = None) -> "SignedMeasure":
        """The signed measure with density `values`, of shape `domain.shape`; by default on pixels."""
        density = finite_array(values, "values")
        positive = Measure.from_field(np.maximum(density, 0), domain)
        return cls(positive, Measure.from_field(np.maximum(-density, 0), positive.domain))

    def to_field(self, domain: Domain | None = None) -> Floats:
        """The density, as for `Measure.to_field`. Where the two parts overlap they cancel."""
        return self.positive.to_field(domain) - self.negative.to_field(domain)

    @property
    def domain(self) -> Domain | None:
        """The grid or mesh of the parts."""
        return self.positive.domain

    @property
    def ndim(self) -> int:
        """The number of coordinates of a point."""
        return self.positive.ndim

    @property
    def total(self) -> float:
        """The mass of both parts together: the integral of the absolute value."""
        return self.positive.total + self.negative.total


Sample: TypeAlias = Measure | SignedMeasure
AnySample = TypeVar("AnySample", bound=Sample)


def parts_of(sample: Sample) -> tuple[Measure, ...]:
    """The positive and the negative part, or a Measure alone."""
    return (sample,) if isinstance(sample, Measure) else (sample.positive, sample.negative)


def from_parts(parts: Iterable[Measure]) -> Sample:
    """Undo `parts_of`."""
    first, *rest = parts
    return SignedMeasure(first, *rest) if rest else first


def magnitude(sample: Sample) -> Measure:
    """The absolute value."""
    return sample if isinstance(sample, Measure) else merge([part.support() for part in parts_of(sample)])


def with_total(sample: AnySample, total: float) -> AnySample:
    """The sample scaled to this total mass."""
    parts = (part.with_masses(part.masses / sample.total * total) for part in parts_of(sample))
    return cast(AnySample, from_parts(parts))


def sign_length(domains: Iterable[Domain | None]) -> float:
    """The distance, per radian, at which Wasserstein space trades positive mass for negative.

    It is the domains' diameter over pi: the least for which the spherical join shortens no distance.
    """
    distinct = {id(domain): domain for domain in domains}.values()
    corners = [bound(each.points, axis=0) for each in distinct if each for bound in (np.min, np.max)]
    if not corners:
        raise InputError("Signed measures need a grid or mesh. Make them with SignedMeasure.from_field.")
    return float(np.linalg.norm(np.ptp(corners, axis=0))) / np.pi or 1.0
