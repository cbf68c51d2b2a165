"""What a model file may hold: the kinds, and the keys of each."""

from collections.abc import Callable
from importlib import import_module
from inspect import signature
from typing import Any, NamedTuple, TypeVar

Class = TypeVar("Class", bound=type)

# Importing these declares every kind. Those that take long to import come last.
_PACKAGES = ("surrogate", "embedding", "surrogate.matched")


class Schema(NamedTuple):
    """A kind's name in the file, its class, and the attribute that each stored key stands for."""

    kind: str
    cls: type
    attributes: dict[str, str]

    def values(self, instance: object) -> dict[str, Any]:
        """What to store, by key. An estimator that is not fitted has no learned attributes."""
        for name in getattr(instance, "__dict__", ()):
            if name.endswith("_") and not name.startswith("_") and name not in self.attributes.values():
                raise TypeError(f"The schema of {self.kind} would lose the attribute {name}.")
        return {
            key: getattr(instance, name) for key, name in self.attributes.items() if hasattr(instance, name)
        }

    def build(self, values: dict[str, Any]) -> Any:
        """Undo `values`."""
        named = {self.attributes[key]: value for key, value in values.items()}
        learned = {name: named.pop(name) for name in list(named) if name.endswith("_")}
        instance = self.cls(**named)
        vars(instance).update(learned)
        return instance


SCHEMAS: dict[str, Schema] = {}


def stored(kind: str, keys: str) -> Callable[[Class], Class]:
    """Let a model file hold this class as `kind`. Loading builds no class but those declared so.

    `keys` lists what is stored, each as `key` or, where the attribute has another name, `key=attribute`.
    Attributes that end in an underscore are set after construction, and the others are the constructor's
    arguments. Kinds and keys are part of the format and never change; classes and attributes may. A key
    can be added if it has a default, in the constructor or on the class, which older files then get.
    """
    attributes = {word.partition("=")[0]: word.rpartition("=")[2] for word in keys.split()}

    def declare(cls: Class) -> Class:
        if missing := signature(cls).parameters.keys() - attributes.values():
            raise TypeError(f"The schema of {kind} would lose the argument {min(missing)}.")
        SCHEMAS[kind] = Schema(kind, cls, attributes)
        return cls

    return declare


def schema_of_kind(kind: str) -> Schema:
    """The schema of `kind`, after importing the package that declares it."""
    for package in _PACKAGES:
        if kind not in SCHEMAS:
            import_module(f"barchan.{package}")
    return SCHEMAS[kind]
