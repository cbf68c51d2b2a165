"""`barchan demo`."""

import timeit
import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import barchan as bc
from barchan.cli.options import Jobs, Seed, check_writable, output_option
from barchan.cli.surrogates.common import print_rows
from barchan.runtime.atomic import atomic_path, check_suffix
from barchan.runtime.display import percent
from barchan.runtime.errors import ExtrapolationWarning

if TYPE_CHECKING:
    from barchan.datasets import Problem
    from barchan.plot.comparison import Panel
    from barchan.surrogate.base import FieldModel

_TESTS = 32


def demo(
    output: Annotated[Path, output_option("The picture to write.")] = Path("barchan-demo.png"),
    runs: Annotated[int, typer.Option(min=4, max=1000, help="How many runs to train on.")] = 16,
    model_file: Annotated[
        Path | None, typer.Option("--save", dir_okay=False, help="Keep the model too, for `barchan serve`.")
    ] = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
) -> None:
    """Solve a small study, fit it, and draw barchan beside blobs and POD."""
    from barchan.plot.comparison import comparison

    check_suffix(output, (".png", ".jpg", ".pdf", ".svg"))
    for path in filter(None, (output, model_file)):
        check_writable(path)
    print(f"Turning a slotted disc: {runs} runs to train on, and {_TESTS} to test.", flush=True)
    study = bc.datasets.slotted_disc(runs, _TESTS, random_state=seed)
    print(f"Fitting over the parameters {', '.join(study.train_params)}.", flush=True)
    model, blobs = (
        bc.Surrogate(study.domain, method, n_jobs=jobs, random_state=seed).fit(
            study.train_params, {study.field: study.train_fields}
        )
        for method in ("auto", "joint")
    )
    with warnings.catch_warnings():
        # A few random runs do not reach the edges of the box, so a test may lie outside them.
        warnings.simplefilter("ignore", ExtrapolationWarning)
        panels = _panels(study, {"barchan": model, "Blobs alone": blobs, "POD": model.baseline()})
    caption = (
        f"A slotted disc that turns and swells. Of {_TESTS} unseen runs, this one is "
        "nearest to the mean errors (relative L2). The differences share a scale."
    )
    with atomic_path(output) as draft:
        comparison(study.domain, panels, study.train_fields, caption).savefig(draft)
    print_rows([(f"  {panel.heading}", panel.detail) for panel in panels])
    print(f"Wrote {output}.")
    if model_file:
        model.save(model_file)
        print(f"Wrote {model_file}. Explore it with: barchan serve {model_file}")


def _panels(study: "Problem", models: dict[str, "FieldModel"]) -> list["Panel"]:
    """The truth and each prediction, for the test run whose errors are nearest to the models' mean errors."""
    import numpy as np

    from barchan.plot.comparison import Panel

    errors = np.array(
        [each.errors(study.test_params, study.test_fields)[study.field] for each in models.values()]
    )
    typical = np.argmin(abs(np.log(errors / errors.mean(axis=1, keepdims=True))).sum(axis=0))
    query = study.test_params.to_numpy()[typical]
    headline = f"{len(study.train_fields)} runs to learn from"
    panels = [Panel(study.test_fields[typical], "Truth", headline, f"over {' and '.join(study.ranges)}")]
    for (name, model), own in zip(models.items(), errors, strict=True):
        seconds = min(timeit.repeat(partial(model.predict, query), number=10, repeat=20)) / 10
        took = f"{1e6 * seconds:.0f} µs" if seconds < 1e-3 else f"{1e3 * seconds:.1f} ms"
        detail = f"{took} a query, {percent(own.mean())} mean error"
        panels.append(
            Panel(model.predict(query)[study.field], name, f"{percent(own[typical])} error", detail)
        )
    return panels
