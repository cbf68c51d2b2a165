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
from barchan.cli.periods import describe_periods, parse_periods
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from barchan.embedding.base import CollectionEstimator
    from barchan.geometry.alignment import Alignment
    from barchan.geometry.period import Period
    from barchan.geometry.signed import Sample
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
        typer.Argument(
            help="Files or folders: PNG, JPEG, TIFF or .npy images, or tables of points or signals."
        ),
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
    signals: Annotated[
        bool | None,
        _option(
            "--signals/--no-signals",
            "Whether each row of a table or 2-D array is a signal. [default: by its look]",
        ),
    ] = None
    period: Annotated[
        list[str] | None,
        _option(
            "--period",
            "An axis's period, or none; repeatable. [default: a turn for azimuths and longitudes]",
            "AXIS=LENGTH",
        ),
    ] = None
    align: Annotated[bool, _option("--align", "Centre each sample, and turn it onto its principal axes.")] = (
        False
    )
    center: Annotated[bool, _option("--center", "Centre each sample, but do not turn it.")] = False

    @property
    def alignment(self) -> "Alignment":
        return self.align or ("center" if self.center else False)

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

    def read(self, at_least: int = 1, like: "CollectionEstimator | None" = None) -> "Collection":
        """The samples, which must lie where those of the saved model `like` did."""
        from barchan.io.collections.reading import read_collection

        collection = read_collection(self.inputs, self.labels, **self._options())
        self._announce(collection, at_least, like)
        return collection

    def open(self, like: "CollectionEstimator | None" = None) -> "Collection | PointStream":
        """As `read`, but a long Parquet table stays on disk."""
        from barchan.io.collections.streaming import open_collection

        collection = open_collection(self.inputs, self.labels, **self._options())
        self._announce(collection, 1, like)
        return collection

    def period_of(self, collection: "Collection | PointStream") -> "Period":
        """The period of each axis, which the user is told."""
        axes = collection.axis_names
        period = parse_periods(self.period or (), axes, collection.period)
        if period:
            note(describe_periods(period, axes) + " --period none turns that off." * (not self.period))
        return period

    def estimator_options(self, collection: "Collection | PointStream") -> dict[str, Any]:
        """The parameters that every estimator takes from the samples and from these options."""
        return {"grid": collection.grid, "signed": collection.signed, "align": self.alignment}

    def reference(self, path: Path | None, like: "Collection | PointStream") -> "Sample | None":
        """The one sample in the file of `--reference`."""
        from barchan.io.collections.reading import read_collection
        from barchan.io.tables import find_column, read_table

        if path is None:
            return None
        coordinates = like.columns.coordinates if like.columns else None
        mass = find_column(read_table(path), self.mass) if self.mass else None
        found = read_collection(
            path,
            coordinates=coordinates,
            mass=mass,
            background=self.background,
            volumes=True,
            signals=_are_signals(like),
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

    def load(self, path: Path, kind: type, jobs: int, fixed: Iterable[object]) -> tuple[Any, "Source"]:
        """A saved model, and this source reading as the model's did, unless an option says otherwise.

        `fixed` are the values of the command's options that only training takes.
        """
        from barchan.storage import load

        if any([*fixed, self.period, self.alignment]):
            raise InputError(
                "--model treats samples as it was trained to. Leave out the options of training."
            )
        model = load(path)
        if not isinstance(model, kind):
            raise InputError(f"{path} holds a {type(model).__name__}, but this takes a {kind.__name__}.")
        getattr(model, "embedding_", model).n_jobs = jobs  # type: ignore[attr-defined]
        domain = getattr(model, "domain_", None)
        saved: dict[str, Any] = {"signals": bool(domain and domain.ndim == 1)} | getattr(
            model, "reading_", {}
        )
        unset = {name: value for name, value in saved.items() if getattr(self, name) == getattr(Source, name)}
        return model, replace(self, **unset)

    def _announce(
        self, collection: "Collection | PointStream", at_least: int, like: "CollectionEstimator | None"
    ) -> None:
        """Say what was read, and refuse it if it is too little or may have been misread."""
        import numpy as np

        from barchan.io.collections.signals import FEWEST_VALUES

        note(f"Read {collection}.")
        grid, is_array = collection.grid, self.inputs[0].suffix.lower() == ".npy"
        is_wide = is_array and grid.ndim == 2 if grid else len(collection.axis_names) >= FEWEST_VALUES
        if (
            len(collection) == 1
            and is_wide
            and self.signals is None
            and not (self.select or self.coordinates)
        ):
            raise InputError(
                "This could be one sample, or a signal in each row. Say which with --no-signals or --signals."
            )
        if len(collection) < at_least:
            raise InputError(f"This takes at least {at_least} samples. Give more files, a folder or a stack.")
        positions = getattr(collection, "positions", None)
        if (
            like
            and like.domain_
            and positions is not None
            and not np.array_equal(positions, like.domain_.points.ravel())
        ):
            raise InputError(
                "The header has other positions than the model's signals had. Resample to those."
            )

    def _options(self) -> dict[str, Any]:
        names = ("id_column", "mass", "background", "volumes", "pad", "signals")
        lists = {name: comma_separated(getattr(self, name) or "") for name in ("select", "coordinates")}
        return {name: getattr(self, name) for name in names} | lists


def _are_signals(collection: "Collection | PointStream") -> bool:
    return bool(collection.grid and collection.grid.ndim == 1)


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
