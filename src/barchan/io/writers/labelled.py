"""Fields as xarray datasets, which are also what NetCDF files are written from."""

import warnings
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from barchan.geometry import Domain, Grid
from barchan.geometry.layout import axis_names
from barchan.io.names import distinct_names
from barchan.io.points import node_table
from barchan.runtime.arrays import Floats
from barchan.runtime.extras import require

if TYPE_CHECKING:
    import xarray


def to_xarray(
    domain: Domain, fields: Mapping[str, Floats], params: pd.DataFrame | None = None
) -> "xarray.Dataset":
    """Fields as an `xarray.Dataset`, with the dimensions and coordinates of the data that were read.

    Parameters
    ----------
    domain : Grid or Mesh
    fields : dict of arrays of shape ([M,] *domain.shape[, components])
    params : DataFrame of M rows, optional
        For a stack of snapshots. Its dimension is the one parameter that varies, or else "snapshot".

    Examples
    --------
    >>> bc.io.to_xarray(bc.Grid([0, 1, 2], [0, 1]), {"T": np.zeros((3, 2))})["T"].dims
    ('x', 'y')
    """
    names = axis_names(domain)
    if isinstance(domain, Grid):
        sizes = dict(zip(names, domain.shape, strict=True))
        coords: dict[str, Any] = dict(zip(names, domain.axes, strict=True))
    else:
        sizes = getattr(domain.layout, "sizes", {"node": domain.shape[0]})
        nodes = node_table(domain).assign(volume=domain.volumes)
        coords = {name: (list(sizes), nodes[name].to_numpy().reshape(*sizes.values())) for name in nodes}
    fields = renamed(fields, [*sizes, *coords])
    if params is not None:
        params = rename_clashes(params, [*sizes, *coords, *fields])
        sweep = swept_parameter(params)
        sizes = {sweep or "snapshot": len(params), **sizes}
        coords |= {name: (sweep or "snapshot", params[name].to_numpy()) for name in params}
    variables = {}
    for name, values in fields.items():
        components = values.shape[len(domain.shape) + (params is not None) :]
        extra = [f"component_{count}" for count in components]
        variables[name] = [*sizes, *extra], values.reshape(*sizes.values(), *components)
    return require("xarray", "files").Dataset(variables, coords)


def rename_clashes(params: pd.DataFrame, taken: Collection[str]) -> pd.DataFrame:
    """The parameters, renamed where one has the name of a coordinate or a field, as a source's x may."""
    names = distinct_names(params, taken, lambda name: f"{name}_parameter" if name in taken else name)
    return params.rename(columns=names)


def renamed(
    arrays: Mapping[str, Floats], taken: Collection[str] = (), spell: Callable[[str], str] = str
) -> dict[str, Floats]:
    """The arrays under `distinct_names`, with a notice of any that a clash made different."""
    names = distinct_names(arrays, taken, spell)
    if changes := [f"{name!r} as {new!r}" for name, new in names.items() if new != spell(name)]:
        warnings.warn(f"To keep names apart, writing {', '.join(changes)}.", stacklevel=2)
    return {names[name]: values for name, values in arrays.items()}


def swept_parameter(params: pd.DataFrame) -> str | None:
    """The only parameter that varies, if there is just one and it rises from row to row."""
    varying = [name for name in params if params[name].nunique() > 1]
    return varying[0] if len(varying) == 1 and (np.diff(params[varying[0]]) > 0).all() else None
