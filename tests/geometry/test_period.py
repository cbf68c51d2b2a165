import pickle

import numpy as np
import pytest

import barchan as bc
from barchan.geometry.stencils import stencils


def wave(points):
    return np.sin(np.pi * points[:, 0] + 1) + points[:, 1]


def periodic_domains():
    x, y = np.linspace(-1, 1, 81), np.linspace(-3, -2.8, 9)
    grids = [bc.Grid(axis, y, period=(2, None)) for axis in (x[:-1], x, x[:0:-1])]
    return [*grids, bc.Mesh.of_nodes(grids[0], np.arange(80 * 9))]


@pytest.mark.parametrize("domain", periodic_domains())
def test_stencils_wrap_round(domain):
    points = np.column_stack([np.linspace(-4, 4, 1001), np.linspace(-3, -2.8, 1001)])
    nodes, weights = stencils(domain, points)
    assert (wave(domain.points)[nodes] * weights).sum(axis=1) == pytest.approx(wave(points), abs=2e-3)
    with pytest.raises(bc.InputError, match="outside the domain"):
        stencils(domain, np.array([[0.0, 0.0]]))


@pytest.mark.parametrize("domain", periodic_domains())
def test_volumes_fill_one_period_and_the_period_survives_pickling(domain):
    assert domain.volumes.sum() == pytest.approx(2 * 9 * 0.025)
    assert pickle.loads(pickle.dumps(domain)).period == (2.0, None)
    assert "periodic in x>" in repr(domain)


def test_a_saved_model_keeps_the_period(tmp_path):
    x, slopes = np.arange(8) / 8, np.arange(1.0, 5)
    model = bc.PODSurrogate(bc.Grid(x, period=1)).fit(slopes, np.outer(slopes, x))
    model.save(tmp_path / "ring.barchan")
    loaded = bc.load(tmp_path / "ring.barchan")
    assert loaded.domain.period == (1.0,)
    assert loaded.predict_at([2.0], [[-1 / 16]]) == pytest.approx(7 / 8, abs=1e-3)


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ((4,), "each of the 2 axes"),
        ((2, None), "nodes span 3 along"),
        ((360, None), "cover a whole period"),
        ((None, 0), "period of y must be a positive"),
        ((True, False), "positive length"),
        ("x", "positive length"),
    ],
)
def test_bad_periods_are_refused(period, message):
    with pytest.raises(bc.InputError, match=message):
        bc.Grid(np.arange(4), np.arange(4), period=period)


def test_no_periodic_axis_is_no_period():
    assert bc.Grid([0, 1], [0, 1], period=(None, None)).period is None
