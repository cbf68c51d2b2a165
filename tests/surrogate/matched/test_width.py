import numpy as np
import pytest

import barchan as bc
from barchan.surrogate.matched import particle_width

SQUARE = bc.Grid(*[np.linspace(0, 1, 101)] * 2)


def test_the_widths_of_table_3(bump):
    line = bc.Grid(np.linspace(0, 1, 201))
    pair = [bump(line, 0.2, 0.05), (bump(line, 0.65, 0.04) + bump(line, 0.8, 0.05)) / 2]
    corners = [
        bump(SQUARE, [0.3, 0.7], 0.1),
        (bump(SQUARE, [0.6, 0.3], 0.07) + bump(SQUARE, [0.6, 0.7], 0.07)) / 2,
        bump(SQUARE, [0.3, 0.5], [0.05, 0.15]),
        bump(SQUARE, [0.6, 0.3], [0.15, 0.05]),
    ]
    assert round(particle_width(pair, line, 15), 4) == 0.0412
    assert round(particle_width(corners, SQUARE, 100), 4) == 0.0503


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_a_coarse_grid_is_not_taken_for_noise(ndim, bump):
    grid, step = bc.Grid(*[np.linspace(0, 1, 31)] * ndim), 1 / 30
    second_difference = 2 * -np.expm1(-0.5 * (step / 0.1) ** 2) / step**2
    assert particle_width(bump(grid, 0.5, 0.1), grid) == pytest.approx(
        second_difference**-0.5, rel=0.013 * ndim
    )


def test_a_gaussian_gives_its_own_width(domain, bump):
    assert particle_width(bump(domain, 0.5, 0.12), domain) == pytest.approx(0.12, rel=0.1)


@pytest.mark.parametrize("noise", [1e-3, 1e-2, 1e-1])
@pytest.mark.parametrize("grid", [SQUARE, bc.Grid(np.linspace(0, 1, 2001))])
def test_noise_does_not_collapse_the_width(grid, noise, bump, rng):
    field = bump(grid, 0.5, 0.08)
    field += noise * field.max() * rng.standard_normal(grid.shape)
    assert particle_width(field, grid) == pytest.approx(0.08, rel=0.25)


def test_at_a_jump_the_particles_still_cover_the_field():
    disc = np.hypot(*(SQUARE.points - 0.5).T).reshape(SQUARE.shape) < 0.3
    spacing = np.sqrt(np.pi * 0.3**2 / 50)
    assert spacing / 2 < particle_width(disc, SQUARE, 50) < spacing


def test_flat_and_empty_fields():
    assert 0.1 < particle_width(np.ones(SQUARE.shape), SQUARE) < 1
    with pytest.raises(bc.InputError, match="no positive value"):
        particle_width(np.zeros(SQUARE.shape), SQUARE)
