"""What the estimators on collections of measures share."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from barchan import storage
from barchan.geometry import Measure
from barchan.geometry.collection import Samples, as_samples
from barchan.runtime.display import Displayed, Table, card
from barchan.runtime.errors import InputError

# What a model file holds of every estimator. `reading_` is how the command line read its samples.
SHARED_KEYS = "grid n_points unit_mass n_jobs random_state n_features_in_ feature_names_in_ reading_ "


@dataclass(eq=False, repr=False, kw_only=True)
class CollectionEstimator(Displayed, BaseEstimator):
    """An estimator whose X is a list of Measures or a stack of non-negative images."""

    n_points: int | None = None
    unit_mass: bool = False
    n_jobs: int | None = -1
    random_state: int | None = 0

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to a file that `barchan.load` opens."""
        check_is_fitted(self)
        storage.save(self, path)

    def _validated(self, X: Samples, reset: bool = False) -> list[Measure] | np.ndarray:
        """X as a list of Measures or one array. Rows get scikit-learn's checks, and record their columns."""
        samples = as_samples(X, "X")
        if isinstance(samples, list) or samples.ndim > 2:
            return samples if isinstance(samples, list) else np.asarray(samples)
        try:
            rows = validate_data(self, samples, reset=reset, ensure_all_finite=False)
            check_non_negative(rows, type(self).__name__)
        except ValueError as error:
            raise InputError(str(error)) from error
        return rows

    def _shared_params(self, other: type["CollectionEstimator"]) -> dict[str, Any]:
        """Our values of the parameters that `other` takes too."""
        names = other().get_params(deep=False)
        return {name: value for name, value in self.get_params(deep=False).items() if name in names}

    def _card(self) -> str | None:
        embedding: Any = getattr(self, "embedding_", self)
        if not hasattr(embedding, "reference_"):
            return None
        facts = f"in {embedding.space_!r}, at this reference of {len(embedding.reference_):,} points"
        return card(type(self).__name__, facts, self._tables(), embedding.reference_._sketch())

    def _tables(self) -> list[Table]:
        """What a notebook shows beside the reference."""
        return []

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.three_d_array = True
        return tags
