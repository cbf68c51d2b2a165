"""A fitted model as an ONNX file or an FMU."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from barchan.export.binaries import checked_platforms
from barchan.export.fmu import write_fmu
from barchan.export.onnx_graph import write_onnx
from barchan.export.program import Program
from barchan.runtime.arrays import Floats
from barchan.runtime.errors import InputError
from barchan.surrogate.prediction import FieldPredictor
from barchan.surrogate.probe import coordinates
from barchan.surrogate.quantities.quantity import Quantities
from barchan.surrogate.quantities.query import Query
from barchan.surrogate.quantities.terms import fields_by_name
from barchan.surrogate.shapes import measures

# Each probe's value is a variable of its own. Beyond this many, a whole field serves better.
MAX_PROBES = 1_000


def export(
    model: FieldPredictor,
    path: str | os.PathLike[str],
    quantities: list[str],
    probes: ArrayLike | Mapping[str, ArrayLike] | None,
    fields: list[str] | None,
    fmi: int | None,
    platforms: str | Sequence[str] | None,
) -> list[str]:
    """Write `model` in the format that the path's suffix names, and return the names of its outputs."""
    path, space, known = Path(path), model._space, fields_by_name(model)
    has_scalars = bool(model.results_ or quantities or probes is not None)
    fmi = _fmi_version(path, fmi, platforms, scalars_only=has_scalars and not fields)
    if fields is None:
        fields = [] if fmi == 2 else list(known)
    for name in set(fields) - set(known):
        raise InputError(f"There is no field {name!r}. The fields are {', '.join(known) or 'none'}.")
    prepared, points = Quantities.parse(model, quantities), _named_points(model, probes)

    def outputs(params: Floats) -> dict[str, Floats]:
        query = Query(space, params[None])
        named = _whole_fields(model, query, fields)
        named += [(result.summary.name, query.run(result.model)[0]) for result in model.results_]
        named += [
            (label, value[0]) for label, value in zip(prepared.labels, prepared.values(query), strict=True)
        ]
        return _distinct(named + _readings(model, query, points))

    program = Program.record(outputs, space.names, space.ranges)
    if fmi is None:
        write_onnx(program, path)
    else:
        write_fmu(program, path, fmi, checked_platforms(platforms))
    return list(program.outputs)


def _fmi_version(path: Path, fmi: int | None, platforms: Any, scalars_only: bool) -> int | None:
    """None for ONNX."""
    if path.suffix.lower() not in (".onnx", ".fmu"):
        raise InputError(f"Cannot tell the format of {path}. End its name in .onnx or .fmu.")
    if path.suffix.lower() == ".onnx":
        if fmi is not None or platforms is not None:
            raise InputError("The FMI version and the platforms belong to an FMU. Leave them out for ONNX.")
        return None
    if fmi not in (None, 2, 3):
        raise InputError(f"The FMI version must be 2 or 3, not {fmi!r}.")
    return int(fmi or (2 if scalars_only else 3))


def _named_points(model: FieldPredictor, probes: Any) -> dict[str, Floats]:
    if probes is None:
        return {}
    model.require_fields()
    named = isinstance(probes, Mapping)
    points = coordinates(list(probes.values()) if named else probes, model.domain)
    if len(points) > MAX_PROBES:
        raise InputError(f"{len(points):,} probes are over the limit of {MAX_PROBES:,}. Export whole fields.")
    names = map(str, probes) if named else (f"probe{index + 1}" for index in range(len(points)))
    return dict(zip(names, points, strict=True))


def _readings(model: FieldPredictor, query: Query, points: dict[str, Floats]) -> list[tuple[str, Floats]]:
    """Each component of each field at each point, as `T.inlet` or `U.x.inlet`."""
    readings = []
    probes = model._probes(np.array(list(points.values()))) if points else ()
    for name, probe in zip(fields_by_name(model), probes, strict=False):
        values = query.run(probe)[0]
        for column, suffix in enumerate(_component_suffixes(values.shape[1])):
            readings += [(f"{name}{suffix}.{point}", values[row, column]) for row, point in enumerate(points)]
    return readings


def _component_suffixes(count: int) -> list[str]:
    if count == 1:
        return [""]
    return [".x", ".y", ".z"][:count] if count <= 3 else [f"[{index}]" for index in range(count)]


def _whole_fields(model: FieldPredictor, query: Query, names: list[str]) -> list[tuple[str, Floats]]:
    """Fields as `predict` gives them, and then where their nodes and cells are if those move."""
    named = []
    for name in names:
        field = fields_by_name(model)[name]
        values = query.run(field)[0]
        if level_set := model.level_sets_.get(field.summary.name):
            values = np.where(query.run(level_set)[0, :, None] < 0, np.nan, values)
        named.append((name, values.reshape(field.shape)))
    if names and model.shape_:
        vertices = query.run(model.shape_.vertices)
        points = measures.nodes(model.shape_.mesh.topology, vertices)
        named += [("mesh_points", points[0]), ("mesh_vertices", vertices[0])]
    return named


def _distinct(named: list[tuple[str, Floats]]) -> dict[str, Floats]:
    outputs: dict[str, Floats] = {}
    for name, value in named:
        if name in outputs:
            raise InputError(f"Two outputs are called {name!r}. Drop or rename one.")
        outputs[name] = value
    if not outputs:
        raise InputError(
            "There is nothing to export. FMI 2 has no arrays: add quantities or probes, or use FMI 3."
        )
    return outputs
