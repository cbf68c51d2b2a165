"""Morphometry of real images: how the galaxies of the Hubble eXtreme Deep Field differ in shape.

The picture is NASA's, in the public domain, and comes with scikit-image (pip install scikit-image).

Run: python examples/galaxies.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from scipy import ndimage
from skimage import color, data

import barchan as bc

SKY, SIDE = 0.14, 36


def cut_out_galaxies(count):
    """The largest patches of light that fit in a frame, each centred, without sky or neighbours."""
    light = ndimage.gaussian_filter(color.rgb2gray(data.hubble_deep_field()), 0.7) - SKY
    patches = ndimage.label(light > 0)[0]
    galaxies = []
    for label, box in enumerate(ndimage.find_objects(patches), 1):
        patch = np.where(patches[box] == label, light[box], 0)
        if 10 < max(patch.shape) <= SIDE - 6:
            corner = np.subtract(ndimage.center_of_mass(patch), (SIDE - 1) / 2)
            galaxies.append(ndimage.affine_transform(patch, np.eye(2), corner, (SIDE, SIDE), order=1))
    return np.array(sorted(galaxies, key=np.count_nonzero, reverse=True)[:count])


def main(folder, count=72):
    galaxies = cut_out_galaxies(count)
    figure, axes = pyplot.subplots(2, 12, figsize=(10, 1.8), layout="constrained")
    bc.plot.samples(galaxies[np.linspace(0, count - 1, axes.size, dtype=int)], axes.ravel())
    figure.savefig(folder / "galaxies-data.png")

    pca = bc.TangentPCA(bc.Wasserstein(), n_components=3, subpixel=True).fit(galaxies)
    bc.plot.modes(pca).savefig(folder / "galaxies-modes.png")
    print(f"Three modes hold {pca.explained_variance_ratio_.sum():.0%} of the variance.")
    print(pca.embedding_.linearity(galaxies))


if __name__ == "__main__":
    main(Path(*sys.argv[1:]))
