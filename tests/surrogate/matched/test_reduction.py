import numpy as np
import pytest

from barchan.surrogate.matched import cluster_trajectories, reduce_trajectories


@pytest.mark.parametrize("center_mass", [True, False])
@pytest.mark.parametrize("center_particles", [True, False])
@pytest.mark.parametrize("n_clusters", [None, 1, 4])
def test_all_the_energy_restores_the_clouds(center_mass, center_particles, n_clusters, rng):
    clouds = rng.normal(size=(7, 30, 2))
    reduction = reduce_trajectories(
        clouds, center_mass=center_mass, center_particles=center_particles, n_clusters=n_clusters, energy=1
    )
    modes = reduction.modes.reshape(len(reduction.modes), -1)
    assert reduction.restore(reduction.centers, reduction.scores) == pytest.approx(clouds)
    assert modes @ modes.T == pytest.approx(np.eye(len(modes)), abs=1e-8)


def test_the_fewest_modes_that_hold_the_energy_are_kept(rng):
    clouds = rng.normal(size=(12, 20, 2))
    energies = np.linalg.svd(clouds.reshape(12, -1), compute_uv=False) ** 2
    reduction = reduce_trajectories(
        clouds, center_mass=False, center_particles=False, n_clusters=1, energy=0.8
    )
    assert len(reduction.modes) == 1 + np.argmax(energies.cumsum() >= 0.8 * energies.sum())


@pytest.mark.parametrize("groups", [2, 3, 5])
def test_groups_that_move_together_are_found(groups, rng):
    truth = np.arange(60) % groups
    labels = cluster_trajectories(rng.normal(size=(8, groups, 2))[:, truth] + rng.normal(0, 0.05, (8, 60, 2)))
    assert np.array_equal(labels[:, None] == labels, truth[:, None] == truth)


@pytest.mark.parametrize("count", [1, 2, 10])
def test_a_rigid_cloud_is_its_centre_and_its_mean(count, rng):
    clouds = rng.normal(size=(count, 2)) + rng.normal(size=(5, 1, 2))
    reduction = reduce_trajectories(clouds)
    assert reduction.restore(reduction.centers, 0 * reduction.scores) == pytest.approx(clouds)
