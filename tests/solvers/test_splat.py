import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from barchan.solvers.lbfgs import lbfgs
from barchan.solvers.splat.blocks import Blocks
from barchan.solvers.splat.loss import loss_and_gradient
from barchan.solvers.splat.predict import predict_fields

COMPONENTS = 2
PERIODS = [np.array(each, float) for each in ([0], [0, 0], [0, 0, 0], [2], [2, 2], [0, 2, 0])]


def scene(periods, rng):
    ndim = len(periods)
    points = rng.uniform(-1, 1, (1500, ndim))
    frames = rng.normal([0] * ndim + [-1] * ndim + [0.2], 0.1, (2, 2 * ndim + 1))
    frames[1, :ndim] += 2.4 * periods
    attributes = rng.normal(0, 0.4, (6, ndim * (ndim + 3) // 2 + COMPONENTS)).astype(np.float32)
    attributes[:, :ndim] *= 3
    faces = np.column_stack([np.tile([-1.0, 1.0], ndim), rng.uniform(-1, 1, 2 * ndim)])
    return points, frames, attributes, faces


def dense_field(points, periods, frames, attributes, faces):
    shares = np.split(attributes, len(frames))
    return sum(frame_field(points, periods, *each, faces) for each in zip(frames, shares, strict=True))


def frame_field(points, periods, frame, attributes, faces):
    """The definition, in float64: every particle at every image of every point."""
    ndim = points.shape[1]
    field = np.zeros((len(points), COMPONENTS))
    for sides in np.ndindex(*np.where(periods, 7, 3)):
        seen, strength = points.copy(), 1.0
        for axis, side in enumerate(sides):
            if periods[axis]:
                seen[:, axis] += (side - 1) * periods[axis]
            elif side < 2:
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


@pytest.mark.parametrize("periods", PERIODS)
def test_painted_field_is_the_sum_of_kernels_and_their_images(periods, rng):
    points, frames, attributes, faces = scene(periods, rng)
    order, *boxes = Blocks.of(points)
    loadings, level = (
        np.float32(0.5) * attributes.reshape(2, -1) * np.float32([[1], [2]]),
        np.array([0.0, 3.0]),
    )
    regressed = np.append(frames, [2.0, 1.0])[None]
    mean = np.zeros_like(attributes)
    field = predict_fields(
        regressed, mean, loadings, faces, periods, *boxes, order.astype(np.uint32), level, 2.0, len(points)
    )
    expected = level + 2 * dense_field(points, periods, frames, attributes, faces)
    np.testing.assert_allclose(field[0], expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("periods", PERIODS)
def test_misfit_and_its_gradient_agree_with_the_definition(periods, rng):
    points, *variables = scene(periods, rng)
    target, volumes = rng.normal(size=(len(points), COMPONENTS)), rng.uniform(0.5, 1, len(points))
    blocks, (frames, attributes, faces) = Blocks.of(points), variables

    def half_error(*variables):
        return volumes @ ((dense_field(points, periods, *variables) - target) ** 2).sum(axis=1) / 2

    packed = blocks.pack(target)[None], blocks.pack(volumes[:, None])
    errors, by_frame, by_attributes, by_strength = loss_and_gradient(
        frames[None], attributes[None], faces, periods, blocks, *packed, np.ones(1), (-99.0, 99.0)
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

    np.testing.assert_allclose(lbfgs(valley, np.zeros(4, np.float32), 200), 1, atol=1e-2)
