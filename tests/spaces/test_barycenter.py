import numpy as np
import ot
import pytest
from pytest import approx
from sklearn.datasets import load_digits

import barchan as bc

W2 = bc.Wasserstein()


def objective(space, centre, measures, weights):
    return np.average(space.pairwise([centre], measures, n_jobs=1)[0] ** 2, weights=weights)


def pixels(*places):
    images = np.zeros((len(places), 9, 9))
    images[range(len(places)), *np.transpose(places)] = 1
    return images


@pytest.mark.parametrize("space", [W2, bc.HellingerKantorovich(10.0)], ids=repr)
@pytest.mark.parametrize("places", [[(1, 2), (7, 6)], [(1, 4), (7, 4), (4, 4)]])
def test_single_pixels_give_a_single_pixel(space, places):
    image = space.barycenter(pixels(*places), tol=1e-12).to_field()
    assert image[4, 4] == approx(image.sum(), rel=1e-5)


def test_two_measures_give_a_point_of_their_geodesic(space, cloud):
    mu, nu = cloud(9), cloud(14)
    centre = space.barycenter([mu, nu], [1, 3])
    assert space.pairwise([centre], [mu, nu])[0] == approx(np.array([0.75, 0.25]) * space.distance(mu, nu))


def test_all_the_weight_on_one_measure_gives_that_measure(space, cloud):
    measures = [cloud(5), cloud(6), cloud(7)]
    assert space.distance(space.barycenter(measures, [0, 1, 0]), measures[1]) == approx(0, abs=1e-7)


def test_on_a_line_quantiles_are_averaged(rng):
    draws, weights = [np.sort(rng.normal(size=count)) for count in (1, 4, 6)], [0.5, 0.2, 0.3]
    quantiles = np.average([np.repeat(each, 12 // len(each)) for each in draws], axis=0, weights=weights)
    centre = W2.barycenter([bc.Measure(each) for each in draws], weights)
    assert W2.distance(centre, bc.Measure(quantiles)) == approx(0, abs=1e-7)


def test_beyond_reach_the_roots_of_masses_are_averaged(rng):
    images, weights = rng.random((3, 4, 5)) * (rng.random((3, 4, 5)) > 0.4), [0.5, 0.3, 0.2]
    expected = np.average(np.sqrt(images), axis=0, weights=weights) ** 2
    for n_points in (None, 20):
        assert bc.HellingerKantorovich(0.1).barycenter(
            images, weights, n_points=n_points
        ).to_field() == approx(expected)


def test_no_small_change_improves_it(space, cloud, rng):
    measures, weights = [cloud(count) for count in (8, 12, 15, 9)], [1, 2, 3, 4]
    centre = space.barycenter(measures, weights, tol=1e-5, n_jobs=1)
    least = objective(space, centre, measures, weights)
    rivals = [centre.moved(rng.normal(0, 0.01, centre.points.shape)) for _ in range(5)]
    rivals += (
        [] if space.balanced else [centre.with_masses(centre.masses * factor) for factor in (0.98, 1.02)]
    )
    assert all(least < objective(space, rival, measures, weights) for rival in [*rivals, *measures])


def test_it_is_no_worse_than_pots(cloud):
    measures = [cloud(30) for _ in range(5)]
    points = [each.points for each in measures]
    theirs = bc.Measure(ot.lp.free_support_barycenter(points, list(map(W2.masses, measures)), points[0]))
    assert objective(W2, W2.barycenter(measures), measures, None) < objective(W2, theirs, measures, None)


def test_the_support_can_be_limited_and_threads_change_nothing(space, cloud):
    measures = [cloud(30) for _ in range(4)]
    one, two = (space.barycenter(measures, n_points=10, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert len(one) <= 10
    assert np.array_equal(one.points, two.points)


def discs(*radii, side=32):
    distances = np.hypot(*(np.indices((side, side)) - (side - 1) / 2))
    return np.array([np.clip(radius + 0.5 - distances, 0, 1) for radius in radii])


def test_discs_give_an_even_disc_of_the_mean_radius():
    centre, (expected,) = W2.barycenter(discs(5, 8, 14)), discs(9)
    assert np.linalg.norm(centre.to_field() * expected.sum() - expected) < 0.06 * np.linalg.norm(expected)
    assert centre.solver == "exact"


def test_shifted_copies_give_the_picture_itself(rng):
    image = np.pad(rng.random((6, 9)), 7)
    copies = [np.roll(image, shift, (0, 1)) for shift in ((-5, 1), (2, -6), (3, 5))]
    assert W2.barycenter(copies).to_field() == approx(image / image.sum(), abs=1e-9)


def test_on_small_images_it_is_nearer_than_the_best_on_their_pixels():
    images = load_digits().images[:4]
    measures = [bc.Measure.from_field(image) for image in images]
    points, masses = measures[0].points, np.transpose([W2.masses(each) for each in measures])
    on_pixels = bc.Measure(points, ot.lp.barycenter(masses, ot.dist(points)).clip(0))
    assert objective(W2, W2.barycenter(images), measures, None) < objective(W2, on_pixels, measures, None)


def test_the_grid_solver_is_named():
    centre = bc.Wasserstein(solver="grid").barycenter(discs(20, 26, 44, side=96))
    (expected,) = discs(30, side=96)
    assert np.abs(centre.to_field() - expected / expected.sum()).sum() < 0.1
    assert centre.solver == "grid"


def test_an_unfinished_barycentre_is_not_returned(cloud):
    with pytest.raises(bc.ConvergenceError, match="max_iter"):
        W2.barycenter([cloud(30) for _ in range(4)], max_iter=1)
