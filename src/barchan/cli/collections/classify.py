"""`classify`: sweep kappa and three classifiers, or label new samples with the winner."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from barchan.cli.collections import shared, sweep
from barchan.cli.collections.shared import Points, Reference, Save, UnitMass
from barchan.cli.collections.source import Source, note
from barchan.cli.collections.sweep import InOrder, Kappas, Methods, Mirror, Model, Output, TestFraction
from barchan.cli.options import Jobs, Json, Seed
from barchan.runtime.atomic import check_suffix

if TYPE_CHECKING:
    from barchan.embedding import TransportClassifier
    from barchan.io.collections.collection import Collection


def classify(
    source: Source,
    output: Output = None,
    kappa: Kappas = None,
    unit_mass: UnitMass = False,
    classifiers: Methods = "lda,knn,svm",
    test_fraction: TestFraction = 0.25,
    in_order: InOrder = False,
    pos_label: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The class that TPR is about. [default: the last]")
    ] = None,
    mirror: Mirror = False,
    reference: Reference = None,
    points: Points = None,
    save: Save = None,
    model: Model = None,
    as_json: Json = False,
    jobs: Jobs = -1,
    seed: Seed = 0,
) -> str:
    """Find the kappa and classifier that tell labelled samples apart, or label new ones with --model.

    Cross-validation within the training samples chooses all settings, and the winner. The held-out
    samples only give the figures.
    """
    from barchan.embedding.classifier import TransportClassifier, refuse_continuous

    check_suffix(output, shared.TABLES)
    source.protect([output, save], [reference, model])
    if model is not None:
        fixed = kappa, unit_mass, mirror, reference, points, save, pos_label
        classifier, source = source.load(model, TransportClassifier, jobs, fixed)
        collection = source.read(like=classifier)
        _label(classifier, collection, output, as_json)
        return shared.solver_of(classifier.embedding_, collection)
    collection = source.read()
    labels = collection.required_labels()
    refuse_continuous(labels.tolist())
    classifier = TransportClassifier(
        classifiers=sweep.names(classifiers),
        mirror=mirror,
        pos_label={str(label): label for label in labels.tolist()}.get(str(pos_label), pos_label),
        n_points=points,
        unit_mass=unit_mass,
        n_jobs=jobs,
        random_state=seed,
        **sweep.options(source, collection, kappa, reference),
    )
    sizes = sweep.fit(classifier, collection, labels, labels, test_fraction, in_order)
    source.save_with(classifier, save, collection)
    classes = classifier.classes_
    about = ", means over the classes" if len(classes) > 2 else f", for class {classifier.positive_}"
    sweep.report(classifier, "classifier", sizes, output, as_json, about, classes=classes)
    return shared.solver_of(classifier.embedding_, collection)


def _label(
    classifier: "TransportClassifier", collection: "Collection", output: Path | None, as_json: bool
) -> None:
    margins, classes = classifier.margins(collection.samples), classifier.classes_
    # Folders may be called anything, so only labels that the model knows are taken for the truth.
    known = {str(label): label for label in classes.tolist()}
    given = [] if collection.labels is None else list(map(str, collection.labels.tolist()))
    rates = {}
    if unknown := sorted(set(given) - set(known)):
        note(f"No figures, because the label {unknown[0]!r} is not one of the model's: {', '.join(known)}.")
    elif len(set(given)) > 1:
        rates = classifier.rates(margins, [known[label] for label in given])
    columns = {"predicted": classes[margins.argmax(1)], "margin": margins.max(1)}
    sweep.report_predictions(collection, columns, rates, output, as_json)
