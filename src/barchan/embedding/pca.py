"""Principal components in the tangent space: transport-based morphometry."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.utils.validation import check_is_fitted

from barchan.embedding.base import SHARED_KEYS, CollectionEstimator
from barchan.embedding.linear import LinearEmbedding
from barchan.geometry import Domain
from barchan.geometry.collection import Samples
from barchan.geometry.signed import Sample
from barchan.runtime.arrays import Floats, checked_count, finite_array
from barchan.runtime.display import Table, percent
from barchan.runtime.errors import InputError
from barchan.spaces import Space
from barchan.storage import stored

# Modes past these add little to the spread along a direction, and much to the model's size.
_MOST_OTHER_MODES = 500


@stored(
    "tangent_pca",
    SHARED_KEYS
    + "space n_components reference subpixel embedding_ solver_ mean_ components_ explained_variance_ "
    "explained_variance_ratio_ remainder_",
)
@dataclass(eq=False, repr=False)
class TangentPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, CollectionEstimator):
    """The main ways in which a collection of measures varies, as motions that can be watched.

    Parameters
    ----------
    space : Wasserstein or HellingerKantorovich, optional
        `Wasserstein()` by default.
    n_components : int or None, default 2
        How many modes to keep; None keeps all.
    reference, grid, n_points, unit_mass, align, signed, subpixel, n_jobs, random_state
        As for `LinearEmbedding`.

    Attributes
    ----------
    embedding_ : LinearEmbedding
    solver_ : str
        The embedding's.
    mean_ : array of shape (n_features,)
        The mean vector.
    components_ : array of shape (n_components, n_features)
        The modes, as orthonormal vectors of the embedding.
    explained_variance_, explained_variance_ratio_ : arrays of shape (n_components,)
        Each mode's variance, as a squared distance and as a fraction of the total.
    remainder_ : array of shape (n_other_modes, n_features)
        Up to 500 other modes times their standard deviations, which give `walk` the spread in any direction.

    Examples
    --------
    >>> clouds = [bc.Measure([[x, 0], [x, 1]]) for x in (1, 3, 5)]
    >>> pca = bc.TangentPCA(n_components=1).fit(clouds)
    >>> [measure.points[:, 0].mean().round(6).item() for measure in pca.walk(0, [-1, 0, 1])]
    [1.0, 3.0, 5.0]
    """

    space: Space | None = None
    n_components: int | None = 2
    _: KW_ONLY
    reference: Sample | ArrayLike | None = None
    grid: Domain | None = None
    subpixel: bool = False

    def fit(self, X: Samples, y: object = None) -> Self:
        """Embed the samples and find their modes."""
        self._fit(X)
        return self

    def fit_transform(self, X: Samples, y: object = None) -> Floats:
        """Fit, and return the samples' scores without solving their transport again."""
        return self._scores(self._fit(X))

    def transform(self, X: Samples) -> Floats:
        """(k, n_components) the scores of k samples, in the units of the distance."""
        check_is_fitted(self, "components_")
        return self._scores(np.asarray(self.embedding_.transform(self._validated(X))))

    def inverse_transform(self, X: ArrayLike) -> Floats | list[Sample] | Sample:
        """The images or Measures with these (k, n_components) scores."""
        return self.embedding_.inverse_transform(self._checked_scores(X) @ self.components_ + self.mean_)

    def at(self, scores: ArrayLike) -> Floats | list[Sample] | Sample:
        """The image or Measure at (n_components,) scores in standard deviations; rows give several."""
        return self.inverse_transform(self._checked_scores(scores) * np.sqrt(self.explained_variance_))

    def walk(
        self, direction: int | ArrayLike = 0, steps: ArrayLike = (-1, -0.5, 0, 0.5, 1)
    ) -> Floats | list[Sample]:
        """The images or Measures along a line through the mean.

        Parameters
        ----------
        direction : int or array
            A mode's index, or any direction among the scores (n_components,) or the vectors of
            `embedding_` (n_features,), such as a linear classifier's `coef_`.
        steps : array of shape (k,)
            Where to stop, in standard deviations of the training samples along that direction.
        """
        stride = self.stride(direction)
        stops = finite_array(steps, "steps").reshape(-1, 1)
        return self.embedding_._restored(self.mean_ + stops * stride)

    def stride(self, direction: int | ArrayLike) -> Floats:
        """(n_features,) the vector that is one standard deviation long in a direction, as `walk` takes it."""
        check_is_fitted(self, "components_")
        count, width = self.components_.shape
        if isinstance(direction, Integral):
            if not 0 <= int(direction) < count:
                raise InputError(
                    f"There is no mode {direction}: they are 0 to {count - 1}. Raise n_components."
                )
            direction = np.eye(count)[int(direction)]
        vector = np.atleast_1d(finite_array(direction, "direction").squeeze())
        if vector.shape not in ((count,), (width,)) or not vector.any():
            raise InputError(
                f"A direction is a mode's index, or {count} or {width} numbers that are not all zero; "
                f"this one has shape {vector.shape}."
            )
        vector = vector @ self.components_ if len(vector) == count else vector
        unit = vector / np.linalg.norm(vector)
        variance = self.explained_variance_ @ (self.components_ @ unit) ** 2
        return unit * np.sqrt(variance + np.sum((self.remainder_ @ unit) ** 2))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _fit(self, X: Samples) -> Floats:
        samples = self._validated(X, reset=True)
        if self.n_components is not None:
            checked_count(self.n_components, "n_components")
        if len(samples) < (needed := max(self.n_components or 0, 2)):
            raise InputError(f"Finding these modes takes {needed} samples, but n_samples={len(samples)}.")
        self.embedding_ = LinearEmbedding(**self._shared_params(LinearEmbedding))
        vectors = np.asarray(self.embedding_.fit_transform(samples))
        self.solver_ = self.embedding_.solver_
        count = self.n_components or min(vectors.shape)
        if count > vectors.shape[1]:
            raise InputError(f"The vectors have only {vectors.shape[1]} entries. Lower n_components to that.")
        with np.errstate(invalid="ignore"):  # equal samples have no variance to share out
            kept = min(count + _MOST_OTHER_MODES, *vectors.shape)
            pca = PCA(kept, random_state=self.random_state).fit(vectors)
        self.mean_, self.components_ = pca.mean_, pca.components_[:count].copy()
        self.explained_variance_ = pca.explained_variance_[:count]
        self.explained_variance_ratio_ = np.nan_to_num(pca.explained_variance_ratio_[:count])
        self.remainder_ = np.sqrt(pca.explained_variance_[count:, None]) * pca.components_[count:]
        return vectors

    def _tables(self) -> list[Table]:
        return [[("Mode", "Variance"), *enumerate(map(percent, self.explained_variance_ratio_), 1)]]

    def _scores(self, vectors: Floats) -> Floats:
        return (vectors - self.mean_) @ self.components_.T

    def _checked_scores(self, scores: ArrayLike) -> Floats:
        check_is_fitted(self, "components_")
        scores = finite_array(scores, "scores")
        if scores.ndim > 2 or scores.shape[-1:] != (len(self.components_),):
            raise InputError(f"Give {len(self.components_)} scores a sample, not shape {scores.shape}.")
        return scores
