import numpy as np
import pytest

import barchan as bc
from barchan.surrogate.periodicity import with_detected_period

PLACES = np.linspace(0, 2, 23)[:, None]
CENTRES, NODES, Y = (np.arange(60) + 0.5) / 30, np.linspace(0, 2, 61), np.linspace(0, 1, 5)


def blob(offsets):
    return np.exp(-((offsets / 0.15) ** 2))


def detected(x, fields, as_mesh=False):
    grid, values = bc.Grid(x, Y), (fields[..., None] * (1 + Y)).reshape(len(fields), -1, 1)
    if not as_mesh:
        return with_detected_period(grid, values).period
    order = np.random.default_rng(0).permutation(values.shape[1])
    return with_detected_period(bc.Mesh.of_nodes(grid, order), values[:, order]).period


@pytest.mark.parametrize("as_mesh", [False, True])
@pytest.mark.parametrize("x", [CENTRES, NODES, NODES[::-1]])
def test_a_blob_that_wraps_round_shows_the_period(x, as_mesh):
    assert detected(x, blob((x - PLACES + 1) % 2 - 1), as_mesh) == (pytest.approx(2), None)


NOT_PERIODIC = {
    "leaves": lambda x: blob(x - PLACES),
    "stays inside": lambda x: blob(x - 0.8 - 0.2 * PLACES),
    "mirrored": lambda x: blob(abs(x - 1) - PLACES / 2),
    "uniform": lambda x: PLACES + 0 * x,
    "slight slope": lambda x: PLACES * (1 + 0.01 * x),
    "noise": lambda x: np.random.default_rng(0).normal(size=(len(PLACES), len(x))),
}


@pytest.mark.parametrize("x", [CENTRES, NODES])
@pytest.mark.parametrize("name", NOT_PERIODIC)
def test_other_fields_show_none(name, x):
    assert detected(x, NOT_PERIODIC[name](x)) is None


def test_tiny_and_scattered_domains_show_none(rng):
    for domain in (bc.Grid([0, 1, 2], [0]), bc.Grid(np.arange(6)), bc.Mesh(rng.random((50, 2)), np.ones(50))):
        assert with_detected_period(domain, rng.random((5, len(domain.volumes), 1))).period is None
