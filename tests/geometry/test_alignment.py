import numpy as np
import pytest
from pytest import approx
from scipy.stats import special_ortho_group

import barchan as bc

W2 = bc.Wasserstein()


def comet(angle, centre, size=40):
    """A bright head with a tail, and a faint spot to one side."""
    offsets = np.moveaxis(np.indices((size, size)), 0, -1) - centre
    along, across = np.moveaxis(
        offsets @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]], -1, 0
    )
    spots = ((0, 0, 3), (4, 0, 1.5), (8, 0, 1), (0, 4, 0.7))
    return sum(height * np.exp(-((along - x) ** 2 + (across - y) ** 2) / 4) for x, y, height in spots)


@pytest.mark.parametrize("ndim", [2, 3, 5])
def test_rigid_copies_coincide_and_mirror_images_do_not(rng, ndim):
    points, masses = rng.exponential(size=(30, ndim)), rng.random(30)
    turns = special_ortho_group.rvs(ndim, 8, random_state=rng)
    copies = [points, *(points @ turn + 100 * rng.normal(size=ndim) for turn in turns)]
    mirrored = points * np.r_[-1, np.ones(ndim - 1)]
    first, *others, mirror = bc.align([bc.Measure(each, masses) for each in (*copies, mirrored)])
    for other in others:
        np.testing.assert_allclose(other.points, first.points, atol=1e-10)
    assert not np.allclose(mirror.points, first.points, atol=0.1)
    covariance = np.cov(first.points.T, aweights=masses)
    assert covariance == approx(np.diag(np.sort(covariance.diagonal())))


def test_a_cloud_across_the_seam_stays_whole(rng):
    points = rng.normal(0, 0.3, (20, 2))
    wrapped = np.c_[points[:, 0], (points[:, 1] + 2 * np.pi) % (2 * np.pi) - np.pi]
    (centred,) = bc.align([bc.Measure(wrapped)], rotate=False, period=(None, 2 * np.pi))
    assert centred.points == approx(points - points.mean(axis=0))


def test_images_are_turned_within_their_frame_and_keep_their_mass():
    images = np.array([comet(0.3, (15, 20)), comet(2.5, (24, 17)), comet(4.4, (20, 23))])
    turned = bc.align(images)
    assert W2.pairwise(images)[0, 1:].min() > 3
    assert W2.pairwise(turned).max() < 1 / 3  # of a pixel
    assert all(each.is_field_on(each.domain) for each in turned)
    assert [each.total for each in turned] == approx(images.sum(axis=(1, 2)))


def test_an_image_that_outgrows_its_frame_is_not_cut_off():
    (diagonal,) = bc.align([np.eye(9)])
    assert np.ptp(diagonal.points, axis=0) == approx([0, 8 * np.sqrt(2)])


def test_both_parts_of_a_signed_signal_move_together():
    signals = np.zeros((2, 11))
    signals[0, :3] = signals[1, 7:10] = 1, 0, -1
    for each in bc.align(signals):
        assert each.to_field() == approx([0, 0, 0, 0, 1, 0, -1, 0, 0, 0, 0])


def test_a_dipole_points_one_way_although_its_absolute_value_is_symmetric():
    dipole = np.zeros((7, 7))
    dipole[3, [1, 5]] = 1, -1
    for each in bc.align([np.rot90(dipole, turns) for turns in range(4)]):
        assert each.to_field() == approx(-dipole)
