import numpy as np
import pytest

import barchan as bc
from barchan.spaces import convolutional_barycenter


def gaussian(grid, centre, width):
    return np.exp(-((grid.points - centre) ** 2).sum(axis=1) / (2 * width**2)).reshape(grid.shape)


def moments(field, grid):
    masses = field.ravel() * grid.volumes
    mean = np.average(grid.points, axis=0, weights=masses)
    return masses.sum(), mean, np.average((grid.points - mean) ** 2, axis=0, weights=masses)


GRIDS = {
    "line": bc.Grid(np.linspace(0, 1, 90)),
    "uneven": bc.Grid(np.linspace(0, 1, 90) ** 1.3),
    "oblong, one axis falling": bc.Grid(np.linspace(1.2, 0, 40), np.linspace(0, 1, 29)),
    "solid": bc.Grid(*(np.linspace(0.05, 0.95, size) for size in (23, 24, 25))),
}


@pytest.mark.parametrize("name", GRIDS)
@pytest.mark.parametrize("debiased", [False, True])
def test_gaussians_meet_at_the_weighted_mean_and_widen_by_the_blur(name, debiased):
    grid, width, blur = GRIDS[name], 0.06, 0.05
    fields = [gaussian(grid, 0.3, width), 3 * gaussian(grid, 0.7, width)]
    total, mean, variance = moments(convolutional_barycenter(fields, grid, [1, 3], blur, debiased), grid)
    assert total == pytest.approx(2.5 * moments(fields[0], grid)[0], rel=1e-3)
    assert mean == pytest.approx(0.6, abs=5e-4)
    assert variance == pytest.approx(width**2 + (0 if debiased else blur**2), rel=0.01)


def test_agrees_with_the_plain_iteration_on_a_full_kernel(rng):
    fields, weights = rng.random((3, 7, 5)) ** 3, np.array([0.2, 0.3, 0.5])
    masses, points = (
        fields.reshape(3, -1) / fields.sum(axis=(1, 2))[:, None],
        bc.Grid.of_pixels((7, 5)).points,
    )
    kernel, scalings = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 2), np.ones((3, 35))
    for _ in range(1000):
        reach = (masses / (scalings @ kernel)) @ kernel
        expected = np.exp(weights @ np.log(reach))
        scalings = expected / reach
    found = convolutional_barycenter(fields, weights=weights, blur=1.0, tol=1e-9)
    assert found.ravel() / found.sum() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("blur", [0.3, 1e-12])
def test_distant_pixels_meet_halfway_at_a_blur_whose_kernel_underflows(blur):
    fields = np.zeros((2, 61, 41))
    fields[0, 0, 0] = fields[1, 60, 40] = 1
    assert convolutional_barycenter(fields, blur=blur)[30, 20] > 0.98


def test_takes_measures_and_ignores_fields_without_weight():
    grid = GRIDS["line"]
    fields = [gaussian(grid, 0.4, 0.1), np.zeros(90)]
    found = convolutional_barycenter(
        [bc.Measure.from_field(f, grid) for f in fields], weights=[1, 0], debiased=True
    )
    assert found == pytest.approx(fields[0], abs=0.005)


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ([[1, 2], [0, 0]], {}, r"fields\[1\] is zero"),
        ([[1, 2], [0, -1]], {}, "negative"),
        ([[1, 2], [2, 1]], {"blur": 0}, "blur"),
        ([[1, 2], [2, 1]], {"tol": 0}, "tol"),
        ([bc.Measure([0.0, 1.0])], {}, "one Grid"),
        (np.ones((2, 5000)), {}, "4096 nodes"),
    ],
)
def test_bad_input_is_refused(fields, options, message):
    with pytest.raises(bc.InputError, match=message):
        convolutional_barycenter(fields, **options)


def test_running_out_of_iterations_is_an_error(rng):
    with pytest.raises(bc.ConvergenceError, match="max_iter"):
        convolutional_barycenter(rng.random((2, 20, 20)), max_iter=2)
