"""Models that predict a field from its parameters."""

from barchan.surrogate.calibration import Calibration
from barchan.surrogate.design import first_design
from barchan.surrogate.fitted import Summary
from barchan.surrogate.joint import Surrogate
from barchan.surrogate.pod import PODSurrogate

__all__ = ["Calibration", "PODSurrogate", "Summary", "Surrogate", "first_design"]
