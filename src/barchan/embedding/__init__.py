"""Linearised transport as scikit-learn estimators."""

from barchan.embedding.classifier import TransportClassifier
from barchan.embedding.linear import LinearEmbedding
from barchan.embedding.linearity import Linearity
from barchan.embedding.mixture import TangentMixture
from barchan.embedding.pca import TangentPCA
from barchan.embedding.regressor import TransportRegressor

__all__ = [
    "LinearEmbedding",
    "Linearity",
    "TangentMixture",
    "TangentPCA",
    "TransportClassifier",
    "TransportRegressor",
]
