import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.quiver import Quiver
from pytest import approx

import barchan as bc


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_arrows_point_the_way_that_the_images_move():
    images = np.array([np.roll(np.pad(np.ones((3, 3)), 5), shift, axis=1) for shift in (-3, 0, 3)])
    pca = bc.TangentPCA(n_components=1).fit(images)
    motion, *walk = bc.plot.modes(pca).axes
    (arrows,) = (each for each in motion.collections if isinstance(each, Quiver))
    first, last = (walk[index].images[0].get_array().sum(axis=0).argmax() for index in (0, -1))
    assert len(walk) == 5
    assert motion.yaxis_inverted()
    assert np.asarray(arrows.U) == approx(3 * np.sign(last - first), abs=0.1)
    assert np.asarray(arrows.V) == approx(0, abs=0.1)


@pytest.mark.parametrize("shape", [(9,), (6, 5, 7), 1, 2, 4], ids=str)
def test_signals_volumes_and_clouds_can_be_drawn(shape, rng):
    fields = isinstance(shape, tuple)
    samples = rng.random((4, *shape)) if fields else [bc.Measure(rng.random((6, shape))) for _ in range(4)]
    figure = bc.plot.modes(
        bc.TangentPCA(bc.HellingerKantorovich(1.0), n_points=20).fit(samples), [1], [-1, 1]
    )
    figure.savefig(io.BytesIO(), dpi=20)
    assert [ax.has_data() for ax in figure.axes] == [True] * 3
    assert figure.axes[0].get_ylabel().startswith("mode 2")


def test_scores_get_a_legend_or_a_colour_bar(rng):
    values = rng.normal(size=(4, 2))
    ax = bc.plot.scores(values, ["_a", "$b^$", "_a", "_a"])
    ax.figure.savefig(io.BytesIO(), dpi=20)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$b^$", "_a"]
    assert np.array_equal(ax.collections[0].get_offsets(), values[1:2])
    assert len(bc.plot.scores(values, values[:, 0]).figure.axes) == 2
    with pytest.raises(bc.InputError, match="k labels"):
        bc.plot.scores(values, [1, 2])


def test_the_mean_has_ghosts_where_the_barycentre_has_one_spot():
    images = np.zeros((2, 7, 7))
    images[0, 3, 1] = images[1, 3, 5] = 1
    mean, centre = (ax.images[0].get_array() for ax in bc.plot.barycenters(images, [bc.Wasserstein()]).axes)
    row = len(mean) // 2
    assert mean[row, mean.shape[1] // 2] == 0
    assert centre[row, centre.shape[1] // 2] == approx(centre.max())
