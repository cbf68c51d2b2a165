"""Moving the vertices of one mesh so that it fills the shapes of others."""

from collections.abc import Iterator, Sequence

import numpy as np

from barchan.geometry.shapes import splines
from barchan.geometry.shapes.boundary import Boundary
from barchan.geometry.shapes.cells import Cells
from barchan.geometry.shapes.comparison import dissimilarities
from barchan.geometry.shapes.layers import WallLayers
from barchan.geometry.shapes.matching import Matcher
from barchan.geometry.shapes.regions import Regions
from barchan.runtime.arrays import Booleans, Floats, Integers
from barchan.runtime.parallel import parallel_map

# The angles, in degrees, above which an edge counts as sharp. The least on which all shapes agree is taken.
_SHARP_EDGES = (5, 30, 60, 180)
_MOST_REGIONS = 300
# A large motion is made in several steps, each of which is too small to fold the mesh.
_STEP_COUNTS = (1, 4, 16)
# Slivers of a cell may turn over without harm: those under this share of its mean simplex.
_SLIVER = 0.05
# Smoothing spreads by a few cells in this many sweeps. A fold that outlasts them is in the shape itself.
_MOST_SWEEPS = 100


def morphed_onto(reference: Boundary, targets: Sequence[Boundary], n_jobs: int | None) -> Floats | None:
    """The reference's vertices (P, v, d) in each target's shape; None if no valid mesh fits them all."""
    cells, shapes = reference.cells, [reference, *targets]
    checked = substantial_simplices(cells)
    for regions in _common_regions(shapes):
        matcher = Matcher(regions[0], _extent(reference.vertices))
        outlines, matched = _matched(matcher, regions, dissimilarities(shapes))
        if not all(
            _covers(reference, matcher.vertices, *pair) for pair in zip(outlines, targets, strict=True)
        ):
            continue
        for steps in _STEP_COUNTS:
            moved = morph(reference.vertices, matcher.vertices, matcher.controls, outlines, steps, n_jobs)
            if not any(is_inverted(cells, vertices, checked) for vertices in moved):
                return _with_wall_layers(regions[0], moved, matched, checked)
    return None


def _with_wall_layers(reference: Regions, moved: Floats, targets: list[Regions], checked: Booleans) -> Floats:
    """The morphed meshes with wall cells like the targets', unless that would invert any."""
    cells = reference.boundary.cells
    if not (cells.fills_space and cells.layout.on_cells):
        return moved
    deepened = np.array(list(map(WallLayers(reference, targets).deepened, moved, targets)))
    return moved if any(is_inverted(cells, vertices, checked) for vertices in deepened) else deepened


def substantial_simplices(cells: Cells) -> Booleans:
    """The simplices whose turning over would invert their cell."""
    sizes = cells.simplex_sizes(cells.vertices)
    means = np.bincount(cells.owners, sizes) / np.maximum(np.bincount(cells.owners), 1)
    return sizes > _SLIVER * means[cells.owners]


def is_inverted(cells: Cells, vertices: Floats, checked: Booleans) -> bool:
    """Whether any of the `checked` simplices has turned over."""
    return bool((checked & (cells.simplex_sizes(vertices) <= 0)).any())


def morph(
    vertices: Floats, edge: Integers, controls: Integers, outlines: Floats, steps: int, n_jobs: int | None = 1
) -> Floats:
    """The `vertices` (v, d) as they follow those numbered `edge` (b,) to each of `outlines` (P, b, d).

    `controls` index `edge`. A spline through them moves all vertices, and what it misses at the other
    boundary vertices is spread to those nearby.
    """
    length, steering = _extent(vertices), edge[controls]
    shifts = (outlines - vertices[edge])[:, controls] / steps
    moved = vertices + splines.interpolate(
        vertices[steering], shifts.swapaxes(0, 1), vertices, length
    ).swapaxes(0, 1)

    def go_on(index: int) -> None:
        for _ in range(1, steps):
            moved[index] += splines.interpolate(moved[index, steering], shifts[index], moved[index], length)

    if steps > 1:
        parallel_map(go_on, range(len(moved)), n_jobs, "Morphing")
    near, weights = _fading_weights(vertices, edge, steering)
    for own, outline in zip(moved, outlines, strict=True):
        own += np.einsum("vk,vkd->vd", weights, (outline - own[edge])[near])
    return np.ascontiguousarray(moved)


