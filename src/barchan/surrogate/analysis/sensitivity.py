"""Sobol indices: the shares of a variance that each parameter causes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from barchan.runtime.arrays import Floats
from barchan.runtime.parallel import fill_rows
from barchan.runtime.progress import task
from barchan.surrogate.analysis.distributions import Marginals
from barchan.surrogate.analysis.propagation import check_samples, sampled
from barchan.surrogate.constraints import without_totals
from barchan.surrogate.fitted import FittedField
from barchan.surrogate.quantities.quantity import Quantities

if TYPE_CHECKING:
    from barchan.surrogate.prediction import FieldPredictor

# With these, the indices of smooth functions come within about 0.01 and 0.03 of their limits.
QUANTITY_SAMPLES, FIELD_SAMPLES = 4_096, 512
# SciPy holds about four copies of the samples of one batch of nodes.
_VALUES_AT_ONCE = 10_000_000
# A spread below this share of the largest is rounding in single precision, and has no causes.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """The result of `sensitivity`. For a field, each index and `std` has the domain's shape.

    Attributes
    ----------
    quantity : str
    first_order : dict
        For each parameter that varies, the share of the variance that it causes alone.
    total : dict
        The share that it causes alone and together with others.
    std : float or array
        The standard deviation that the shares divide. Where it is small, they matter little.
    """

    quantity: str
    first_order: dict[str, Floats]
    total: dict[str, Floats]
    std: Floats


def quantity_sensitivity(
    quantity: Quantities, marginals: Marginals, n: int | None, random_state: int | None
) -> Sensitivity:
    """The indices of one quantity."""
    n = _power_of_two(QUANTITY_SAMPLES if n is None else n)
    design = _design(marginals, n, random_state)
    first, total, variance = _indices(sampled(quantity, design)[:, None], n)[..., 0]
    names = [quantity.model.parameter_names_[index] for index in marginals.free]
    return Sensitivity(
        quantity.labels[0],
        dict(zip(names, first.tolist(), strict=True)),
        dict(zip(names, total.tolist(), strict=True)),
        np.sqrt(variance[0]).item(),
    )


def field_sensitivity(
    model: "FieldPredictor", field: FittedField, marginals: Marginals, n: int | None, random_state: int | None
) -> Sensitivity:
    """The indices at each node. Those of a vector divide the sum of its components' variances."""
    n = _power_of_two(FIELD_SAMPLES if n is None else n)
    unit, (count, components) = model._query(_design(marginals, n, random_state))[0], field.flat_shape
    batches = np.array_split(
        np.arange(count), min(-(-count * components * len(unit) // _VALUES_AT_ONCE), count)
    )
    parts = np.empty((3, len(marginals.free), count))
    with task("Sampling the field", len(batches)) as advance:
        for nodes in batches:
            # Keeping a total is a small correction, which would take the whole field for every batch.
            part = field.model if len(batches) == 1 else without_totals(field.model).at(nodes)
            values = fill_rows(part, (unit,), (len(nodes), components), model.n_jobs)
            found = _indices(values.reshape(len(unit), -1), n)
            found[:2] *= found[2]
            parts[..., nodes] = found.reshape(3, -1, len(nodes), components).sum(axis=3)
            advance(1)
    variance = parts[2, 0]
    parts[:2] /= np.where(variance > _NEGLIGIBLE**2 * variance.max(), variance, np.inf)
    whole = np.full((*parts.shape[:2], len(model.domain.volumes)), np.nan)
    whole[..., slice(None) if field.nodes is None else field.nodes] = parts
    first, total, variances = whole.reshape(3, -1, *model.domain.shape)
    names = [model.parameter_names_[index] for index in marginals.free]
    return Sensitivity(
        field.summary.name or "field",
        dict(zip(names, first, strict=True)),
        dict(zip(names, total, strict=True)),
        np.sqrt(variances[0]),
    )


def _power_of_two(n: int) -> int:
    check_samples(n)
    return 1 << int(n - 1).bit_length()


def _design(marginals: Marginals, n: int, random_state: int | None) -> Floats:
    """Saltelli's (F + 2) n rows: the samples A and B, and then A with each free column in turn from B."""
    first, second = marginals.sample(n, random_state, copies=2)
    mixed = [np.where(np.arange(first.shape[1]) == index, second, first) for index in marginals.free]
    return np.concatenate([first, second, *mixed])


def _indices(values: Floats, n: int) -> Floats:
    """(3, F, S) the first-order and total indices, and the variance, of S outputs on the design."""
    from scipy.stats import sobol_indices

    first, second, *mixed = values.reshape(-1, n, values.shape[1]).mT
    # SciPy fails on one output of one parameter, so the first is given twice. It gives zeros for an output
    # that has no variance to divide by.
    with np.errstate(all="ignore"):
        found = sobol_indices(func={"f_A": first, "f_B": second, "f_AB": np.array([*mixed, mixed[0]])}, n=n)
    shares = np.reshape([found.first_order, found.total_order], (2, -1, len(mixed) + 1)).mT[:, :-1]
    variance = np.broadcast_to(values[: 2 * n].var(axis=0), shares[0].shape)
    return np.array([*np.clip(shares, 0, 1), variance])
