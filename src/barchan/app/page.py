"""The routes that the explorer's own page uses. They are no part of the documented API.

Their work is done on other threads, so that a slow picture holds up neither a quick one nor the page's
check that the server lives.
"""

import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from matplotlib import colormaps
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from barchan import __version__
from barchan.app import downloads, particles
from barchan.app.frames import COARSEST, Frame, FrameQuery, Frames
from barchan.app.messages import Body, Query, as_bytes, as_json, read
from barchan.app.sampling import BAND_LEVEL
from barchan.app.subjects import Subject
from barchan.plot.fields import PALETTES, value_range
from barchan.plot.raster import Curve, Raster
from barchan.plot.views import View
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError

# A pixel's value is sent as one of these levels of the frame's range. The last marks an empty pixel.
_LEVELS = 65_535
# On a larger mesh the first frames are coarse, until the page has measured how quick they are.
_QUICK_NODES, _FIRST_COARSENESS = 50_000, 4


class ReadingQuery(FrameQuery):
    """A request for the value at these fractions of the picture."""

    across: float = Field(ge=0, le=1)
    down: float = Field(ge=0, le=1)


class QuantitiesQuery(Query):
    """A request for the values of quantities."""

    quantities: list[str]


class Page:
    """Turns a model's predictions into what the page draws."""

    def __init__(self, subject: Subject, title: str) -> None:
        self.subject, self.title, self.frames = subject, title, Frames(subject)
        self._setup = self._facts()
        # Unlike a random token, this is the same in each worker process of one server.
        described = [
            __version__,
            self._setup,
            subject.runs,
            subject.run_names,
            list(subject.fields.values()),
            subject.size,
        ]
        self.fingerprint = hashlib.sha256(as_json(described).body).hexdigest()[:16]

    def routes(self) -> APIRouter:
        router = APIRouter(prefix="/page", include_in_schema=False)
        router.get("/setup")(self.setup)
        router.get("/alive")(self.alive)
        router.post("/frame")(self._threaded(self.frame, FrameQuery))
        router.post("/reading")(self._threaded(self.reading, ReadingQuery))
        router.post("/quantities")(self._threaded(self.quantities, QuantitiesQuery))
        router.post("/download")(self._threaded(self.download, downloads.DownloadQuery))
        router.post("/figure")(self._threaded(self.figure, downloads.FigureQuery))
        return router

    def _threaded(
        self, work: Callable[[Body], Response], shape: type[Body]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def handle(request: Request) -> Response:
            await self.alive(request)
            return await run_in_threadpool(work, await read(request, shape))

        return handle

    async def alive(self, request: Request) -> Response:
        """Refuse a page that was loaded from another model."""
        if request.headers.get("X-Model", self.fingerprint) != self.fingerprint:
            raise HTTPException(409, "The server now has another model. Reload the page.")
        return as_json({})

    async def setup(self) -> Response:
        """All that the page needs beside the API's metadata."""
        return as_json(self._setup | {"fingerprint": self.fingerprint})

    def _facts(self) -> dict[str, Any]:
        subject = self.subject
        scene = subject.scene_at(subject.start)
        facts = {
            "title": self.title,
            "kind": scene.kind if scene else "particles" if subject.fields else "none",
            "start": subject.start,
            "notes": subject.notes,
            "hasStd": subject.has_std,
            "hasSimulations": subject.has_simulations,
            "shapeMoves": subject.shape_moves,
            "bandLevel": BAND_LEVEL,
            "coarseness": 0 if subject.size < _QUICK_NODES else _FIRST_COARSENESS,
            # Fewer pixels make a sample of modes no quicker to compute.
            "coarsest": COARSEST if subject.predicts_at_points else 1,
            "view": asdict(View(image=subject.image)),
            "palettes": {name: colormaps[name](range(256), bytes=True).ravel() for name in PALETTES},
        }
        if scene and scene.kind == "volume":
            ranges = zip(scene.axis_names, *scene.box, strict=True)
            facts["axes"] = [{"name": name, "low": low, "high": high} for name, low, high in ranges]
            facts["firstAxis"] = View().cut(scene.box)[0]
        return facts

    def frame(self, query: FrameQuery) -> Response:
        """Values as fractions of their range, which suits any offset and unit."""
        caution = self.subject.caution(self.subject.one_row(query.params))
        if not self.subject.fields:
            return as_bytes([], {"X-Facts": {"caution": caution}})
        frame = self.frames.frame(query)
        low, high = value_range(frame.values)
        arrays, geometry = self._encoded(frame, lambda values: (values - low) / (high - low or 1))
        facts = {"range": (low, high), "position": frame.view.position, "caution": caution}
        facts["usual"] = self.subject.usual_range(self.subject.field_name(query.field), query.component)
        return as_bytes(arrays, {"X-Facts": facts | geometry | frame.colours()})

    def _encoded(
        self, frame: Frame, fraction: Callable[[Floats], Floats]
    ) -> tuple[list[Any], dict[str, Any]]:
        """The arrays that `pictures.js` reads, and the window that they lie in."""
        picture = frame.picture
        if isinstance(picture, Raster):
            levels = np.fmin(picture.sample(fraction(frame.values) * (_LEVELS - 1) + 0.5), _LEVELS)
            shade = [] if picture.shade is None else [(255 * picture.shade + 0.5).astype(np.uint8)]
            facts = {
                "window": asdict(picture.window),
                "labels": picture.labels,
                "aspect": picture.window.aspect,
            }
            return [levels.astype("<u2"), *shade], facts
        if isinstance(picture, Curve):
            assert frame.scene
            left, right = frame.scene.box[:, frame.scene.spanned[0]].tolist()
            lines = map(fraction, (frame.values, *(() if frame.band is None else frame.band)))
            rows = map(picture.broken, ((picture.positions - left) / (right - left or 1), *lines))
            facts = {"window": {"left": left, "right": right}, "labels": [picture.label]}
            return [np.array(list(rows), "<f4")], facts | {"aspect": 1.6, "banded": frame.band is not None}
        window = self.subject.cloud_window
        labels = particles.column_names(picture.shape[1] - 1)[:2]
        facts = {"window": asdict(window), "labels": labels, "aspect": window.width / window.height}
        return [np.vstack([fraction(frame.values), particles.places(picture, window)]).astype("<f4")], facts

    def reading(self, query: ReadingQuery) -> Response:
        return as_json(self.frames.reading(query, query.across, query.down))

    def quantities(self, query: QuantitiesQuery) -> Response:
        """Each is answered by itself, so that a fault in one leaves the others."""
        row = self.subject.one_row(query.params)
        return as_json([self._quantity(text, row) for text in query.quantities])

    def _quantity(self, text: str, row: Floats) -> dict[str, Any]:
        try:
            return dict(zip(("value", "std"), self.subject.quantity(text, row), strict=True))
        except InputError as error:
            return {"fault": error.reason}

    def download(self, query: downloads.DownloadQuery) -> Response:
        return _attachment(*downloads.data_file(self.subject, self.title, query))

    def figure(self, query: downloads.FigureQuery) -> Response:
        return _attachment(*downloads.figure_file(self.frames, self.title, query))


def _attachment(name: str, content: bytes) -> Response:
    return as_bytes([np.frombuffer(content, np.uint8)], {"X-Facts": {"name": name}})
