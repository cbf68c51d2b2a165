"""The linearised transport embedding."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from barchan.embedding.base import SHARED_KEYS, CollectionEstimator
from barchan.embedding.linearity import Linearity, draw_pairs
from barchan.embedding.reference import creation_sites, draw_sample, learn_reference
from barchan.embedding.vectors import to_tangent, to_vector
from barchan.geometry import Domain, Measure
from barchan.geometry.collection import Samples
from barchan.runtime.arrays import Floats, checked_count, finite_array
from barchan.runtime.errors import InputError
from barchan.spaces import Space, Tangent, Wasserstein
from barchan.spaces.batches import map_transports
from barchan.spaces.transport import solver_name
from barchan.storage import stored


@stored(
    "linear_embedding",
    SHARED_KEYS + "space reference created subpixel space_ domain_ sample_shape_ mass_ reference_ solver_ "
    "creation_sites_",
)
@dataclass(eq=False, repr=False)
class LinearEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, CollectionEstimator):
    """Turn measures into vectors whose Euclidean distances are linearised transport distances.

    A sample's vector says how the n points of one reference must move and grow to become that sample. It
    has n d entries in Wasserstein space; Hellinger-Kantorovich adds n for growth and n for created mass.

    X is a list of Measures, a stack of images or volumes of shape (k, *shape), or, given `grid`, flat rows.
    Rows with no grid are signals on a line.

    Parameters
    ----------
    space : Wasserstein or HellingerKantorovich, optional
        `Wasserstein()` by default. Search over its parameters as `space__kappa`.
    reference : Measure or image, optional
        Where to linearise. By default `fit` learns a compact barycentre that covers the data.
    grid : Grid or Mesh, optional
        The domain of array input; pixels by default.
    n_points : int, optional
        The most points of a learned reference. By default six times a typical sample's, from 64 to 1,024;
        but images with over 512 pixels that are not zero keep their own resolution.
    created : bool, default True
        Whether vectors keep the mass that is beyond the reference's reach in Hellinger-Kantorovich space.
    unit_mass : bool, default False
        Whether to scale each sample to unit mass in Hellinger-Kantorovich space too, to compare shapes only.
    subpixel : bool, default False
        Whether mass arrives spread over its pixel rather than at the centre, from a finer reference. Pictures
        made from the vectors are then smoother, but a vector is no longer exactly the logarithm.
    n_jobs : int, default -1
        Threads, or workers of the active joblib backend; -1 uses every core.
    random_state : int, default 0
        Seeds the learned reference.

    Attributes
    ----------
    space_ : Wasserstein or HellingerKantorovich
    reference_ : Measure
    solver_ : str
        The solver that embeds the training samples: "exact", "entropic", or "grid" for large images.
    domain_ : Grid, Mesh or None
        The domain of the training samples, if they have one.
    sample_shape_ : tuple or None
        The shape of one training array; None if they were Measures.
    mass_ : float
        The factor by which `inverse_transform` scales masses: the mean training total if samples are scaled
        to unit mass, which forgets their own, and otherwise 1.
    creation_sites_ : Measure or None
        Where `inverse_transform` puts created mass.

    Examples
    --------
    >>> clouds = [bc.Measure([[0, 0], [1, 0]]), bc.Measure([[3, 4], [4, 4]])]
    >>> vectors = bc.LinearEmbedding().fit_transform(clouds)
    >>> print(np.linalg.norm(vectors[0] - vectors[1]).round(6))
    5.0
    """

    space: Space | None = None
    reference: Measure | ArrayLike | None = None
    grid: Domain | None = None
    _: KW_ONLY
    created: bool = True
    subpixel: bool = False

    def fit(self, X: Samples, y: object = None) -> Self:
        """Learn the reference from the samples, unless one is given."""
        if not isinstance(self.space, Space | None):
            raise InputError(
                f"space must be Wasserstein() or HellingerKantorovich(kappa), not {self.space!r}."
            )
        if self.n_points is not None:
            checked_count(self.n_points, "n_points")
        self.space_ = Wasserstein() if self.space is None else clone(self.space)
        self.domain_ = self.grid
        measures = self._measures(X, reset=True)
        self.domain_ = self.grid or measures[0].domain
        rng = np.random.default_rng(self.random_state)
        sample = draw_sample(measures, rng)
        if self.reference is None:
            self.reference_ = learn_reference(
                self.space_, sample, self.n_points, self.subpixel, self.n_jobs, rng
            )
        else:
            self.reference_ = self._given_reference(measures[0].ndim)
        self.solver_ = solver_name(self.space_.solver_for(self.reference_, each) for each in measures)
        creates = self.created and not self.space_.balanced
        self.creation_sites_ = creation_sites(self.space_, self.reference_, sample) if creates else None
        return self

    def transform(self, X: Samples) -> Floats:
        """(k, n_features) the vectors of k samples."""
        check_is_fitted(self, "reference_")
        return self._vectors(self._measures(X))

    def inverse_transform(self, X: ArrayLike) -> Floats | list[Measure] | Measure:
        """The samples that (k, n_features) vectors stand for: images if `fit` had images, else Measures.

        Each reference point moves as a whole, so detail finer than the reference is lost.
        """
        vectors = finite_array(X, "vectors")
        samples = self._samples(np.atleast_2d(vectors))
        return samples[0] if vectors.ndim == 1 else samples

    def _samples(self, vectors: Floats) -> Floats | list[Measure]:
        measures = (self.space_.exp(self.reference_, tangent) for tangent in map(self.tangent, vectors))
        scaled = (measure.with_masses(self.mass_ * measure.masses) for measure in measures)
        if self.sample_shape_ is None:
            return list(scaled)
        fields = np.array([measure.to_field(self.domain_) for measure in scaled])
        return fields.reshape(len(vectors), *self.sample_shape_)

    def tangent(self, vector: ArrayLike) -> Tangent:
        """The velocity, growth and created mass at `reference_` that one vector stands for."""
        check_is_fitted(self, "reference_")
        vector = finite_array(vector, "vector")
        if vector.shape != (self._n_features_out,):
            raise InputError(
                f"A vector has {self._n_features_out} entries, but this has shape {vector.shape}."
            )
        return to_tangent(self.space_, self.reference_, self.creation_sites_, vector)

    def linearity(self, X: Samples, n_pairs: int = 200) -> Linearity:
        """Compare distances between vectors with true distances, on random pairs of the samples.

        Returns
        -------
        Linearity
            With `relative_error` and `correlation`, and the `true` and `linear` distances of the `pairs`.

        Examples
        --------
        >>> shifted = [bc.Measure([[x, 0], [x, 1]]) for x in (0, 1, 3)]
        >>> bc.LinearEmbedding().fit(shifted).linearity(shifted)
        <Linearity on 3 pairs: relative error 0.0%, correlation 1.000>
        """
        check_is_fitted(self, "reference_")
        checked_count(n_pairs, "n_pairs")
        measures = self._measures(X)
        if len(measures) < 2:
            raise InputError("Comparing distances takes at least two samples.")
        pairs = draw_pairs(len(measures), n_pairs, np.random.default_rng(self.random_state))
        used, places = np.unique(pairs, return_inverse=True)
        vectors = self._vectors([measures[index] for index in used])
        linear = [np.linalg.norm(vectors[first] - vectors[second]) for first, second in places.reshape(-1, 2)]
        couples = [(measures[first], measures[second]) for first, second in pairs]
        true = map_transports(
            lambda mu, nu, found: found.distance, self.space_, couples, self.n_jobs, "Distances"
        )
        return Linearity(pairs, np.array(true), np.array(linear))

    @property
    def _n_features_out(self) -> int:
        blocks = self.reference_.ndim + (not self.space_.balanced) + (self.creation_sites_ is not None)
        return blocks * self.reference_.support_size

    def _vectors(self, measures: list[Measure]) -> Floats:
        embed = partial(to_vector, self.space_, self.creation_sites_ is not None, self.subpixel)
        pairs = [(self.reference_, measure) for measure in measures]
        return np.array(map_transports(embed, self.space_, pairs, self.n_jobs, "Embedding"))

    def _measures(self, X: Samples, reset: bool = False) -> list[Measure]:
        samples = self._validated(X, reset)
        if not reset and self.domain_ is None and isinstance(samples, np.ndarray):
            raise InputError("This was fitted to Measures with no grid, so give it Measures, not arrays.")
        measures = self.space_.collect(samples, self.domain_, "X")
        if reset:
            self.sample_shape_ = samples.shape[1:] if isinstance(samples, np.ndarray) else None
            scaled = self.unit_mass or self.space_.balanced
            self.mass_ = float(np.mean([measure.total for measure in measures])) if scaled else 1.0
        if self.unit_mass and not self.space_.balanced:
            return [_with_unit_mass(measure) for measure in Wasserstein().collect(measures, name="X")]
        return measures

    def _given_reference(self, ndim: int) -> Measure:
        reference = self.reference
        if not isinstance(reference, Measure):
            (reference,) = self.space_.collect(np.asarray(reference)[None], self.domain_, "reference")
        if reference.ndim != ndim:
            raise InputError(f"The reference is in {reference.ndim}-D, but the samples are in {ndim}-D.")
        if not reference.masses.any():
            raise InputError("The reference has no mass. Give it some, or leave it out to learn one.")
        reference = Measure(
            reference.points, reference.masses, reference.domain or self.domain_, reference.footprints
        )
        return _with_unit_mass(reference) if self.unit_mass or self.space_.balanced else reference


def _with_unit_mass(measure: Measure) -> Measure:
    return measure.with_masses(measure.masses / measure.total)
