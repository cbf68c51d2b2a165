"""Writing a mesh's blocks and boundary patches under their names."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from barchan.geometry import Domain
from barchan.io.readers.parts import cut_part
from barchan.io.writers.meshes import to_pyvista, vtk_bytes
from barchan.runtime.arrays import Floats
from barchan.runtime.atomic import atomic_path, replace_file


def write_parts(path: Path, domain: Domain, fields: Mapping[str, Floats]) -> None:
    """Write a .vtm file, with its parts in a folder beside it. Patches take the values behind them."""
    root = ElementTree.Element("VTKFile", type="vtkMultiBlockDataSet", version="1.0")
    listing, folder = ElementTree.SubElement(root, "vtkMultiBlockDataSet"), f"{path.stem}_parts"
    with atomic_path(path) as draft:
        pieces = []
        for index, (name, dataset) in enumerate(_parts(domain, fields)):
            pieces.append(draft.with_name(f"{path.stem}_{index}.vtu"))
            pieces[-1].write_bytes(vtk_bytes(dataset))
            file = f"{folder}/{pieces[-1].name}"
            ElementTree.SubElement(listing, "DataSet", index=str(index), name=name, file=file)
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(draft, encoding="utf-8", xml_declaration=True)
        (home := path.resolve().with_name(folder)).mkdir(exist_ok=True)
        for piece in pieces:
            replace_file(piece, home / piece.name)


def _parts(domain: Domain, fields: Mapping[str, Floats]) -> Iterator[tuple[str, Any]]:
    """The blocks, or the whole; then the file's patches, or if it named none, those that any mesh has."""
    whole = to_pyvista(domain, fields).cast_to_unstructured_grid()
    blocks = getattr(domain.layout, "blocks", {})
    for name, cells in blocks.items():
        yield name, whole.extract_cells(cells, pass_cell_ids=False, pass_point_ids=False)
    if not blocks:
        yield "mesh", whole
    standard = [name for name in getattr(domain, "patches", ()) if name != "boundary"]
    for name in getattr(domain.layout, "patches", None) or standard:
        yield name, cut_part(domain, dict(fields), name)
