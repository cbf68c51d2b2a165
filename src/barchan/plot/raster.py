"""Which nodes each pixel shows. Figures, the report and the explorer all draw through this."""

from dataclasses import dataclass

import numpy as np

from barchan.plot.views import Window
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import kernel


@dataclass(frozen=True, eq=False)
class Raster:
    """A picture in which each pixel is a weighted mean of a few nodes.

    `corners` (height, width, k) index `nodes`, the rising flat indices of the nodes in sight, and are -1 at
    empty pixels. `weights` has the same shape. Surfaces have no axis `labels`, but a `shade` from 0 to 1.
    """

    window: Window
    nodes: Integers
    corners: Integers
    weights: Floats
    labels: tuple[str, ...] = ()
    shade: Floats | None = None

    @classmethod
    def of(
        cls,
        window: Window,
        corners: Integers,
        weights: Floats,
        labels: tuple[str, ...] = (),
        shade: Floats | None = None,
    ) -> "Raster":
        """From `corners` that are the domain's own nodes. It never needs more nodes than it has pixels."""
        nodes, numbered = in_sight(corners)
        if len(nodes) > window.width * window.height:
            heaviest = np.take_along_axis(corners, weights.argmax(axis=2, keepdims=True), axis=2)
            (nodes, numbered), weights = in_sight(heaviest), np.ones(heaviest.shape)
        return cls(window, nodes, numbered, np.ascontiguousarray(weights, np.float32), labels, shade)

    def sample(self, values: Floats) -> Floats:
        """The (height, width) image of the `values` at `nodes`, NaN where it is empty."""
        return _sample(self.corners, self.weights, np.append(values.astype(np.float64), np.nan))


@dataclass(frozen=True, eq=False)
class Curve:
    """The `nodes` of a line at their rising `positions`. It is broken before each of `breaks`."""

    nodes: Integers
    positions: Floats
    breaks: Integers
    label: str

    def broken(self, values: Floats) -> Floats:
        """The `values` at `nodes`, with NaN in each break."""
        return np.insert(values, self.breaks, np.nan)


def in_sight(corners: Integers) -> tuple[Integers, Integers]:
    """The distinct nodes among `corners`, and the corners as indices of those. -1 stays -1."""
    seen = np.zeros(corners.max() + 2, bool)
    seen[corners] = True
    nodes, numbers = np.flatnonzero(seen[:-1]), np.empty(len(seen), np.int32)
    numbers[nodes], numbers[-1] = np.arange(len(nodes)), -1
    return nodes, np.ascontiguousarray(numbers[corners])


@kernel
def _sample(corners: Integers, weights: Floats, values: Floats) -> Floats:
    image = np.empty((corners.shape[0], corners.shape[1]))
    for row in range(corners.shape[0]):
        for column in range(corners.shape[1]):
            # Blending differences keeps the weights' rounding away from a field with a large offset.
            first = value = values[corners[row, column, 0]]
            for corner in range(1, corners.shape[2]):
                value += weights[row, column, corner] * (values[corners[row, column, corner]] - first)
            if np.isnan(value):  # Beside a hole of NaN, the nearest node decides.
                nearest = 0
                for corner in range(1, corners.shape[2]):
                    if weights[row, column, corner] > weights[row, column, nearest]:
                        nearest = corner
                value = values[corners[row, column, nearest]]
            image[row, column] = value
    return image
