"""Named images, signals or point clouds, with their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from barchan.geometry import Grid, Measure
from barchan.geometry.collection import as_signed_or_not, is_signed
from barchan.geometry.period import Period
from barchan.geometry.signed import Sample
from barchan.io.collections.labels import checked_labels, find_names, listed
from barchan.io.collections.roles import Columns
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError


@dataclass(eq=False, repr=False)
class Collection:
    """Named samples, as `read_collection` returns them.

    Attributes
    ----------
    samples : array of shape (n, *sample shape), or list of n Measures
        What every estimator takes. Pixel `[i, j]`, in row i and column j, sits at `(i, j)`.
    names : array of shape (n,)
        File names, the ids of a table, or positions in a stack.
    labels : array of shape (n,), or None
    columns : Columns, or None for images and signals
        The names of the table's `id`, `coordinates` and `mass` columns.
    inverted : int
        How many images were read as dark on light.
    positions : array, or None
        Where the values of a signal lie, if a table's header says. Give `grid` to the estimators then.
    """

    samples: Floats | list[Measure]
    names: np.ndarray
    labels: np.ndarray | None = None
    columns: Columns | None = None
    inverted: int = 0
    positions: Floats | None = None

    @cached_property
    def grid(self) -> Grid | None:
        """The pixels of the images or the positions of the signals; None for point clouds."""
        if self.positions is not None:
            return Grid(self.positions)
        return None if isinstance(self.samples, list) else Grid.of_pixels(self.samples.shape[1:])

    @cached_property
    def signed(self) -> bool:
        """Whether any sample has negative values."""
        return is_signed(self.samples)

    @property
    def period(self) -> Period:
        """For a space's `period`: a full turn for each coordinate that is an azimuth or a longitude."""
        return self.columns.period if self.columns else None

    @property
    def axis_names(self) -> tuple[str, ...]:
        """The table's coordinates; or t for signals, and depth, row and column for images and volumes."""
        if self.columns:
            return self.columns.coordinates
        ndim = cast(Grid, self.grid).ndim
        return ("t",) if ndim == 1 else ("depth", "row", "column")[-ndim:]

    @cached_property
    def measures(self) -> list[Sample]:
        """The samples as Measures, or as SignedMeasures if any has negative values."""
        return as_signed_or_not(self.samples, self.grid)

    @property
    def totals(self) -> Floats:
        """(n,) the mass of each sample, in which negative values count as positive."""
        if isinstance(self.samples, list):
            return np.array([measure.total for measure in self.samples])
        volumes = cast(Grid, self.grid).volumes
        return np.array([np.abs(field).ravel() @ volumes for field in self.samples])

    @property
    def limits(self) -> tuple[float, float] | None:
        """The range of brightness of 2-D images, on which results are drawn so that the two compare."""
        if isinstance(self.samples, list) or self.samples.ndim != 3:
            return None
        peak = max(self.samples.max(), -self.samples.min())
        return (-peak if self.signed else 0, peak)

    def take(self, indices: Integers) -> "Collection":
        """The samples at these positions."""
        samples = self.samples
        return replace(
            self,
            samples=[samples[index] for index in indices] if isinstance(samples, list) else samples[indices],
            names=self.names[indices],
            labels=None if self.labels is None else self.labels[indices],
        )

    def select(self, names: Sequence[object]) -> "Collection":
        """The samples with these names."""
        found = np.concatenate([find_names(np.array([name], object), self.names) for name in names])
        if found.min() < 0:
            raise InputError(
                f"There is no sample {names[int(found.argmin())]}. There are {listed(self.names)}."
            )
        return self.take(found)

    def batches(self, size: int) -> Iterator["Collection"]:
        """The samples in order, at most `size` at a time."""
        return map(self.take, np.split(np.arange(len(self)), range(size, len(self), size)))

    def required_labels(self) -> np.ndarray:
        """The labels; a sample without one is an error."""
        remedy = "Give a table of labels with --labels, or put each class in its own folder"
        if self.labels is None:
            raise InputError(f"The samples have no labels. {remedy}.")
        return checked_labels(self.labels, self.names, remedy)

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        kind = "point cloud" if self.grid is None else ("signal", "image", "volume")[self.grid.ndim - 1]
        count = f"{len(self):,} {'signed ' * self.signed}{kind}{'s' * (len(self) > 1)}"
        if self.grid is None:
            return f"{count} ({self.columns})"
        inverted = f" ({self.inverted:,} dark on light)" if self.inverted else ""
        return f"{count} of {size_in_words(self.grid.shape)}{' values' * (self.grid.ndim == 1)}{inverted}"

    def __repr__(self) -> str:
        return f"<Collection of {self}>"


def refuse_empty(collection: Collection) -> Collection:
    """`collection`, if every sample has mass."""
    empty = collection.names[collection.totals == 0]
    if len(empty):
        raise InputError(f"Empty, with no mass at all: {listed(empty)}. Remove or replace what is empty.")
    return collection


def size_in_words(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
