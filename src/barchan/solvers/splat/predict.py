"""From regressed features to finished fields, in one call."""

import numpy as np

from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.jit import inline, vector_kernel
from barchan.runtime.lanes import WIDTH, less, load, magnitude
from barchan.solvers.splat.blocks import aligned_zeros
from barchan.solvers.splat.compose import compose
from barchan.solvers.splat.mirror import add_images
from barchan.solvers.splat.render import render


@inline
def _attributes(features: Floats, mean: Floats, loadings: Floats) -> Floats:
    attributes = mean.copy()
    by_frame = attributes.reshape(-1, loadings.shape[1])
    for row in range(len(loadings)):
        feature, flat = np.float32(features[row]), by_frame[row * len(by_frame) // len(loadings)]
        for column in range(len(flat)):
            flat[column] += feature * loadings[row, column]
    return attributes


@inline
def _unpack(packed: Floats, slots: Integers, level: Floats, scale: float, field: Floats) -> None:
    """Write `level + scale * packed` in the nodes' own order, skipping blocks that no particle touched."""
    components = len(level)
    for component in range(components):
        base = level[component]
        if base != 0:
            for node in range(len(field)):
                field[node, component] = base
        for block in range(len(packed)):
            if less(0, magnitude(load(packed, (block * components + component) * WIDTH))):
                first = np.uint64(block * WIDTH)
                for lane in range(np.uint64(min(WIDTH, len(slots) - block * WIDTH))):
                    field[slots[first + lane], component] = base + scale * packed[block, component, lane]


@vector_kernel
def predict_fields(
    regressed: Floats,
    mean: Floats,
    loadings: Floats,
    faces: Floats,
    periods: Floats,
    coordinates: Floats,
    boxes: Floats,
    regions: Floats,
    slots: Integers,
    level: Floats,
    scale: float,
    count: int,
) -> Floats:
    """Fields (M, count, C) from rows that hold F frames and then their features.

    `mean` is (F N, K) and `loadings` (F r, N K). `slots` lists the packed nodes.
    """
    fields = np.zeros((len(regressed), count, len(level)))
    split = regressed.shape[1] - len(loadings)
    for query in range(len(regressed)):
        frames = regressed[query][:split].reshape(-1, len(faces) + 1)
        particles = compose(frames, _attributes(regressed[query][split:], mean, loadings))
        packed = aligned_zeros(len(coordinates), len(level))
        render(add_images(particles, faces, periods)[0], coordinates, boxes, regions, packed)
        _unpack(packed, slots, level, scale, fields[query])
    return fields
