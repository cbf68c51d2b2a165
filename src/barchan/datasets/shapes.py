"""The toy collection of Thorpe's talk: two ellipses that vary in elongation and in size."""

import numpy as np

from barchan.runtime.arrays import Floats, checked_count

# As fractions of the image's side.
_CENTRES = ((0.26, 0.26), (0.74, 0.74))
_RADIUS = 0.125
_ELONGATION = 1.4
_GROWTH = 1.2


def ellipses(n_levels: int = 8, size: int = 64) -> tuple[Floats, Floats]:
    """Images of two ellipses, for every combination of two factors.

    Elongation stretches one ellipse across and the other down, keeping their areas. Size makes one grow as
    the other shrinks, which W2 can explain only by carrying mass between them.

    Parameters
    ----------
    n_levels : int, default 8
        The number of values of each factor.
    size : int, default 64
        The side of an image in pixels.

    Returns
    -------
    images : array of shape (n_levels**2, size, size)
        Each sums to 1.
    factors : array of shape (n_levels**2, 2)
        Elongation and size, each from -1 to 1.

    Examples
    --------
    >>> images, factors = bc.datasets.ellipses()
    >>> images.shape, factors[0].tolist()
    ((64, 64, 64), [-1.0, -1.0])
    """
    checked_count(n_levels, "n_levels")
    checked_count(size, "size")
    levels = np.linspace(-1, 1, n_levels)
    factors = np.array([(elongation, growth) for elongation in levels for growth in levels])
    rows, columns = (np.indices((size, size)) + 0.5) / size
    images = np.zeros((len(factors), size, size))
    for image, (elongation, growth) in zip(images, factors, strict=True):
        for sign, (row, column) in zip((1, -1), _CENTRES, strict=True):
            radius, aspect = _RADIUS * _GROWTH ** (sign * growth), _ELONGATION ** (sign * elongation)
            distance = np.hypot((rows - row) * aspect, (columns - column) / aspect)
            image += np.clip((radius - distance) * size + 0.5, 0, 1)  # an edge one pixel wide
    return images / images.sum(axis=(1, 2), keepdims=True), factors
