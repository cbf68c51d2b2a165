"""`regress`: sweep kappa and three regressors, or predict new samples' targets with the winner."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from barchan.cli.collections import shared, sweep
from barchan.cli.collections.shared import Points, Reference, Save, UnitMass
from barchan.cli.collections.source import Source
from barchan.cli.collections.sweep import InOrder, Kappas, Methods, Mirror, Model, Output, TestFraction
from barchan.cli.options import Jobs, Json, Seed
from barchan.runtime.atomic import check_suffix
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from barchan.io.collections.collection import Collection
    from barchan.runtime.arrays import Floats


def regress(
    source: Source,
    output: Output = None,
    targets: Annotated[
        Path | None, typer.Option(help="A table of names and numbers. [default: the labels]")
    ] = None,
    kappa: Kappas = None,
    unit_mass: UnitMass = False,
    regressors: Methods = "ridge,neighbours,kernel",
    test_fraction: TestFraction = 0.25,
    in_order: InOrder = False,
    mirror: Mirror = False,
    reference: Reference = None,
    points: Points = None,
    save: Save = None,
    model: Model = None,
    as_json: Json = False,
    jobs: Jobs = -1,
    seed: Seed = 0,
) -> str:
    """Find the kappa and regressor that best predict a number, or predict new samples' with --model.

    Cross-validation within the training samples chooses all settings, and the winner. The held-out
    samples only give the figures.
    """
    import numpy as np

    from barchan.embedding.regressor import TransportRegressor, errors

    if targets and source.labels:
        raise InputError("--targets and --labels name the same table here. Give one of them.")
    source = replace(source, labels=targets or source.labels)
    check_suffix(output, shared.TABLES)
    source.protect([output, save], [reference, model])
    if model is not None:
        fixed = kappa, unit_mass, mirror, reference, points, save
        regressor, source = source.load(model, TransportRegressor, jobs, fixed)
        collection = source.read(like=regressor)
        predicted = regressor.predict(collection.samples)
        # Folders may be called anything, so labels are taken for the truth only if they are numbers.
        known = source.labels or np.isfinite(_as_numbers(collection)).all()
        figures = errors(_targets(collection), predicted) if known else {}
        sweep.report_predictions(collection, {"predicted": predicted}, figures, output, as_json)
        return shared.solver_of(regressor.embedding_, collection)
    collection = source.read()
    values = _targets(collection)
    options = sweep.options(source, collection, kappa, reference)
    regressor = TransportRegressor(
        regressors=sweep.names(regressors),
        mirror=mirror,
        n_points=points,
        unit_mass=unit_mass,
        n_jobs=jobs,
        random_state=seed,
        **options,
    )
    sizes = sweep.fit(regressor, collection, values, np.zeros(len(values)), test_fraction, in_order)
    source.save_with(regressor, save, collection)
    sweep.report(regressor, "regressor", sizes, output, as_json)
    return shared.solver_of(regressor.embedding_, collection)


def _as_numbers(collection: "Collection") -> "Floats":
    """The labels as floats, with NaN where there is no number."""
    import pandas as pd

    labels = pd.Series(collection.labels, range(len(collection)), dtype=object)
    return pd.to_numeric(labels, errors="coerce").to_numpy(float)


def _targets(collection: "Collection") -> "Floats":
    import numpy as np

    if collection.labels is None:
        raise InputError("The samples have no targets. Give a table of names and numbers with --targets.")
    values = _as_numbers(collection)
    for index in np.flatnonzero(~np.isfinite(values))[:1]:
        raise InputError(
            f"The target of sample {collection.names[index]} is '{collection.labels[index]}', not a finite "
            "number. Correct it, or for classes use barchan classify."
        )
    return values
