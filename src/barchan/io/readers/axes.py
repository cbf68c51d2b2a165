"""Telling the coordinates in a file of plain arrays from its fields, and which index runs along which."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np

from barchan.geometry import Domain
from barchan.io.names import is_time, split_unit
from barchan.io.readers.coordinates import flat_lattice, grid_domain, lattice_domain
from barchan.io.readers.scattered import scattered_domain
from barchan.io.readers.snapshots import AXIS_NAMES, MOST_COMPONENTS, TIME, Request
from barchan.runtime.arrays import Floats, finite_array
from barchan.runtime.errors import InputError

_ROLES = {
    **{name: name for name in (*AXIS_NAMES, "points", "volumes")},
    **dict.fromkeys(("sim_time", "timesteps"), TIME),
    **dict.fromkeys(("coordinates", "coords", "nodes"), "points"),
}


@dataclass
class Axes:
    """The coordinates, volumes and times that a file holds.

    `used` are the names that they go by there, and `assumptions` what `arrange` had to guess.
    """

    coordinates: dict[str, Floats]
    points: Floats | None
    volumes: Floats | None
    times: list[float]
    used: set[str]
    units: dict[str, str]
    suffix: str
    assumptions: list[str] = field(default_factory=list)

    def arrange(self, blocks: dict[str, Floats], request: Request) -> tuple[Domain | None, dict[str, Floats]]:
        """The domain, and each block as (time, *space[, components])."""
        shape = max((block.shape for block in blocks.values()), key=len, default=None)
        arrays, names = list(self.coordinates.values()), list("xyz")
        if self.points is None and len(arrays) > 1 and _are_scattered(arrays, shape):
            self.points, names = np.column_stack(arrays), list(self.coordinates)
        if self.points is not None:
            domain = scattered_domain(self.points.reshape(len(self.points), -1), self.volumes, request, names)
            return domain, self._ordered(blocks, {"node": len(self.points)})
        if not arrays:
            return None, self._ordered(blocks, {})
        if arrays[0].ndim > 1:
            sizes = dict(zip("ijk", arrays[0].shape, strict=False))
            domain = lattice_domain(self.coordinates, sizes, self.suffix)
            blocks = self._ordered(blocks, sizes)
            return domain, {name: flat_lattice(block, domain, 1) for name, block in blocks.items()}
        return self._arrange_grid(blocks, shape)

    def _arrange_grid(
        self, blocks: dict[str, Floats], shape: tuple[int, ...] | None
    ) -> tuple[Domain, dict[str, Floats]]:
        names = list(self.coordinates)
        if self.suffix == ".mat":  # MATLAB's meshgrid puts y first.
            names[:2] = names[1::-1]
        sizes = {name: len(self.coordinates[name]) for name in names}
        if shape is not None:
            places = self._places(shape, sizes, next(iter(blocks)))
            sizes = dict(sorted(sizes.items(), key=lambda item: places[item[0]]))
        if len(set(sizes.values())) < len(sizes):
            self.assumptions.append(
                f"The axes are equally long, so the indices are taken to run along {', '.join(sizes)}. "
                "If they do not, save the coordinates as full arrays, as meshgrid makes them."
            )
        grid = grid_domain({name: self.coordinates[name] for name in sizes}, self.suffix)
        return grid, self._ordered(blocks, sizes)

    def _ordered(self, blocks: dict[str, Floats], sizes: dict[str, int]) -> dict[str, Floats]:
        ordered = {}
        for name, block in blocks.items():
            places = self._places(block.shape, sizes, name)
            leading = [places[axis] for axis in (TIME, *sizes) if axis in places]
            block = np.moveaxis(block, leading, range(len(leading)))
            # A series whose times go by an unknown name looks just like a vector.
            if sizes and block.ndim > len(leading) and (block.shape[-1] > 3 or 0 not in leading):
                self.assumptions.append(
                    f"An index of {name!r} matches no coordinate, and is taken for {block.shape[-1]} "
                    "components. If it runs along time, save the times as 'time'."
                )
            ordered[name] = block if TIME in places else block[None]
        return ordered

    def _places(self, shape: tuple[int, ...], sizes: dict[str, int], name: str) -> dict[str, int]:
        """The index of `shape` that runs along each axis. Time is first, or in MATLAB last, if that fits."""
        wanted = ({TIME: len(self.times)} if len(self.times) > 1 else {}) | sizes
        options = [
            dict(zip(wanted, places, strict=True))
            for places in permutations(range(len(shape)), len(wanted))
            if [shape[place] for place in places] == list(wanted.values())
        ]
        for places in sorted(options, key=lambda places: -places.get(TIME, 0) * (self.suffix == ".mat")):
            rest = np.delete(shape, list(places.values()))
            if not sizes or (len(rest) <= 1 and rest.prod() <= MOST_COMPONENTS):
                return places
        lengths = ", ".join(f"{axis} has {size}" for axis, size in wanted.items())
        raise InputError(
            f"Its field {name!r} has shape {shape}, which does not fit its coordinates ({lengths} values). "
            "Save one value for each node, and a series' times as 'time'."
        )


def find_axes(arrays: dict[str, Any], load: Callable[[Any], Any], suffix: str) -> Axes:
    """Pick out the arrays whose names say that they are coordinates, volumes or times."""
    names: dict[str, str] = {}
    for name in sorted(arrays, reverse=True):  # x comes before X, which may be its meshgrid.
        role = TIME if is_time(name) else _ROLES.get(split_unit(name)[0].lower())
        if role and (role == TIME or arrays[name].size > 1):
            names.setdefault(role, name)
    found = {role: np.squeeze(load(arrays[name])) for role, name in names.items()}
    # Beside x, r and theta are more likely a density and a temperature.
    space = [role for role in AXIS_NAMES if "x" not in found or role in "xyz"]
    coordinates = {role: found[role] for role in space if role in found}
    if coordinates:
        # Beyond those that the first coordinate calls for, as Z beside 2-D arrays X and Y, it is a field.
        ndim = next(iter(coordinates.values())).ndim
        alike = [role for role in coordinates if coordinates[role].ndim == ndim]
        coordinates = {role: coordinates[role] for role in alike[: ndim if ndim > 1 else 3]}
    used = {name for role, name in names.items() if role in coordinates or role not in AXIS_NAMES}
    used |= {name for name in arrays if name.lower() in coordinates}
    points = found.get("points")
    if points is not None and points.ndim == 2 and len(points) <= 3 < points.shape[1]:
        points = points.T
    times = finite_array(found.get(TIME, []), "time").ravel().tolist()
    units = {role: unit for role, name in names.items() if name in used and (unit := split_unit(name)[1])}
    return Axes(coordinates, points, found.get("volumes"), times, used, units, suffix)


def _are_scattered(arrays: list[Floats], shape: tuple[int, ...] | None) -> bool:
    if any(array.shape != (arrays[0].size,) for array in arrays):
        return False
    if shape is not None:
        return shape.count(len(arrays[0])) == 1
    return not all(abs(np.sign(np.diff(array)).sum()) == len(array) - 1 for array in arrays)
