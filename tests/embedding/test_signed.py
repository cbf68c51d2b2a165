import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import pdist, squareform

import barchan as bc

W2, HK = bc.Wasserstein(), bc.HellingerKantorovich(40.0)
TIMES = np.arange(120)


def wavelet(centre, width=6.0, bias=0.0):
    scaled = (TIMES - centre) / width
    wave = (scaled + bias) * np.exp(-(scaled**2))
    return wave / np.abs(wave).sum()


@pytest.fixture
def wavelets(rng):
    return np.array([wavelet(*row) for row in rng.uniform([40, 5, -0.3], [80, 9, 0.3], (12, 3))])


def test_shifts_are_embedded_exactly():
    signals = np.array([wavelet(centre) for centre in (40, 47, 70)])
    vectors = bc.LinearEmbedding(reference=signals[0]).fit_transform(signals)
    assert pdist(vectors) == approx([7, 30, 23], rel=1e-5)


@pytest.mark.parametrize("space", [W2, HK], ids=repr)
def test_vectors_keep_the_distances_and_lead_back(space, wavelets, tmp_path):
    embedding = bc.LinearEmbedding(space, subpixel=True).fit(wavelets)
    embedding.save(tmp_path / "signed.barchan")
    vectors = bc.load(tmp_path / "signed.barchan").transform(wavelets)
    true = space.pairwise(wavelets)
    assert np.linalg.norm(squareform(pdist(vectors)) - true) < 0.05 * np.linalg.norm(true)
    assert embedding.linearity(wavelets).relative_error < 0.05
    assert np.linalg.norm(embedding.inverse_transform(vectors) - wavelets) < 0.05 * np.linalg.norm(wavelets)


@pytest.mark.parametrize("space", [W2, HK], ids=repr)
def test_a_sample_of_one_sign_comes_back_with_that_sign(space, wavelets):
    embedding = bc.LinearEmbedding(space).fit(wavelets)
    bumps = np.abs(wavelets[0]) * [[1], [-1]]
    restored = embedding.inverse_transform(embedding.transform(bumps))
    assert restored.sum(axis=1) == approx([1, -1], abs=0.02)


def test_signed_can_be_asked_for_when_the_training_samples_are_not(wavelets):
    embedding = bc.LinearEmbedding(signed=True).fit(np.abs(wavelets))
    restored = embedding.inverse_transform(embedding.transform(wavelets))
    assert np.linalg.norm(restored - wavelets) < 0.15 * np.linalg.norm(wavelets)


def test_a_mode_moves_a_dipole_whole():
    images = np.zeros((3, 12, 12))
    for image, row in zip(images, (2, 5, 8), strict=True):
        image[row, 3], image[row, 8] = 2, -1
    pca = bc.TangentPCA(n_components=1, n_points=4).fit(images)
    assert pca.explained_variance_ratio_ == approx([1])
    walk = sorted(pca.walk(0, [-1, 0, 1]), key=np.argmax)
    np.testing.assert_allclose(walk, images, atol=1e-6)
