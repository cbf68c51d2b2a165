"""Grids and meshes."""

import pickle

import numpy as np
import pytest
from pytest import approx

import barchan as bc


def test_points_follow_a_flattened_field():
    grid = bc.Grid([0, 1], [5, 3, 2], [7, 8])
    x, y, z = np.meshgrid(*grid.axes, indexing="ij")
    assert (grid.shape, grid.ndim) == ((2, 3, 2), 3)
    assert np.array_equal(grid.points @ [100, 10, 1], (100 * x + 10 * y + z).ravel())


@pytest.mark.parametrize("order", [1, -1])
def test_cells_reach_halfway_to_their_neighbours(order):
    grid = bc.Grid([0, 1, 4][::order])
    assert grid.edges[0][::order].tolist() == [-0.5, 0.5, 2.5, 5.5]
    assert grid.volumes[::order].tolist() == [1, 2, 3]


def test_volumes_are_the_products_of_the_cells_widths(rng):
    grid = bc.Grid(np.sort(rng.random(5)), [0.3], -np.sort(rng.random(4)))
    assert grid.volumes == approx(
        np.einsum("i,j,k", *(np.abs(np.diff(edges)) for edges in grid.edges)).ravel()
    )
    assert grid.n_long_axes == 2


def test_only_rows_and_columns_are_an_image():
    assert bc.Grid.of_pixels((3, 5)).is_image
    assert not bc.Grid([0, 2], [0, 1]).is_image
    assert not bc.Grid.of_pixels((3, 5, 2)).is_image


def test_a_lattices_spacing_is_its_step():
    grid = bc.Grid(np.arange(5) / 4, np.arange(5) / 4)
    assert bc.Mesh(grid.points, grid.volumes).spacing.reshape(5, 5)[1:-1, 1:-1] == approx(0.25)
    assert bc.Mesh([0, 1, 3], [1, 1, 1]).points.shape == (3, 1)


def test_a_pickled_grid_leaves_its_points_behind():
    grid = bc.Grid(np.arange(100), np.arange(100), layout="kept")
    points, twin = grid.points, pickle.loads(data := pickle.dumps(grid))
    assert len(data) < 3000
    assert twin.layout == "kept"
    assert np.array_equal(twin.points, points)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bc.Grid([0, 2, 1]), "x must rise or fall"),
        (lambda: bc.Grid([0, 1], [1, 1]), "y must rise or fall"),
        (lambda: bc.Grid(*np.indices((2, 2))), r"shape \(2, 2\)"),
        (lambda: bc.Grid([]), r"shape \(0,\)"),
        (lambda: bc.Grid([0, np.nan]), r"x\[1\] is NaN"),
        (lambda: bc.Grid([0], z=[0]), "needs a y axis"),
        (lambda: bc.Grid.of_pixels((2, 2, 2, 2)), "1 to 3 axes"),
        (lambda: bc.Mesh(np.eye(4), np.ones(4)), "d from 1 to 3"),
        (lambda: bc.Mesh(np.eye(3), [1, 1]), "each of the 3 points"),
        (lambda: bc.Mesh(np.eye(2), [1, 0]), r"volumes\[1\] is 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bc.InputError, match=message):
        call()
