"""New handwriting from 19 examples, by Gaussians in tangent spaces (Park and Thorpe).

The digits are from the UCI set by Alpaydin and Kaynak that comes with scikit-learn.

Run: python examples/generate_digits.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_digits

import barchan as bc

COUNT = 19


def main(folder):
    digits = load_digits()
    originals = digits.images[np.isin(digits.target, (0, 2, 7))][:COUNT]
    mixture = bc.TangentMixture(bc.Wasserstein(), n_components=3).fit(originals)
    generated = mixture.sample(2 * COUNT)

    figure, rows = pyplot.subplots(3, COUNT, figsize=(12, 2.1), layout="constrained")
    for image, ax in zip([*originals, *generated], rows.ravel(), strict=True):
        bc.plot.sample(image, ax, limits=(0, originals.max()))
    for name, ax in zip(("given", "new", "new"), rows[:, 0], strict=True):
        ax.set_ylabel(name)
    figure.savefig(folder / "digits-generated.png")

    new = mixture.embedding_.space_.pairwise(generated, originals).min(axis=1)
    given = np.sort(mixture.embedding_.space_.pairwise(originals))[:, 1]
    print(f"Median W2 to the nearest original: {np.median(new):.2f} pixels from a new image,")
    print(f"and {np.median(given):.2f} from another original.")


if __name__ == "__main__":
    main(Path(*sys.argv[1:]))
