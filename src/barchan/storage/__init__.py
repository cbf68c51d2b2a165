"""The model file: one versioned archive of arrays and JSON, with no pickle."""

from barchan.storage.archive import load, save
from barchan.storage.codec import storable

__all__ = ["load", "save", "storable"]
