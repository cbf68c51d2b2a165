"""A digest of the source files that a compiled kernel can depend on."""

import hashlib
import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# These hold no kernel, constant or named tuple, so nothing of theirs is compiled into a kernel.
NEVER_COMPILED = ("runtime.arrays", "runtime.errors", "runtime.progress", "storage")
# Kernels see only globals, so only top-level imports count. Parsing the files would slow start-up.
_IMPORT = re.compile(rb"\n(?:from barchan\.?([\w.]*) import (\([^)]*|.*)|import barchan\.([\w.]+))")


@cache
def _module_file(module: str) -> Path | None:
    stem = _PACKAGE.joinpath(*module.split("."))
    return next(filter(Path.is_file, [stem / "__init__.py", Path(f"{stem}.py")]), None)


@cache
def _scan(file: Path) -> tuple[bytes, list[Path]]:
    """The digest of a file, and the files of this package that it imports."""
    source = file.read_bytes()
    imported = []
    for parent, names, whole in _IMPORT.findall(b"\n" + source):
        module = (parent or whole).decode()
        found = None if module in NEVER_COMPILED else _module_file(module)
        imported.append(found)
        if found and found.stem == "__init__":  # The names may be submodules.
            imported += [_module_file(f"{module}.{name.decode()}") for name in re.findall(rb"\w+", names)]
    return hashlib.sha256(source).digest(), list(filter(None, imported))


@cache
def source_digest(file: str) -> bytes:
    """A digest of the content of `file` and of this package's modules that it imports, transitively."""
    files = [Path(file)]
    for each in files:
        files += [other for other in dict.fromkeys(_scan(each)[1]) if other not in files]
    return hashlib.sha256(b"".join(_scan(each)[0] for each in files)).digest()
