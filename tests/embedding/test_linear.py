import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.spatial.distance import pdist, squareform
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import barchan as bc

HK, W2 = bc.HellingerKantorovich, bc.Wasserstein()
DIGITS = load_digits().images[:12]
both_spaces = pytest.mark.parametrize("space", [W2, HK(2.0)], ids=repr)


@pytest.fixture
def clouds(rng):
    return [bc.Measure(rng.random((count, 2)), rng.random(count)) for count in range(5, 15)]


# The checks feed in rows of zeros, which only Hellinger-Kantorovich space accepts.
SMALL = {"space": HK(2.0), "n_points": 4, "n_jobs": 1}


@parametrize_with_checks([bc.LinearEmbedding(**SMALL), bc.TangentPCA(**SMALL), bc.TangentMixture(**SMALL)])
def test_scikit_learn_conformance(estimator, check):
    check(estimator)


@pytest.mark.parametrize("space", [W2, HK(0.05), HK(1.0)], ids=repr)
def test_vectors_have_the_norm_of_the_logarithm(space, clouds):
    embedding = bc.LinearEmbedding(space, reference=clouds[0])
    for vector, measure in zip(embedding.fit_transform(clouds), clouds, strict=True):
        tangent = space.log(clouds[0], measure)
        assert vector @ vector == approx(space.inner(clouds[0], tangent, tangent), abs=1e-14)
        assert embedding.tangent(vector).velocity == approx(tangent.velocity)
        assert embedding.tangent(vector).growth == approx(tangent.growth)


@pytest.mark.parametrize("space", [W2, HK(5.0)], ids=repr)
def test_distances_between_vectors_are_those_between_logarithms(space, clouds):
    embedding = bc.LinearEmbedding(space).fit(clouds)
    reference, (first, second) = embedding.reference_, embedding.transform(clouds[:2])
    difference = space.log(reference, clouds[0]) - space.log(reference, clouds[1])
    assert np.sum((first - second) ** 2) == approx(space.inner(reference, difference, difference))


def test_translations_and_dilations_are_embedded_exactly(rng):
    shape = rng.random((20, 3))
    family = [bc.Measure(rng.uniform(0.5, 2) * shape + rng.normal(size=3)) for _ in range(6)]
    embedding = bc.LinearEmbedding(reference=family[0])
    vectors = embedding.fit_transform(family)
    assert squareform(pdist(vectors)) == approx(W2.pairwise(family))
    assert np.diag(W2.pairwise(embedding.inverse_transform(vectors), family)) == approx(0, abs=1e-7)
    assert embedding.linearity(family).relative_error < 1e-9


def test_created_mass_is_kept_and_restored():
    reference, far = bc.Measure([0.0, 1.0], [1, 0]), [bc.Measure([0.0, 9.0], [1, mass]) for mass in (1, 9)]
    embedding = bc.LinearEmbedding(HK(0.5), reference)
    vectors = embedding.fit_transform(far)
    assert vectors == approx(np.array([[0, 0, 0.5], [0, 0, 1.5]]))
    assert HK(0.5).distance(embedding.inverse_transform(vectors)[1], far[1]) == approx(0, abs=1e-7)
    assert bc.LinearEmbedding(HK(0.5), reference, created=False).fit_transform(far) == approx(
        np.zeros((2, 2))
    )


@both_spaces
def test_images_come_back_as_images(space):
    images = DIGITS / DIGITS.sum(axis=(1, 2), keepdims=True) * 300
    embedding = bc.LinearEmbedding(space)
    restored = embedding.inverse_transform(embedding.fit_transform(images))
    assert restored.shape == images.shape
    assert np.linalg.norm(restored - images) < 0.12 * np.linalg.norm(images)


