"""The linearised transport embedding."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from itertools import starmap
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from barchan.embedding.base import SHARED_KEYS, CollectionEstimator
from barchan.embedding.linearity import Linearity, draw_pairs
from barchan.embedding.reference import creation_sites, draw_sample, learn_reference
from barchan.embedding.signed import blocks_of, signed_sample, signed_vectors
from barchan.embedding.vectors import Chart
from barchan.geometry import Domain, Measure
from barchan.geometry.alignment import period_after
from barchan.geometry.collection import Samples, as_measures, as_signed
from barchan.geometry.signed import Sample, parts_of, sign_length, with_total
from barchan.runtime.arrays import Floats, checked_count, finite_array
from barchan.runtime.errors import InputError
from barchan.runtime.parallel import parallel_map
from barchan.spaces import Space, Tangent, Wasserstein
from barchan.spaces.base import refuse_empty
from barchan.spaces.transport import solver_name
from barchan.storage import stored


@stored(
    "linear_embedding",
    SHARED_KEYS + "space reference created subpixel space_ domain_ sample_shape_ mass_ reference_ solver_ "
    "creation_sites_ signed_ negative_reference_ negative_sites_",
)
@dataclass(eq=False, repr=False)
class LinearEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, CollectionEstimator):
    """Turn measures into vectors whose Euclidean distances are linearised transport distances.

    A sample's vector says how the n points of one reference must move and grow to become that sample. It
    has n d entries in Wasserstein space; Hellinger-Kantorovich adds n for growth and n for created mass.

    X is a list of Measures, a stack of images or volumes of shape (k, *shape), or, given `grid`, flat rows.
    Rows with no grid are signals on a line. If they have negative values, the positive and the negative
    parts each get a reference and a vector, and the two vectors are joined.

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
    align : bool or "center", default False
        Whether to centre and turn each sample first, as `barchan.align` does. "center" only centres it.
    signed : bool, optional
        Whether samples may have negative values. By default they may if the training samples do.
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
    negative_reference_ : Measure or None
        For signed samples, the reference of the negative parts; `reference_` is that of the positive ones.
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
    reference: Sample | ArrayLike | None = None
    grid: Domain | None = None
    _: KW_ONLY
    created: bool = True
    subpixel: bool = False
    negative_reference_: Measure | None = field(default=None, init=False)
    negative_sites_: Measure | None = field(default=None, init=False)

    def fit(self, X: Samples, y: object = None) -> Self:
        """Learn the reference from the samples, unless one is given."""
        if not isinstance(self.space, Space | None):
            raise InputError(
                f"space must be Wasserstein() or HellingerKantorovich(kappa), not {self.space!r}."
            )
        if self.n_points is not None:
            checked_count(self.n_points, "n_points")
        space = Wasserstein() if self.space is None else self.space
        self.space_ = clone(space).set_params(period=period_after(self.align, space.period))
        samples = self._prepared(X, reset=True)
        given = None if self.reference is None else self._given_reference(samples[0].ndim)
        rng = np.random.default_rng(self.random_state)
        fitted = [self._fit_part(samples, given, sign, rng) for sign in range(1 + self.signed_)]
        self.reference_, self.creation_sites_ = fitted[0]
        self.negative_reference_, self.negative_sites_ = fitted[1] if self.signed_ else (None, None)
        self.solver_ = self.solver_for(samples)
        return self

    def transform(self, X: Samples) -> Floats:
        """(k, n_features) the vectors of k samples."""
        check_is_fitted(self, "reference_")
        return self._vectors(self._prepared(X))

    def inverse_transform(self, X: ArrayLike) -> Floats | list[Sample] | Sample:
        """The samples that (k, n_features) vectors stand for: arrays if `fit` had arrays, else Measures.

        Each reference point moves as a whole, so detail finer than the reference is lost. Alignment is not
        undone.
        """
        vectors = finite_array(X, "vectors")
        samples = self._restored(np.atleast_2d(vectors))
        return samples[0] if vectors.ndim == 1 else samples

    def tangent(self, vector: ArrayLike, negative: bool = False) -> Tangent:
        """The velocity, growth and created mass at `reference_` that one vector stands for.

        For signed samples `negative` gives those at `negative_reference_`. In Wasserstein space each part's
        velocity is then weighted by the square root of its share of the mass.
        """
        blocks = blocks_of(self._charts, self._checked_vector(vector))
        if negative and not self.signed_:
            raise InputError("The samples have no negative part. Leave out negative=True.")
        return self._charts[negative].tangent(blocks[negative])

    def solver_for(self, samples: Iterable[Sample]) -> str:
        """The name of the solver that embeds these Measures: "exact" only if it is for all of them."""
        references = [chart.reference for chart in self._charts]
        pairs = (pair for sample in samples for pair in zip(references, parts_of(sample), strict=False))
        return solver_name(starmap(self.space_.solver_for, pairs))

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
        measures = self._prepared(X)
        if len(measures) < 2:
            raise InputError("Comparing distances takes at least two samples.")
        pairs = draw_pairs(len(measures), n_pairs, np.random.default_rng(self.random_state))
        used, places = np.unique(pairs, return_inverse=True)
        vectors = self._vectors([measures[index] for index in used])
        linear = [np.linalg.norm(vectors[first] - vectors[second]) for first, second in places.reshape(-1, 2)]
        couples = [(measures[first], measures[second]) for first, second in pairs]
        true = parallel_map(lambda pair: self.space_.distance(*pair), couples, self.n_jobs, "Distances")
        return Linearity(pairs, np.array(true), np.array(linear))

    @property
    def _charts(self) -> list[Chart]:
        """The chart of the positive parts, and for signed samples that of the negative parts."""
        check_is_fitted(self, "reference_")
        charts = [Chart(self.space_, self.reference_, self.creation_sites_, self.subpixel)]
        if self.negative_reference_ is not None:
            charts.append(Chart(self.space_, self.negative_reference_, self.negative_sites_, self.subpixel))
        return charts

    @property
    def _n_features_out(self) -> int:
        return sum(chart.width for chart in self._charts) + (self.signed_ and self.space_.balanced)

    def _vectors(self, samples: list[Sample]) -> Floats:
        if self.signed_:
            return signed_vectors(self._charts, samples, sign_length([self.domain_]), self.n_jobs)
        return self._charts[0].vectors(as_measures(samples), self.n_jobs)

    def _restored(self, vectors: Floats) -> Floats | list[Sample]:
        charts = self._charts
        restore: Callable[..., Sample] = charts[0].measure
        if self.signed_:
            restore = partial(signed_sample, charts, length=sign_length([self.domain_]))
        samples = (restore(self._checked_vector(vector), factor=self.mass_) for vector in vectors)
        if self.sample_shape_ is None:
            return list(samples)
        fields = np.array([sample.to_field(self.domain_) for sample in samples])
        return fields.reshape(len(vectors), *self.sample_shape_)

    def _checked_vector(self, vector: ArrayLike) -> Floats:
        vector, width = finite_array(vector, "vector"), self._n_features_out
        if vector.shape != (width,):
            raise InputError(f"A vector has {width} entries, but this has shape {vector.shape}.")
        return vector

    def _prepared(self, X: Samples, reset: bool = False) -> list[Sample]:
        """The samples, aligned and scaled as the parameters ask."""
        given = self._validated(X, reset)
        samples = self._samples(given, self.space.period if self.space else None, reset)
        scaled = self.unit_mass or self.space_.balanced
        if scaled:
            refuse_empty(samples, "X")
        if reset:
            self.sample_shape_ = given.shape[1:] if isinstance(given, np.ndarray) else None
            self.mass_ = float(np.mean([sample.total for sample in samples])) if scaled else 1.0
        if self.unit_mass and not self.space_.balanced:
            return [with_total(sample, 1) for sample in samples]
        return samples

    def _given_reference(self, ndim: int) -> Sample:
        given = [self.reference] if isinstance(self.reference, Sample) else np.asarray(self.reference)[None]
        (reference,) = (as_signed if self.signed_ else as_measures)(given, self.domain_, "reference")
        if reference.ndim != ndim:
            raise InputError(f"The reference is in {reference.ndim}-D, but the samples are in {ndim}-D.")
        if not reference.total:
            raise InputError("The reference has no mass. Give it some, or leave it out to learn one.")
        return with_total(reference, 1) if self.unit_mass and not self.space_.balanced else reference

    def _fit_part(
        self, samples: list[Sample], given: Sample | None, sign: int, rng: np.random.Generator
    ) -> tuple[Measure, Measure | None]:
        """The reference and creation sites of the samples, or of their parts of one sign."""
        space, drawn = self.space_, draw_sample(_parts(samples, sign), rng)
        if given is None:
            reference = learn_reference(space, drawn, self.n_points, self.subpixel, self.n_jobs, rng)
        else:
            (part,) = _parts([given], sign)
            reference = Measure(part.points, space.masses(part), part.domain or self.domain_, part.footprints)
        creates = self.created and not space.balanced
        return reference, creation_sites(space, reference, drawn) if creates else None


def _parts(samples: list[Sample], sign: int) -> list[Measure]:
    """Unsigned samples as they are. Of signed ones, this sign's parts with mass, or else the other's."""
    own, other = ([parts_of(sample)[index] for sample in samples] for index in (sign, -1 - sign))
    if isinstance(samples[0], Measure):
        return own
    return [part for part in own if part.total] or [part for part in other if part.total] or own
