"""The zones of a Tecplot text file.

VTK's reader drops the times, rounds to single precision, and misreads shared variables and Fortran's numbers.
"""

import re
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from barchan.io.names import split_unit
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import DAMAGED, InputError
from barchan.runtime.extras import require

_RECORD = re.compile(r"(?im)^\s*(ZONE|TEXT|GEOMETRY|TITLE|VARIABLES|FILETYPE|CUSTOMLABELS|\w+AUXDATA)\b")
_SETTING = re.compile(r'(?i)[\s,]*((?:AUXDATA\s+)?[a-z][\w.]*)\s*=\s*("[^"]*"|\([^)]*\)|\[[^]]*\]|[^\s,]+)')
_AXIS = re.compile(r"(?i)(?:coord(?:inate)?[ _]?)?([xyz])(?:[-_ ]coord(?:inate)?)?")
# For each element: its type in VTK, its corners and its dimension.
_ELEMENTS = {
    "LINESEG": (3, 2, 1),
    "TRIANGLE": (5, 3, 2),
    "QUADRILATERAL": (9, 4, 2),
    "TETRAHEDRON": (10, 4, 3),
    "BRICK": (12, 8, 3),
}
# Fields have always gone by VTK's spelling.
_SPELLING = str.maketrans("()/", "[]_")


class Zone(NamedTuple):
    """A zone's time if it has one, its PyVista dataset, and the variables that are its coordinates."""

    time: float | None
    dataset: Any
    axes: tuple[str, ...] = ()


def is_tecplot(path: Path) -> bool:
    """Tecplot's meshes share their extension with plain tables."""
    if path.suffix.lower() not in (".dat", ".tec", ".plt") or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(rb"(?im)^\s*VARIABLES\s*=", file.read(4096)))


def read_zones(path: Path) -> list[Zone]:
    """All the zones, in the file's order."""
    _, *records = _RECORD.split(re.sub(r"(?m)^\s*#.*", "", path.read_text("utf-8-sig", errors="replace")))
    kinds, bodies = [kind.upper() for kind in records[::2]], records[1::2]
    listed = re.findall(r'"([^"]*)"|\'([^\']*)\'|([^\s,=]+)', bodies[kinds.index("VARIABLES")])
    names = ["".join(groups).strip() for groups in listed]
    headed = [_split_header(body) for kind, body in zip(kinds, bodies, strict=True) if kind == "ZONE"]
    times = [
        _numbers(settings["SOLUTIONTIME"])[0] if "SOLUTIONTIME" in settings else None
        for settings, _ in headed
    ]
    if any(settings.get("ZONETYPE", "").startswith("FEPOLY") for settings, _ in headed):
        blocks = require("pyvista", "mesh").read(path, force_ext=".dat")
        return [Zone(time, block) for time, block in zip(times, blocks, strict=True)]
    earlier: list[dict[Any, Floats]] = []
    for settings, text in headed:
        earlier.append(_zone_arrays(settings, _numbers(text), len(names), earlier))
    return [
        Zone(time, *_dataset(settings, arrays, names))
        for time, (settings, _), arrays in zip(times, headed, earlier, strict=True)
    ]


def _split_header(body: str) -> tuple[dict[str, str], str]:
    settings, position = {}, 0
    while match := _SETTING.match(body, position):
        settings[match[1].upper()], position = match[2].upper(), match.end()
    return settings, body[position:]


def _numbers(text: str) -> Floats:
    """Numbers as Fortran writes them too, such as 1.5D+02, and 3*0 for three zeros."""
    text = text.translate(str.maketrans("Dd,", "EE "))
    if "*" in text:
        text = re.sub(r"(\d+)\*(\S+)", lambda match: f"{match[2]} " * int(match[1]), text)
    return np.array(text.split(), dtype=float)


def _variables(text: str) -> list[int]:
    """The indices in a list such as [1,3-5], counted from 0."""
    spans = re.findall(r"(\d+)(?:\s*-\s*(\d+))?", text)
    return [index for first, last in spans for index in range(int(first) - 1, int(last or first))]


def _element(settings: dict[str, str]) -> tuple[int, int, int] | None:
    return _ELEMENTS.get(settings.get("ET") or settings.get("ZONETYPE", "").removeprefix("FE"))


def _on_cells(settings: dict[str, str]) -> list[int]:
    text = settings.get("VARLOCATION", "")
    if "[" in text:
        return _variables(" ".join(re.findall(r"\[([^]]*)\]\s*=\s*CELL", text)))
    return [index for index, place in enumerate(re.findall(r"\w+", text)) if place.startswith("CELL")]


