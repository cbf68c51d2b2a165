"""Turning a model into JSON and a list of arrays, and back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from barchan.runtime.errors import InputError
from barchan.storage.schema import SCHEMAS, schema_of_kind


class Deferred:
    """A large array that loading leaves in the file until `read` asks for it."""

    def __init__(self, source: np.ndarray | Callable[[], np.ndarray]) -> None:
        self._source = source

    def read(self) -> np.ndarray:
        source = self._source
        self._source = array = source() if callable(source) else source
        return array

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (self.read(),)


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Describe `value` in JSON's types, appending the arrays that it holds to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype == object:
            return {"objects": encode(value.tolist(), arrays)}
        case np.ndarray():
            return {"array": _index(value, arrays)}
        case Deferred():
            return {"deferred": _index(value.read(), arrays)}
        case list():
            return [encode(item, arrays) for item in value]
        case dict():
            return {"dict": [encode([key, item], arrays) for key, item in value.items()]}
    return _encode_object(value, arrays)


def _encode_object(value: Any, arrays: list[np.ndarray]) -> Any:
    for schema in list(SCHEMAS.values()):
        if schema.cls is type(value):
            values = {key: encode(item, arrays) for key, item in schema.values(value).items()}
            return {"kind": schema.kind, "values": values}
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays)}
    name = type(value).__name__
    raise InputError(f"A model file holds no code, so it cannot hold this {name}. Fit without it to save.")


def _index(array: np.ndarray, arrays: list[np.ndarray]) -> int:
    if not any(known is array for known in arrays):
        arrays.append(array)
    return next(index for index, known in enumerate(arrays) if known is array)


def decode(node: Any, array: Callable[[int], np.ndarray], defer: Callable[[int], Deferred]) -> Any:
    """Rebuild what `encode` described. `array` and `defer` give the arrays by their numbers."""

    def rebuild(node: Any) -> Any:
        match node:
            case list():
                return [rebuild(item) for item in node]
            case {"array": index}:
                return array(index)
            case {"deferred": index}:
                return defer(index)
            case {"objects": items}:
                return np.array(rebuild(items), dtype=object)
            case {"tuple": items}:
                return tuple(rebuild(items))
            case {"dict": pairs}:
                return dict(rebuild(pairs))
            case {"kind": kind, "values": values}:
                return schema_of_kind(kind).build({key: rebuild(item) for key, item in values.items()})
        return node

    return rebuild(node)
