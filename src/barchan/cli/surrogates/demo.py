"""`barchan demo`."""

import timeit
import warnings
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import barchan as bc
from barchan.cli.options import Jobs, Seed, check_writable, output_option
from barchan.cli.surrogates.common import print_rows
from barchan.runtime.display import percent
from barchan.runtime.errors import ExtrapolationWarning, InputError

_TESTS = 32


def demo(
    output: Annotated[Path, output_option("The picture to write.")] = Path("barchan-demo.png"),
    runs: Annotated[int, typer.Option(min=4, max=1000, help="How many runs to train on.")] = 32,
    model_file: Annotated[
        Path | None, typer.Option("--save", dir_okay=False, help="Keep the model too, for `barchan serve`.")
    ] = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
) -> None:
    """Solve a small study, fit it, and draw barchan beside POD."""
    import numpy as np

    from barchan.plot.comparison import Panel, comparison
    from barchan.runtime.atomic import atomic_path

    if output.suffix.lower() not in (".png", ".jpg", ".pdf", ".svg"):
        raise InputError(f"Cannot write a picture to {output}. End its name in .png, .jpg, .pdf or .svg.")
    for path in filter(None, (output, model_file)):
        check_writable(path)
    print(f"Solving a puff in a shear flow: {runs} runs to train on, and {_TESTS} to test.", flush=True)
    study = bc.datasets.mass_transfer(runs, _TESTS, random_state=seed)
    print(f"Fitting over the parameters {', '.join(study.train_params)}.", flush=True)
    model = bc.Surrogate(study.domain, n_jobs=jobs, random_state=seed)
    model.fit(study.train_params, {study.field: study.train_fields})
    models = {"barchan": model, "POD": model.baseline()}
    with warnings.catch_warnings():
        # A few random runs do not reach the edges of the box, so a test may lie outside them.
        warnings.simplefilter("ignore", ExtrapolationWarning)
        errors = {
            name: each.errors(study.test_params, study.test_fields)[study.field]
            for name, each in models.items()
        }
        typical = np.argsort(errors["barchan"])[_TESTS // 2]
        query = study.test_params.to_numpy()[typical]
        panels = [Panel(study.test_fields[typical], "Simulation", "the truth", "finite elements")]
        rows = [("", "mean error", "one query")]
        for name, each in models.items():
            seconds = min(timeit.repeat(partial(each.predict, query), number=50, repeat=20)) / 50
            rows.append((name, percent(errors[name].mean()), f"{1e6 * seconds:.0f} µs"))
            detail = f"{rows[-1][1]} on average  ·  {rows[-1][2]} a query"
            panels.append(
                Panel(
                    each.predict(query)[study.field], name, f"{percent(errors[name][typical])} error", detail
                )
            )
    caption = (
        f"A puff in a shear flow, learnt from {runs} runs over {len(query)} parameters. Shown: the median of "
        f"{_TESTS} unseen runs. Errors are relative L2; blue is below zero."
    )
    with atomic_path(output) as draft:
        comparison(study.domain, panels, caption).savefig(draft)
    print_rows(rows)
    print(f"Wrote {output}.")
    if model_file:
        model.save(model_file)
        print(f"Wrote {model_file}. Explore it with: barchan serve {model_file}")