def _shared(settings: dict[str, str], earlier: list[dict[Any, Floats]]) -> dict[Any, Floats]:
    """The variables and cells that a zone takes from others, by default from the one before."""
    sources: dict[Any, int] = dict.fromkeys(_variables(settings.get("D", "")), 0)
    for listed, zone in re.findall(r"\[([^]]*)\](?:\s*=\s*(\d+))?", settings.get("VARSHARELIST", "")):
        sources |= dict.fromkeys(_variables(listed), int(zone or 0))
    if "CONNECTIVITYSHAREZONE" in settings or "FECONNECT" in settings.get("D", ""):
        sources["cells"] = int(settings.get("CONNECTIVITYSHAREZONE", 0))
    return {key: earlier[zone - 1][key] for key, zone in sources.items()}


def _zone_arrays(
    settings: dict[str, str], values: Floats, count: int, earlier: list[dict[Any, Floats]]
) -> dict[Any, Floats]:
    """Each of the `count` variables by its index, and the elements' corners as "cells"."""
    arrays, element, on_cells = _shared(settings, earlier), _element(settings), _on_cells(settings)
    own = [
        index
        for index in range(count)
        if index not in (*arrays, *_variables(settings.get("PASSIVEVARLIST", "")))
    ]
    if element:
        nodes, cells = (int(settings.get(name) or settings[name[0]]) for name in ("NODES", "ELEMENTS"))
    else:
        settings.setdefault("I", str(len(values) // max(len(own), 1)))
        shape = [int(settings.get(axis, 1)) for axis in "IJK"]
        nodes, cells = prod(shape), prod(max(size - 1, 1) for size in shape)
    sizes = [cells if index in on_cells else nodes for index in own]
    corners = cells * element[1] if element and "cells" not in arrays else 0
    needed = sum(sizes) + corners
    if len(values) < needed or (len(values) > needed and "FACENEIGHBORCONNECTIONS" not in settings):
        raise InputError(
            f"{DAMAGED} (zone {len(earlier) + 1} has {len(values):,} numbers, not {needed:,}). "
            "Export it again."
        )
    # The old keywords imply a row a point, and ZONETYPE a block a variable.
    packing = (
        settings.get("DATAPACKING")
        or settings.get("F")
        or ("BLOCK" if "ZONETYPE" in settings or on_cells else "POINT")
    )
    data = values[: sum(sizes)]
    columns = np.split(data, np.cumsum(sizes))[:-1] if "BLOCK" in packing else data.reshape(nodes, -1).T
    return (
        arrays
        | dict(zip(own, columns, strict=True))
        | ({"cells": values[sum(sizes) : needed]} if corners else {})
    )


def _dataset(
    settings: dict[str, str], arrays: dict[Any, Floats], names: list[str]
) -> tuple[Any, tuple[str, ...]]:
    pyvista, element, on_cells = require("pyvista", "mesh"), _element(settings), _on_cells(settings)
    shape = [int(settings.get(axis, 1)) for axis in "IJK"]
    bare = [split_unit(name)[0].lower() for name in names]
    # Of Y and y, the first is the coordinate. Without such names, the leading variables are, as in Tecplot.
    axes = {
        "xyz".index(match[1]): index
        for index, name in reversed(list(enumerate(bare)))
        if (match := _AXIS.fullmatch(name))
    }
    if len(axes) < (ndim := element[2] if element else sum(size > 1 for size in shape)):
        axes = dict(enumerate(range(ndim)))
    points = np.column_stack(np.broadcast_arrays(*(arrays.get(axes.get(axis), 0.0) for axis in range(3))))
    if element:
        cells = arrays["cells"].astype(np.int64).reshape(-1, element[1]) - 1
        if cells.min() < 0 or cells.max() >= len(points):
            raise InputError(f"{DAMAGED} (an element names a node that is not there). Export it again.")
        dataset = pyvista.UnstructuredGrid({element[0]: cells}, points)
    else:
        dataset = pyvista.StructuredGrid()
        dataset.points, dataset.dimensions = points, shape
    for index, name in enumerate(names):
        if index in arrays and index not in axes.values():
            data = dataset.cell_data if index in on_cells else dataset.point_data
            data[name.translate(_SPELLING)] = np.ascontiguousarray(arrays[index])
    return dataset, tuple(bare[axes[axis]] if axis in axes else "" for axis in range(3))
