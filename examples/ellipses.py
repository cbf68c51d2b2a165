"""The toy of Thorpe's talk: HK's first two modes are the two factors that made the images, and W2's are not.

Run: python examples/ellipses.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot

import barchan as bc


def main(folder, n_levels=8, size=64):
    images, factors = bc.datasets.ellipses(n_levels, size)
    spaces = {"W2": bc.Wasserstein(), "HK": bc.HellingerKantorovich(kappa=5 * size / 64)}

    figure, axes = pyplot.subplots(1, 6, figsize=(10, 1.8), layout="constrained")
    bc.plot.samples(images[np.linspace(0, len(images) - 1, 6, dtype=int)], axes)
    figure.savefig(folder / "ellipses-data.png")
    bc.plot.barycenters(images, list(spaces.values())).savefig(folder / "ellipses-barycenters.png")

    figure, rows = pyplot.subplots(2, 2, figsize=(9, 7), layout="constrained")
    for (name, space), row in zip(spaces.items(), rows, strict=True):
        pca = bc.TangentPCA(space, n_components=2)
        scores = pca.fit_transform(images)
        bc.plot.modes(pca).savefig(folder / f"ellipses-modes-{name.lower()}.png")
        for factor, values, ax in zip(("elongation", "size"), factors.T, row, strict=True):
            bc.plot.scores(scores, values, ax, pca=pca, title=factor).set_title(name)
            match = np.abs(np.corrcoef(values, scores.T)[0, 1:])
            print(f"{name}: {factor} is mode {match.argmax() + 1}, with correlation {match.max():.3f}")
        print(f"{name}: {pca.embedding_.linearity(images, n_pairs=50)}")
    figure.savefig(folder / "ellipses-scores.png")


if __name__ == "__main__":
    main(Path(*sys.argv[1:]))
