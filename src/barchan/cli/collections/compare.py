"""`distance`, `interpolate` and `barycenter`: transport between the samples themselves."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from barchan.cli.collections import shared
from barchan.cli.collections.shared import Kappa, Points, Scheduler, UnitMass
from barchan.cli.collections.source import Source, note
from barchan.cli.options import Jobs, Json, Seed, output_option, print_json
from barchan.runtime.atomic import atomic_path, check_suffix
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from barchan.geometry import Measure
    from barchan.geometry.period import Period
    from barchan.geometry.signed import AnySample, Sample
    from barchan.io.collections.collection import Collection
    from barchan.runtime.arrays import Floats
    from barchan.spaces import Space

# A larger matrix takes hours and gigabytes, and fits no spreadsheet.
_MOST_PAIRWISE = 16_000


def distance(
    source: Source,
    output: Annotated[Path | None, output_option("Write the matrix: .csv, .parquet, .xlsx or .npy.")] = None,
    kappa: Kappa = math.inf,
    unit_mass: UnitMass = False,
    p: Annotated[
        float | None, typer.Option("-p", "--p", min=1, help="Wasserstein's exponent. [default: 2]")
    ] = None,
    emd: Annotated[
        float | None,
        typer.Option("--emd", metavar="RADIUS", help="Use the energy mover's distance, with this R."),
    ] = None,
    blur: Annotated[float | None, typer.Option(help="Smooth the plan by entropy over this length.")] = None,
    solver: Annotated[
        Literal["auto", "exact", "grid"],
        typer.Option(help="For Wasserstein. auto takes grid for large images, and exact for all else."),
    ] = "auto",
    as_json: Json = False,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> str:
    """The transport distance between two samples, or between all pairs of more."""
    from barchan.geometry.collection import as_measures
    from barchan.runtime.cluster import on_cluster
    from barchan.spaces.signed import distances

    check_suffix(output, (*shared.TABLES, ".npy"))
    source.protect([output])
    collection = source.read(at_least=2)
    if len(collection) > _MOST_PAIRWISE:
        raise InputError(
            f"All pairs of more than {_MOST_PAIRWISE:,} samples are too many. Use barchan embed."
        )
    samples, period = _aligned(source, collection)
    (space, name), measures = _chosen_space(kappa, p, emd, period, blur, solver), _scaled(samples, unit_mass)
    is_pair = len(measures) == 2 and output is None
    if is_pair and not collection.signed:
        result = space.transport(*as_measures(measures))
        _print_distance(
            name, as_json, distance=result.distance, cost=result.cost, solver=result.solver, gap=result.gap
        )
        return result.solver
    with on_cluster(scheduler):
        matrix, used = distances(space, measures, None, jobs)
    if is_pair:
        _print_distance(name, as_json, distance=matrix[0, 1], solver=used)
        return used
    if as_json:
        print_json({"names": collection.names, "distances": matrix, "solver": used})
    else:
        note(f"{name} distances.")
    if output or not as_json:
        _write_matrix(output, matrix, collection)
    return used


def _chosen_space(
    kappa: float, p: float | None, radius: float | None, period: "Period", blur: float | None, solver: str
) -> tuple["Space", str]:
    """The space that the options of `distance` choose, and its name."""
    from barchan.spaces import EnergyMover, HellingerKantorovich, Wasserstein

    if (kappa != math.inf) + (p is not None) + (radius is not None) > 1:
        raise InputError("--kappa, -p and --emd each choose a distance. Give one of them.")
    if kappa == math.inf and radius is None:
        p = p or 2.0
        return Wasserstein(blur, solver, p=p, period=period), "Wasserstein" + f" (p = {p:g})" * (p != 2)
    if solver == "grid":
        raise InputError("The grid solver is for Wasserstein only. Leave out --solver.")
    if radius is None:
        return HellingerKantorovich(kappa, blur, period), f"Hellinger-Kantorovich (kappa {kappa:g})"
    if blur is not None:
        raise InputError("The energy mover's distance takes no blur. Leave out --blur.")
    return EnergyMover(radius, period), f"Energy mover's (R {radius:g})"


def _print_distance(name: str, as_json: bool, **facts: Any) -> None:
    if as_json:
        print_json(facts)
        return
    print(f"{name} distance: {facts['distance']:.{10 if facts['solver'] == 'exact' else 4}g}")
    if "gap" in facts:
        print(f"Relative duality gap: {facts['gap']:.1e}")


def _write_matrix(output: Path | None, matrix: "Floats", collection: "Collection") -> None:
    import numpy as np
    import pandas as pd

    if output and output.suffix.lower() == ".npy":
        with atomic_path(output) as draft, draft.open("wb") as file:
            np.save(file, matrix)
        return
    table = pd.DataFrame(matrix, columns=collection.names.astype(str))
    table.insert(0, "name", collection.names, allow_duplicates=True)
    shared.write_or_print(output, table)


def interpolate(
    source: Source,
    output: Annotated[
        Path,
        typer.Option(
            "-o", "--output", help="A strip (.png, .pdf), a .gif, or the frames (folder, .npy, .tif, .csv)."
        ),
    ] = Path("interpolation.png"),
    kappa: Kappa = math.inf,
    unit_mass: UnitMass = False,
    steps: Annotated[
        int | None, typer.Option(min=2, max=100, help="Frames, with both ends. [default: 7; 25 in a GIF]")
    ] = None,
    blend: Annotated[bool, typer.Option("--blend", help="Draw the linear blend beside it.")] = False,
) -> str:
    """Move one sample into another, along the geodesic."""
    import numpy as np

    from barchan.geometry.collection import linear_mean
    from barchan.geometry.signed import from_parts
    from barchan.plot.strips import save_animation
    from barchan.spaces.transport import solver_name

    source.protect([output])
    collection = source.read()
    samples, period = _aligned(source, collection)
    space = shared.space_of(kappa, period)
    if len(collection) != 2:
        raise InputError("Interpolating takes two samples. Give two files, or choose two with --select A,B.")
    is_animation = output.suffix.lower() == ".gif"
    steps = steps or (25 if is_animation else 7)
    shared.check_sample_output(output, collection, steps, also=[".gif"])
    if blend:
        check_suffix(output, (*shared.FIGURES, ".gif"))
    first, last = samples
    times = [step / (steps - 1) for step in range(steps)]
    paths = [_geodesic(space, ends, times) for ends in _by_sign(_scaled(samples, unit_mass))]
    frames = [from_parts(parts[step] for parts, _ in paths) for step in range(steps)]
    if unit_mass:  # Give the frames their brightness back.
        totals = np.linspace(first.total, last.total, steps)
        frames = [_times(frame, total) for frame, total in zip(frames, totals, strict=True)]
    rows = {"transport" if blend else "": frames}
    if blend:
        rows["linear blend"] = [
            from_parts(linear_mean(ends, np.array([1 - t, t])) for ends in _by_sign(samples)) for t in times
        ]
    if is_animation:
        save_animation(output, rows, collection.limits)
        note(f"Wrote {output}.")
    else:
        shared.write_samples_or_strip(output, frames, collection, rows, [f"t = {t:.2g}" for t in times])
    return solver_name(solver for _, solver in paths)


def _geodesic(space: "Space", ends: list["Measure"], times: list[float]) -> tuple[list["Measure"], str]:
    """The frames and the solver. Where mass can only move, the total changes evenly between the ends'."""
    first, last = ends
    if not (first.total or last.total):
        return [first] * len(times), "exact"
    if not space.balanced:
        path = space.geodesic(first, last)
        return list(map(path, times)), path.transport.solver
    # A sign that one end lacks fades where it is.
    path = space.geodesic(first if first.total else last, last if last.total else first)
    return [_times(path(t), (1 - t) * first.total + t * last.total) for t in times], path.transport.solver


