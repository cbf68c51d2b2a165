"""A fitted model as an ONNX file or an FMU."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from barchan.export.binaries import checked_platforms
from barchan.export.fmu import write_fmu
from barchan.export.onnx_graph import write_onnx
from barchan.export.program import Program
from barchan.runtime.arrays import Floats
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.prediction import FieldPredictor


def export(
    model: FieldPredictor, path: str | os.PathLike[str], platforms: Sequence[str] | None = None
) -> None:
    """Write `model` in the format that the path's suffix names."""
    path, space = Path(path), model._space

    def outputs(params: Floats) -> dict[str, Floats]:
        point = space.formula(params)
        return {field.summary.name or "field": _whole_field(field, point) for field in model.fields_}

    program = Program.record(outputs, space.names, space.ranges)
    if path.suffix.lower() == ".onnx":
        write_onnx(program, path)
    else:
        write_fmu(program, path, 3, checked_platforms(platforms))


def _whole_field(field: FittedField, point: Floats) -> Floats:
    """The field in the user's shape, with NaN in its holes."""
    values = field.model.formula(point)
    if field.nodes is not None:
        places = np.full(np.prod(field.shape) // values.shape[1], len(values))
        places[field.nodes] = range(len(values))
        values = np.concatenate([values, np.full((1, values.shape[1]), np.nan)])[places]
    return values.reshape(field.shape)
