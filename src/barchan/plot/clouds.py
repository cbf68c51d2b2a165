"""Finding the region that bare nodes fill, and blending between them, without knowing their cells."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from scipy.spatial import Delaunay, KDTree, QhullError
from scipy.special import gamma

from barchan.geometry.layout import Facets
from barchan.plot.raster import Raster, in_sight
from barchan.plot.slices import nearest_within
from barchan.plot.triangles import cover
from barchan.plot.views import Window
from barchan.runtime.arrays import Booleans, Floats, Integers

_NEIGHBOURS = 12
_SAMPLE = 500
_PIXELS_WORTH_BLENDING = 12
# Spheres of this many cell widths round random nodes leave under a thousandth of a volume uncovered.
_SPHERE = 1.25


class NodeCloud:
    """Nodes (n, d) with their volumes (n,).

    A plane is given by a point `origin` (d,), the two axes that are `shown`, and a window on those.
    """

    def __init__(self, points: Floats, volumes: Floats) -> None:
        self.points, self.volumes = points, volumes
        self._extents = cache(lambda axis: (points[:, axis] - self._radii, points[:, axis] + self._radii))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points, balanced_tree=False)

    def _local_volumes(self, ndim: int) -> tuple[Floats, Integers]:
        """For a sample of nodes: their volumes by spacing over the given ones, and their neighbours."""
        sample = slice(None, None, max(len(self.points) // _SAMPLE, 1))
        count = min(_NEIGHBOURS, len(self.points) - 1)
        distances, neighbours = self._tree.query(self.points[sample], count + 1)
        ball = np.pi ** (ndim / 2) / gamma(ndim / 2 + 1) * distances[:, -1] ** ndim
        return ball / count / self.volumes[sample], neighbours

    def lies_on_surface(self) -> bool:
        """Whether 3-D nodes form a sheet: it is locally flat, and their volumes are really areas."""
        ratios, neighbours = self._local_volumes(2)
        variances, _ = _local_pca(self.points, neighbours)
        flat = np.mean(variances[:, 0] < 0.1 * variances[:, 1]) > 0.7
        return bool(flat and 0.25 < np.median(ratios) < 4)

    def hexagon_facets(self) -> Facets:
        """Tile a surface with a hexagon at each node."""
        count = len(self.points)
        _, directions = _local_pca(self.points, self._tree.query(self.points, min(8, count), workers=-1)[1])
        angles = np.pi / 3 * np.arange(6)
        hexagons = directions[..., 1:] @ [np.cos(angles), np.sin(angles)]
        corners = self.points[:, None] + 0.95 * np.sqrt(self.volumes)[:, None, None] * hexagons.mT
        fan = np.array([[0, 1, 2], [2, 3, 4], [4, 5, 0], [0, 2, 4]])
        triangles = np.add.outer(6 * np.arange(count), fan)
        return Facets(corners.reshape(-1, 3), triangles.reshape(-1, 3), np.arange(count).repeat(4), False)

    @cached_property
    def _spacing(self) -> tuple[float, float]:
        """The factor to true volumes, since weights may have any unit; and a cell's reach in widths."""
        tight, typical, loose = np.quantile(self._local_volumes(self.points.shape[1])[0], [0.25, 0.5, 0.75])
        # The more unevenly nodes are scattered, the wider the gaps that chance alone leaves.
        return typical, 1.35 * min(loose / (tight or 1), 1.6)

    def _widths(self, volumes: Floats) -> Floats:
        return (self._spacing[0] * volumes) ** (1 / self.points.shape[1])

    @cached_property
    def _radii(self) -> Floats:
        return _SPHERE * self._widths(self.volumes)

    def nearest(
        self, origin: Floats, shown: list[int], window: Window, wanted: Booleans | bool = True
    ) -> tuple[Floats, Integers]:
        """For each `wanted` pixel of a plane, the distance to the nearest node, and which that is.

        In a volume, filling a sphere round each node is several times quicker than searching from each pixel.
        """
        shape = window.height, window.width
        distances, nearest = np.full(shape, np.inf), np.full(shape, -1)
        for axis in set(range(len(origin))) - set(shown):
            lows, highs = self._extents(axis)
            near = np.flatnonzero((lows < origin[axis]) & (origin[axis] < highs))
            points = self.points[near]
            heights = points[:, axis] - origin[axis]
            distances, found = nearest_within(points[:, shown], heights, self._radii[near], window)
            nearest = np.append(near, -1)[found]
        left = wanted & (nearest < 0)
        distances[left], nearest[left] = self._tree.query(_places(origin, shown, window, left), workers=-1)
        return distances, nearest

    def nearest_inside(self, origin: Floats, shown: list[int], window: Window, quick: bool) -> Integers:
        """The nearest node to each pixel of a plane, or -1 where that lies in a hole or beyond a wall.

        A cell reaches about as far on one side of its node as on the other, however long or thin it is.
        So a place is in its nearest node's cell if its mirror image through the node has that nearest node
        too. A `quick` answer may leave a hole a little too small.
        """
        distances, nearest = self.nearest(origin, shown, window)

        def overshoots(chosen: Booleans, slack: float) -> Booleans:
            nodes, places = self.points[nearest[chosen]], _places(origin, shown, window, chosen)
            mirrored = self._tree.query(nodes - (places - nodes) / slack, workers=-1)[0]
            result = chosen.copy()
            result[chosen] = mirrored < distances[chosen] / slack * (1 - 1e-6)
            return result

        seen, slots = in_sight(nearest)
        volumes = self.volumes[seen]
        # An estimated volume beside a hole includes some of the hole, so go by the cells around.
        if not quick:
            around = self._tree.query(self.points[seen], min(_NEIGHBOURS, len(self.points)), workers=-1)[1]
            volumes = np.median(self.volumes[around], axis=1)
        # Irregular cells are lopsided, so trim only those that plainly border on empty space.
        beyond = overshoots(distances > (self._spacing[1] * self._widths(volumes))[slots], slack=2.2)
        at_wall = np.bincount(slots[beyond], minlength=len(seen)) > 0
        return np.where(beyond | overshoots(at_wall[slots] & ~beyond, slack=1.1), -1, nearest)


