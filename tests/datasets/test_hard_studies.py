import numpy as np
import pytest

from barchan import datasets


def test_sods_tube_has_the_textbook_plateaus():
    problem = datasets.sod_tube(1, 0)
    density = np.interp([0.1, 0.6, 0.8, 0.9], problem.domain.x, problem.solve([0.1, 0.125, 0.2]))
    assert density == pytest.approx([1, 0.42632, 0.26557, 0.125], abs=1e-5)


def test_the_reflection_has_the_textbook_states():
    # The standard case: Mach 2.9, with a shock at 29 degrees.
    density = datasets.shock_reflection(1, 0).solve([2.9, 10.9404])
    assert density[[0, 70, -1], [0, -1, 0]] == pytest.approx([1, 1.7, 2.687], abs=1e-3)


def test_a_shock_without_a_bubble_runs_at_its_mach_number():
    problem = datasets.shock_bubble(1, 0, n_times=2)
    density = problem.solve([1.5, -1.0, 0.4])
    swept = (density.mean() - 1) * 3 / (1.8621 - 1)
    assert swept == pytest.approx(0.25 + 1.5 * np.sqrt(1.4) * 0.4, rel=3e-3)


def test_burgers_shock_obeys_the_jump_condition_whatever_was_solved_before():
    problem = datasets.burgers(n_cells=40, n_times=2)
    velocity = problem.solve([5.0, 0.0, 5.02])
    # Far above the floor the flow is one-dimensional, so u gains the inflow and the source, less the outflow.
    outflow = (1.1004**3 - 1) / (6 * 0.02)
    assert 100 * (velocity[:, -1, 0].mean() - 1) == pytest.approx(5.02 * (12.5 + 2) - outflow, rel=1e-4)
    assert np.array_equal(problem.solve([[5.0, 0.0, 1.01], [5.0, 0.0, 5.02]])[1], velocity)


def test_the_periodic_blob_keeps_its_mass_across_the_seam():
    problem = datasets.periodic_blob()
    assert problem.train_fields.mean(axis=(1, 2)) == pytest.approx(2 * np.pi * 0.05**2)


def test_the_slotted_disc_turns_rigidly():
    solve = datasets.slotted_disc(1, 0).solve
    assert solve([np.pi / 2, 0.15]) == pytest.approx(np.rot90(solve([0, 0.15])), abs=1e-12)


def test_the_street_is_mirrored_after_half_a_period():
    problem = datasets.vortex_street(1, 1)
    assert problem.solve([1, 3.5]) == pytest.approx(-problem.solve([1, 1])[:, ::-1], abs=1e-6)
    assert not np.isin(problem.test_params.time, problem.train_params.time).any()


def test_another_seed_draws_other_runs():
    assert not np.isin(datasets.swarm(random_state=0).train_params, datasets.swarm().train_params).any()
