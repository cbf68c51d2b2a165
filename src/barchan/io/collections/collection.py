"""Named images or point clouds, with their labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from barchan.geometry import Grid, Measure
from barchan.io.collections.labels import checked_labels, find_names, listed
from barchan.io.collections.roles import Columns
from barchan.runtime.arrays import Floats, Integers
from barchan.runtime.errors import InputError


@dataclass(eq=False, repr=False)
class Collection:
    """Named samples, as `read_collection` returns them.

    Attributes
    ----------
    samples : array of shape (n, *image shape), or list of n Measures
        What every estimator takes. Pixel `[i, j]`, in row i and column j, sits at `(i, j)`.
    names : array of shape (n,)
        File names, the ids of a table, or positions in a stack.
    labels : array of shape (n,), or None
    columns : Columns, or None for images
        The names of the table's `id`, `coordinates` and `mass` columns.
    inverted : int
        How many images were read as dark on light.
    """

    samples: Floats | list[Measure]
    names: np.ndarray
    labels: np.ndarray | None = None
    columns: Columns | None = None
    inverted: int = 0

    @cached_property
    def grid(self) -> Grid | None:
        """The pixels of the images; None for point clouds."""
        return None if isinstance(self.samples, list) else Grid.of_pixels(self.samples.shape[1:])

    @cached_property
    def measures(self) -> list[Measure]:
        """The samples as Measures."""
        if isinstance(self.samples, list):
            return self.samples
        return [Measure.from_field(image, self.grid) for image in self.samples]

    @property
    def totals(self) -> Floats:
        """(n,) the mass of each sample."""
        if isinstance(self.samples, list):
            return np.array([measure.total for measure in self.samples])
        return self.samples.reshape(len(self), -1).sum(1)

    @property
    def limits(self) -> tuple[float, float] | None:
        """The range of brightness of 2-D images, on which results are drawn so that the two compare."""
        return None if isinstance(self.samples, list) or self.samples.ndim != 3 else (0, self.samples.max())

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
        kind = "point cloud" if self.grid is None else "image" if self.grid.ndim == 2 else "volume"
        count = f"{len(self):,} {kind}{'s' * (len(self) > 1)}"
        if self.grid is None:
            return f"{count} ({self.columns})"
        inverted = f" ({self.inverted:,} dark on light)" if self.inverted else ""
        return f"{count} of {size_in_words(self.grid.shape)}{inverted}"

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
