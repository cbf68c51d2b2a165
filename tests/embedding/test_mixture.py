import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import cdist

import barchan as bc


def test_each_cluster_is_a_gaussian_at_its_own_centre(rng):
    bar, shifts = np.array([[-1.0, 0], [1, 0]]), rng.normal(size=(40, 2)) * [0.3, 0.1]
    measures = [bc.Measure(bar + shift) for shift in shifts[:30]]
    measures += [bc.Measure(bar[:, ::-1] + shift + 20) for shift in shifts[30:]]
    mixture = bc.TangentMixture(n_components=2, n_jobs=1).fit(measures)
    assert sorted(mixture.weights_) == [0.25, 0.75]
    assert np.array_equal(mixture.predict(measures), mixture.labels_)
    centre = mixture.components_[mixture.labels_[-1]].embedding_.reference_
    assert centre.masses @ centre.points == approx(20 + shifts[30:].mean(axis=0))
    drawn = np.array([each.masses @ each.points for each in mixture.sample(600)])
    near = drawn[drawn[:, 0] < 10]
    assert len(near) / 600 == approx(0.75, abs=0.06)
    assert near.std(axis=0) == approx(shifts[:30].std(axis=0, ddof=1), rel=0.12)


@pytest.mark.parametrize("space", [bc.Wasserstein(), bc.HellingerKantorovich(8.0)], ids=repr)
def test_nineteen_images_give_sharp_ones_that_are_not_copies(space, rng, tmp_path):
    rows, columns = np.indices((28, 28))
    shapes = np.column_stack([rng.uniform(10, 18, (19, 2)), rng.uniform(3.5, 6, (19, 2))])
    images = np.array(
        [np.clip(5 - 5 * np.hypot((rows - y) / a, (columns - x) / b), 0, 1) for y, x, a, b in shapes]
    )
    mixture = bc.TangentMixture(space, n_components=3, n_points=250).fit(images)
    drawn = mixture.sample(20)

    def flatness(stack):
        """1 for a flat shape with a hard edge, and 2/3 for a Gaussian blur or a pile of ghosts."""
        return np.mean(np.sum(stack**2, (1, 2)) ** 2 / np.sum(stack, (1, 2)) / np.sum(stack**3, (1, 2)))

    assert flatness(drawn) > 0.88 > 0.8 > flatness(images.mean(axis=0)[None])
    nearest = cdist(drawn.reshape(20, -1), images.reshape(19, -1), "cosine").min(axis=1)
    assert np.median(nearest) > 0.02
    mixture.save(tmp_path / "mixture.barchan")
    assert np.array_equal(bc.load(tmp_path / "mixture.barchan").sample(20), drawn)
    assert not np.array_equal(mixture.sample(20, random_state=1), drawn)


def test_a_cluster_of_one_is_not_copied():
    places = [0.0, 0.1, 0.3, 0.4, 9.0]
    mixture = bc.TangentMixture(n_components=2).fit([bc.Measure([place]) for place in places])
    assert cdist([each.points[0] for each in mixture.sample(40)], np.c_[places]).min() > 1e-6


def test_too_few_samples_are_refused():
    with pytest.raises(bc.InputError, match="takes 3 samples"):
        bc.TangentMixture(n_components=3).fit([bc.Measure([0]), bc.Measure([1])])
