"""Testing the assumption that distances between vectors match distances between measures."""

from dataclasses import dataclass

import numpy as np

from barchan.runtime.arrays import Floats, Integers


@dataclass(eq=False, repr=False)
class Linearity:
    """True and linearised distances on k pairs of samples.

    Attributes
    ----------
    pairs : array of shape (k, 2)
        The samples' indices.
    true, linear : arrays of shape (k,)
        The transport distance, and the Euclidean distance between the two vectors.
    """

    pairs: Integers
    true: Floats
    linear: Floats

    @property
    def relative_error(self) -> float:
        """The root mean square of the difference, over that of the true distances."""
        return float(np.linalg.norm(self.linear - self.true) / (np.linalg.norm(self.true) or 1.0))

    @property
    def correlation(self) -> float:
        """Pearson's correlation of the two distances; NaN if either does not vary."""
        varies = np.ptp(self.true) > 0 and np.ptp(self.linear) > 0
        return float(np.corrcoef(self.true, self.linear)[0, 1]) if varies else np.nan

    def __repr__(self) -> str:
        return (
            f"<Linearity on {len(self.pairs)} pairs: relative error {self.relative_error:.1%}, "
            f"correlation {self.correlation:.3f}>"
        )


def draw_pairs(count: int, n_pairs: int, rng: np.random.Generator) -> Integers:
    """(k, 2) distinct pairs of indices below `count`, or all pairs if there are no more than `n_pairs`."""
    total = count * (count - 1) // 2
    ranks = np.sort(rng.choice(total, min(n_pairs, total), replace=False))
    later = ((1 + np.sqrt(1 + 8 * ranks)) // 2).astype(int)
    return np.stack([ranks - later * (later - 1) // 2, later], axis=1)
