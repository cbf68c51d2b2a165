import numpy as np
import pytest

import barchan as bc
from barchan.surrogate.matched import Gaussians, apportion, decompose, normalize, quantized_start


def test_rendering_is_the_mean_of_normal_densities(domain, bump, rng):
    centers = rng.uniform(-0.1, 1.1, (20, domain.ndim))
    exact = np.mean([bump(domain, center, 0.07) for center in centers], axis=0)
    assert abs(Gaussians(domain, 0.07).render(centers, mass=3) - 3 * exact).max() < 1e-4 * exact.max()


def test_the_gradient_is_that_of_the_exact_misfit(domain, bump, rng):
    centers, density = rng.uniform(0.2, 0.8, (4, domain.ndim)), bump(domain, 0.5, 0.15)

    def misfit(at):
        residual = np.mean([bump(domain, center, 0.1) for center in at], axis=0) - density
        return np.square(residual).ravel() @ domain.volumes / 2

    nudges = 1e-6 * np.eye(centers.size).reshape(-1, *centers.shape)
    slopes = np.array([misfit(centers + nudge) - misfit(centers - nudge) for nudge in nudges]) / 2e-6
    value, gradient = Gaussians(domain, 0.1).misfit(centers, density)
    assert value == pytest.approx(misfit(centers), rel=1e-4)
    assert abs(gradient.ravel() - slopes).max() < 1e-3 * abs(slopes).max()


def test_apportioned_counts_are_within_one_of_their_quotas(rng):
    for count in (1, 7, 100):
        masses = rng.random(30) * (rng.random(30) > 0.3)
        counts = apportion(masses, count)
        assert counts.sum() == count
        assert (abs(counts - count * masses / masses.sum()) < 1).all()


def test_the_start_follows_the_density_and_no_two_particles_coincide(domain, bump):
    start = quantized_start(bump(domain, 0.45, 0.12), domain, 500, 0.08)
    assert len(np.unique(start, axis=0)) == 500
    assert start.mean(axis=0) == pytest.approx(0.45, abs=0.01)
    assert start.std(axis=0) == pytest.approx(0.12, abs=0.02)


@pytest.mark.parametrize("optimizer", ["lbfgs", "descent"])
def test_the_particles_add_up_to_the_density(domain, bump, optimizer):
    density = (bump(domain, 0.4, 0.09) + bump(domain, 0.6, 0.11)) / 2
    centers = decompose(5 * density, domain, 60, 0.08, optimizer=optimizer, tol=0.01)
    assert np.linalg.norm(Gaussians(domain, 0.08).render(centers) - density) < 0.015 * np.linalg.norm(density)


def test_normalising_keeps_undershoots_and_empty_fields():
    densities, totals = normalize([[-0.5, 4.5], [0, 0]], bc.Grid([0, 1]))
    assert densities.tolist() == [[-0.125, 1.125], [0, 0]]
    assert totals.tolist() == [4, 0]


@pytest.mark.parametrize(
    ("fields", "options", "cause"),
    [
        ([1, -1, 1], {}, "Use Surrogate"),
        ([[1, 1, 1], [0, 0, 0]], {}, "Snapshot 1 has no mass"),
        ([1, np.nan, 1], {}, "NaN"),
        ([1, 1], {}, "shape"),
        ([1, 1, 1], {"sigma": -1}, "sigma"),
        ([1, 1, 1], {"n_particles": 0}, "n_particles"),
        ([1, 1, 1], {"sigma": 1e-30}, "sigma"),
        ([1, 1, 1], {"tol": 0}, "tol"),
        ([1, 1, 1], {"optimizer": "newton"}, "optimizer"),
    ],
)
def test_bad_input_names_its_cause(fields, options, cause):
    with pytest.raises(bc.InputError, match=cause):
        decompose(fields, bc.Grid([0, 1, 2]), **{"n_particles": 3, "sigma": 1.0} | options)
