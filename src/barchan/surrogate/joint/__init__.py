"""The default surrogate: particles whose attributes are fitted jointly to all snapshots."""

from barchan.surrogate.joint.model import Surrogate

__all__ = ["Surrogate"]
