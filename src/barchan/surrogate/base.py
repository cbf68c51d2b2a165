"""The documented import path of `FieldModel`."""

from barchan.surrogate.model import FieldModel

__all__ = ["FieldModel"]