def barycenter(
    source: Source,
    output: Annotated[
        Path, typer.Option("-o", "--output", help="A picture, a .npy or .tif array, or a .csv of points.")
    ] = Path("barycenter.png"),
    kappa: Kappa = math.inf,
    unit_mass: UnitMass = False,
    weights: Annotated[str | None, typer.Option(metavar="W,...", help="One for each sample.")] = None,
    by_label: Annotated[bool, typer.Option("--by-label", help="Find one for each label.")] = False,
    points: Points = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
) -> str:
    """The transport average of the samples, which stays as sharp as they are."""
    import numpy as np

    from barchan.geometry.signed import from_parts
    from barchan.spaces.checks import checked_weights
    from barchan.spaces.transport import solver_name

    source.protect([output])
    collection = source.read()
    samples, period = _aligned(source, collection)
    space = shared.space_of(kappa, period)
    labels = collection.required_labels() if by_label else np.full(len(collection), "")
    groups = np.unique(labels)
    shared.check_sample_output(output, collection, len(groups))
    shares = np.array(shared.number_list(weights, "--weights")) if weights else np.ones(len(collection))
    if len(shares) != len(collection):
        raise InputError(f"--weights has {len(shares)} numbers for {len(collection)} samples. Give one each.")
    centres, solvers = [], []
    for members in (np.flatnonzero(labels == group) for group in groups):
        chosen = [samples[index] for index in members]
        own = checked_weights(shares[members], len(members))
        found = [
            _centre(space, measures, own, n_points=points, n_jobs=jobs, random_state=seed)
            for measures in _by_sign(_scaled(chosen, unit_mass))
        ]
        centre = from_parts(part for part, _ in found)
        mass = float(own @ [each.total for each in chosen])
        centres.append(_times(centre, mass) if unit_mass else centre)
        solvers += [solver for _, solver in found]
    if by_label:
        note(f"In order: {', '.join(map(str, groups))}.")
    shared.write_samples_or_strip(output, centres, collection, centres, list(map(str, groups)))
    return solver_name(solvers)


