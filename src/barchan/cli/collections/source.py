"""The arguments that say which samples a command reads, and how."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from barchan.cli.options import check_writable, protect_inputs
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from barchan.geometry import Measure
    from barchan.io.collections.collection import Collection
    from barchan.io.collections.streaming import PointStream


def _option(name: str, description: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=description, metavar=metavar)


def note(text: str) -> None:
    """Tell the user, on standard error, so that standard output holds only results."""
    print(text, file=sys.stderr)


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


@dataclass
class Source:
    """Each field is an argument of every command."""

    inputs: Annotated[
        list[Path],
        typer.Argument(help="Files or folders: PNG, JPEG, TIFF or .npy images, or CSV or Parquet points."),
    ]
    labels: Annotated[
        Path | None, _option("--labels", "A table of names and labels. [default: the subfolders' names]")
    ] = None
    select: Annotated[str | None, _option("--select", "Use only these samples.", "NAME,...")] = None
    id_column: Annotated[str | None, _option("--id-column", "A table's sample ids.", "COLUMN")] = None
    coordinates: Annotated[str | None, _option("--coordinates", "Its coordinates.", "COLUMN,...")] = None
    mass: Annotated[str | None, _option("--mass", "Its column of masses.", "COLUMN")] = None
    background: Annotated[
        Literal["auto", "dark", "light"], _option("--background", "The part of an image that has no mass.")
    ] = "auto"
    volumes: Annotated[bool, _option("--volumes", "Read each stack as one 3-D sample.")] = False
    pad: Annotated[bool, _option("--pad", "Centre images of different sizes on the largest.")] = False

    def protect(self, outputs: Iterable[Path | None], other_inputs: Iterable[Path | None] = ()) -> None:
        """Refuse, before any work, outputs that cannot be written or would replace inputs or each other."""
        from barchan.io.collections.folders import find_files, refuse_among_samples

        files = [*find_files(self.inputs, self.labels).values(), *filter(None, [self.labels, *other_inputs])]
        taken = set()
        for output in filter(None, outputs):
            protect_inputs(output, files)
            check_writable(output)
            refuse_among_samples(output, self.inputs, self.labels)
            if output.resolve() in taken:
                raise InputError(f"Two results would go to {output}. Give each a path of its own.")
            taken.add(output.resolve())

    def read(self, at_least: int = 1) -> "Collection":
        from barchan.io.collections.reading import read_collection

        collection = read_collection(self.inputs, self.labels, **self._options())
        note(f"Read {collection}.")
        if len(collection) < at_least:
            raise InputError(f"This takes at least {at_least} samples. Give more files, a folder or a stack.")
        return collection

    def open(self) -> "Collection | PointStream":
        """As `read`, but a long Parquet table stays on disk."""
        from barchan.io.collections.streaming import open_collection

        collection = open_collection(self.inputs, self.labels, **self._options())
        note(f"Read {collection}.")
        return collection

    def reference(self, path: Path | None, like: "Collection | PointStream") -> "Measure | None":
        """The one sample in the file of `--reference`."""
        from barchan.io.collections.reading import read_collection
        from barchan.io.tables import find_column, read_table

        if path is None:
            return None
        coordinates = like.columns.coordinates if like.columns else None
        mass = find_column(read_table(path), self.mass) if self.mass else None
        found = read_collection(
            path, coordinates=coordinates, mass=mass, background=self.background, volumes=True
        )
        if len(found) != 1:
            raise InputError(f"A reference is one sample, but {path} holds {found}.")
        if found.grid and not (like.grid and like.grid.shape == found.grid.shape):
            raise InputError(f"{path} holds {found}, but the samples are {like}. Give a reference like them.")
        return found.measures[0]

    def save_with(self, model: Any, path: Path | None, like: "Collection | PointStream") -> None:
        """Save a model that remembers how its samples were read, so that new ones are read alike."""
        if path is None:
            return
        model.reading_ = {"background": self.background, "volumes": self.volumes, "pad": self.pad}
        if like.columns:
            model.reading_ = {"coordinates": ",".join(like.columns.coordinates), "mass": like.columns.mass}
        model.save(path)
        note(f"Saved {path}.")

    def load(self, path: Path, kind: type, jobs: int) -> tuple[Any, "Source"]:
        """A saved model, and this source reading as the model's did, unless an option says otherwise."""
        from barchan.storage import load

        model = load(path)
        if not isinstance(model, kind):
            raise InputError(f"{path} holds a {type(model).__name__}, but this takes a {kind.__name__}.")
        getattr(model, "embedding_", model).n_jobs = jobs  # type: ignore[attr-defined]
        saved = getattr(model, "reading_", {})
        unset = {name: value for name, value in saved.items() if getattr(self, name) == getattr(Source, name)}
        return model, replace(self, **unset)

    def _options(self) -> dict[str, Any]:
        names = ("id_column", "mass", "background", "volumes", "pad")
        lists = {name: comma_separated(getattr(self, name) or "") for name in ("select", "coordinates")}
        return {name: getattr(self, name) for name in names} | lists


def with_source_options(command: Callable[..., str]) -> Callable[..., None]:
    """Show Typer the fields of `Source` in place of a command's first parameter.

    The command returns the name of the solver that it ran, which is then reported.
    """
    shared = inspect.signature(Source).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**values: Any) -> None:
        solver = command(Source(**{name: values.pop(name) for name in shared}), **values)
        note(f"Solver: {solver}")

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
