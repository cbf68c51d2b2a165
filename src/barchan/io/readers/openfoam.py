"""The steps of an OpenFOAM case: reconstructed, decomposed, collated, or some of each."""

import re
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

from barchan.io.readers.snapshots import STEPS_LEFT_OUT, Request
from barchan.io.vtk_errors import take_vtk_errors
from barchan.runtime.errors import InputError
from barchan.runtime.extras import require

_TIME = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_HEADER = re.compile(rb"FoamFile\s*\{[^}]*\}")
_BLOCK = re.compile(rb"(?:\s|//[^\n]*\n)*(\d+)\s*\(")
_MESH_FILES = ("points", "faces", "owner", "neighbour", "boundary")


def case_readers(case: Path, request: Request, cleanup: ExitStack) -> dict[float, Callable[[], Any]]:
    """For each written time, a function that returns a reader which holds that time."""
    if not (case / "system" / "controlDict").is_file():
        raise InputError("It is no OpenFOAM case, since there is no system/controlDict. Name a file.")
    roots = [case, *case.glob("processor0"), *sorted(case.glob("processors*"))]
    roots = [root for root in roots if root == case or re.fullmatch(r"processor(0|s\d+(_0-\d+)?)", root.name)]
    written = {root: _written_times(root, request.fields or ()) for root in roots}
    times = sorted(set().union(*written.values()))
    # As in ParaView, the initial conditions are left out, unless they are asked for or are all there is.
    if times[-1:] > [0] and 0 not in (request.times or ()):
        times = [time for time in times if time != 0]
    lacking = {time for root in roots for time in _written_times(root, ())} - {0, *times}
    if lacking and times and request.times is None:
        warnings.warn(STEPS_LEFT_OUT, stacklevel=2)
    if lacking and not times:  # Let the reader say which fields there are.
        return case_readers(case, Request([], request.times, request.on_cells), cleanup)
    # Each layout numbers the cells in its own way, so take all that can be from the fullest one.
    roots.sort(key=lambda root: -len(written[root].keys() & times))

    @cache
    def reader(root: Path) -> Any:
        if not root.name.startswith("processors") or root == case:
            return _open(case, root != case, request)
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        return _open(_uncollated(root, written[root].values(), request.fields, folder), True, request)

    holders = {time: next(root for root in roots if time in written[root]) for time in times}
    return {time: partial(reader, root) for time, root in (holders or {0.0: case}).items()}


def _written_times(root: Path, fields: Sequence[str]) -> dict[float, str]:
    """The name of each time's folder that holds all the `fields`, or any field if none is named."""
    times = {}
    for folder in root.iterdir():
        if _TIME.fullmatch(folder.name) and folder.is_dir():
            held = {file.name.removesuffix(".gz").casefold() for file in folder.iterdir() if file.is_file()}
            if held and held >= set(map(str.casefold, fields)):
                times[float(folder.name)] = folder.name
    return times


def _open(case: Path, decomposed: bool, request: Request) -> Any:
    reader = require("pyvista", "mesh").POpenFOAMReader(case / "system" / "controlDict")
    if decomposed:
        reader.case_type = "decomposed"
        take_vtk_errors()  # The reader has looked for an undivided mesh already.
    reader.skip_zero_time = False
    reader.cell_to_point_creation = request.on_cells is False
    reader.disable_all_patch_arrays()
    for name in reader.patch_array_names:
        if name == "internalMesh" or name.startswith("patch/"):
            reader.enable_patch_array(name)
    return reader


def _uncollated(root: Path, times: Collection[str], fields: Sequence[str] | None, case: Path) -> Path:
    """Write the mesh and fields of a collated folder as a decomposed `case`, since VTK reads only those."""
    (case / "constant").mkdir()
    (case / "system").mkdir()
    (case / "system" / "controlDict").write_bytes((root.parent / "system" / "controlDict").read_bytes())
    wanted = {name.casefold() for name in fields or ()}
    # With several writing ranks, processors8_0-3 and processors8_4-7 hold four processors each.
    count = root.name.partition("_")[0]
    for part in [root] if root.name == count else root.parent.glob(f"{count}_*"):
        first = int(part.name.partition("_")[2].partition("-")[0] or 0)
        files = [file for file in part.glob("*/polyMesh/*") if file.name in _MESH_FILES]
        files += [file for time in times for file in part.glob(f"{time}/*") if file.is_file()]
        for file in files:
            if file.name in _MESH_FILES or not wanted or file.name.casefold() in wanted:
                for rank, content in enumerate(_blocks(file.read_bytes()), first):
                    target = case / f"processor{rank}" / file.relative_to(part)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(content)
    return case


def _blocks(data: bytes) -> Iterator[bytes]:
    """Each processor's file, of those that a collated one joins. Only the first may have a header."""
    if not (outer := _HEADER.search(data)):
        return
    # Since v2012 the outer header also describes the blocks, as data.format and data.class.
    header = re.sub(rb"\s(format|class)\s[^;]*;", b"", outer[0]).replace(b"data.", b"")
    position = outer.end()
    while block := _BLOCK.match(data, position):
        position = block.end() + int(block[1]) + 1
        content = data[block.end() : position - 1]
        if own := _HEADER.search(content[:4096]):
            header, content = own[0], content[own.end() :]
        yield header + b"\n" + content
