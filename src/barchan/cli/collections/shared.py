"""The options that choose a geometry, and the writing of results."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from barchan.cli.collections.source import comma_separated, note
from barchan.runtime.atomic import atomic_path, check_suffix
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from barchan.embedding import LinearEmbedding
    from barchan.geometry.period import Period
    from barchan.geometry.signed import Sample
    from barchan.io.collections.collection import Collection
    from barchan.io.collections.streaming import PointStream
    from barchan.spaces import Space

FIGURES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
TABLES = (".csv", ".tsv", ".xlsx", ".parquet")

Kappa = Annotated[
    float,
    typer.Option(
        "--kappa",
        metavar="LENGTH",
        help="Use Hellinger-Kantorovich, in which mass moves up to kappa pi/2, in pixels or the table's "
        "units, and otherwise grows or fades. inf is Wasserstein.",
    ),
]
UnitMass = Annotated[
    bool, typer.Option("--unit-mass", help="Scale each sample to mass 1, as Wasserstein does.")
]
Points = Annotated[
    int | None, typer.Option("--points", min=1, help="The most points of a learned reference or barycentre.")
]
Reference = Annotated[
    Path | None, typer.Option("--reference", help="An image or table to linearise at. [default: learned]")
]
Save = Annotated[Path | None, typer.Option("--save", dir_okay=False, help="Save the model as this file.")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")
]


def space_of(kappa: float, period: "Period") -> "Space":
    from barchan.spaces import HellingerKantorovich, Wasserstein

    return Wasserstein(period=period) if kappa == math.inf else HellingerKantorovich(kappa, period=period)


def solver_of(embedding: "LinearEmbedding", collection: "Collection | PointStream") -> str:
    """The solver that embeds a collection. Only images can differ in it from the training samples."""
    if collection.grid is None or embedding.align:
        return embedding.solver_
    return embedding.solver_for(batch.measures[0] for batch in collection.batches(1))


def number_list(text: str, option: str) -> list[float]:
    try:
        return [float(part) for part in comma_separated(text)]
    except ValueError as error:
        raise InputError(f"{option} takes numbers with commas between, not {text!r}.") from error


def check_sample_output(path: Path, like: "Collection", count: int, also: Sequence[str] = ()) -> None:
    from barchan.io.collections.writing import sample_suffixes

    check_suffix(path, (*FIGURES, *also, *sample_suffixes(like, count)))


def write_samples_or_strip(
    path: Path, measures: Sequence["Sample"], like: "Collection", rows: Any, titles: Sequence[str] = ()
) -> None:
    """Write the measures as data, or if `path` names a figure that cannot be data, draw `rows`."""
    from barchan.io.collections.writing import sample_suffixes, write_samples
    from barchan.plot.strips import strip

    if path.suffix.lower() in sample_suffixes(like, len(measures)):
        write_samples(path, measures, like)
        note(f"Wrote {path}.")
    else:
        write_figure(path, strip(rows, titles, like.limits))


def write_figure(path: Path, figure: "Figure") -> None:
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=150)
    note(f"Wrote {path}.")


def write_or_print(path: Path | None, table: "pd.DataFrame") -> None:
    from barchan.io.tables import write_table

    if path is None:
        print(table.to_string(index=False))
    else:
        write_table(path, table)
        note(f"Wrote {path}.")
