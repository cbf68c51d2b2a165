"""Models that predict a field from its parameters."""

from barchan.surrogate.matched import MatchedSurrogate
from barchan.surrogate.pod import PODSurrogate

__all__ = ["MatchedSurrogate", "PODSurrogate"]