def _centre(
    space: "Space", measures: list["Measure"], shares: "Floats", **options: Any
) -> tuple["Measure", str]:
    """The barycentre and the solver. Where mass can only move, the total is the mean of the measures'."""
    mass = float(shares @ [measure.total for measure in measures])
    if not mass:
        return _times(measures[0], 0), "exact"
    kept = [index for index, measure in enumerate(measures) if measure.total or not space.balanced]
    centre = space.barycenter([measures[index] for index in kept], shares[kept], **options)
    return _times(centre, mass) if space.balanced else centre, str(centre.solver)


def _aligned(source: Source, collection: "Collection") -> tuple[list["Sample"], "Period"]:
    """The samples, aligned if the options say so, and the period that they then have."""
    from barchan.geometry.alignment import align, period_after

    samples, period = collection.measures, source.period_of(collection)
    samples = align(samples, source.align, period=period) if source.alignment else samples
    return samples, period_after(source.alignment, period)


def _by_sign(samples: list["Sample"]) -> list[list["Measure"]]:
    """The samples' positive parts and their negative parts; or Measures alone, as one list."""
    from barchan.geometry.signed import parts_of

    return list(map(list, zip(*map(parts_of, samples), strict=True)))


def _times(sample: "AnySample", factor: float) -> "AnySample":
    """The sample with its masses multiplied by `factor`."""
    from barchan.geometry.signed import with_total

    return with_total(sample, factor * sample.total) if sample.total else sample


def _scaled(samples: list["AnySample"], unit_mass: bool) -> list["AnySample"]:
    from barchan.geometry.signed import with_total

    return [with_total(sample, 1) for sample in samples] if unit_mass else samples
