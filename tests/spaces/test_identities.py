"""The identities of Thorpe's talk, through the public calls."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import wasserstein_distance

import barchan as bc
from barchan.spaces import Tangent

HK = bc.HellingerKantorovich


@pytest.mark.parametrize("distance", [0, 0.3, 1.0, 1.0995, 1.1, 50])
@pytest.mark.parametrize("masses", [(1, 1), (0.2, 7), (1e-200, 1)])
def test_two_diracs(distance, masses):
    kappa, (first, second) = 0.7, masses
    mu, nu = bc.Measure([[1, 2]], [first]), bc.Measure([[1, 2 + distance]], [second])
    overlap = np.sqrt(first * second) * np.cos(min(distance / kappa, np.pi / 2))
    assert HK(kappa).transport(mu, nu).cost == approx(kappa**2 * (first + second - 2 * overlap), abs=1e-14)
    assert bc.Wasserstein().distance(mu, nu) == approx(distance)


@pytest.mark.parametrize("t", [0.2, 0.5, 0.9])
def test_the_geodesic_of_two_diracs_is_the_talks(t):
    kappa, first, second, angle = 2.0, 0.5, 3.0, 1.2
    point = HK(kappa).geodesic(bc.Measure([0], [first]), bc.Measure([kappa * angle], [second]))(t)
    mass = (1 - t) ** 2 * first + t**2 * second + 2 * t * (1 - t) * np.sqrt(first * second) * np.cos(angle)
    travelled = np.arccos(((1 - t) * np.sqrt(first) + t * np.sqrt(second) * np.cos(angle)) / np.sqrt(mass))
    assert (point.masses.item(), point.points.item()) == approx((mass, kappa * travelled))


def test_diracs_beyond_reach_fade_and_appear():
    space, mu, nu = HK(1.0), bc.Measure([0], [2]), bc.Measure([2], [3])
    between = space.geodesic(mu, nu)(0.25)
    assert between.points.ravel().tolist() == [0, 2]
    assert between.masses == approx([2 * 0.75**2, 3 * 0.25**2])
    tangent = space.log(mu, nu)
    assert (tangent.velocity.item(), tangent.growth.item(), tangent.created.total) == approx((0, -2, 3))
    assert space.exp(mu, 0.25 * tangent).masses == approx(between.masses)


def test_large_kappa_gives_wasserstein(cloud):
    mu, nu = (measure.with_masses(measure.masses / measure.total) for measure in (cloud(20), cloud(30)))
    assert HK(1e3).distance(mu, nu) == approx(bc.Wasserstein().distance(mu, nu), rel=1e-5)
    assert HK(1e3).log(mu, nu).velocity == approx(bc.Wasserstein().log(mu, nu).velocity, abs=1e-4)


def test_small_kappa_gives_hellinger(rng):
    first, second = rng.random((2, 6, 5))
    distance = HK(0.01).distance(bc.Measure.from_field(first), bc.Measure.from_field(second))
    assert distance == approx(0.01 * np.linalg.norm(np.sqrt(first) - np.sqrt(second)))


def test_on_a_line_w2_is_at_least_w1_and_matches_quantiles(rng):
    first, second = rng.normal(size=(2, 40))
    distance = bc.Wasserstein().distance(bc.Measure(first), bc.Measure(second))
    assert distance == approx(np.sqrt(np.mean((np.sort(first) - np.sort(second)) ** 2)))
    assert distance > wasserstein_distance(first, second)


@pytest.mark.parametrize("ndim", [1, 2, 5])
def test_metric_axioms(space, cloud, ndim):
    measures = [cloud(count, ndim) for count in (1, 4, 9, 15, 15, 30)]
    matrix = np.array([[space.distance(mu, nu) for nu in measures] for mu in measures])
    assert np.diag(matrix) == approx(0, abs=1e-7)
    assert matrix == approx(matrix.T, abs=1e-12)
    assert (matrix + np.eye(6) > 1e-3).all()
    assert (matrix[:, None, :] <= matrix[:, :, None] + matrix[None] + 1e-12).all()


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_geodesics_have_constant_speed(space, cloud, ndim):
    mu, nu = cloud(12, ndim), cloud(17, ndim, shift=0.3)
    path, length = space.geodesic(mu, nu), space.distance(mu, nu)
    for start, stop in [(0, 0.3), (0.3, 0.55), (0.1, 0.9), (0.7, 1), (1e-12, 1 - 1e-12)]:
        assert space.distance(path(start), path(stop)) == approx((stop - start) * length, rel=1e-7)


def test_the_action_of_the_geodesic_is_the_squared_distance(space, cloud):
    mu, nu = cloud(12), cloud(17, shift=0.4)
    path, step, action = space.geodesic(mu, nu), 1e-5, 0.0
    nodes, weights = np.polynomial.legendre.leggauss(8)
    for t, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        before, now, after = path(t - step), path(t), path(t + step)
        velocity = (after.points - before.points) / (2 * step)
        growth = (after.masses - before.masses) / (2 * step) / now.masses
        action += weight * now.masses @ np.sum(velocity**2, axis=1)
        action += 0 if space.balanced else weight * space.kappa**2 / 4 * now.masses @ growth**2
    assert action == approx(space.transport(mu, nu).cost, rel=1e-6)


def test_log_keeps_the_distance_and_exp_undoes_it_when_no_mass_splits(space, cloud):
    mu, far = cloud(10), cloud(4, shift=9.0)
    path = space.geodesic(mu, bc.Measure(np.vstack([cloud(13).points, far.points])))
    # Part of the way along a geodesic, each point has one arc to the end.
    start, nu = path(0.4), path(1)
    if not space.balanced:
        kept = start.points[:, 0] < 5
        start = start.select(np.flatnonzero(kept))
    tangent = space.log(start, nu)
    assert space.balanced or tangent.created.total == approx(4 / 17)
    assert space.inner(start, tangent, tangent) == approx(space.transport(start, nu).cost)
    assert space.distance(space.exp(start, tangent), nu) == approx(0, abs=1e-6)


def test_log_is_shorter_when_mass_splits(space):
    mu, nu = bc.Measure([0.0]), bc.Measure([-0.1, 0.1])
    tangent = space.log(mu, nu)
    assert tangent.velocity == approx(0)
    assert space.inner(mu, tangent, tangent) < 0.5 * space.transport(mu, nu).cost


def test_the_inner_product_is_bilinear_with_created_mass(space, cloud):
    mu, far = cloud(8), cloud(5, shift=7.0)
    targets = [far, far.with_masses(far.masses[::-1]), cloud(9, shift=0.5)]
    a, b, c = (space.log(mu, nu) for nu in targets)
    assert space.inner(mu, a, b) == approx(space.inner(mu, b, a))
    combined = space.inner(mu, np.float64(2) * a - b / 4 + c, a)
    assert combined == approx(2 * space.inner(mu, a, a) - space.inner(mu, b, a) / 4 + space.inner(mu, c, a))
    assert space.inner(mu, a - a, a - a) == approx(0)


def test_a_tangent_can_be_written_by_hand():
    mu = bc.Measure([0, 5], [1, 1])
    reached = HK(1.0).exp(mu, Tangent([1, 0], [0, 2], created=bc.Measure([9], [3])))
    assert reached.points.ravel() == approx([np.pi / 4, 5, 9])
    assert reached.masses == approx([2, 4, 3])
