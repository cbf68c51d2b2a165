"""Pictures of Sobol indices, and of a quantity's distribution."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from barchan.geometry import Domain
from barchan.plot.fields import field
from barchan.runtime.display import percent
from barchan.runtime.errors import InputError
from barchan.surrogate import Propagation, Sensitivity

_WIDTH = 7
_STRONG, _FAINT, _INK = "#c9533f", "#ddd4c6", "#26212b"
# Where a field's spread is below this share of its largest, its indices are left blank.
_SHOWN_SPREAD = 0.01


def sensitivity(found: Sensitivity | Sequence[Sensitivity], domain: Domain | None = None) -> Figure:
    """Bars of the first-order and total indices, or for a field on `domain`, maps of its total indices.

    Examples
    --------
    >>> bc.plot.sensitivity(model.sensitivity("max(T)")).savefig("indices.png")  # doctest: +SKIP
    """
    results = [found] if isinstance(found, Sensitivity) else found
    if np.ndim(results[0].std):
        return _maps(results[0], domain)
    figure, axes = _panels(len(results), 1.2 + 0.36 * len(results[0].total))
    for ax, each in zip(axes, results, strict=True):
        names = sorted(each.total, key=lambda name: float(each.total[name]))
        places = range(len(names))
        ax.barh(places, [each.total[name] for name in names], 0.7, color=_FAINT, label="total")
        ax.barh(places, [each.first_order[name] for name in names], 0.4, color=_STRONG, label="first order")
        ax.set_yticks(places, names, parse_math=False)
        ax.set_xlabel(f"Share of the variance of {each.quantity}", parse_math=False)
        ax.set_xlim(0, 1)
    axes[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    return figure


def _maps(found: Sensitivity, domain: Domain | None) -> Figure:
    if domain is None:
        raise InputError("A field's indices are drawn on its domain. Give model.domain too.")
    axes = (figure := _figure(1 + len(found.total), 2.2)).subplots(1 + len(found.total))
    field(domain, found.std, ax=axes[0])
    axes[0].set_title(f"Standard deviation of {found.quantity}", parse_math=False)
    shown = found.std > _SHOWN_SPREAD * np.nanmax(found.std)
    for ax, (name, total) in zip(axes[1:], found.total.items(), strict=True):
        field(domain, np.where(shown, total, np.nan), ax=ax, limits=(0, 1))
        ax.set_title(f"Total index of {name}", parse_math=False)
    return figure


def propagation(found: Propagation | Sequence[Propagation]) -> Figure:
    """A histogram of each quantity, with its limit and the chance of exceeding it.

    Examples
    --------
    >>> bc.plot.propagation(model.propagate("max(T)", {"x0": "normal(0.03, 0.002)"}))  # doctest: +SKIP
    """
    results = [found] if isinstance(found, Propagation) else found
    figure, axes = _panels(len(results), 2.8)
    for ax, each in zip(axes, results, strict=True):
        ax.hist(each.values, 60, color=_STRONG)
        ax.set_xlabel(each.quantity, parse_math=False)
        ax.set_ylabel("Samples")
        if each.limit is not None and each.exceedance is not None:
            ax.axvline(each.limit, color=_INK, label=f"{percent(each.exceedance)} exceed {each.limit:g}")
            ax.legend(frameon=False)
    return figure


def _figure(count: int, height: float) -> Figure:
    return Figure((_WIDTH, count * height), layout="constrained")


def _panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = _figure(count, height)
    axes = list(figure.subplots(count, squeeze=False)[:, 0])
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes
