"""Importing optional dependencies."""

from importlib import import_module
from types import ModuleType

from barchan.runtime.errors import MissingExtraError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which comes with barchan's '{extra}' extra. "
            f'In barchan\'s source folder, run: pip install ".[{extra}]"'
        ) from error
