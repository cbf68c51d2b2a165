"""Finding the files of a collection."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from barchan.io.collections.images import IMAGE_SUFFIXES
from barchan.io.tables import TABLE_SUFFIXES
from barchan.runtime.errors import InputError

AnyPath: TypeAlias = str | os.PathLike[str]

PARTS_SUFFIX = ".barchan-parts"
# Hidden folders, __MACOSX and the like, and the work of an interrupted `embed`.
_NOT_SAMPLES = re.compile(rf"(\.|__).*|.*{re.escape(PARTS_SUFFIX)}")
# Tables beside images, and text beside tables, are notes on the samples.
_PREFERRED = (IMAGE_SUFFIXES, set(TABLE_SUFFIXES) - {".txt"}, TABLE_SUFFIXES)


def find_files(paths: AnyPath | Sequence[AnyPath], labels: AnyPath | None = None) -> dict[str, Path]:
    """The files to read, all images or all tables, by their paths from the folder that they share."""
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    files = [file for path in given for file in _files_at(path, labels)]
    if len({file.suffix.lower() in IMAGE_SUFFIXES for file in files}) != 1:
        raise InputError("A collection holds either images or tables of points. Give files of one kind.")
    root = os.path.commonpath([os.path.abspath(path if path.is_dir() else path.parent) for path in given])  # noqa: PTH100
    named: dict[str, Path] = {}
    for file in files:
        name = Path(os.path.relpath(file, root)).as_posix()
        named[f"{name} ({len(named) + 1})" if name in named else name] = file
    return named


def _files_at(path: Path, labels: AnyPath | None) -> list[Path]:
    if not path.is_dir():
        if not path.exists():
            raise InputError("There is no file or folder of this name. Check the path.", file=path)
        if path.suffix.lower() not in (*IMAGE_SUFFIXES, *TABLE_SUFFIXES):
            raise InputError("Cannot read it. Give PNG, JPEG, TIFF, .npy, CSV or Parquet files.", file=path)
        return [path]
    found = []
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = [name for name in subfolders if not _NOT_SAMPLES.fullmatch(name)]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    found = [file for file in found if not (labels and file.resolve() == Path(labels).resolve())]
    for suffixes in _PREFERRED:
        if files := [file for file in found if file.suffix.lower() in suffixes]:
            return sorted(files, key=_natural_order)
    raise InputError("It holds no PNG, JPEG, TIFF, .npy, CSV or Parquet files. Check the path.", file=path)


def refuse_among_samples(output: Path, paths: Sequence[Path], labels: Path | None) -> None:
    """Refuse an output that would be read as a sample the next time that its folder is an input."""

    def rank(suffix: str) -> int:
        return next(
            (index for index, each in enumerate(_PREFERRED) if suffix.lower() in each), len(_PREFERRED)
        )

    for folder in filter(Path.is_dir, paths):
        if output.resolve().is_relative_to(folder.resolve()):
            is_hidden = any(
                part.startswith(".") for part in output.resolve().relative_to(folder.resolve()).parts
            )
            # An output without a suffix is a folder of pictures.
            if not is_hidden and rank(output.suffix or ".png") <= rank(_files_at(folder, labels)[0].suffix):
                reason = f"It would become a sample of {folder} next time. Write it outside that folder."
                raise InputError(reason, file=output)


def _natural_order(file: Path) -> tuple[str, Path]:
    """A key that puts image2 before image10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.as_posix().casefold()), file
