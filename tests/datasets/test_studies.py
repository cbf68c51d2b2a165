import numpy as np
import pytest
from scipy.stats import norm

import barchan as bc
from barchan.datasets import heat, hot_spot, mass_transfer, plume, vortex_pair


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_heat_matches_the_method_of_images():
    problem = heat(16, 0)
    nodes = problem.domain.x

    def reflected(center, conductivity, time):
        width = np.sqrt(0.05**2 + 2 * conductivity * time)
        return sum(norm.pdf(nodes, image, width) for image in (center, -center, 2 - center))

    for run, field in zip(problem.train_params.itertuples(), problem.train_fields, strict=True):
        exact = np.outer(reflected(run.sx, run.kx, run.t), reflected(run.sy, run.ky, run.t))
        assert relative_error(field, exact) < 1e-4


@pytest.mark.parametrize("sharpest_runs", [(0.2, 0.7, 0.0005, 0.03), (0.5, 0.7, 0.0005, 0.06)])
def test_mass_transfer_has_converged(sharpest_runs):
    coarse, fine = mass_transfer(1, 0), mass_transfer(1, 0, n_elements=32)
    assert relative_error(coarse.solve(sharpest_runs), fine.solve(sharpest_runs)) < 1e-3


def test_mass_transfer_follows_the_characteristics_without_diffusion():
    problem = mass_transfer(1, 0)
    x, y = problem.domain.points.T
    time, drift = 0.7, 4 * x * (1 - x)
    origin = (y + drift) * np.exp(-time / 2) - drift
    exact = norm.pdf(x, 0.3, 0.03) * norm.pdf(origin, 0.2, 0.03) * np.exp(-time / 2)
    assert relative_error(problem.solve([0.3, time, 0, 0.03]).ravel(), exact) < 1e-3


def test_mass_transfer_obeys_the_equations_of_its_moments():
    problem = mass_transfer(1, 0)
    x, y = problem.domain.points.T
    sx, time, diffusivity, width = run = 0.3, 0.4, 0.001, 0.04
    masses = problem.solve(run).ravel() * problem.domain.volumes
    # The mean height obeys dy/dt = 2 (sx - sx^2 - width^2) - 4 D t + y / 2.
    offset = 4 * (sx - sx**2 - width**2) - 16 * diffusivity
    height = (0.2 + offset) * np.exp(time / 2) - offset + 8 * diffusivity * time
    expected = [1, sx, width**2 + 2 * diffusivity * time, height]
    assert [masses.sum(), masses @ x, masses @ (x - sx) ** 2, masses @ y] == pytest.approx(expected, rel=1e-4)


def test_vorticity_is_the_curl_of_the_velocity_and_sums_to_zero():
    vorticity = vortex_pair(1, 0, n_nodes=301).train_fields[0]
    velocity = vortex_pair(1, 0, n_nodes=301, velocity=True).train_fields[0]
    curl = np.gradient(velocity[..., 1], 1 / 300, axis=0) - np.gradient(velocity[..., 0], 1 / 300, axis=1)
    assert relative_error(curl, vorticity) < 0.01
    assert abs(vorticity.sum()) < 1e-9 * np.abs(vorticity).sum()


def test_vortices_travel_at_the_speed_of_point_vortices():
    problem = vortex_pair(1, 0)
    strength = np.abs(problem.solve([0.3, 0.16, 0, 1e-4, 1.0])).ravel()
    center = np.average(problem.domain.points, weights=strength, axis=0)
    assert center == pytest.approx([0.2 + 0.3 / (2 * np.pi * 0.16), 0.5], abs=1e-5)


def test_hot_spot_holds_the_heat_that_the_coolant_has_not_taken():
    problem = hot_spot(8, 0)
    stored = 3.9e3 * (problem.train_fields.reshape(8, -1) - 293) @ problem.domain.volumes
    runs = problem.train_params
    assert stored == pytest.approx(runs.power * 2.5 * -np.expm1(-runs.time / 2.5), rel=2e-3)


def test_plume_carries_its_kilogram_with_the_wind():
    problem = plume(1, 0, n_cells=100_000, n_parameters=10)
    run = problem.train_params.iloc[0].to_dict() | {"decay": 0, "direction": 0, "wind": 4, "time": 120}
    masses = problem.solve(run) * problem.domain.volumes
    assert problem.domain.volumes.sum() == pytest.approx(1100 * 700 * 260, rel=1e-3)
    assert masses.sum() == pytest.approx(1, rel=0.02)
    assert masses @ problem.domain.points[:, 0] == pytest.approx(4 * (120 - run["duration"] / 2), rel=0.03)


def test_runs_are_seeded_and_tests_lie_inside():
    problem = heat(5, 7)
    low, high = np.transpose(list(problem.ranges.values()))
    assert (np.abs((problem.test_params - low) / (high - low) - 0.5) <= 0.45).all(axis=None)
    assert problem.test_params.equals(heat(9, 7).test_params)
    assert not problem.train_params.equals(heat(5, 7, random_state=1).train_params)
    assert np.array_equal(problem.solve(problem.test_params.iloc[:, ::-1]), problem.test_fields)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: heat(0), "n_train"),
        (lambda: plume(n_parameters=11), "10 parameters"),
        (lambda: heat(1, 0).solve({"sx": 0.5}), "sy, t, kx, ky"),
        (lambda: heat(1, 0).solve([0.5, 0.5]), "shape"),
        (lambda: mass_transfer(1, 0).solve([0.5, 0.1, 1e-3, 0.005]), "n_elements"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(bc.InputError, match=cause):
        call()
