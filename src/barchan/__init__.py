"""Exact optimal transport, real-time surrogates and linear embeddings for data in which things move."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from barchan import datasets, io, plot, spaces, surrogate
    from barchan.embedding import (
        LinearEmbedding,
        TangentMixture,
        TangentPCA,
        TransportClassifier,
        TransportRegressor,
    )
    from barchan.geometry import Grid, Measure, Mesh, SignedMeasure, align
    from barchan.geometry.shaped_field import ShapedField
    from barchan.runtime.errors import (
        ConvergenceError,
        ExtrapolationWarning,
        InputError,
        MissingExtraError,
        ValidationWarning,
    )
    from barchan.spaces import EnergyMover, HellingerKantorovich, Wasserstein, solve
    from barchan.storage import load
    from barchan.surrogate import PODSurrogate, Surrogate
    from barchan.surrogate.matched import MatchedSurrogate

__version__ = "0.1.0"
__all__ = [
    "ConvergenceError",
    "EnergyMover",
    "ExtrapolationWarning",
    "Grid",
    "HellingerKantorovich",
    "InputError",
    "LinearEmbedding",
    "MatchedSurrogate",
    "Measure",
    "Mesh",
    "MissingExtraError",
    "PODSurrogate",
    "ShapedField",
    "SignedMeasure",
    "Surrogate",
    "TangentMixture",
    "TangentPCA",
    "TransportClassifier",
    "TransportRegressor",
    "ValidationWarning",
    "Wasserstein",
    "align",
    "datasets",
    "io",
    "load",
    "plot",
    "solve",
    "spaces",
    "surrogate",
]

# Names are imported on first use, so that the command line starts without NumPy, Numba or scikit-learn.
_HOMES = {
    "embedding": (
        "LinearEmbedding",
        "TangentMixture",
        "TangentPCA",
        "TransportClassifier",
        "TransportRegressor",
    ),
    "geometry": ("Grid", "Measure", "Mesh", "SignedMeasure", "align"),
    "geometry.shaped_field": ("ShapedField",),
    "runtime.errors": (
        "ConvergenceError",
        "ExtrapolationWarning",
        "InputError",
        "MissingExtraError",
        "ValidationWarning",
    ),
    "spaces": ("EnergyMover", "HellingerKantorovich", "Wasserstein", "solve"),
    "storage": ("load",),
    "surrogate": ("PODSurrogate", "Surrogate"),
    "surrogate.matched": ("MatchedSurrogate",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"barchan.{home}"), name)
            return globals()[name]
    if name in __all__:
        return import_module(f"barchan.{name}")
    raise AttributeError(f"module 'barchan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
