"""Figures of fields, embeddings and modes."""

from barchan.plot.fields import field
from barchan.plot.views import View

__all__ = ["View", "field"]
