"""A fitted field at a few chosen points."""

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain
from barchan.geometry.stencils import stencils
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError
from barchan.surrogate.fitted import FittedField


def coordinates(points: ArrayLike, domain: Domain) -> Floats:
    """The user's points as (k, d)."""
    places = finite_array(points, "points")
    if places.ndim < 2:
        places = places.reshape(-1, 1) if domain.ndim == 1 else places.reshape(1, -1)
    if places.ndim > 2 or places.shape[1] != domain.ndim or len(places) == 0:
        raise InputError(f"points must have shape (k, {domain.ndim}) on this domain, not {np.shape(points)}.")
    return places


class Probe:
    """A field interpolated at `points` (k, d) from the nodes around them, which alone are computed."""

    def __init__(self, field: FittedField, domain: Domain, points: Floats) -> None:
        near, weights = stencils(domain, points)
        if field.nodes is not None:
            weights = weights * np.isin(near, field.nodes)
            for index in np.flatnonzero(weights.sum(axis=1) < 0.25)[:1]:
                reason = f"The point {points[index].tolist()} lies in a hole. Move it."
                raise InputError(reason, argument="points", row=int(index))
            weights /= weights.sum(axis=1, keepdims=True)
            near = np.minimum(np.searchsorted(field.nodes, near), len(field.nodes) - 1)
        self.field, self.shape = field, (len(points), field.summary.components)
        self._nodes, slots = np.unique(near, return_inverse=True)
        self._slots, self._weights = slots.reshape(near.shape), weights
        self._part, self._convex = field.at(self._nodes), weights.min() >= 0
        self._model = self._part.model

    def __call__(self, params: Floats) -> Floats:
        """Values (M, k, C) at `params` (M, Q) of the unit cube."""
        return self._interpolate(self._model(params))

    def formula(self, point: Floats) -> Floats:
        """The values (k, C) at one `point` (Q,), for export."""
        around = self._model.formula(point)[self._slots]
        result = (around * self._weights[..., None]).sum(axis=1)
        return result if self._convex else np.clip(result, around.min(axis=1), around.max(axis=1))

    def std(self, params: Floats, required: bool = False, level: float = 0.9) -> Floats:
        """The model's own standard deviations (M, k, C); zero if unknown and not `required`."""
        if self.field.error_bars is None and not required:
            return np.zeros((len(params), *self.shape))
        return self._interpolate(self._part.std(params, self._model(params), level))

    def _interpolate(self, values: Floats) -> Floats:
        around = values[:, self._slots]
        result = np.einsum("mksc,ks->mkc", around, self._weights)
        return result if self._convex else np.clip(result, around.min(axis=2), around.max(axis=2))
