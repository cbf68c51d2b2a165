"""Turning a model into JSON and a list of arrays, and back."""

import dataclasses
from typing import Any, TypeVar, cast

import numpy as np

from barchan.runtime.errors import InputError

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, type] = {}


def storable(cls: Class) -> Class:
    """Let a model file hold this dataclass or estimator. Loading builds no class but those marked so.

    A dataclass is stored by its constructor's fields, an estimator by its parameters and its public
    attributes that end in an underscore. Those names, and the class's, are part of the file format.
    """
    _CLASSES[cls.__name__] = cls
    return cls


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Describe `value` in JSON's types, appending the arrays that it holds to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        return _encode_array(value, arrays)
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [encode([key, item], arrays) for key, item in value.items()]}
    return _encode_object(value, arrays)


def _encode_array(array: np.ndarray, arrays: list[np.ndarray]) -> Any:
    if array.dtype == object:
        return {"objects": encode(array.tolist(), arrays)}
    for index, known in enumerate(arrays):
        if known is array:
            return {"array": index}
    arrays.append(array)
    return {"array": len(arrays) - 1}


def _encode_object(value: Any, arrays: list[np.ndarray]) -> Any:
    name = type(value).__name__
    if _CLASSES.get(name) is not type(value):
        raise InputError(
            f"A model file holds no code, so it cannot hold this {name}. Fit without it to save."
        )
    if dataclasses.is_dataclass(value):
        arguments = {
            field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init
        }
        learned = {}
    else:
        arguments = cast(Any, value).get_params(deep=False)
        learned = {key: item for key, item in vars(value).items() if _is_learned(key)}
    return {
        "class": name,
        "arguments": {key: encode(item, arrays) for key, item in arguments.items()},
        "learned": {key: encode(item, arrays) for key, item in learned.items()},
    }


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def decode(node: Any, arrays: list[np.ndarray]) -> Any:
    """Rebuild what `encode` described."""
    match node:
        case list():
            return [decode(item, arrays) for item in node]
        case {"array": index}:
            return arrays[index]
        case {"objects": items}:
            return np.array(decode(items, arrays), dtype=object)
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"dict": pairs}:
            return dict(decode(pairs, arrays))
        case {"class": name, "arguments": arguments, "learned": learned}:
            instance = _CLASSES[name](**{key: decode(item, arrays) for key, item in arguments.items()})
            vars(instance).update(
                {key: decode(item, arrays) for key, item in learned.items() if _is_learned(key)}
            )
            return instance
    return node
