"""Domains from named coordinates, among which longitudes wrap round and radii weigh the volumes."""

from dataclasses import replace

import numpy as np

from barchan.geometry import ArrayLayout, Domain, Grid, Mesh
from barchan.geometry.layout import is_longitude
from barchan.io.names import split_unit
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError


def without_seam(longitudes: Floats) -> Floats:
    """Longitudes in degrees, carried on past 180 or 360 if their region lies across that meridian."""
    ordered = np.unique(longitudes)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    # A globe has no gap much wider than the rest, and keeps its seam.
    if gaps.max() <= 2 * max(gaps[-1], np.median(gaps)) or np.ptp(ordered) > 360:
        return longitudes
    return np.where(longitudes <= ordered[gaps.argmax()], longitudes + 360, longitudes)


def volume_element(coordinates: dict[str, Floats]) -> Floats | float:
    """What multiplies the product of the coordinates' steps: 2 pi r for (r, z), and r for (r, theta)."""
    named = {split_unit(name)[0].lower(): values for name, values in coordinates.items()}
    if "r" not in named or not {"x", "z", "theta"} & {*named} or named["r"].min() < 0:
        return 1.0
    turn = np.ptp(named.get("theta", 0))
    return named["r"] * (2 * np.pi if turn == 0 else np.pi / 180 if turn > 7 else 1)  # Past 2 pi, degrees.


def cylindrical_mesh(mesh: Domain, names: tuple[str, ...]) -> Mesh:
    """A mesh that was read as plane, with the true volumes of these coordinates."""
    layout = replace(mesh.layout, names=names)
    weights = volume_element(dict(zip(layout.axis_names, mesh.points.T, strict=True)))
    return Mesh(mesh.points, mesh.volumes * off_axis(weights), layout=layout)


def off_axis(weights: Floats | float) -> Floats:
    """Volume elements with a little for the points on the axis, since every node needs a volume."""
    return np.maximum(weights, 1e-3 * np.mean(weights))


def grid_domain(axes: dict[str, Floats], suffix: str) -> Grid:
    """The grid with these coordinates along its axes, in order."""
    axes = {name: np.unwrap(axis, period=360) if is_longitude(name) else axis for name, axis in axes.items()}
    plane = Grid(*axes.values())
    layout = ArrayLayout(tuple(axes), dict(zip(axes, plane.shape, strict=True)), suffix)
    if np.ndim(volume_element(dict(zip(axes, plane.axes, strict=True)))):
        # The first cell of a radius ends at the axis.
        radial = [split_unit(name)[0].lower() == "r" for name in axes]
        edges = [
            edge.clip(0) if is_radius else edge for edge, is_radius in zip(plane.edges, radial, strict=True)
        ]
        middles = np.meshgrid(*((edge[1:] + edge[:-1]) / 2 for edge in edges), indexing="ij")
        boxes = np.prod(np.meshgrid(*(abs(np.diff(edge)) for edge in edges), indexing="ij"), axis=0)
        layout.volumes = (boxes * volume_element(dict(zip(axes, middles, strict=True)))).ravel()
    return Grid(*plane.axes, layout=layout)


def lattice_domain(coordinates: dict[str, Floats], sizes: dict[str, int], suffix: str) -> Domain:
    """The domain of coordinates given at every node: a grid for a meshgrid, else a curvilinear mesh."""
    shape = tuple(sizes.values())
    if len(coordinates) != len(shape) or any(array.shape != shape for array in coordinates.values()):
        raise InputError(f"Give {len(shape)} coordinate arrays, each of shape {shape}, or one list an axis.")
    lines = {}
    for name, array in coordinates.items():
        varying = [axis for axis in range(len(shape)) if np.ptp(array, axis=axis).any()]
        if len(varying) == 1:
            lines[varying[0]] = name, np.moveaxis(array, varying[0], 0).reshape(shape[varying[0]], -1)[:, 0]
    if len(lines) == len(shape):
        return grid_domain(dict(lines[axis] for axis in range(len(shape))), suffix)
    arrays = {name: finite_array(array, name) for name, array in coordinates.items()}
    jacobian = [[_slope(name, array, axis) for axis in range(len(shape))] for name, array in arrays.items()]
    volumes = (
        np.abs(np.linalg.det(np.moveaxis(np.array(jacobian), (0, 1), (-2, -1)))) * volume_element(arrays)
    ).ravel()
    # Where the lattice collapses, as at a pole, nodes still need some weight.
    volumes = np.maximum(volumes, 1e-9 * volumes.mean())
    columns = [
        (without_seam(array) if is_longitude(name) else array).ravel() for name, array in arrays.items()
    ]
    return Mesh(np.column_stack(columns), volumes, layout=ArrayLayout(tuple(arrays), sizes, suffix))


def _slope(name: str, array: Floats, axis: int) -> Floats:
    return np.gradient(np.unwrap(array, period=360, axis=axis) if is_longitude(name) else array, axis=axis)


def flat_lattice(block: Floats, domain: Domain, leading: int = 0) -> Floats:
    """An array laid out as in its file, after `leading` other axes, in the shape of `domain`."""
    return block.reshape(
        *block.shape[:leading], *domain.shape, *block.shape[leading + len(domain.layout.sizes) :]
    )
