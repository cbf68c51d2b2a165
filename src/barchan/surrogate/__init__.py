"""Models that predict a field from its parameters."""

from barchan.surrogate.analysis.calibration import Calibration
from barchan.surrogate.analysis.design import first_design
from barchan.surrogate.analysis.optimisation import Optimum
from barchan.surrogate.analysis.propagation import Propagation
from barchan.surrogate.analysis.sensitivity import Sensitivity
from barchan.surrogate.base import FieldModel
from barchan.surrogate.estimator import Surrogate
from barchan.surrogate.model import PODSurrogate
from barchan.surrogate.results import ResultSummary
from barchan.surrogate.summary import Summary

__all__ = [
    "Calibration",
    "FieldModel",
    "Optimum",
    "PODSurrogate",
    "Propagation",
    "ResultSummary",
    "Sensitivity",
    "Summary",
    "Surrogate",
    "first_design",
]