def _places(origin: Floats, shown: list[int], window: Window, chosen: Booleans) -> Floats:
    """The coordinates (k, d) of the `chosen` pixels."""
    (rows, columns), (across, down) = np.nonzero(chosen), window.centres()
    places = np.tile(origin, (len(rows), 1))
    places[:, shown] = np.column_stack([across[columns], down[rows]])
    return places


def _local_pca(points: Floats, neighbours: Integers) -> tuple[Floats, Floats]:
    """The principal variances (rising) and directions (columns) of each row of neighbours."""
    offsets = points[neighbours] - points[neighbours].mean(axis=1, keepdims=True)
    return np.linalg.eigh(offsets.mT @ offsets)


def blend(cells: Raster, places: Floats) -> Raster:
    """Turn a raster of flat cells into one that interpolates between its nodes, which lie at `places` (n, 2).

    Nothing is blended across an empty pixel.
    """
    nearest, pixels = cells.corners[..., 0], cells.window.to_pixels(places)
    if not 3 < len(pixels) < nearest.size / _PIXELS_WORTH_BLENDING:
        return cells
    try:
        triangles = Delaunay(pixels).simplices
    except QhullError:  # The nodes lie on a line.
        return cells
    owners, weights = cover(pixels[triangles], nearest.shape)
    smooth = ((owners >= 0) & ~np.isin(owners, owners[nearest < 0]))[..., None]
    corners, weights = np.where(smooth, triangles[owners], cells.corners), np.where(smooth, weights, 1 / 3)
    return replace(cells, corners=corners, weights=weights.astype(np.float32))
