"""`barchan optimize`, `barchan sensitivity` and `barchan propagate`."""

import math
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import barchan as bc
from barchan.cli.options import Jobs, Json, Seed, check_writable, output_option, print_json, protect_inputs
from barchan.cli.surrogates.common import (
    Model,
    load_surrogate,
    parse_numbers,
    parse_settings,
    print_rows,
    print_table,
)
from barchan.runtime.display import percent
from barchan.runtime.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from barchan.surrogate import FieldModel, Optimum, Propagation, Sensitivity

Distributions = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[NAME=DISTRIBUTION]...",
        help="A value, LOW:HIGH, normal(MEAN,STD), lognormal(MEAN,STD), loguniform(LOW,HIGH) or "
        "triangular(LOW,MODE,HIGH).",
    ),
]
Asked = Annotated[
    list[str] | None,
    typer.Option("--quantity", help='Such as "max(T)"; may be repeated.  [default: each result]'),
]
Plot = Annotated[Path | None, typer.Option(dir_okay=False, help="Draw a picture, as .png, .svg or .pdf.")]


def optimize(
    model_file: Model,
    settings: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=VALUE | NAME=LOW:HIGH]...", help="Fix a parameter, or narrow its range."
        ),
    ] = None,
    minimize: Annotated[
        str | None, typer.Option(help='The quantity to make least, such as "max(T)".')
    ] = None,
    maximize: Annotated[str | None, typer.Option(help="The quantity to make greatest.")] = None,
    subject_to: Annotated[
        list[str] | None, typer.Option(help='A condition, such as "mean(p) < 2"; may be repeated.')
    ] = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the best parameters, within the range that the runs support.

    It gives the optimum with its error bar, and the row to add to the study to confirm it.

    Example: barchan optimize puff.barchan time=0.02 --minimize "max(T)" --subject-to "integral(T) > 9e-5"
    """
    model = load_surrogate(model_file).set_params(n_jobs=jobs)
    bounds: dict[str, Any] = {
        name: parse_numbers(name, text, (1, 2), "VALUE, or LOW:HIGH")
        for name, text in parse_settings(settings or [], model.parameter_names_).items()
    }
    best = model.optimize(
        minimize, maximize=maximize, subject_to=subject_to or (), bounds=bounds, random_state=seed
    )
    row: dict[str, Any] = best.params | dict.fromkeys(model.result_names_)
    if model.fields_:
        row["file"] = f"runs/{len(model.training_params_) + 1:03d}{bc.io.default_suffix(model.domain)}"
    if as_json:
        print_json(_plain(best) | {"conditions": [each._asdict() for each in best.conditions], "row": row})
    else:
        _print_optimum(best, row, "least" if maximize is None else "greatest")


def _print_optimum(best: "Optimum", row: dict[str, Any], word: str) -> None:
    from pandas import DataFrame

    print(f"The {word} {best.quantity} is {_with_error(best.value, best.std)}, at")
    edge = "at the end of its range"
    print_rows(
        [(f"  {name}", f"{value:.6g}", edge * (name in best.at_edge)) for name, value in best.params.items()]
    )
    for text, value, std, chance in best.conditions:
        odds = "" if math.isnan(chance) else f", which a run meets with a chance of {chance:.0%}"
        print(f"{text}: {_with_error(value, std)}{odds}.")
    print("To confirm it, run this row and add it to the study:")
    print_table(DataFrame([row]), as_json=False)


def sensitivity(
    model_file: Model,
    settings: Distributions = None,
    quantity: Asked = None,
    field: Annotated[
        str | None, typer.Option(help="Give this field's indices at every node instead.")
    ] = None,
    output: Annotated[Path | None, output_option("The table, or with --field the fields, to write.")] = None,
    plot: Plot = None,
    samples: Annotated[
        int | None, typer.Option("-n", "--samples", help="Base samples.  [default: 4096; 512 for a field]")
    ] = None,
    jobs: Jobs = -1,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Say which parameters a quantity or a field depends on, by Sobol indices.

    The first-order index is the share of the variance that a parameter causes alone; the total index adds
    its interactions. A parameter that you leave out is uniform over its training range.

    \b
    Examples:
      barchan sensitivity puff.barchan time=0.02 --quantity "max(T)" --plot indices.png
      barchan sensitivity puff.barchan time=0.02 --field T -o indices.vtu
    """  # noqa: D301
    model, given = _prepared(model_file, settings, jobs, output, plot)
    if field and (quantity or not (output or plot)):
        raise InputError("--field gives an index at every node. Use it with -o or --plot, and no --quantity.")
    names = [field] if field else _asked(model, quantity)
    found = [model.sensitivity(name, given, n=samples, random_state=seed) for name in names]
    if any(bool(field) == isinstance(each.std, float) for each in found):
        raise InputError('Give a field\'s name to --field, and a number such as "max(T)" to --quantity.')
    if plot:
        _save(bc.plot.sensitivity(found, model.domain), plot)
    if field:
        if output:
            bc.io.write_field(output, model.domain, _index_fields(found[0]))
    else:
        _report_indices(found, output, as_json)
    written = [str(path) for path in (output, plot) if path]
    if field and as_json:
        print_json({"outputs": written})
    elif written and not as_json:
        print(f"Wrote {' and '.join(written)}.")


