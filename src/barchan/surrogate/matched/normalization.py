"""Splitting fields into shapes of unit mass and their totals (eq. 5)."""

import numpy as np
from numpy.typing import ArrayLike

from barchan.geometry import Domain, extent
from barchan.runtime.arrays import Booleans, Floats, finite_array
from barchan.runtime.errors import InputError

_DEEPEST_UNDERSHOOT = 0.3
_ROUNDING = 1e-12


def flatten(fields: ArrayLike, domain: Domain) -> Floats:
    """One scalar field on `domain`, or a stack of them, as rows (P, n)."""
    values = finite_array(fields, "fields")
    if domain.shape not in (values.shape, values.shape[1:]) or not values.size:
        raise InputError(
            f"Give one scalar field of shape {domain.shape} or a stack of them, not shape {values.shape}."
        )
    return values.reshape(-1, len(domain.volumes))


def spanned_axes(domain: Domain) -> Booleans:
    """The axes (d,) along which the nodes differ: a plane in space has two."""
    spanned = extent.spanned_axes(domain.points, np.zeros(domain.ndim))  # Exactly, as stored models assume.
    if not spanned.any():
        raise InputError("All the domain's nodes are at one place, so nothing can move. Use PODSurrogate.")
    return spanned


def negative_snapshots(rows: Floats) -> list[int]:
    """The rows (P, n) that go further below zero than a solver's undershoots or noise do."""
    allowed = np.maximum(_DEEPEST_UNDERSHOOT * rows.max(axis=1), _ROUNDING * rows.max())
    return np.flatnonzero(-rows.min(axis=1) > allowed).tolist()


def normalize(fields: ArrayLike, domain: Domain) -> tuple[Floats, Floats]:
    """Scale each field to unit integral.

    Undershoots and noise are kept, so that they average out. A field with no mass gives zeros.

    Parameters
    ----------
    fields : array of shape ([P,] *domain.shape)
    domain : Grid or Mesh

    Returns
    -------
    densities : array shaped like `fields`
    totals : array of shape (P,)
        The integrals, in the field's units times volume.

    Examples
    --------
    >>> from barchan.surrogate.matched import normalize
    >>> normalize([[1, 3], [2, 2]], bc.Grid([0.0, 0.5]))
    (array([[0.5, 1.5], [1. , 1. ]]), array([2., 2.]))
    """
    rows = flatten(fields, domain)
    totals = rows @ domain.volumes
    negligible = _ROUNDING * abs(totals).max()
    for index in negative_snapshots(rows) + np.flatnonzero(totals < -negligible).tolist():
        raise InputError(
            f"Snapshot {index} ranges from {rows[index].min():.3g} to {rows[index].max():.3g}, but equal "
            "Gaussians add up to positive fields only. Use Surrogate, which takes signed fields."
        )
    totals[totals <= negligible] = 0
    rows /= np.where(totals > 0, totals, np.inf)[:, None]
    return rows.reshape(np.shape(fields)), totals


def background(values: Floats) -> float:
    """The level that a whole study stands on, such as an ambient temperature; otherwise zero."""
    return max(float(values.min()), 0.0)
