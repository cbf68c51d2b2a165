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
    flat = attributes.reshape(-1)
    for row in range(len(loadings)):
        feature = np.float32(features[row])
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
def paint(
    regressed: Floats,
    mean: Floats,
    loadings: Floats,
    faces: Floats,
    coordinates: Floats,
    boxes: Floats,
    regions: Floats,
    slots: Integers,
    level: Floats,
    scale: float,
    count: int,
) -> Floats:
    """Fields (M, count, C) from rows that hold a frame and then features. `slots` lists the packed nodes."""
    fields = np.zeros((len(regressed), count, len(level)))
    split = len(faces) + 1
    for query in range(len(regressed)):
        particles = compose(regressed[query][:split], _attributes(regressed[query][split:], mean, loadings))
        packed = aligned_zeros(len(coordinates), len(level))
        render(add_images(particles, faces)[0], coordinates, boxes, regions, packed)
        _unpack(packed, slots, level, scale, fields[query])
    return fields
