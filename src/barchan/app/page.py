"""The routes that the explorer's own page uses. They are no part of the documented API."""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response
from matplotlib import colormaps
from pydantic import BaseModel

from barchan.app import particles
from barchan.app.messages import Query, as_bytes, as_json, read
from barchan.app.subjects import ModesSubject, Subject
from barchan.io.names import with_error_bars
from barchan.plot.fields import PALETTES, colour_scale, is_signed, magnitudes, value_range
from barchan.plot.raster import scene_of
from barchan.plot.views import View
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError


class Look(BaseModel):
    """A request for the map from pixels to nodes."""

    view: View = View()


class Frame(Query):
    """A request for what one picture shows. A vector without a `component` is shown by its magnitude."""

    view: View = View()
    std: bool = False
    component: int | None = None


class Download(Query):
    """A request for the current prediction as a file."""

    std: bool = False
    csv: bool = False


class Page:
    """Turns a model's predictions into what the page draws."""

    def __init__(self, subject: Subject, title: str) -> None:
        self.subject, self.title = subject, title
        self.scene = None if subject.domain is None else scene_of(subject.domain)
        if isinstance(subject, ModesSubject) and self.scene is None:
            self.cloud_window = particles.window_around(subject.samples_around(subject.space.ranges.max()))

    def routes(self) -> APIRouter:
        router = APIRouter(prefix="/page", include_in_schema=False)
        router.get("/setup")(self.setup)
        for handler in (self.raster, self.frame, self.download):
            router.post(f"/{handler.__name__}")(handler)
        return router

    async def setup(self) -> Response:
        """All that the page needs beside the API's metadata."""
        subject = self.subject
        facts = {
            "title": self.title,
            "start": subject.start,
            "notes": subject.notes,
            "hasStd": subject.has_std,
            "view": asdict(View(image=subject.image)),
            "palettes": {name: colormaps[name](range(256), bytes=True).ravel() for name in PALETTES},
        }
        return as_json(facts | self._geometry())

    def _geometry(self) -> dict[str, Any]:
        scene = self.scene
        if scene is None:
            labels = particles.column_names(self.subject.fields["particles"].components - 1)[:2]
            return {"kind": "particles", "particles": asdict(self.cloud_window) | {"labels": labels}}
        if scene.kind == "curve":
            return {"kind": "curve", "curve": vars(scene.curve)}
        if scene.kind == "volume":
            name, field = next(iter(self.subject.fields.items()))
            values = self.subject.predict(self.subject.start)[0][name]
            scalars = magnitudes(values.reshape(-1, field.components))
            starts = [scene.aimed(View(axis), scalars).cut(scene.points)[1] for axis in range(3)]
            axes = [
                {"name": name, "low": column.min(), "high": column.max(), "start": start}
                for name, column, start in zip(scene.axis_names, scene.points.T, starts, strict=True)
            ]
            return {"kind": "volume", "axes": axes, "firstAxis": View().cut(scene.points)[0]}
        return {"kind": scene.kind}

    async def raster(self, request: Request) -> Response:
        """Each pixel's corners as int32, then their weights and its shade in 255ths."""
        view = (await read(request, Look)).view
        if self.scene is None or self.scene.kind == "curve":
            raise InputError("This model is not drawn pixel by pixel.")
        raster = self.scene.raster(view)
        # Rounding the running sum keeps each pixel's total at exactly 255.
        weights = np.diff(np.rint(255 * raster.weights.cumsum(axis=-1)), prepend=0).clip(0, 255)
        shade = [] if raster.shade is None else [np.rint(255 * raster.shade).astype(np.uint8)]
        facts = asdict(raster.window) | {"labels": raster.labels, "depth": weights.shape[-1]}
        return as_bytes([raster.corners.astype("<i4"), weights.astype(np.uint8), *shade], {"X-Facts": facts})

    async def frame(self, request: Request) -> Response:
        """The values in sight as float32 fractions of their range, which suits any offset and unit."""
        query = await read(request, Frame)
        row, name = self._one_row(query), self.subject.field_name(query.field)
        field = self.subject.fields[name]
        if query.component not in (None, *range(field.components)):
            raise InputError(f"{name} has no component {query.component}.")
        values, extras = self.subject.predict(row, query.std)[query.std][name], []
        if self.scene is None:
            scalars = in_sight = values[:, -1]
            extras = [particles.places(values, self.cloud_window)]
        else:
            scalars = magnitudes(values.reshape(-1, field.components), query.component)
            picture = self.scene.curve if self.scene.kind == "curve" else self.scene.raster(query.view)
            in_sight = scalars[picture.nodes]
        low, high = value_range(scalars)
        trained = None if query.std else self.subject.usual_range(name, query.component)
        facts = self._colours((low, high), trained)
        facts["extrapolated"] = self.subject.extrapolated(row)
        arrays = [(in_sight - low) / (high - low or 1), *extras]
        return as_bytes([array.astype("<f4") for array in arrays], {"X-Facts": facts})

    async def download(self, request: Request) -> Response:
        """All fields in a file like those that the model was fitted to, or in a table."""
        import pandas as pd

        from barchan import io

        query, domain = await read(request, Download), self.subject.domain
        values, stds = self.subject.predict(self._one_row(query), query.std)
        suffix = ".csv" if query.csv or domain is None else io.default_suffix(domain)
        with TemporaryDirectory() as folder:
            path = Path(folder, f"prediction{suffix}")
            if domain is None:
                (cloud,) = values.values()
                io.write_table(path, pd.DataFrame(cloud, columns=particles.column_names(cloud.shape[1] - 1)))
            else:
                io.write_field(path, domain, with_error_bars(values, stds))
            return as_bytes([np.fromfile(path, np.uint8)], {"X-Facts": {"suffix": suffix}})

    def _one_row(self, query: Query) -> Floats:
        row = self.subject.rows(query.params)
        if row.ndim != 1:
            raise InputError("The page shows one row of parameters at a time.")
        return row

    def _colours(self, current: tuple[float, float], trained: tuple[float, float] | None) -> dict[str, Any]:
        """The palette, and its limits for this frame and for the training data."""
        # The training data choose the palette, so that it does not flip from frame to frame.
        signed = trained is not None and is_signed(*trained)
        palette, stretched = colour_scale(self.scene, *current, signed)
        usual = colour_scale(self.scene, *(trained or current), signed)[1]
        return {"range": current, "palette": palette, "stretched": stretched, "trained": usual}