@both_spaces
def test_stacks_rows_tables_and_measures_agree(space):
    grid = bc.Grid(np.linspace(0, 7, 8), np.linspace(4, 0, 8))
    embedding, rows = bc.LinearEmbedding(space, grid=grid, n_points=64), DIGITS.reshape(12, -1)
    expected = embedding.fit_transform(DIGITS)
    for form in (
        rows,
        pd.DataFrame(rows),
        list(DIGITS),
        [bc.Measure.from_field(each, grid) for each in DIGITS],
    ):
        assert np.array_equal(embedding.fit_transform(form), expected)
        assert np.array_equal(embedding.transform(form), expected)
    assert isinstance(embedding.inverse_transform(expected)[0], bc.Measure)
    assert embedding.fit(rows).inverse_transform(expected).shape == rows.shape


@both_spaces
@pytest.mark.parametrize("domain", ["volume", "mesh"])
def test_a_moving_blob_is_recovered_in_volumes_and_on_meshes(space, domain):
    grid = bc.Grid.of_pixels((10, 8, 7) if domain == "volume" else (14, 12))
    where = grid if domain == "volume" else bc.Mesh(grid.points, grid.volumes)
    blobs = [
        np.maximum(6 - np.sum((grid.points - [x, 4, 3][: grid.ndim]) ** 2, axis=1), 0) for x in (3, 4, 5)
    ]
    fields = np.reshape(blobs, (3, *where.shape))
    embedding = bc.LinearEmbedding(space, grid=where, n_points=300)
    restored = embedding.inverse_transform(embedding.fit_transform(fields))
    assert np.linalg.norm(restored - fields) < 0.3 * np.linalg.norm(fields)


@pytest.mark.parametrize(
    ("space", "solver"),
    [(bc.Wasserstein(solver="grid"), "grid"), (HK(1.0), "exact"), (HK(12.0), "exact")],
    ids=repr,
)
def test_larger_images_keep_their_resolution(space, solver):
    rows, columns = np.indices((50, 70))
    stripes = np.array([2 + np.sin((columns - shift) / 2) * np.cos(rows / 9) for shift in (0, 1, 2)])
    images = (20_000 * stripes).astype(np.uint16)
    embedding = bc.LinearEmbedding(space).fit(images)
    restored = embedding.inverse_transform(embedding.transform(images[:1])[0])
    assert embedding.solver_ == solver
    assert embedding.reference_.support_size == 50 * 70
    assert np.linalg.norm(restored - images[0]) < 0.12 * np.linalg.norm(images[0])


def test_subpixel_arrivals_make_smoother_pictures():
    distances = np.hypot(*(np.indices((30, 30)) - 14.5))
    images = np.array([np.clip(radius - distances, 0, 1) for radius in (8, 11, 14)])
    ripples = []
    for subpixel in (False, True):
        embedding = bc.LinearEmbedding(subpixel=subpixel)
        inside = embedding.inverse_transform(embedding.fit_transform(images).mean(axis=0))[distances < 8]
        ripples.append(inside.std() / inside.mean())
    assert ripples[1] < min(0.04, ripples[0] / 2)


def test_the_learned_reference_is_compact_and_central(clouds):
    reference = bc.LinearEmbedding(n_points=20).fit(clouds).reference_
    spread = np.mean(W2.pairwise([reference, *clouds], clouds) ** 2, axis=1)
    assert len(reference) <= 20
    assert spread[0] < spread[1:].min()


def test_the_learned_reference_reaches_rare_outlying_mass(rng):
    common = [bc.Measure(rng.normal(0, 0.1, (30, 2))) for _ in range(40)]
    rare = bc.Measure(rng.normal(5, 0.1, (30, 2)))
    embedding = bc.LinearEmbedding(HK(0.3)).fit([*common, rare])
    assert embedding.space_.log(embedding.reference_, rare).created.total == 0


def test_unit_mass_ignores_brightness():
    embedding = bc.LinearEmbedding(HK(2.0), n_points=64, unit_mass=True).fit(DIGITS)
    assert embedding.transform(7 * DIGITS[:2]) == approx(embedding.transform(DIGITS[:2]))


