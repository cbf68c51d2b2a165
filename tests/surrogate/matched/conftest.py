import numpy as np
import pytest

import barchan as bc


@pytest.fixture
def bump():
    """A function that gives a normal density on a domain."""

    def density(domain, center, widths):
        widths = np.broadcast_to(widths, domain.ndim)
        squares = np.square((domain.points - center) / widths).sum(axis=1)
        return np.exp(-squares / 2).reshape(domain.shape) / np.prod(np.sqrt(2 * np.pi) * widths)

    return density


@pytest.fixture(params=["line", "uneven grid", "cloud", "cube"])
def domain(request, rng):
    if request.param == "cloud":
        nodes = bc.Grid(*[np.linspace(0, 1, 40)] * 2)
        return bc.Mesh(rng.permutation(nodes.points) + rng.normal(0, 0.001, (1600, 2)), nodes.volumes)
    axes = {
        "line": [np.linspace(0, 1, 101)],
        "uneven grid": [np.linspace(0, 1, 41) ** 1.3, np.linspace(1, 0, 37)],
        "cube": [np.linspace(0, 1, 19)] * 3,
    }
    return bc.Grid(*axes[request.param])
