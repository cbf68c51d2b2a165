import numpy as np
import pytest
from pytest import approx

import barchan as bc

W2, HK = bc.Wasserstein(), bc.HellingerKantorovich(4.0)


def test_a_shift_is_its_length_for_signals_and_images(rng):
    signals, images = np.zeros((2, 30)), np.zeros((2, 9, 9))
    signals[0, :8] = signals[1, 17:25] = rng.normal(size=8)
    images[0, :4, :4] = images[1, 3:7, 4:8] = rng.normal(size=(4, 4))
    assert W2.pairwise(signals)[0, 1] == approx(17)
    assert bc.Wasserstein(p=1).pairwise(signals)[0, 1] == approx(17)
    assert W2.pairwise(images[:1], 7 * images[1:])[0, 0] == approx(5)


def test_on_a_grid_lengths_are_in_its_units():
    grid = bc.Grid(np.linspace(0, 1, 5))
    early, late = (bc.SignedMeasure.from_field(each, grid) for each in ([2, -1, 0, 0, 0], [0, 0, 2, -1, 0]))
    assert W2.distance(early, late) == approx(0.5)


def test_hellinger_kantorovich_adds_the_squares_of_the_parts(rng):
    signals = np.r_[rng.normal(size=(3, 12)), rng.random((1, 12))]
    parts = (HK.pairwise(np.maximum(sign * signals, 0)) for sign in (1, -1))
    assert HK.pairwise(signals) == approx(np.hypot(*parts))


def test_a_faint_negative_value_changes_little_and_none_changes_nothing(rng):
    signals = rng.random((4, 20))
    signals[0, 3] = 0
    plain = W2.pairwise(signals)
    assert W2.pairwise(list(map(bc.SignedMeasure.from_field, signals))) == approx(plain)
    signals[0, 3] = -1e-8
    assert W2.pairwise(signals) == approx(plain, abs=1e-6)


def test_opposite_signs_are_half_the_domain_apart():
    assert W2.pairwise([[1, 0, 0, 0, 2], [0, -3, 0, 0, 0]])[0, 1] == approx(2)


@pytest.mark.parametrize("space", [W2, bc.Wasserstein(p=1), HK], ids=repr)
def test_it_is_a_metric(space, rng):
    signals = rng.normal(rng.normal(size=(25, 1)), size=(25, 6)) * (rng.random((25, 6)) < 0.6)
    signals[:, 0] += 0.01 * rng.normal(size=25)
    matrix = space.pairwise(signals)
    assert (matrix[:, None] <= matrix[:, :, None] + matrix + 1e-9).all()
    assert space.pairwise(signals[:5], signals) == approx(matrix[:5], abs=1e-7)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: W2.pairwise([[1, -1], [0, 0]]), r"measures\[1\] has no mass"),
        (lambda: W2.pairwise([[1, -1], [0, np.nan]]), r"measures\[1, 1\] is NaN"),
        (lambda: W2.barycenter([bc.SignedMeasure.from_field([1, -1])]), "Only distances and embeddings"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bc.InputError, match=message):
        call()
