"""What the estimators on collections of measures share."""

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from barchan import storage
from barchan.geometry import Domain
from barchan.geometry.alignment import Alignment, aligned
from barchan.geometry.collection import Samples, as_measures, as_samples, as_signed, is_signed
from barchan.geometry.period import PeriodLike
from barchan.geometry.signed import Sample
from barchan.runtime.display import Displayed, Table, card
from barchan.runtime.errors import InputError

# What a model file holds of every estimator. `reading_` is how the command line read its samples.
SHARED_KEYS = (
    "grid n_points unit_mass align signed n_jobs random_state n_features_in_ feature_names_in_ reading_ "
)


@dataclass(eq=False, repr=False, kw_only=True)
class CollectionEstimator(Displayed, BaseEstimator):
    """An estimator whose X is a list of Measures or a stack of images or signals."""

    n_points: int | None = None
    unit_mass: bool = False
    align: Alignment = False
    signed: bool | None = None
    n_jobs: int | None = -1
    random_state: int | None = 0
    signed_: bool = field(default=False, init=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to a file that `barchan.load` opens."""
        check_is_fitted(self)
        storage.save(self, path)

    def _validated(self, X: Samples, reset: bool = False) -> list[Sample] | np.ndarray:
        """X as a list of Measures or one array. Rows get scikit-learn's checks, and record their columns."""
        samples = as_samples(X, "X")
        if isinstance(samples, list) or samples.ndim > 2:
            return samples if isinstance(samples, list) else np.asarray(samples)
        try:
            rows = validate_data(self, samples, reset=reset, ensure_all_finite=False)
            if self.signed is False:
                check_non_negative(rows, type(self).__name__)
        except ValueError as error:
            raise InputError(str(error)) from error
        return rows

    def _samples(self, given: list[Sample] | np.ndarray, period: PeriodLike, reset: bool) -> list[Sample]:
        """Validated input as aligned samples. `reset` records their domain, and whether they are signed."""
        if self.align not in (False, True, "center"):
            raise InputError(f'align must be False, True or "center", not {self.align!r}.')
        if reset:
            self.domain_: Domain | None = self.get_params(deep=False)["grid"]
            self.signed_ = is_signed(given) if self.signed is None else bool(self.signed)
        elif self.domain_ is None and isinstance(given, np.ndarray):
            raise InputError("This was fitted to Measures with no grid, so give it Measures, not arrays.")
        elif not self.signed_ and is_signed(given):
            raise InputError(
                "These samples have negative values, but the training samples had none. Clip them at zero, "
                "or fit again with signed=True or with some signed samples."
            )
        samples = (as_signed if self.signed_ else as_measures)(given, self.domain_, "X")
        if reset:
            self.domain_ = self.domain_ or samples[0].domain
        return [aligned(each, self.align != "center", period) if self.align else each for each in samples]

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
        tags.input_tags.positive_only, tags.input_tags.three_d_array = self.signed is False, True
        return tags
