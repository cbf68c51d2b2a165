"""Finding the region that bare nodes fill, and blending between them, without knowing their cells."""

import numpy as np
from scipy.spatial import Delaunay, KDTree, QhullError
from scipy.special import gamma

from barchan.geometry.layout import Facets
from barchan.plot.triangles import cover
from barchan.runtime.arrays import Booleans, Floats, Integers

_NEIGHBOURS = 12
_SAMPLE = 500
_PIXELS_WORTH_BLENDING = 12


def _local_volumes(tree: KDTree, ndim: int) -> tuple[slice, Floats, Integers]:
    """For a sample of nodes: the volume a node, judged by their spacing, and their neighbours."""
    sample = slice(None, None, max(tree.n // _SAMPLE, 1))
    count = min(_NEIGHBOURS, tree.n - 1)
    distances, neighbours = tree.query(tree.data[sample], count + 1)
    ball = np.pi ** (ndim / 2) / gamma(ndim / 2 + 1) * distances[:, -1] ** ndim
    return sample, ball / count, neighbours


def _local_pca(points: Floats, neighbours: Integers) -> tuple[Floats, Floats]:
    """The principal variances (rising) and directions (columns) of each row of neighbours."""
    offsets = points[neighbours] - points[neighbours].mean(axis=1, keepdims=True)
    return np.linalg.eigh(offsets.mT @ offsets)


def lies_on_surface(tree: KDTree, volumes: Floats) -> bool:
    """Whether 3-D nodes form a sheet: it is locally flat, and their volumes are really areas."""
    sample, areas, neighbours = _local_volumes(tree, 2)
    variances, _ = _local_pca(tree.data, neighbours)
    flat = np.mean(variances[:, 0] < 0.1 * variances[:, 1]) > 0.7
    return bool(flat and 0.25 < np.median(areas / volumes[sample]) < 4)


def hexagon_facets(tree: KDTree, areas: Floats) -> Facets:
    """Tile a surface that is known only by its nodes, with a hexagon at each."""
    _, directions = _local_pca(tree.data, tree.query(tree.data, min(8, tree.n), workers=-1)[1])
    angles = np.pi / 3 * np.arange(6)
    hexagons = directions[..., 1:] @ [np.cos(angles), np.sin(angles)] * np.sqrt(areas)[:, None, None]
    corners = tree.data[:, None] + 0.95 * hexagons.mT
    triangles = 6 * np.arange(tree.n)[:, None, None] + [[0, 1, 2], [2, 3, 4], [4, 5, 0], [0, 2, 4]]
    return Facets(corners.reshape(-1, 3), triangles.reshape(-1, 3), np.arange(tree.n).repeat(4), False)


def nearest_inside(tree: KDTree, volumes: Floats, places: Floats) -> Integers:
    """The nearest node to each of (..., d) places, or -1 where that lies in a hole or beyond a wall.

    A cell reaches about as far on one side of its node as on the other, however long or thin it is.
    So a place is in its nearest node's cell if its mirror image through the node has that nearest node too.
    """
    distances, nearest = tree.query(places, workers=-1)

    def overshoots(chosen: Booleans, slack: float) -> Booleans:
        nodes = tree.data[nearest[chosen]]
        mirrored = tree.query(nodes - (places[chosen] - nodes) / slack, workers=-1)[0]
        result = chosen.copy()
        result[chosen] = mirrored < distances[chosen] / slack * (1 - 1e-6)
        return result

    # Volumes tell which cells are larger; spacing sets the scale, since weights may have any unit.
    sample, local, _ = _local_volumes(tree, tree.m)
    tight, typical, loose = np.quantile(local / volumes[sample], [0.25, 0.5, 0.75])
    # An estimated volume beside a hole includes some of the hole, so go by the cells around it.
    seen = np.flatnonzero(np.bincount(nearest.ravel()))
    around = volumes[tree.query(tree.data[seen], min(_NEIGHBOURS, tree.n), workers=-1)[1]]
    sizes = np.zeros(tree.n)
    sizes[seen] = (typical * np.median(around, axis=1)) ** (1 / tree.m)
    # The more unevenly nodes are scattered, the wider the gaps that chance alone leaves.
    reach = 1.35 * min(loose / (tight or 1), 1.6) * sizes
    # Irregular cells are lopsided, so trim only those that plainly border on empty space.
    beyond = overshoots(distances > reach[nearest], slack=2.2)
    at_wall = np.bincount(nearest[beyond], minlength=tree.n) > 0
    return np.where(beyond | overshoots(at_wall[nearest] & ~beyond, slack=1.1), -1, nearest)


def blend(nearest: Integers, node_pixels: Floats) -> tuple[Integers, Floats]:
    """Turn an image of nearest nodes into (height, width, k) nodes and weights that interpolate.

    `node_pixels` holds each node's column and row. Nothing is blended across an empty pixel.
    """
    flat = nearest[..., None], np.ones((*nearest.shape, 1))
    visible = np.flatnonzero(np.bincount(nearest[nearest >= 0]))
    if not 3 < len(visible) < nearest.size / _PIXELS_WORTH_BLENDING:
        return flat
    try:
        triangles = visible[Delaunay(node_pixels[visible]).simplices]
    except QhullError:  # The visible nodes lie on a line.
        return flat
    owners, weights = cover(node_pixels[triangles], nearest.shape)
    smooth = ((owners >= 0) & ~np.isin(owners, owners[nearest < 0]))[..., None]
    return np.where(smooth, triangles[owners], flat[0]), np.where(smooth, weights, 1 / 3)
