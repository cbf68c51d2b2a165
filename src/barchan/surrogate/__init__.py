"""Models that predict a field from its parameters."""

from barchan.surrogate.pod import PODSurrogate

__all__ = ["PODSurrogate"]
