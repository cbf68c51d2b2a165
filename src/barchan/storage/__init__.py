"""The model file: one versioned archive of arrays and JSON, with no pickle."""

from barchan.storage.archive import load, save
from barchan.storage.codec import Deferred
from barchan.storage.schema import stored

__all__ = ["Deferred", "load", "save", "stored"]
