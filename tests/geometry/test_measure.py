"""Measures, collections of them, and their summaries."""

import pickle

import numpy as np
import pytest
from pytest import approx

import barchan as bc
from barchan.geometry.collection import as_measures, linear_mean
from barchan.geometry.quantise import coarsen, quantise, resample


def test_masses_are_equal_by_default_and_inputs_are_copied():
    points = np.arange(4.0)
    measure = bc.Measure(points)
    points[0] = 9
    assert measure.points.tolist() == [[0], [1], [2], [3]]
    assert measure.masses.tolist() == [0.25] * 4


def test_a_fields_total_is_its_integral():
    grid = bc.Grid((np.arange(40) + 0.5) / 20, (np.arange(10) + 0.5) / 10)
    x, y = np.meshgrid(*grid.axes, indexing="ij")
    assert bc.Measure.from_field(x * y, grid).total == approx(1)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16, np.float16, np.float32])
def test_any_type_of_pixel_gives_float64_without_overflow(dtype):
    stack = np.full((2, 300, 300), 255).astype(dtype)
    for measure in (bc.Measure.from_field(stack[0].T), as_measures(stack)[1]):
        assert measure.masses.dtype == np.float64
        assert measure.total == 90_000 * int(stack.max())


def test_the_support_keeps_its_cells():
    values = np.array([[0, 2.0], [3, 0]])
    support = bc.Measure.from_field(values).support()
    assert support.points.tolist() == [[0, 1], [1, 0]]
    assert support.to_field() == approx(values)


def test_pickled_fields_share_their_grid_and_are_writable():
    first, second = as_measures(np.ones((2, 3, 5)))
    first.masses.flags.writeable = False
    first, second = pickle.loads(pickle.dumps([first, second], protocol=5))
    assert first.points is second.points is second.domain.points
    assert first.masses.flags.writeable


def test_the_linear_mean_moves_nothing(rng):
    stack, shares = rng.random((2, 3, 5)), np.array([0.25, 0.75])
    assert linear_mean(as_measures(stack), shares).to_field() == approx(np.average(stack, 0, shares))
    assert linear_mean([bc.Measure([0]), bc.Measure([1, 2])]).masses.tolist() == [0.5, 0.25, 0.25]


@pytest.mark.parametrize("ndim", [1, 3, 12])
def test_quantising_keeps_the_total_and_the_centre(ndim, rng):
    measure = bc.Measure(rng.normal(size=(300, ndim)), rng.random(300))
    few = quantise(measure, 20, rng)
    assert len(few) == 20
    assert few.total == approx(measure.total)
    assert few.masses @ few.points == approx(measure.masses @ measure.points)


@pytest.mark.parametrize("n_points", [1, 30, 500])
@pytest.mark.parametrize("shape", [(200,), (9, 40), (1, 50), (8, 9, 10)], ids=str)
def test_resampling_uses_a_fair_part_of_its_points(shape, n_points, rng):
    measure = bc.Measure.from_field(rng.uniform(1, 2, shape))
    cells = resample(measure, measure.domain, n_points)
    assert min(n_points, 200) / 4 < len(cells) <= n_points
    assert cells.total == approx(measure.total)


def test_coarsening_sums_blocks():
    field = bc.Measure.from_field(np.ones((4, 5)))
    (coarse,) = coarsen([field], field.domain, 2)
    assert coarse.masses.tolist() == [4, 4, 2] * 2
    assert coarse.masses @ coarse.points == approx(field.masses @ field.points)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bc.Measure(np.ones((2, 2, 2))), "use from_field"),
        (lambda: bc.Measure([0, 1], [1]), "each of the 2 points"),
        (lambda: bc.Measure(["a"]), "real numbers"),
        (lambda: bc.Measure([0, 1]).moved([1, 1, 1]), "the points' shape"),
        (lambda: bc.Measure.from_field([[1, -2]]), r"values\[0, 1\] is negative"),
        (lambda: bc.Measure.from_field(np.ones((2, 3)), bc.Grid.of_pixels((3, 2))), r"has shape \(3, 2\)"),
        (lambda: as_measures([[1, 1], [1, np.nan]]), r"measures\[1, 1\] is NaN"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bc.InputError, match=message):
        call()
