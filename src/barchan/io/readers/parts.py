"""A file's named blocks and boundary patches: keeping their names, and reading one of them alone."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from barchan.geometry import Domain, Mesh
from barchan.geometry.shapes.topology import same_connections
from barchan.io.readers.blocks import dimension_of, field_names
from barchan.io.readers.cells import FRONT_SHARE, cell_centres, index_arrays
from barchan.io.readers.snapshots import Request
from barchan.io.tables import match_name
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require


def _named(data: Any) -> Iterator[tuple[str, Any]]:
    """The datasets in any nesting of blocks, each with its own name."""
    if isinstance(data, require("pyvista", "mesh").MultiBlock):
        for index, block in enumerate(data):
            if hasattr(block, "n_blocks"):
                yield from _named(block)
            elif block is not None and block.n_cells:
                yield data.get_block_name(index) or f"block {index}", block


def stored_part(data: Any, request: Request) -> Any:
    """The blocks called `request.part`, if the file has such and they hold the wanted fields; else None."""
    named = list(_named(data))
    name = match_name(request.part or "", [name for name, _ in named])
    blocks = [block for own, block in named if own == name]
    held = {field.casefold() for block in blocks for field in field_names(block)}
    if not held or not held >= set(map(str.casefold, request.fields or ())):
        return None
    return require("pyvista", "mesh").MultiBlock(blocks)


def cut_part(domain: Any, fields: dict[str, Floats], name: str) -> Any:
    """A patch of the `domain` as a dataset, with the values of the nodes behind its faces."""
    pyvista, patches = require("pyvista", "mesh"), getattr(domain, "patches", {})
    own = match_name(name, patches)
    if own is None:
        known = ", ".join(map(repr, [*patches, *getattr(domain, "blocks", {})])) or "none"
        raise InputError(f"It has no patch or block {name!r} with these fields. Its parts are: {known}.")
    patch = patches[own]
    # In this order, runs with the same cells have the same faces.
    order = np.lexsort(patch.corners.T)
    used, first, corners = np.unique(patch.corners[order], return_index=True, return_inverse=True)
    kind = (pyvista.CellType.VERTEX, pyvista.CellType.LINE, pyvista.CellType.TRIANGLE)[
        patch.corners.shape[1] - 1
    ]
    part = pyvista.UnstructuredGrid({kind: corners.reshape(len(order), -1)}, domain.layout.vertices[used])
    for field, values in fields.items():
        if domain.layout.on_cells:
            part.cell_data[field] = values[patch.nodes[order, 0]]
        else:
            part.point_data[field] = values[patch.nodes[order].ravel()[first]]
    return part


def with_names(domain: Domain, data: Any, request: Request) -> Domain:
    """A domain that was read from `data`, with the names of its blocks and patches in its layout."""
    known = request.domain
    if domain is known or not isinstance(domain, Mesh) or not domain.layout.has_cells:
        return domain
    if known and same_connections(domain, known):
        names = {"patches": known.layout.patches, "blocks": known.layout.blocks}
    else:
        names = _names(domain, list(_named(data)))
    layout = replace(domain.layout, **names, part=request.part)
    return Mesh(domain.points, domain.volumes, layout=layout)


def _names(mesh: Mesh, named: list[tuple[str, Any]]) -> dict[str, Any]:
    from scipy.spatial import KDTree

    if len(named) < 2 or not mesh.topology.cells:
        return {}
    dimension, tree = max(dimension_of(block) for _, block in named), KDTree(mesh.layout.vertices)
    found: dict[str, dict[str, list[Integers]]] = {"patches": {}, "blocks": {}}
    solids = [(name, block) for name, block in named if dimension_of(block) == dimension]
    if len(solids) > 1:
        centres = KDTree(mesh.topology.cells.corners @ mesh.layout.vertices)
        for name, block in solids:
            # A block that was left out, for want of the fields, has no cell at its cells' centres.
            distances, cells = centres.query(cell_centres(block), 2)
            found["blocks"].setdefault(name, []).append(cells[distances[:, 0] < 0.5 * distances[:, 1], 0])
    for name, block in named:
        if dimension_of(block) == dimension - 1:
            found["patches"].setdefault(name, []).append(_facets_on(mesh, block, tree))
    return {
        kind: {name: whole for name, pieces in parts.items() if len(whole := np.concatenate(pieces))}
        for kind, parts in found.items()
    }


def _facets_on(mesh: Mesh, patch: Any, tree: Any) -> Integers:
    """The mesh's boundary facets whose corners are all those of one face of `patch`, and their cells."""
    from scipy.sparse import csr_array

    boundary, faces = mesh.topology.boundary, patch.cast_to_unstructured_grid()
    # Vertices that coincide get one number, which is the one that the tree finds.
    ours, theirs = tree.query(tree.data[boundary.facets])[1], tree.query(faces.points)[1]
    starts, connectivity = index_arrays(faces.GetCells())
    corners = theirs[connectivity]
    incidence = csr_array((np.ones(len(corners)), corners, starts), (faces.n_cells, tree.n))
    if mesh.ndim == 2 and dimension_of(patch) == 2:
        # The front and the back of a mesh that is one cell thick bound nothing.
        depths = tree.data @ np.cross(*mesh.layout.frame.T)
        behind = incidence @ (depths > depths.min() + FRONT_SHARE * np.ptp(depths))
        incidence = incidence[np.flatnonzero((behind > 0) & (behind < np.diff(starts)))]
    first, second, third = (incidence.T.tocsr()[column] for column in ours.T)
    on_patch = (first * second * third).sum(axis=1) > 0
    return np.column_stack([boundary.facets, boundary.owners])[on_patch].astype(np.int32)
