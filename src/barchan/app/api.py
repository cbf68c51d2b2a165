"""The HTTP API for other programs.

Handlers are coroutines, so that requests take turns and none pays for a hop to another thread.
"""

from dataclasses import asdict
from typing import Any, Literal

import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field

from barchan import __version__
from barchan.app.messages import Query, as_bytes, as_json, read
from barchan.app.subjects import Subject
from barchan.geometry import Domain
from barchan.runtime.errors import InputError
from barchan.surrogate import FieldModel

MAX_VALUES = 10_000_000
MAX_QUANTITIES = 50
# The values that one request for quantities may compute, which is a few seconds' work.
MAX_REDUCED_VALUES = 200_000_000


class Prediction(Query):
    """A request for fields."""

    std: bool = Field(False, description="Also return the standard deviation of each value.")
    points: list[list[float]] | None = Field(
        None, description="Coordinates to read at, instead of all nodes."
    )
    format: Literal["json", "binary"] = Field("json", description="Binary is little-endian float64.")


class Numbers(Query):
    """A request for quantities."""

    quantities: list[str] = Field(
        min_length=1, max_length=MAX_QUANTITIES, description='Such as "max(T)", or "drag = force(p, wall).x".'
    )
    std: bool = Field(False, description="Also return each quantity's standard deviation.")


def routes(subject: Subject) -> APIRouter:
    """The documented routes."""
    router = APIRouter()

    @router.get("/api/model")
    async def model() -> Response:
        """The model's parameters, fields, results and training runs."""
        space, domain = subject.space, subject.domain
        parameters = [
            {"name": name, "low": low, "high": high, "logarithmic": logarithmic}
            for name, (low, high), logarithmic in zip(
                space.names, space.ranges, space.logarithmic, strict=True
            )
        ]
        return as_json(
            {
                "barchan": __version__,
                "model": type(subject.model).__name__,
                "parameters": parameters,
                "fields": [asdict(field) for field in subject.fields.values()],
                "results": list(map(asdict, getattr(subject.model, "result_summaries_", ()))),
                "domain": domain
                and {"type": type(domain).__name__, "ndim": domain.ndim, "shape": domain.shape},
                "shape_moves": subject.shape_moves,
                "training_params": subject.runs,
                "training_labels": subject.run_names,
            }
        )

    @router.get("/api/domain")
    async def domain() -> Response:
        """The coordinates and volumes of the nodes, in the order of a flattened field."""
        return _nodes(subject.domain)

    @router.post("/api/domain", openapi_extra=_takes(Query))
    async def domain_at(request: Request) -> Response:
        """The same at one row of parameters, for a shape that follows them."""
        row = subject.one_row((await read(request, Query)).params)
        return _nodes(subject.domain and subject.domain_at(row))

    @router.post("/api/predict", openapi_extra=_takes(Prediction))
    async def predict(request: Request) -> Response:
        """Fields at the given parameters."""
        return _predict(subject, await read(request, Prediction))

    @router.post("/api/quantities", openapi_extra=_takes(Numbers))
    async def quantities(request: Request) -> Response:
        """Results, and numbers that follow from the fields, at the given parameters."""
        return _quantities(subject, await read(request, Numbers))

    return router


def _nodes(domain: Domain | None) -> Response:
    if domain is None:
        raise HTTPException(404, "This model has no domain: it predicts results, or points of its own.")
    return as_json({"points": domain.points, "volumes": domain.volumes})


def _takes(body: type[Query]) -> dict[str, Any]:
    content = {"application/json": {"schema": body.model_json_schema()}}
    return {"requestBody": {"required": True, "content": content}}


def _quantities(subject: Subject, query: Numbers) -> Response:
    model, rows = subject.model, subject.rows(query.params)
    if not isinstance(model, FieldModel):
        raise HTTPException(404, "Only a surrogate has quantities.")
    if query.field is not None:
        raise InputError("Each quantity names its own fields. Leave 'field' out.")
    bound, table = model.prepared_quantities(query.quantities), np.atleast_2d(rows)
    # An error bar takes two more predictions for each parameter.
    work = len(table) * bound.size * (1 + 2 * table.shape[1] * query.std)
    if len(table) > 1 and work > MAX_REDUCED_VALUES:
        raise HTTPException(
            413,
            f"These {len(table):,} rows need {work:,} values of the fields, over the limit of "
            f"{MAX_REDUCED_VALUES:,}. Send fewer rows.",
        )
    parts = {"values": bound(table)} | ({"std": bound.std(table)} if query.std else {})
    answer = {
        key: dict(zip(bound.labels, (part.T if rows.ndim > 1 else part[0]).tolist(), strict=True))
        for key, part in parts.items()
    }
    return as_json(answer | {"extrapolated": subject.extrapolated(rows)})


def _predict(subject: Subject, query: Prediction) -> Response:
    rows = subject.rows(query.params)
    # A binary answer needs a field, and this refuses a model that has none.
    name = subject.field_name(query.field) if query.field is not None or query.format == "binary" else None
    if query.format == "binary" and query.field is None and len(subject.fields) > 1:
        raise InputError(f"A binary answer holds one field. Give 'field', one of {list(subject.fields)}.")
    _check_size(subject, rows, query)
    values, stds = subject.predict(rows, query.std, query.points)
    names, extrapolated = list(values) if name is None else [name], subject.extrapolated(rows)
    if query.format == "binary":
        arrays = [np.asarray(part[names[0]], "<f8") for part in (values, stds) if part]
        shape = (2, *arrays[0].shape) if query.std else arrays[0].shape
        return as_bytes(arrays, {"X-Shape": shape, "X-Extrapolated": extrapolated})
    parts = {"values": values, "std": stds}
    answer = {key: {name: part[name] for name in names} for key, part in parts.items() if part}
    return as_json(answer | {"extrapolated": extrapolated})


def _check_size(subject: Subject, rows: np.ndarray, query: Prediction) -> None:
    """One row is always answered, however large the mesh."""
    if rows.ndim == 1 or subject.domain is None:
        return
    nodes = len(query.points or subject.domain.volumes)
    count = len(rows) * nodes * sum(field.components for field in subject.fields.values()) * (1 + query.std)
    if len(rows) > 1 and count > MAX_VALUES:
        raise HTTPException(
            413,
            f"These {len(rows):,} rows make {count:,} values, over the limit of {MAX_VALUES:,}. "
            "Send fewer rows, or ask for points.",
        )
