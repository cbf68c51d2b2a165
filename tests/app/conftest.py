import numpy as np
import pytest

import barchan as bc


@pytest.fixture(scope="session")
def model():
    """A bump that crosses a 2 x 1 grid with a hole, and a uniform vector field."""
    grid = bc.Grid(np.linspace(0, 2, 21), np.linspace(0, 1, 11))
    at, tilt = np.linspace(0.5, 1.5, 6), np.array([1, 3, 2, 4, 1.5, 3.5])
    x, y = grid.points.T.reshape(2, *grid.shape)
    bumps = np.exp(-((x - at[:, None, None]) ** 2 + (y - 0.7) ** 2) / 0.2)
    bumps[:, :3, :3] = np.nan
    flow = np.ones((6, *grid.shape, 1)) * tilt[:, None, None, None] * [3, -4]
    return bc.PODSurrogate(grid).fit({"at": at, "tilt": tilt}, {"T": bumps, "U": flow})


@pytest.fixture(scope="session")
def cloud_modes():
    """Two masses that move along x together, with a standard deviation of 2."""
    return bc.TangentPCA(n_components=1).fit([bc.Measure([[x, 0], [x, 1]], [1, 3]) for x in (0, 2, 4)])


@pytest.fixture(scope="session")
def image_modes():
    """A square near the top of an image that moves along its rows."""
    images = np.zeros((3, 12, 16))
    for image, column in zip(images, (5, 7, 9), strict=True):
        image[1:4, column - 1 : column + 2] = 1
    return bc.TangentPCA(n_components=2).fit(images)
