"""Generating new samples from Gaussians in the tangent spaces of cluster centres (Park and Thorpe)."""

from dataclasses import KW_ONLY, dataclass
from typing import Self, cast

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin
from sklearn.utils.validation import check_is_fitted

from barchan.embedding.base import SHARED_KEYS, CollectionEstimator
from barchan.embedding.linear import LinearEmbedding
from barchan.embedding.pca import TangentPCA
from barchan.geometry import Domain
from barchan.geometry.collection import Samples
from barchan.geometry.signed import Sample
from barchan.runtime.arrays import Floats, Integers, checked_count
from barchan.runtime.display import Table, percent
from barchan.runtime.errors import InputError
from barchan.spaces import Space
from barchan.storage import stored

# A Gaussian fitted to fewer samples would hand back copies of them.
_FEWEST_MEMBERS = 4


@stored(
    "tangent_mixture",
    SHARED_KEYS + "space n_components embedding_ solver_ labels_ cluster_centers_ weights_ components_",
)
@dataclass(eq=False, repr=False)
class TangentMixture(CollectionEstimator):
    """A generative model of measures that needs only a handful of them.

    The samples are clustered by linearised distance. Each cluster gets its own barycentre, and a Gaussian
    in the tangent space there. A new sample is a draw from one Gaussian, pushed forward from its centre.
    A cluster of fewer than four samples borrows the nearest others.

    Parameters
    ----------
    space : Wasserstein or HellingerKantorovich, optional
        `Wasserstein()` by default.
    n_components : int, default 1
        The number of clusters.
    grid, n_points, unit_mass, align, signed, n_jobs, random_state
        As for `LinearEmbedding`.

    Attributes
    ----------
    components_ : list of TangentPCA
        Each cluster's Gaussian, by all its modes. Its `embedding_.reference_` is the cluster's centre.
    weights_ : array of shape (n_components,)
        The fraction of the samples in each cluster.
    labels_ : array of shape (n_samples,)
        The cluster of each training sample.
    embedding_ : LinearEmbedding
        The common embedding, in which the samples were clustered round `cluster_centers_`.
    solver_ : str
        The embedding's.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> bc.TangentMixture(n_components=2).fit(load_digits().images[:19]).sample(3).shape
    (3, 8, 8)
    """

    space: Space | None = None
    n_components: int = 1
    _: KW_ONLY
    grid: Domain | None = None

    def fit(self, X: Samples, y: object = None) -> Self:
        """Cluster the samples, and fit a Gaussian at each cluster's centre."""
        samples = self._validated(X, reset=True)
        checked_count(self.n_components, "n_components")
        if len(samples) < max(self.n_components, 2):
            raise InputError(
                f"This mixture takes {max(self.n_components, 2)} samples, but n_samples={len(samples)}."
            )
        self.embedding_ = LinearEmbedding(**self._shared_params(LinearEmbedding))
        vectors = np.asarray(self.embedding_.fit_transform(samples))
        self.solver_ = self.embedding_.solver_
        clusters = KMeans(self.n_components, n_init=10, random_state=self.random_state).fit(vectors)
        self.labels_, self.cluster_centers_ = clusters.labels_, clusters.cluster_centers_
        counts = np.bincount(self.labels_, minlength=self.n_components)
        self.weights_ = counts / len(samples)
        self.components_ = []
        for label, distances in enumerate(pairwise_distances(self.cluster_centers_, vectors)):
            members_first = np.lexsort((distances, self.labels_ != label))
            members = np.sort(members_first[: max(counts[label], _FEWEST_MEMBERS)])
            gaussian = TangentPCA(**self._shared_params(TangentPCA))
            gaussian.set_params(n_components=None, subpixel=True, signed=self.embedding_.signed_)
            self.components_.append(gaussian.fit([samples[index] for index in members]))
        return self

    def predict(self, X: Samples) -> Integers:
        """(k,) the nearest cluster of each of k samples."""
        check_is_fitted(self, "components_")
        vectors = np.asarray(self.embedding_.transform(self._validated(X)))
        return pairwise_distances_argmin(vectors, self.cluster_centers_)

    def sample(self, n_samples: int = 1, random_state: int | None = None) -> Floats | list[Sample]:
        """New samples: images if `fit` had images, else a list of Measures.

        The estimator's own `random_state` seeds them unless another is given, so pass one for fresh draws.
        """
        check_is_fitted(self, "components_")
        checked_count(n_samples, "n_samples")
        rng = np.random.default_rng(self.random_state if random_state is None else random_state)
        gaussians = [
            self.components_[label] for label in rng.choice(len(self.weights_), n_samples, p=self.weights_)
        ]
        drawn = [gaussian.at(rng.standard_normal(len(gaussian.components_))) for gaussian in gaussians]
        return cast(list[Sample], drawn) if self.embedding_.sample_shape_ is None else np.array(drawn)

    def _tables(self) -> list[Table]:
        return [[("Cluster", "Samples"), *enumerate(map(percent, self.weights_))]]
