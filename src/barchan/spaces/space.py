"""The interface of both geometries: distance matrices, geodesics and barycentres, written once."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Measure
from barchan.geometry.collection import Samples
from barchan.geometry.signed import Sample, SignedMeasure
from barchan.runtime.arrays import Floats, checked_count
from barchan.runtime.errors import InputError
from barchan.spaces.barycenter import free_support_barycenter
from barchan.spaces.base import BaseSpace
from barchan.spaces.checks import check_pair, checked_weights
from barchan.spaces.divergence import sinkhorn_divergence
from barchan.spaces.geodesic import Geodesic
from barchan.spaces.gradient import Gradient
from barchan.spaces.losses import gradients
from barchan.spaces.signed import distances


class Space(BaseSpace):
    """A transport geometry on measures: `Wasserstein`, `HellingerKantorovich` or `EnergyMover`."""

    def distance(self, mu: Sample, nu: Sample) -> float:
        """The distance between two measures, as `transport` finds it, or between signed measures.

        Examples
        --------
        >>> bc.Wasserstein().distance(bc.Measure([[0, 0]]), bc.Measure([[3, 4]]))
        5.0
        """
        if isinstance(mu, SignedMeasure) or isinstance(nu, SignedMeasure):
            return float(self.pairwise([mu], [nu], n_jobs=1)[0, 0])
        return self.transport(mu, nu).distance

    def pairwise(
        self, measures: Samples, others: Samples | None = None, *, n_jobs: int | None = -1
    ) -> Floats:
        """The distances between all pairs.

        Parameters
        ----------
        measures : list of n Measures, or a stack of n images
            Images and signals may have negative values: see `SignedMeasure`.
        others : list of m Measures, or a stack of m images, optional
            By default `measures` again, and then each pair is solved once.
        n_jobs : int, default -1
            Threads, or workers of the active joblib backend; -1 uses every core.

        Returns
        -------
        array of shape (n, m)

        Examples
        --------
        >>> bc.Wasserstein().pairwise([bc.Measure([0]), bc.Measure([2])]).tolist()
        [[0.0, 2.0], [2.0, 0.0]]
        """
        return distances(self, measures, others, n_jobs)[0]

    def divergence(self, mu: Measure, nu: Measure) -> float:
        """A cost that is zero between equal measures: with a blur, the debiased Sinkhorn divergence.

        Without a blur it is the `cost` of `transport`.

        Examples
        --------
        >>> space, mu = bc.Wasserstein(blur=1.0), bc.Measure([0, 1])
        >>> space.divergence(mu, mu), round(space.divergence(mu, bc.Measure([3, 4])), 6)
        (0.0, 9.0)
        """
        check_pair(mu, nu)
        return (
            sinkhorn_divergence(self, (False, False), mu, nu).cost
            if self.blur
            else self.transport(mu, nu).cost
        )

    def gradient(self, mu: Measure, nu: Measure) -> Gradient:
        """The value of `divergence`, and its derivatives in the points and masses of both measures.

        Returns
        -------
        Gradient
            With `cost`, `source_points` (n, d), `target_points` (m, d), `source_masses` (n,) and
            `target_masses` (m,). Where the optimal plan is not unique, they are those of one plan.

        Examples
        --------
        >>> found = bc.Wasserstein().gradient(bc.Measure([[0, 0]]), bc.Measure([[3, 4]]))
        >>> found.cost, found.source_points.tolist()
        (25.0, [[-6.0, -8.0]])
        """
        check_pair(mu, nu)
        return gradients(self, [(mu, nu)], (True, True), 1)[0]

    def geodesic(self, mu: Measure, nu: Measure) -> Geodesic:
        """The shortest path from `mu` to `nu`: solved once, then a Measure for any time from 0 to 1.

        Examples
        --------
        >>> path = bc.Wasserstein().geodesic(bc.Measure([[0, 0]]), bc.Measure([[4, 2]]))
        >>> path(0.25).points.tolist()
        [[1.0, 0.5]]
        """
        return Geodesic(self, mu, nu)

    def barycenter(
        self,
        measures: Samples,
        weights: ArrayLike | None = None,
        *,
        n_points: int | None = None,
        tol: float = 1e-4,
        max_iter: int = 200,
        n_jobs: int | None = -1,
        random_state: int | None = 0,
    ) -> Measure:
        """The measure with the least weighted mean squared distance to the given ones.

        Its points are free to lie anywhere, so nothing blurs it. For two measures it is exact, a point on
        their geodesic. For more it is a local minimum over the positions of a limited number of points.

        Parameters
        ----------
        measures : list of k Measures, or a stack of k images
        weights : array of shape (k,), optional
            Non-negative, and scaled to sum to 1; equal by default.
        n_points : int, optional
            The most points to use. By default images get one or a few for each pixel, and other measures
            twice as many as the largest has, and at least 1,000.
        tol : float, default 1e-4
            Stop when a step lowers the mean squared distance by less than this fraction.
        max_iter : int, default 200
            Raise `ConvergenceError` after this many steps.
        n_jobs : int, default -1
            Threads; -1 uses every core.
        random_state : int, default 0
            Seeds the reduction to `n_points`.

        Returns
        -------
        Measure
            Its `solver` names the solver that ran.

        Examples
        --------
        >>> corners = [bc.Measure([[0, 0]]), bc.Measure([[4, 0]]), bc.Measure([[0, 8]])]
        >>> bc.Wasserstein().barycenter(corners, [2, 1, 1]).points.tolist()
        [[1.0, 2.0]]
        """
        self.require_quadratic("A barycentre")
        measures, rng = self.collect(measures), np.random.default_rng(random_state)
        shares = checked_weights(weights, len(measures))
        n_points = None if n_points is None else checked_count(n_points, "n_points")
        checked_count(max_iter, "max_iter")
        if not (isinstance(tol, Real) and 0 < float(tol) < 1):
            raise InputError(f"tol is a fraction, so it must lie between 0 and 1, not at {tol!r}.")
        return free_support_barycenter(self, measures, shares, n_points, tol, max_iter, n_jobs, rng)
