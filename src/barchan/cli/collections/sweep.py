"""What `classify` and `regress` share: their options, the held-out split, and the reports."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from barchan.cli.collections import shared
from barchan.cli.collections.source import Source, comma_separated, note
from barchan.cli.options import output_option, print_json
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from barchan.embedding import TransportClassifier, TransportRegressor
    from barchan.io.collections.collection import Collection

_FIGURES = {"tpr": "TPR", "fpr": "FPR", "balanced_accuracy": "balanced accuracy", "roc_auc": "ROC AUC"}
_FIGURES |= {"r2": "R2", "rmse": "RMSE", "mae": "MAE"}
# These are in the target's units, so they are shown to significant digits and not to decimal places.
_WITH_UNITS = ("rmse", "mae")

Output = Annotated[Path | None, output_option("Write the table of results, or of predictions.")]
Kappas = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LENGTH,...", help="Kappas to try; inf is Wasserstein. [default: six to suit the data]"
    ),
]
Methods = Annotated[str, typer.Option(metavar="NAME,...", help="Which to try.")]
TestFraction = Annotated[float, typer.Option(min=0, max=1, help="The share that is held out.")]
InOrder = Annotated[bool, typer.Option("--in-order", help="Hold out the last samples, not a random share.")]
Mirror = Annotated[bool, typer.Option("--mirror", help="A mirror image has the same label.")]
Model = Annotated[Path | None, typer.Option(help="Predict with this saved model.")]


def names(methods: str) -> list[str]:
    return comma_separated(methods.lower())


def options(
    source: Source, collection: "Collection", kappa: list[str] | None, reference: Path | None
) -> dict[str, Any]:
    """The estimator's parameters that must be parsed or read."""
    return source.estimator_options(collection) | {
        "kappas": shared.number_list(",".join(kappa), "--kappa") if kappa else None,
        "period": source.period_of(collection),
        "reference": source.reference(reference, collection),
    }


def fit(
    model: "TransportClassifier | TransportRegressor",
    collection: "Collection",
    targets: "np.ndarray",
    strata: "np.ndarray",
    fraction: float,
    in_order: bool,
) -> tuple[int, int]:
    """Hold out a fraction of each stratum, and fit to the rest. Returns the sizes of the two sets."""
    import numpy as np

    rng, held = np.random.default_rng(model.random_state), np.zeros(len(strata), bool)
    if in_order:
        held[round((1 - fraction) * len(strata)) :] = True
    else:
        for members in (np.flatnonzero(strata == stratum) for stratum in np.unique(strata)):
            held[rng.permutation(members)[: math.ceil(fraction * len(members))]] = True
    if held.all():
        raise InputError("No samples are left to train on. Add some, or lower --test-fraction.")
    train, test = np.flatnonzero(~held), np.flatnonzero(held)
    held_out = collection.take(test).samples if len(test) else None
    model.fit(collection.take(train).samples, targets[train], X_test=held_out, y_test=targets[test])
    return len(train), len(test)


def report(
    model: "TransportClassifier | TransportRegressor",
    key: str,
    sizes: tuple[int, int],
    output: Path | None,
    as_json: bool,
    about: str = "",
    **facts: object,
) -> None:
    """Show the sweep, whose results name their method under `key`. `facts` are added to the JSON."""
    import pandas as pd

    (n_train, n_test), results = sizes, model.results_
    table, best = pd.DataFrame(results), results[model.best_index_]
    table["settings"] = [_in_words(settings) for settings in table.pop("settings")]
    if as_json:
        print_json(facts | {"n_train": n_train, "n_test": n_test, "results": results, "best": best})
    else:
        print(f"Trained on {n_train:,} samples. " + f"Figures on {n_test:,} held out{about}." * (n_test > 0))
        shown = table.assign(kappa=table["kappa"].map("{:g}".format))
        for name in table.columns.intersection(["validation", *_FIGURES]):
            shown[name] = [_number(name, value) for value in table[name]]
        print(shown.rename(columns=_FIGURES).to_string(index=False))
        print(f"Best by validation: {best[key]} at kappa {best['kappa']:g}. {_figures(best)}".strip())
    if output is not None:
        shared.write_or_print(output, table)


def report_predictions(
    collection: "Collection",
    columns: dict[str, "np.ndarray"],
    figures: dict[str, float],
    output: Path | None,
    as_json: bool,
) -> None:
    """Show a saved model's predictions, and its figures if the samples' true values are known."""
    import pandas as pd

    from barchan.io.collections.vectors import key_columns

    table = pd.DataFrame(key_columns(collection) | columns)
    if as_json:
        print_json({"samples": table.to_dict("records")} | figures)
    if output or not as_json:
        shared.write_or_print(output, table)
    if figures and not as_json:
        note(_figures(figures))


def _in_words(settings: dict[str, Any]) -> str:
    return " ".join(name if value is True else f"{name}={value}" for name, value in settings.items() if value)


def _figures(figures: dict[str, Any]) -> str:
    return ", ".join(
        f"{name} {_number(key, figures[key])}" for key, name in _FIGURES.items() if key in figures
    )


def _number(key: str, value: float) -> str:
    return f"{value:.4g}" if key in _WITH_UNITS else f"{value:.3f}"
