"""Models that predict a field from its parameters."""

from barchan.surrogate.analysis.calibration import Calibration
from barchan.surrogate.analysis.design import first_design
from barchan.surrogate.base import FieldModel
from barchan.surrogate.estimator import Surrogate
from barchan.surrogate.fitted import Summary
from barchan.surrogate.model import PODSurrogate

__all__ = ["Calibration", "FieldModel", "PODSurrogate", "Summary", "Surrogate", "first_design"]