def test_linearity_reports_true_and_linear_distances(clouds):
    embedding = bc.LinearEmbedding(HK(0.5)).fit(clouds)
    report = embedding.linearity(clouds, n_pairs=12)
    first, second = report.pairs.T
    assert len({*map(tuple, report.pairs)}) == 12
    assert report.true == approx(HK(0.5).pairwise(clouds)[first, second])
    assert report.linear == approx(squareform(pdist(embedding.transform(clouds)))[first, second])
    assert 0 < report.relative_error < 0.3
    assert len(embedding.linearity(clouds).pairs) == 45


def test_grid_search_finds_the_kappa_that_separates_the_classes(rng):
    # The class is a shift, which a tiny kappa cannot tell from any other.
    labels = np.arange(24) % 2
    measures = [bc.Measure([[label + rng.normal(0, 0.1), 0]]) for label in labels]
    embedding = bc.LinearEmbedding(HK(1.0), reference=bc.Measure([[0.5, 1]]), n_jobs=1)
    search = GridSearchCV(
        make_pipeline(embedding, KNeighborsClassifier(1)),
        {"linearembedding__space__kappa": [1e-3, 2.0]},
        cv=2,
    )
    search.fit(measures, labels)
    assert (search.best_params_["linearembedding__space__kappa"], search.best_score_) == (2.0, 1.0)
    assert embedding.space.kappa == 1.0


@both_spaces
@pytest.mark.parametrize("kind", ["images", "clouds"])
def test_files_pickles_and_threads_change_nothing(space, kind, clouds, tmp_path):
    samples = DIGITS if kind == "images" else clouds
    embedding = bc.LinearEmbedding(space, reference=None, n_points=40, n_jobs=2).fit(samples)
    embedding.save(tmp_path / "embedding.barchan")
    vectors = embedding.transform(samples)
    serial = clone(embedding).set_params(n_jobs=1).fit(samples)
    for twin in (bc.load(tmp_path / "embedding.barchan"), pickle.loads(pickle.dumps(embedding)), serial):
        assert np.array_equal(twin.transform(samples), vectors)
        ours, theirs = (each.inverse_transform(vectors[0]) for each in (embedding, twin))
        assert np.array_equal(getattr(ours, "points", ours), getattr(theirs, "points", theirs))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.fit(DIGITS * (np.arange(12) != 3)[:, None, None]), r"X\[3\] has no mass"),
        (lambda e: e.set_params(signed=False).fit(DIGITS - 1), r"X\[0, 0, 0\] is negative"),
        (lambda e: e.fit(DIGITS).transform(DIGITS - 1), "signed=True"),
        (lambda e: e.set_params(align="turn").fit(DIGITS), "align must be"),
        (lambda e: e.fit(np.ones((3, 8, 8, 3))), "colour"),
        (lambda e: e.fit(DIGITS).transform(np.ones((2, 9, 9))), r"grid has shape \(8, 8\)"),
        (lambda e: e.fit(DIGITS).transform(DIGITS[0]), r"grid has shape \(8, 8\)"),
        (lambda e: e.fit(DIGITS).inverse_transform(np.ones((1, 3))), "entries"),
        (lambda e: e.fit(DIGITS).linearity(DIGITS[:1]), "two samples"),
        (lambda e: e.fit([bc.Measure([[0, 1]])]).transform(DIGITS), "fitted to Measures"),
        (lambda e: e.set_params(reference=bc.Measure([0])).fit(DIGITS), "reference is in 1-D"),
        (lambda e: e.set_params(space="w2").fit(DIGITS), "space must be"),
        (lambda e: e.set_params(space=HK(1)).fit(0 * DIGITS), "no mass"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bc.InputError, match=message):
        call(bc.LinearEmbedding(n_points=20, n_jobs=1))
