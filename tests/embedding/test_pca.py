import numpy as np
import pytest
from pytest import approx
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import barchan as bc


@pytest.fixture(scope="module")
def shifts():
    return np.random.default_rng(0).normal(size=(30, 3)) * [3, 1, 0.3]


@pytest.fixture(scope="module")
def family(shifts):
    return [bc.Measure(np.eye(3) + shift) for shift in shifts]


def centres(measures):
    return np.array([measure.points.mean(axis=0) - 1 / 3 for measure in measures])


def test_the_modes_of_translations_are_those_of_the_shifts(shifts, family):
    pca = bc.TangentPCA(reference=family[0])
    scores, variances = pca.fit_transform(family), np.linalg.eigvalsh(np.cov(shifts.T))[::-1]
    assert pca.explained_variance_ == approx(variances[:2])
    assert pca.explained_variance_ratio_ == approx(variances[:2] / variances.sum())
    assert scores.var(axis=0, ddof=1) == approx(variances[:2])
    assert pca.transform(family) == approx(scores)
    walked = centres(pca.walk(1, [-1, 0, 2])) - shifts.mean(axis=0)
    assert np.linalg.norm(walked, axis=1) == approx(np.sqrt(variances[1]) * np.array([1, 0, 2]))
    assert centres([pca.at([0, 2])])[0] - shifts.mean(axis=0) == approx(walked[2])


def test_all_the_modes_restore_the_samples(shifts, family):
    pca = bc.TangentPCA(n_components=None, reference=family[0])
    assert centres(pca.inverse_transform(pca.fit_transform(family))) == approx(shifts)


def test_a_walk_along_any_direction_is_in_its_own_standard_deviations(shifts, family):
    pca = bc.TangentPCA(reference=family[0]).fit(family)
    along_z = np.tile([0, 0, 5.0], 3)  # hardly within the two modes that are kept
    assert np.diff(centres(pca.walk(along_z, [0, 1])), axis=0)[0] == approx([0, 0, shifts[:, 2].std(ddof=1)])
    axis = LinearDiscriminantAnalysis().fit(pca.transform(family), shifts[:, 1] > 0).coef_
    low, high = centres(pca.walk(axis, [-1, 1]))
    assert low[1] < 0 < high[1]


def test_hk_recovers_the_two_factors_of_the_ellipses(tmp_path):
    images, factors = bc.datasets.ellipses(4, size=32)
    pca = bc.TangentPCA(bc.HellingerKantorovich(2.5), n_points=300)
    correlations = np.abs(np.corrcoef(pca.fit_transform(images).T, factors.T)[:2, 2:])
    assert (correlations.max(axis=0) > 0.99).all()
    assert pca.explained_variance_ratio_.sum() > 0.8
    pca.save(tmp_path / "modes.barchan")
    assert np.array_equal(bc.load(tmp_path / "modes.barchan").walk(0), pca.walk(0))
    assert pca.walk(0).shape == (5, 32, 32)


def test_equal_samples_have_no_variance(family):
    pca = bc.TangentPCA().fit([family[0]] * 3)
    assert pca.explained_variance_ == approx(0)
    assert centres(pca.walk(0)) == approx(centres([family[0]] * 5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pca: pca.walk(2), "no mode 2"),
        (lambda pca: pca.walk([0, 0]), "not all zero"),
        (lambda pca: pca.walk([1, 2, 3]), r"shape \(3,\)"),
        (lambda pca: pca.at([1]), "Give 2 scores"),
        (lambda pca: pca.fit([bc.Measure([0])]), "takes 2 samples"),
    ],
)
def test_bad_input_is_named(family, call, message):
    with pytest.raises(bc.InputError, match=message):
        call(bc.TangentPCA(reference=family[0], n_jobs=1).fit(family))
