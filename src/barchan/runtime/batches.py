"""Filling a large array on several threads."""

from barchan.runtime.parallel import fill_rows

__all__ = ["fill_rows"]