def _index_fields(found: "Sensitivity") -> dict[str, Any]:
    kinds = {"first_order": found.first_order, "total": found.total}
    named = {f"{kind}_{name}": values for kind, indices in kinds.items() for name, values in indices.items()}
    return named | {f"{found.quantity}_spread": found.std}


def _report_indices(found: list["Sensitivity"], output: Path | None, as_json: bool) -> None:
    from pandas import DataFrame

    if output:
        rows = [
            (each.quantity, name, each.first_order[name], each.total[name])
            for each in found
            for name in each.total
        ]
        bc.io.write_table(output, DataFrame(rows, columns=["quantity", "parameter", "first_order", "total"]))
    if as_json:
        print_json({each.quantity: _plain(each) for each in found})
        return
    for each in found:
        print(f"{each.quantity} has a standard deviation of {each.std:.4g}. Shares of its variance:")
        names = sorted(each.total, key=lambda name: -each.total[name])
        shares = [(f"  {name}", f"{each.first_order[name]:.3f}", f"{each.total[name]:.3f}") for name in names]
        print_rows([("", "first order", "total"), *shares])


def propagate(
    model_file: Model,
    settings: Distributions = None,
    quantity: Asked = None,
    limit: Annotated[float | None, typer.Option(help="Give the chance of exceeding this value.")] = None,
    output: Annotated[Path | None, output_option("A table of all the samples to write.")] = None,
    plot: Plot = None,
    samples: Annotated[int, typer.Option("-n", "--samples", help="How many samples to draw.")] = 10_000,
    jobs: Jobs = -1,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Give a quantity's mean, spread and quantiles when the parameters are uncertain.

    Every parameter needs a value or a distribution. They are taken as independent.

    \b
    Example:
      barchan propagate wedge.barchan "Mach=normal(3.5,0.1)" angle=13:15 --quantity "force(p, wall).x"
    """  # noqa: D301
    from pandas import DataFrame

    model, given = _prepared(model_file, settings, jobs, output, plot)
    found = [
        model.propagate(text, given, limit=limit, n=samples, random_state=seed)
        for text in _asked(model, quantity)
    ]
    if output:
        table = DataFrame(found[0].params, columns=model.parameter_names_)
        bc.io.write_table(output, table.assign(**{each.quantity: each.values for each in found}))
    if plot:
        _save(bc.plot.propagation(found), plot)
    if as_json:
        print_json({each.quantity: _plain(each) for each in found})
        return
    for each in found:
        _print_propagation(each)
    if written := [str(path) for path in (output, plot) if path]:
        print(f"Wrote {' and '.join(written)}.")


def _print_propagation(found: "Propagation") -> None:
    print(f"{found.quantity} has a mean of {found.mean:.6g} and a standard deviation of {found.std:.4g}.")
    quantiles = [(percent(level), f"{value:.6g}") for level, value in found.quantiles.items()]
    print_rows(list(zip(("  below", "  value"), *quantiles, strict=True)))
    if found.exceedance is not None:
        ends = " to ".join(map(percent, found.exceedance_range or ()))
        doubt = f", or {ends} allowing for the model's error" if ends else ""
        print(f"  It exceeds {found.limit:g} with a chance of {percent(found.exceedance)}{doubt}.")
    if not math.isnan(found.model_std):
        print(f"  The model's own error bar, which the spread leaves out, is {found.model_std:.2g}.")


def _prepared(
    model_file: Path, settings: list[str] | None, jobs: int, output: Path | None, plot: Path | None
) -> tuple["FieldModel", dict[str, str]]:
    """The model, and the text of each distribution. The outputs are checked before the long work."""
    for path in filter(None, (output, plot)):
        protect_inputs(path, [model_file])
        check_writable(path)
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw {plot}. End its name in .png, .svg or .pdf.")
    model = load_surrogate(model_file).set_params(n_jobs=jobs)
    return model, parse_settings(settings or [], model.parameter_names_)


def _asked(model: "FieldModel", quantities: list[str] | None) -> list[str]:
    if not quantities and not model.result_names_:
        name = model.summaries_[0].name or "field"
        raise InputError(f'Name a quantity, such as --quantity "max({name})".')
    return quantities or model.result_names_


def _save(figure: "Figure", path: Path) -> None:
    from barchan.runtime.atomic import atomic_path

    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=150)


def _plain(result: Any) -> dict[str, Any]:
    """A result's attributes, without its long arrays of samples."""
    return {each.name: getattr(result, each.name) for each in fields(result) if each.repr}


def _with_error(value: float, std: float) -> str:
    return f"{value:.6g}" + (f" +- {std:.2g}" if std > 0 else "")
