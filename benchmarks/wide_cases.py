"""The wide benchmark's inputs and Python calls. Each case returns our call, and a peer's or None."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import ot
from scipy.stats import wasserstein_distance
from sklearn.datasets import make_moons, make_swiss_roll
from surrogates import pod_with_rbf

import barchan as bc

W2, HK = bc.Wasserstein(), bc.HellingerKantorovich(kappa=0.5)
NO_LIMIT = 10**9
# The side of a study's grid, and the number and side of a collection's images.
STUDIES = {"small": 32, "large": 200}
IMAGES = {"small": (24, 24), "large": (100, 96)}
POINTS = {"small": 150, "large": 3000}


def clouds(size, count=2):
    """Moons and rolls, which none of the other benchmarks use."""
    shapes = (
        make_swiss_roll(POINTS[size], noise=0.5, random_state=seed)[0][:, ::2] / 12
        if seed % 2
        else make_moons(POINTS[size], noise=0.08, random_state=seed)[0]
        for seed in range(count)
    )
    return [bc.Measure(points) for points in shapes]


def crescents(count, side):
    """Images of a crescent of random place, size and heading, and whether it is a thick one."""
    x, y = np.mgrid[0 : 1 : side * 1j, 0 : 1 : side * 1j]
    a, b, radius, heading, thickness = np.random.default_rng(5).random((5, count, 1, 1))
    offsets = x - 0.35 - 0.3 * a + 1j * (y - 0.35 - 0.3 * b)
    bitten = offsets - (0.06 + 0.1 * thickness) * np.exp(2j * heading)
    depth = np.minimum(0.15 + 0.1 * radius - abs(offsets), abs(bitten) - 0.15 - 0.1 * radius)
    return np.clip(0.5 + side * depth, 0, 1), thickness.ravel() > 0.5


@cache
def study(size):
    """An expanding ring: its grid, its parameters and its fields."""
    grid = bc.Grid(*[np.linspace(0, 1, STUDIES[size])] * 2)
    runs = bc.surrogate.first_design({"cx": (0.4, 0.6), "cy": (0.4, 0.6), "radius": (0.1, 0.3)}, 24)
    radii = np.linalg.norm(grid.points - runs[["cx", "cy"]].to_numpy()[:, None], axis=2)
    return grid, runs, np.exp(-(((radii - runs[["radius"]].to_numpy()) / 0.05) ** 2)).reshape(-1, *grid.shape)


def model(size, folder):
    return bc.load(folder / size / "ring.barchan")


def emd(mu, nu):
    return ot.emd(mu.masses, nu.masses, ot.dist(mu.points, nu.points), numItermax=NO_LIMIT)


def w2_distance(size, _):
    return partial(W2.distance, *clouds(size)), ("POT `emd`", partial(emd, *clouds(size)))


def w2_on_a_line(size, _):
    first, second = np.random.default_rng(0).gamma(2, size=(2, 100 * POINTS[size]))
    return lambda: W2.distance(bc.Measure(first), bc.Measure(second)), (
        "SciPy, for W1",
        partial(wasserstein_distance, first, second),
    )


def w2_of_images(size, _):
    images, _ = crescents(2, 8 * IMAGES[size][1])
    return partial(
        W2.distance, *(bc.Measure.from_field(image, bc.Grid.of_pixels(image.shape)) for image in images)
    ), None


def hk_distance(size, _):
    return partial(HK.distance, *clouds(size)), None


def entropic_distance(size, _):
    mu, nu = clouds(size)

    def sinkhorn():
        return ot.sinkhorn(
            mu.masses,
            nu.masses,
            ot.dist(mu.points, nu.points),
            0.02,
            numItermax=10**5,
            stopThr=1e-6 / len(nu) ** 0.5,
        )

    return partial(bc.Wasserstein(blur=0.1).distance, mu, nu), ("POT `sinkhorn`", sinkhorn)


def pairwise(size, _):
    measures = clouds("small", 8 if size == "small" else 50)
    pairs = [(mu, nu) for at, mu in enumerate(measures) for nu in measures[:at]]
    return partial(W2.pairwise, measures), ("POT `emd`", lambda: [emd(*pair) is None for pair in pairs])


def geodesic(size, _):
    mu, nu = clouds(size)
    return lambda: list(map(HK.geodesic(mu, nu), np.linspace(0, 1, 10))), None


def log_and_exp(size, _):
    mu, nu = clouds(size)
    return lambda: HK.exp(mu, HK.log(mu, nu)), None


def barycenter(size, _):
    measures = [bc.Measure(each.points[:600]) for each in clouds(size, 6)]
    points, masses = [each.points for each in measures], [each.masses for each in measures]
    theirs = partial(ot.lp.free_support_barycenter, points, masses, points[0])
    return partial(W2.barycenter, measures, n_points=len(points[0])), ("POT free support", theirs)


def convolutional_barycenter(size, _):
    images, _ = crescents(4, 2 * IMAGES[size][1])
    images /= images.sum(axis=(1, 2), keepdims=True)
    blur = 0.04 * (images.shape[1] - 1)
    theirs = partial(ot.bregman.convolutional_barycenter2d, images, 2 * 0.04**2)
    return partial(bc.spaces.convolutional_barycenter, images, blur=blur), ("POT", theirs)


def to_field(size, _):
    grid = bc.Grid(*[np.linspace(-1.5, 2.5, 2 * STUDIES[size])] * 2)
    return partial(clouds(size)[0].to_field, grid), None


def embedding_fit(size, _):
    return partial(bc.LinearEmbedding(W2).fit, crescents(*IMAGES[size])[0]), None


def embedding_transform(size, _):
    images, _ = crescents(*IMAGES[size])
    embedding, grid = bc.LinearEmbedding(W2, n_points=200).fit(images), bc.Grid.of_pixels(images.shape[1:])
    reference = bc.Measure(
        embedding.reference_.points, embedding.reference_.masses / embedding.reference_.total
    )
    samples = [bc.Measure(grid.points[image.ravel() > 0], image[image > 0] / image.sum()) for image in images]
    return partial(embedding.transform, images), (
        "POT `emd`",
        lambda: [emd(reference, each) is None for each in samples],
    )


def embedding_inverse(size, _):
    images, _ = crescents(*IMAGES[size])
    embedding = bc.LinearEmbedding(W2).fit(images)
    return partial(embedding.inverse_transform, embedding.transform(images)), None


def modes(size, _):
    return lambda: bc.TangentPCA(bc.HellingerKantorovich(8.0)).fit(crescents(*IMAGES[size])[0]).walk(0), None


def mixture(size, _):
    return lambda: bc.TangentMixture(W2, 2).fit(crescents(*IMAGES[size])[0]).sample(10), None


def classifier(size, _):
    return partial(bc.TransportClassifier([np.inf, 8.0]).fit, *crescents(*IMAGES[size])), None


def fit(kind, size, _):
    grid, runs, fields = study(size)
    return partial(kind(grid).fit, runs, fields), None


def predict(size, folder):
    _, runs, fields = study(size)
    row = runs.mean().to_numpy()
    return partial(model(size, folder).predict, row), (
        "POD + RBF",
        partial(pod_with_rbf(runs.to_numpy(), fields), row),
    )


def predict_batch(size, folder):
    rows = np.random.default_rng(0).uniform([0.45, 0.45, 0.15], [0.55, 0.55, 0.25], (1000, 3))
    _, runs, fields = study(size)
    return partial(model(size, folder).predict, rows), (
        "POD + RBF",
        partial(pod_with_rbf(runs.to_numpy(), fields), rows),
    )


def query(method, size, folder, **options):
    return partial(getattr(model(size, folder), method), np.array([0.5, 0.5, 0.2]), **options), None


def suggest(size, folder):
    return partial(model(size, folder).suggest, 8), None


def sensors(size):
    grid, _, fields = study(size)
    rng = np.random.default_rng(0)
    nodes = rng.choice(len(grid.points), 40, replace=False)
    return grid.points[nodes], fields[0].ravel()[nodes] + rng.normal(0, 0.01, 40)


def calibrate(size, folder):
    return partial(model(size, folder).calibrate, *sensors(size), 0.01), None


def save_and_load(size, folder):
    fitted = model(size, folder)

    def round_trip():
        with tempfile.TemporaryDirectory() as place:
            fitted.save(Path(place, "model.barchan"))
            bc.load(Path(place, "model.barchan"))

    return round_trip, None


def read_study(size, folder):
    return partial(bc.io.read_study, folder / size / "train.csv"), None


CASES = {
    "W2 `distance`, clouds": w2_distance,
    "W2 `distance`, on a line": w2_on_a_line,
    "W2 `distance`, images": w2_of_images,
    "HK `distance`": hk_distance,
    "Entropic `distance`": entropic_distance,
    "`pairwise`": pairwise,
    "`geodesic`, 10 frames": geodesic,
    "`log` and `exp`": log_and_exp,
    "`barycenter`": barycenter,
    "`convolutional_barycenter`": convolutional_barycenter,
    "`Measure.to_field`": to_field,
    "`LinearEmbedding.fit`": embedding_fit,
    "`LinearEmbedding.transform`": embedding_transform,
    "`inverse_transform`": embedding_inverse,
    "`TangentPCA`, HK": modes,
    "`TangentMixture`": mixture,
    "`TransportClassifier.fit`": classifier,
    "`Surrogate.fit`": partial(fit, bc.Surrogate),
    "`MatchedSurrogate.fit`": partial(fit, bc.MatchedSurrogate),
    "`PODSurrogate.fit`": partial(fit, bc.PODSurrogate),
    "`predict`": predict,
    "`predict`, 1,000 rows": predict_batch,
    "`predict`, with error bars": partial(query, "predict", return_std=True),
    "`predict_at`": partial(query, "predict_at", points=np.full((10, 2), 0.4)),
    "`jacobian`": partial(query, "jacobian"),
    "`suggest`": suggest,
    "`calibrate`": calibrate,
    "`save` and `load`": save_and_load,
    "`io.read_study`": read_study,
}
