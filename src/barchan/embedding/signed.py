"""Vectors of signed measures: the positive part's vector, and then the negative part's.

Wasserstein space scales each part to unit mass, so a last entry records how the mass is shared: it is
`length` times the angle whose squared cosine and sine are the two shares. The parts' vectors are weighted by
that cosine and sine, so a faint part counts for little. This linearises the metric of `spaces.signed`.
"""

from collections.abc import Sequence

import numpy as np

from barchan.embedding.vectors import Chart
from barchan.geometry.signed import Sample, SignedMeasure, parts_of
from barchan.runtime.arrays import Floats

# A part with a smaller weight has under 1e-12 of the mass, and dividing by it would only magnify rounding.
_LEAST_WEIGHT = 1e-6


def signed_vectors(
    charts: list[Chart], samples: Sequence[Sample], length: float, n_jobs: int | None
) -> Floats:
    """(k, n_features) the vectors of k signed samples, in the charts of the positive and negative parts."""
    by_sign = list(zip(*map(parts_of, samples), strict=True))
    if not charts[0].space.balanced:
        return np.hstack([chart.vectors(parts, n_jobs) for chart, parts in zip(charts, by_sign, strict=True)])
    weights = np.sqrt([[part.total / sample.total for part in parts_of(sample)] for sample in samples]).T
    blocks = [np.zeros((len(samples), chart.width)) for chart in charts]
    for chart, parts, weight, block in zip(charts, by_sign, weights, blocks, strict=True):
        if len(present := np.flatnonzero(weight)):
            block[present] = weight[present, None] * chart.vectors(
                [parts[index] for index in present], n_jobs
            )
    return np.column_stack([*blocks, length * np.arctan2(weights[1], weights[0])])


def signed_sample(charts: list[Chart], vector: Floats, length: float, factor: float) -> SignedMeasure:
    """The signed measure that a vector stands for, with its masses times `factor`."""
    blocks = blocks_of(charts, vector)
    if not charts[0].space.balanced:
        return SignedMeasure(*map(Chart.measure, charts, blocks, (factor, factor)))
    angle = np.clip(vector[-1] / length, 0, np.pi / 2)
    parts = (
        chart.measure(block / max(weight, _LEAST_WEIGHT), factor * weight**2)
        for chart, block, weight in zip(charts, blocks, (np.cos(angle), np.sin(angle)), strict=True)
    )
    return SignedMeasure(*parts)


def blocks_of(charts: list[Chart], vector: Floats) -> list[Floats]:
    """Each chart's entries of a vector."""
    return np.split(vector, np.cumsum([chart.width for chart in charts]))[:-1]
