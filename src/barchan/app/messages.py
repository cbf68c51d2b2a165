"""Reading requests and writing answers."""

import json
from typing import Any, TypeVar

import numpy as np
import orjson
from fastapi import HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from barchan.runtime.errors import InputError

MAX_BODY_BYTES = 2_000_000


class Query(BaseModel):
    """What every request for a prediction holds."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    params: dict[str, float | list[float]] | list[float] | list[list[float]] = Field(
        description="Values by name, one row in the model's order, or several rows."
    )
    field: str | None = Field(None, description="The field's name; by default, all of them.")


Body = TypeVar("Body", bound=BaseModel)


async def read(request: Request, shape: type[Body]) -> Body:
    """The request's JSON, whatever content type it claims, read no further than the limit."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"The request is over the limit of {MAX_BODY_BYTES:,} bytes. Split it.")
    try:
        return shape.model_validate_json(body)
    except ValidationError as error:
        # A value that fits none of several types fails once for each; the deepest failure is the telling one.
        fault = max(error.errors(), key=lambda fault: len(fault["loc"]))
        path = [str(step) for step in fault["loc"] if step != "float" and "[" not in str(step)]
        raise InputError(f"{'.'.join(path) or 'The body'}: {fault['msg']}.") from None


def as_json(content: Any) -> Response:
    """An answer that may hold arrays. NaN becomes null."""
    body = orjson.dumps(content, np.ndarray.tolist, orjson.OPT_SERIALIZE_NUMPY)
    return Response(body, media_type="application/json")


def as_bytes(arrays: list[np.ndarray], headers: dict[str, Any]) -> Response:
    """Arrays end to end in C order, under headers whose values are JSON."""
    return Response(
        b"".join(array.tobytes() for array in arrays),
        headers={name: json.dumps(value) for name, value in headers.items()},
        media_type="application/octet-stream",
    )
