"""`classify`: sweep kappa and three classifiers, or label new samples with the winner."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from barchan.cli.collections import shared
from barchan.cli.collections.shared import Points, Reference, Save, UnitMass
from barchan.cli.collections.source import Source, comma_separated, note
from barchan.cli.options import Jobs, Json, Seed, output_option, print_json
from barchan.runtime.atomic import check_suffix
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from barchan.embedding import TransportClassifier
    from barchan.io.collections.collection import Collection

_RATES = {"tpr": "TPR", "fpr": "FPR", "balanced_accuracy": "balanced accuracy", "roc_auc": "ROC AUC"}


def classify(
    source: Source,
    output: Annotated[Path | None, output_option("Write the table of results, or of new labels.")] = None,
    kappa: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LENGTH,...", help="Kappas to try; inf is Wasserstein. [default: six to suit the data]"
        ),
    ] = None,
    unit_mass: UnitMass = False,
    classifiers: Annotated[str, typer.Option(metavar="NAME,...", help="Which to try.")] = "lda,knn,svm",
    test_fraction: Annotated[float, typer.Option(min=0, max=1, help="The share that is held out.")] = 0.25,
    in_order: Annotated[
        bool, typer.Option("--in-order", help="Hold out the last samples, not a random share of each class.")
    ] = False,
    pos_label: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The class that TPR is about. [default: the last]")
    ] = None,
    mirror: Annotated[bool, typer.Option("--mirror", help="A mirror image has the same label.")] = False,
    reference: Reference = None,
    points: Points = None,
    save: Save = None,
    model: Annotated[Path | None, typer.Option(help="Label the samples with this saved model.")] = None,
    as_json: Json = False,
    jobs: Jobs = -1,
    seed: Seed = 0,
) -> str:
    """Find the kappa and classifier that tell labelled samples apart, or label new ones with --model.

    Cross-validation within the training samples chooses all settings, and the winner. The held-out
    samples only give the figures.
    """
    from barchan.embedding import TransportClassifier

    check_suffix(output, shared.TABLES)
    source.protect([output, save], [reference, model])
    if model is not None:
        if kappa or unit_mass or mirror or reference or points or save or pos_label:
            raise InputError(
                "--model labels samples as it was trained to. Leave out the options of training."
            )
        classifier, source = source.load(model, TransportClassifier, jobs)
        collection = source.read()
        _label(classifier, collection, output, as_json)
        return shared.solver_of(classifier.embedding_, collection)
    kappas = shared.number_list(",".join(kappa), "--kappa") if kappa else None
    collection = source.read()
    labels = collection.required_labels()
    train, test = _split(labels, test_fraction, in_order, seed)
    classifier = TransportClassifier(
        kappas,
        comma_separated(classifiers.lower()),
        mirror=mirror,
        pos_label={str(label): label for label in labels.tolist()}.get(str(pos_label), pos_label),
        reference=source.reference(reference, collection),
        n_points=points,
        unit_mass=unit_mass,
        n_jobs=jobs,
        random_state=seed,
    )
    held_out = collection.take(test).samples if len(test) else None
    classifier.fit(collection.take(train).samples, labels[train], X_test=held_out, y_test=labels[test])
    source.save_with(classifier, save, collection)
    _report(classifier, len(train), len(test), output, as_json)
    return shared.solver_of(classifier.embedding_, collection)


def _split(labels: "np.ndarray", fraction: float, in_order: bool, seed: int) -> tuple["np.ndarray", ...]:
    import numpy as np

    rng, held = np.random.default_rng(seed), np.zeros(len(labels), bool)
    if in_order:
        held[round((1 - fraction) * len(labels)) :] = True
    else:
        for members in (np.flatnonzero(labels == label) for label in np.unique(labels)):
            held[rng.permutation(members)[: math.ceil(fraction * len(members))]] = True
    if held.all():
        raise InputError("No samples are left to train on. Add some, or lower --test-fraction.")
    return np.flatnonzero(~held), np.flatnonzero(held)


def _report(
    classifier: "TransportClassifier", n_train: int, n_test: int, output: Path | None, as_json: bool
) -> None:
    import pandas as pd

    classes, results = classifier.classes_, classifier.results_
    table = pd.DataFrame(results)
    table["settings"] = [_in_words(settings) for settings in table.pop("settings")]
    best = results[classifier.best_index_]
    if as_json:
        print_json(
            {"classes": classes, "n_train": n_train, "n_test": n_test, "results": results, "best": best}
        )
    else:
        about = "means over the classes" if len(classes) > 2 else f"for class {classifier.positive_}"
        print(
            f"Trained on {n_train:,} samples. " + f"Figures on {n_test:,} held out, {about}." * (n_test > 0)
        )
        shown = table.rename(columns=_RATES).assign(kappa=table["kappa"].map("{:g}".format))
        print(shown.to_string(index=False, float_format="{:.3f}".format))
        print(
            f"Best by validation: {best['classifier']} at kappa {best['kappa']:g}. {_figures(best)}".strip()
        )
    if output is not None:
        shared.write_or_print(output, table)


def _in_words(settings: dict[str, Any]) -> str:
    return " ".join(name if value is True else f"{name}={value}" for name, value in settings.items() if value)


def _figures(rates: dict[str, Any]) -> str:
    return ", ".join(f"{name} {rates[key]:.3f}" for key, name in _RATES.items() if key in rates)


def _label(
    classifier: "TransportClassifier", collection: "Collection", output: Path | None, as_json: bool
) -> None:
    import pandas as pd

    from barchan.io.collections.vectors import key_columns

    margins, classes = classifier.margins(collection.samples), classifier.classes_
    table = pd.DataFrame(key_columns(collection))
    table = table.assign(predicted=classes[margins.argmax(1)], margin=margins.max(1))
    # Folders may be called anything, so only labels that the model knows are taken for the truth.
    known = {str(label): label for label in classes.tolist()}
    given = [] if collection.labels is None else list(map(str, collection.labels.tolist()))
    rates = {}
    if unknown := sorted(set(given) - set(known)):
        note(f"No figures, because the label {unknown[0]!r} is not one of the model's: {', '.join(known)}.")
    elif len(set(given)) > 1:
        rates = classifier.rates(margins, [known[label] for label in given])
    if as_json:
        print_json({"samples": table.to_dict("records")} | rates)
    if output or not as_json:
        shared.write_or_print(output, table)
    if rates and not as_json:
        note(_figures(rates))
