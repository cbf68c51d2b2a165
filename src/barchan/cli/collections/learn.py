"""`embed`, `modes` and `generate`: the samples as vectors in one tangent space."""

import math
from pathlib import Path
from typing import Annotated

import typer

from barchan.cli.collections import shared
from barchan.cli.collections.shared import Kappa, Points, Reference, Save, Scheduler, UnitMass
from barchan.cli.collections.source import Source, note
from barchan.cli.options import Jobs, Json, Seed, output_option, print_json
from barchan.runtime.atomic import check_suffix
from barchan.runtime.errors import InputError

_SHEET_COLUMNS, _LARGEST_SHEET = 8, 128


def embed(
    source: Source,
    output: Annotated[Path, output_option("The vectors: .parquet, .csv or .npy.")] = Path("vectors.parquet"),
    kappa: Kappa = math.inf,
    unit_mass: UnitMass = False,
    reference: Reference = None,
    points: Points = None,
    save: Save = None,
    model: Annotated[Path | None, typer.Option(help="Embed as this saved model does.")] = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    seed: Seed = 0,
) -> str:
    """Turn samples into vectors whose distances are linearised transport distances.

    Parquet streams in and out at constant memory. After an interruption, the same command resumes.
    """
    from barchan.embedding import LinearEmbedding
    from barchan.io.collections.vectors import VECTOR_SUFFIXES, embed_to_file
    from barchan.runtime.cluster import on_cluster

    check_suffix(output, VECTOR_SUFFIXES)
    source.protect([output, save], [reference, model])
    if model is not None:
        fixed = kappa != math.inf, unit_mass, reference, points
        embedding, source = source.load(model, LinearEmbedding, jobs, fixed)
        collection = source.open(like=embedding)
    else:
        collection = source.open()
        space = shared.space_of(kappa, source.period_of(collection))
        embedding = LinearEmbedding(space, source.reference(reference, collection), n_points=points)
        embedding.set_params(
            unit_mass=unit_mass, n_jobs=jobs, random_state=seed, **source.estimator_options(collection)
        )
    with on_cluster(scheduler):
        reused = embed_to_file(embedding, collection, output)
    resumed = f", {reused:,} of them from an interrupted run" if reused else ""
    width = len(embedding.get_feature_names_out())
    note(f"Wrote {output}: {len(collection):,} vectors of {width:,} numbers{resumed}.")
    source.save_with(embedding, save, collection)
    return shared.solver_of(embedding, collection)


def modes(
    source: Source,
    output: Annotated[Path, output_option("A figure of the modes: .png, .pdf or .svg.")] = Path("modes.png"),
    kappa: Kappa = math.inf,
    unit_mass: UnitMass = False,
    components: Annotated[int, typer.Option("-n", "--components", min=1, help="How many modes.")] = 2,
    scores: Annotated[
        list[Path] | None, typer.Option(help="Write the samples' scores as a table or a figure; repeatable.")
    ] = None,
    reference: Reference = None,
    points: Points = None,
    save: Save = None,
    as_json: Json = False,
    jobs: Jobs = -1,
    seed: Seed = 0,
) -> str:
    """Find and draw the main ways in which the samples vary. `barchan serve` explores a saved model."""
    import pandas as pd
    from matplotlib.figure import Figure

    from barchan import plot
    from barchan.embedding import TangentPCA
    from barchan.io.collections.vectors import key_columns

    scores = scores or []
    check_suffix(output, shared.FIGURES)
    for path in scores:
        check_suffix(path, (*shared.TABLES, *shared.FIGURES))
    source.protect([output, save, *scores], [reference])
    collection = source.read(at_least=2)
    space = shared.space_of(kappa, source.period_of(collection))
    pca = TangentPCA(space, components, reference=source.reference(reference, collection), n_points=points)
    pca.set_params(subpixel=True, unit_mass=unit_mass, n_jobs=jobs, random_state=seed)
    pca.set_params(**source.estimator_options(collection))
    found = pca.fit_transform(collection.samples)
    deviations, ratios = pca.explained_variance_**0.5, pca.explained_variance_ratio_
    if as_json:
        print_json({"explained_variance": pca.explained_variance_, "explained_variance_ratio": ratios})
    else:
        for number, (deviation, ratio) in enumerate(zip(deviations, ratios, strict=True), 1):
            print(f"Mode {number}: {ratio:6.1%} of the variance, standard deviation {deviation:.4g}")
    source.save_with(pca, save, collection)
    shared.write_figure(output, plot.modes(pca, names=collection.axis_names))
    table = key_columns(collection)
    table |= {f"mode {number}": column for number, column in enumerate(found.T, 1)}
    for path in scores:
        if path.suffix.lower() in shared.FIGURES:
            figure = Figure(layout="constrained")
            plot.scores(found, collection.labels, figure.subplots(), pca=pca)
            shared.write_figure(path, figure)
        else:
            shared.write_or_print(path, pd.DataFrame(table))
    return pca.solver_


def generate(
    source: Source,
    output: Annotated[
        Path,
        typer.Option("-o", "--output", help="A contact sheet (.png), a new folder, .npy, .tif or .csv."),
    ] = Path("generated.png"),
    kappa: Kappa = math.inf,
    unit_mass: UnitMass = False,
    count: Annotated[int, typer.Option("-n", "--count", min=1, help="How many samples to make.")] = 16,
    components: Annotated[
        int, typer.Option(min=1, help="How many clusters, or kinds of sample, there are.")
    ] = 1,
    points: Points = None,
    save: Save = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
) -> str:
    """Make new samples like the given ones, of which twenty can be enough."""
    from barchan.embedding import TangentMixture
    from barchan.geometry.collection import as_signed_or_not

    source.protect([output, save])
    collection = source.read(at_least=2)
    space = shared.space_of(kappa, source.period_of(collection))
    shared.check_sample_output(output, collection, count)
    if count > _LARGEST_SHEET and output.suffix.lower() in shared.FIGURES:
        raise InputError(
            f"A contact sheet holds {_LARGEST_SHEET} samples. Write more to a folder or a table."
        )
    mixture = TangentMixture(
        space, components, n_points=points, unit_mass=unit_mass, n_jobs=jobs, random_state=seed
    )
    mixture.set_params(**source.estimator_options(collection))
    measures = as_signed_or_not(mixture.fit(collection.samples).sample(count), collection.grid)
    source.save_with(mixture, save, collection)
    sheet = {row: measures[row : row + _SHEET_COLUMNS] for row in range(0, count, _SHEET_COLUMNS)}
    shared.write_samples_or_strip(output, measures, collection, sheet)
    return mixture.solver_
