import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from barchan.solvers.lbfgs import descend
from barchan.solvers.splat.blocks import Blocks
from barchan.solvers.splat.misfit import misfit
from barchan.solvers.splat.paint import paint

COMPONENTS = 2


def scene(ndim, rng):
    points = rng.uniform(-1, 1, (1500, ndim))
    frame = np.concatenate([rng.normal(0, 0.1, ndim), rng.normal(-0.8, 0.1, ndim), [0.2]])
    attributes = rng.normal(0, 0.4, (5, ndim * (ndim + 3) // 2 + COMPONENTS)).astype(np.float32)
    attributes[:, :ndim] *= 3
    faces = np.column_stack([np.tile([-1.0, 1.0], ndim), rng.uniform(-1, 1, 2 * ndim)])
    return points, frame, attributes, faces


def dense_field(points, frame, attributes, faces):
    """The definition, in float64: every particle at every mirror image of every point."""
    ndim = points.shape[1]
    field = np.zeros((len(points), COMPONENTS))
    for sides in np.ndindex(*[3] * ndim):
        seen, strength = points.copy(), 1.0
        for axis, side in enumerate(sides):
            if side < 2:
                place, factor = faces[2 * axis + side]
                seen[:, axis], strength = 2 * place - seen[:, axis], strength * factor
        local = (seen - frame[:ndim]) / np.exp(frame[ndim:-1])
        for row in attributes.astype(float):
            shear = np.eye(ndim)
            shear[np.triu_indices(ndim, 1)] = row[2 * ndim : -COMPONENTS]
            offsets = (local - row[:ndim]) @ shear.T / np.exp(row[ndim : 2 * ndim])
            density = np.exp(frame[-1] - frame[ndim:-1].sum() - row[ndim : 2 * ndim].sum())
            kernel = np.maximum(1 - (offsets**2).sum(axis=1), 0) ** 4
            field += strength * density * np.outer(kernel, row[-COMPONENTS:])
    return field


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_painted_field_is_the_sum_of_kernels_and_their_images(ndim, rng):
    points, frame, attributes, faces = scene(ndim, rng)
    order, *boxes = Blocks.of(points)
    loadings, level = np.float32(0.5) * attributes.reshape(1, -1), np.array([0.0, 3.0])
    regressed = np.append(frame, 2.0)[None]
    mean = np.zeros_like(attributes)
    field = paint(regressed, mean, loadings, faces, *boxes, order.astype(np.uint32), level, 2.0, len(points))
    expected = level + 2 * dense_field(points, frame, attributes, faces)
    np.testing.assert_allclose(field[0], expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_misfit_and_its_gradient_agree_with_the_definition(ndim, rng):
    points, *variables = scene(ndim, rng)
    target, volumes = rng.normal(size=(len(points), COMPONENTS)), rng.uniform(0.5, 1, len(points))
    blocks, (frame, attributes, faces) = Blocks.of(points), variables

    def half_error(*variables):
        return volumes @ ((dense_field(points, *variables) - target) ** 2).sum(axis=1) / 2

    packed = blocks.pack(target)[None], blocks.pack(volumes[:, None])
    errors, by_frame, by_attributes, by_strength = misfit(
        frame[None], attributes[None], faces, blocks, *packed, np.ones(1), (-99.0, 99.0)
    )
    assert errors[0] / 2 == pytest.approx(half_error(*variables), rel=1e-4)
    gradients = by_frame[0], by_attributes[0], np.column_stack([0 * by_strength, by_strength])
    for index, gradient in enumerate(gradients):
        step = 1e-6 * rng.normal(size=gradient.shape) * ([0, 1] if index == 2 else 1)
        ahead, behind = (
            half_error(*(value + sign * step if at == index else value for at, value in enumerate(variables)))
            for sign in (1, -1)
        )
        assert (gradient * step).sum() == pytest.approx((ahead - behind) / 2, rel=2e-3)


def test_descent_finds_the_bottom_of_a_curved_valley():
    def valley(point):
        return rosen(point.astype(float)) / 100, (rosen_der(point) / 100).astype(np.float32)

    np.testing.assert_allclose(descend(valley, np.zeros(4, np.float32), 200), 1, atol=1e-2)