def _extent(vertices: Floats) -> float:
    return float(np.linalg.norm(np.ptp(vertices, axis=0)))


def _fading_weights(vertices: Floats, edge: Integers, steering: Integers) -> tuple[Integers, Floats]:
    """Franke and Little's weights (v, k) of the nearest boundary vertices, fading over the controls' gaps."""
    from scipy.spatial import KDTree

    tiny = 1e-12 * _extent(vertices)
    gap = max(KDTree(vertices[steering]).query(vertices[edge])[0].max(), tiny)
    distances, near = KDTree(vertices[edge]).query(
        vertices, range(1, min(2 ** vertices.shape[1] + 1, len(edge)) + 1)
    )
    weights = np.square(1 / (distances + tiny) - 1 / (1.01 * distances[:, -1:] + 2 * tiny))
    return near, weights * np.exp(-np.square(distances[:, :1] / gap)) / weights.sum(axis=1, keepdims=True)


def _common_regions(shapes: Sequence[Boundary]) -> Iterator[list[Regions]]:
    """Ever coarser divisions of the shapes that give them all the same number of regions."""
    tried = 0
    for degrees in _SHARP_EDGES:
        first = Regions.split(shapes[0], degrees)
        # At a small angle, the facets of a smooth curve fall apart.
        shattered = degrees == _SHARP_EDGES[0] and np.bincount(first.labels).min() < 3
        if shattered or len(first) > _MOST_REGIONS or len(first) == tried:
            continue
        regions = [first, *(Regions.split(shape, degrees) for shape in shapes[1:])]
        if all(len(other) == len(first) for other in regions):
            tried = len(first)
            yield regions


def _matched(matcher: Matcher, regions: list[Regions], distances: Floats) -> tuple[Floats, list[Regions]]:
    """The boundary vertices (P, b, d) on each shape after the first, each found from a similar one.

    With them come those shapes' regions, numbered like the first's.
    """
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    # A distance of zero would count as no edge at all.
    tree = minimum_spanning_tree(distances / (distances.max() or 1) + 1)
    order, parents = breadth_first_order(tree, 0, directed=False)
    matches, outlines = {0: matcher.itself}, {}
    for index in order[1:]:
        outlines[index], matches[index] = matcher.match(regions[index], matches[parents[index]])
    others = range(1, len(regions))
    return np.array([outlines[index] for index in others]), [matches[index].regions for index in others]


def _covers(reference: Boundary, edge: Integers, outline: Floats, target: Boundary) -> bool:
    """Whether the matched outline passes within a facet's width of all of the target's."""
    vertices = reference.vertices.copy()
    vertices[edge] = outline
    if not np.isfinite(outline).all():
        return False
    moved = reference.moved(vertices)
    facets, offsets = moved.nearest(target.centres)
    return bool((np.linalg.norm(offsets, axis=1) <= np.maximum(moved.widths[facets], target.widths)).all())


def untangled(boundary: Boundary, vertices: Floats, checked: Booleans) -> Floats | None:
    """The `vertices`, with their displacement smoothed round any inverted cells; None if that fails.

    The boundary stays where it is.
    """
    cells, loose = boundary.cells, np.zeros(len(vertices), bool)
    for _ in range(_MOST_SWEEPS):
        inverted = checked & (cells.simplex_sizes(vertices) <= 0)
        if not inverted.any():
            return vertices
        # The patch that is smoothed grows by a ring of cells at each sweep.
        loose[cells.sides[inverted]] = True
        loose = cells.corners.T @ (cells.corners @ loose) > 0
        loose[boundary.facets] = False
        sums = cells.corners.T @ (cells.corners @ (vertices - cells.vertices))
        vertices = vertices.copy()
        vertices[loose] = cells.vertices[loose] + sums[loose] / cells.corners.sum(axis=0)[loose, None]
    return None
