"""What one picture shows: the model is evaluated at the nodes that are drawn, and at no others."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from pydantic import Field

from barchan.app.messages import Query
from barchan.app.sampling import FieldSampler, Showing
from barchan.app.subjects import Subject
from barchan.geometry.stencils import stencils
from barchan.plot.fields import colour_scale, is_signed, magnitudes, value_range
from barchan.plot.raster import Curve, Raster
from barchan.plot.scene import Scene, evenly
from barchan.plot.views import View
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError

COARSEST = 7
# A slice is aimed by this many nodes, which find a feature that fills a thousandth of the mesh.
_SURVEYED_NODES = 30_000


class FrameQuery(Query):
    """A request for a picture. A vector without a `component` is shown by its magnitude."""

    view: View = View()
    showing: Showing = "prediction"
    component: int | None = None
    coarseness: int = Field(0, ge=0, le=COARSEST)


@dataclass(frozen=True)
class Frame:
    """The `values` at a `picture`'s nodes. For a cloud they are its masses, and `picture` is the cloud.

    A curve's uncertainty is drawn as a `band` (2, n) round the prediction. `usual` is the range of the
    training data, if that suits what is shown.
    """

    scene: Scene | None
    view: View
    picture: Raster | Curve | Floats
    values: Floats
    band: Floats | None
    usual: tuple[float, float] | None
    signed: bool

    def colours(self) -> dict[str, Any]:
        """The palette, and its limits for this frame alone and for the training data with it."""
        own = value_range(self.values if self.band is None else self.band)
        palette, stretched = colour_scale(self.scene, *own, self.signed)
        both = value_range(np.array([own, self.usual or own]))
        trained = colour_scale(self.scene, *both, self.signed)[1]
        return {"palette": palette, "stretched": stretched, "trained": trained}


class Frames:
    """Makes a subject's frames, and reads values at places in them. It may be called from many threads."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        # A picture's part of the model is kept while only the parameters change.
        self._sampler = lru_cache(4)(lambda name, picture: subject.sampler(name, picture.nodes))
        self._survey = lru_cache(2)(lambda name: subject.sampler(name, self._surveyed()))

    def _surveyed(self) -> Integers:
        return evenly(self.subject.size, _SURVEYED_NODES)

    def _aimed(self, scene: Scene, view: View, surveyed: Floats) -> View:
        """The slice through the feature, at a position that is short enough to read."""
        axis, position = scene.aimed(view, surveyed, self._surveyed()).cut(scene.box)
        low, high = scene.box[:, axis]
        rounded = round(position, 3 - int(np.floor(np.log10(high - low))))
        return replace(view, axis=axis, position=float(np.clip(rounded, low, high)))

    def _checked(self, query: FrameQuery) -> tuple[Floats, str]:
        row, name = self.subject.one_row(query.params), self.subject.field_name(query.field)
        if query.component not in (None, *range(self.subject.fields[name].components)):
            raise InputError(f"{name} has no component {query.component}.")
        return row, name

    def frame(self, query: FrameQuery) -> Frame:
        """A slice without a position is put through the predicted feature."""
        (row, name), subject, view = self._checked(query), self.subject, query.view
        usual, scene = subject.usual_range(name, query.component), subject.scene_at(row)
        # The training data choose the palette, so that it does not flip from frame to frame.
        signed = is_signed(*usual)
        if scene is None:
            cloud = subject.predict(row)[0][name]
            return Frame(None, view, cloud, cloud[:, -1], None, usual, signed)
        if scene.kind == "volume" and view.position is None:
            view = self._aimed(scene, view, magnitudes(self._survey(name)(row), query.component))
        is_curve = scene.kind == "curve"
        picture = scene.curve(query.coarseness) if is_curve else scene.raster(view, query.coarseness)
        sampler = self._sampler(name, picture)
        if is_curve and query.showing == "uncertainty" and isinstance(sampler, FieldSampler):
            means = sampler(row)
            values = magnitudes(means, query.component)
            band = _band_of(sampler.band(row, means), query.component)
            return Frame(scene, view, picture, values, band, usual, signed)
        vectors = sampler(row, query.showing)
        values = magnitudes(vectors, query.component)
        if query.showing in ("uncertainty", "difference"):
            is_length = query.component is None and vectors.shape[1] > 1
            signed = query.showing == "difference" and not is_length
            return Frame(scene, view, picture, values, None, None, signed)
        return Frame(scene, view, picture, values, None, usual, signed)

    def reading(self, query: FrameQuery, across: float, down: float) -> dict[str, Any]:
        """The place at these fractions of the picture, and the value there with any error bar."""
        (row, name), subject = self._checked(query), self.subject
        if (scene := subject.scene_at(row)) is None:
            raise InputError("A cloud has no values between its masses.")
        place, inside = _place(scene, query, across, down)
        names = dict(enumerate(("row", "column") if query.view.image else scene.axis_names))
        spans = np.ptp(scene.box, axis=0)
        coordinates = [(names[axis], place[axis], spans[axis]) for axis in scene.spanned]
        reading = {"place": coordinates if np.isfinite(place).all() else [], "value": None, "std": None}
        if not inside:
            return reading
        if subject.predicts_at_points and query.showing in ("prediction", "uncertainty"):
            try:
                parts = subject.predict(row, subject.has_std, place[None])
            except InputError:  # The drawn outline of bare points is a little off the model's.
                return reading
            found = [magnitudes(part[name].reshape(1, -1), query.component)[0] for part in parts if part]
            return reading | dict(zip(("value", "std"), found, strict=False))
        return reading | {"value": self._interpolated(row, name, query, place)}

    def _interpolated(self, row: Floats, name: str, query: FrameQuery, place: Floats) -> float | None:
        try:
            (nodes,), (weights,) = stencils(self.subject.domain_at(row), place[None])
        except InputError:
            return None
        nodes, slots = np.unique(nodes, return_inverse=True)
        around = self.subject.sampler(name, nodes)(row, query.showing)[slots]
        live = ~np.isnan(around[:, 0])
        if weights[live].sum() < 0.25:
            return None
        value = np.average(around[live], axis=0, weights=weights[live])
        value = value.clip(around[live].min(axis=0), around[live].max(axis=0))
        return magnitudes(value[None], query.component)[0]


def _band_of(ends: Floats, component: int | None) -> Floats:
    """(2, n) the band of what is drawn. A magnitude's holds every vector between the `ends` (2, n, C)."""
    if component is not None or ends.shape[2] == 1:
        return ends[..., component or 0]
    low, high = ends
    return np.array([magnitudes(np.clip(0, low, high)), magnitudes(np.maximum(-low, high))])


def _place(scene: Scene, query: FrameQuery, across: float, down: float) -> tuple[Floats, bool]:
    """The coordinates (d,) at these fractions of the picture, and whether anything is drawn there."""
    if scene.kind == "curve":
        place, axis = scene.points[0].copy(), scene.spanned[0]
        place[axis] = np.interp(across, [0, 1], scene.box[:, axis])
        return place, True
    raster = scene.raster(query.view, query.coarseness)
    window = raster.window
    pixel = (
        min(int(down * window.height), window.height - 1),
        min(int(across * window.width), window.width - 1),
    )
    inside = bool(raster.corners[pixel][0] >= 0)
    if scene.kind == "surface":
        if not inside:
            return np.full(3, np.nan), False
        return raster.weights[pixel] @ scene.points[raster.nodes[raster.corners[pixel]]], True
    place, shown = scene.plane(query.view)
    place[shown] = [
        window.left + across * (window.right - window.left),
        window.top + down * (window.bottom - window.top),
    ]
    return place, inside
