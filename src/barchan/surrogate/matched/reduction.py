"""Reducing matched trajectories to a few coefficients a snapshot (sections 3.4 and 4)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.vq import ClusterError, kmeans2
from sklearn.metrics import calinski_harabasz_score

from barchan.runtime.arrays import Floats, Integers, checked_count
from barchan.runtime.errors import InputError
from barchan.storage import stored
from barchan.surrogate.matched.matching import checked_clouds
from barchan.surrogate.modes import principal_scores

_MOST_CLUSTERS = 6
_RESTARTS = 3


@stored("reduction", "centers mean labels modes scores")
@dataclass(frozen=True, eq=False)
class Reduction:
    """Cloud p is close to `centers[p] + mean + scores[p] @ modes`.

    Attributes
    ----------
    centers : array of shape (P, d)
        Each cloud's centre of mass (eq. 31), or the origin without mass centring.
    mean : array of shape (N, d)
        Each particle's mean place around the centre (eq. 34), or zero without particle centring.
    labels : array of shape (N,)
        Each particle's cluster.
    modes : array of shape (R, N, d)
        Orthonormal POD modes, each zero outside its cluster.
    scores : array of shape (P, R)
    """

    centers: Floats
    mean: Floats
    labels: Integers
    modes: Floats
    scores: Floats

    def restore(self, centers: Floats, scores: Floats) -> Floats:
        """The clouds (M, N, d) that have these centres (M, d) and scores (M, R)."""
        moves = scores @ self.modes.reshape(len(self.modes), -1)
        return moves.reshape(-1, *self.mean.shape) + self.mean + centers[:, None]


def cluster_trajectories(clouds: ArrayLike, n_clusters: int | None = None, random_state: int = 0) -> Integers:
    """Label (N,) the particles of matched `clouds` (P, N, d) by k-means on their trajectories.

    Unless given, the number of clusters is that from 2 to 6 with the best Calinski-Harabasz score.
    There are fewer if the trajectories are too few or too alike to fill them.

    Examples
    --------
    >>> from barchan.surrogate.matched import cluster_trajectories
    >>> clouds = [[[0], [0], [0], [0]], [[-1], [-1.1], [1], [1.1]]]
    >>> cluster_trajectories(clouds, 2).tolist()
    [1, 1, 0, 0]
    """
    stack = checked_clouds(clouds)
    paths = stack.swapaxes(0, 1).reshape(stack.shape[1], -1)
    paths = (paths - paths.mean(axis=0)) / (paths.std() or 1)
    distinct = len(np.unique(paths.round(9), axis=0))
    if n_clusters is None:
        sizes = range(2, min(_MOST_CLUSTERS + 1, distinct))
    else:
        sizes = range(size := min(checked_count(n_clusters, "n_clusters", 1), distinct - 1), size + 1)
    rng = np.random.default_rng(random_state)
    best_score, best = 0.0, np.zeros(len(paths), dtype=np.int64)
    for size in [size for size in sizes if size > 1] * _RESTARTS:
        try:
            labels = kmeans2(paths, size, minit="++", missing="raise", rng=rng)[1]
        except ClusterError:
            continue
        if (score := calinski_harabasz_score(paths, labels)) > best_score:
            best_score, best = score, labels.astype(np.int64)
    return best


def reduce_trajectories(
    clouds: ArrayLike,
    *,
    center_mass: bool = True,
    center_particles: bool = True,
    n_clusters: int | None = None,
    energy: float = 0.99,
    random_state: int = 0,
) -> Reduction:
    """Centre matched clouds, cluster their particles, and take a POD of each cluster.

    Parameters
    ----------
    clouds : array of shape (P, N, d)
    center_mass : bool
        Take each cloud's centre of mass out (eq. 30).
    center_particles : bool
        Then take each particle's mean place out (eq. 33).
    n_clusters : int, optional
        As for `cluster_trajectories`; 1 turns clustering off.
    energy : float
        Each cluster keeps the fewest modes that hold this share of its energy (eq. 50).
    random_state : int

    Examples
    --------
    >>> from barchan.surrogate.matched import reduce_trajectories
    >>> reduction = reduce_trajectories([[[0], [2]], [[1], [5]], [[2], [8]]])
    >>> reduction.centers.ravel().tolist(), reduction.mean.ravel().tolist(), len(reduction.modes)
    ([1.0, 3.0, 5.0], [-2.0, 2.0], 1)
    """
    if not 0 < energy <= 1:
        raise InputError(f"energy is a share above 0 and up to 1, such as 0.99, not {energy}.")
    moves = checked_clouds(clouds)
    centers = moves.mean(axis=1) * center_mass
    moves -= centers[:, None]
    mean = moves.mean(axis=0) * center_particles
    moves -= mean
    labels = cluster_trajectories(moves, n_clusters, random_state)
    scores, modes = [], []
    for cluster in np.unique(labels):
        rows = (moves * (labels == cluster)[:, None]).reshape(len(moves), -1)
        cluster_scores, mix = principal_scores(rows @ rows.T, max(1 - energy, 1e-13))
        scores.append(cluster_scores)
        modes.append(mix @ rows)
    return Reduction(centers, mean, labels, np.vstack(modes).reshape(-1, *mean.shape), np.hstack(scores))
