"""The online stage: from parameters to particles to a field (eqs. 28, 29)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from barchan.geometry import Domain
from barchan.runtime.arrays import Floats, Integers
from barchan.storage import stored
from barchan.surrogate.matched.gaussians import Gaussians
from barchan.surrogate.matched.matching import Matching
from barchan.surrogate.matched.reduction import Reduction
from barchan.surrogate.matched.regressors import Refitted
from barchan.surrogate.matched.separated import Expansion


@stored("matched_field", "domain level sigma matching reduction totals centers scores nodes")
@dataclass(frozen=True, eq=False)
class MatchedField:
    """A field as `level` plus Gaussians of width `sigma`, with its total, centre and POD scores regressed."""

    domain: Domain
    level: float
    sigma: float
    matching: Matching
    reduction: Reduction
    totals: Expansion | Refitted
    centers: Expansion | Refitted
    scores: Expansion | Refitted
    nodes: Integers | None = None

    @cached_property
    def _gaussians(self) -> Gaussians:
        return Gaussians(self.domain, self.sigma, self.nodes)

    def particles(self, params: Floats) -> Floats:
        """The particles' centres (M, N, d) at `params` (M, Q) of the unit cube."""
        return self.reduction.restore(self.centers(params), self.scores(params))

    def __call__(self, params: Floats) -> Floats:
        fields = np.empty((len(params), len(self.domain.volumes if self.nodes is None else self.nodes), 1))
        totals, clouds = self.totals(params), self.particles(params)
        for index in range(len(params)):
            field = self._gaussians.render(clouds[index], max(totals[index, 0], 0.0))
            np.add(field.ravel(), self.level, out=fields[index, :, 0])
        return fields

    def formula(self, point: Floats) -> Floats:
        cloud = self.reduction.restore(self.centers.formula(point)[None], self.scores.formula(point)[None])[0]
        return (
            self.level + np.maximum(self.totals.formula(point), 0) * self._gaussians.formula(cloud)[:, None]
        )

    def at(self, nodes: Integers) -> "MatchedField":
        return replace(self, nodes=nodes if self.nodes is None else self.nodes[nodes])

    def describe(self) -> str:
        return (
            f"{self.matching.clouds.shape[1]} matched Gaussians of width {self.sigma:.3g} "
            f"(clusters: {self.reduction.labels.max() + 1}, modes: {len(self.reduction.modes)})"
        )
