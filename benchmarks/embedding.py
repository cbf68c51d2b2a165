"""`LinearEmbedding.transform` beside POT and vectorizers, on the same samples and reference.

vectorizers is timed if it is installed.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec

import numpy as np
import ot
import pandas as pd
from harness import duration, parser, report, seconds
from scipy import ndimage
from scipy.special import kl_div
from sklearn.datasets import load_digits

import barchan as bc

KAPPA = 0.5


def read_jets(data, count):
    """Jets of unit mass; without the data, the few that come with barchan."""
    if not (data / "jets").is_dir():
        return [jet.with_masses(jet.masses / jet.total) for jet in bc.datasets.jets()[0]]
    table = pd.read_parquet(data / "jets" / "jets.parquet", filters=[("jet", "<", count)])
    return [bc.Measure(jet[["y", "phi"]], jet.pt / jet.pt.sum()) for _, jet in table.groupby("jet")]


def digits(side, count):
    """Handwriting enlarged to this side, with a margin and a black background."""
    margin = side // 7
    large = ndimage.zoom(load_digits().images[:count], (1, *[(side - 2 * margin) / 8] * 2), order=1)
    return np.pad(np.clip(large - 4, 0, 8), ((0, 0), (margin, margin), (margin, margin)))


def supports(measures):
    return [(each.points[each.masses > 0], each.masses[each.masses > 0] / each.total) for each in measures]


def pot_balanced(reference, sample):
    points, masses = sample
    costs = ot.dist(reference.points, points)
    plan = ot.emd(reference.masses, masses, costs, numItermax=10**8, check_marginals=False, center_dual=False)
    return (plan @ points / reference.masses[:, None] - reference.points) * np.sqrt(reference.masses)[:, None]


def pot_unbalanced(reference, iterations, sample, value=False):
    points, masses = sample
    angles = np.minimum(np.sqrt(ot.dist(reference.points, points)) / KAPPA, np.pi / 2)
    costs = -2 * np.log(np.cos(angles))
    plan = ot.unbalanced.mm_unbalanced(reference.masses, masses, costs, 1.0, numItermax=iterations)
    if value:
        marginals = ((plan.sum(axis=1), reference.masses), (plan.sum(axis=0), masses))
        return KAPPA**2 * (np.vdot(plan, costs) + sum(kl_div(*pair).sum() for pair in marginals))
    weights = plan * np.sinc(angles / np.pi) / np.cos(angles)
    velocity = weights @ points - weights.sum(axis=1)[:, None] * reference.points
    return np.c_[velocity, KAPPA * (plan.sum(axis=1) - reference.masses)] / np.sqrt(reference.masses)[:, None]


def iterations_to_one_percent(reference, jets):
    """The fewest, in steps of five, at which the mean error of the squared distance is 1%."""
    exact = bc.HellingerKantorovich(KAPPA).pairwise([reference], jets)[0] ** 2
    for iterations in range(5, 1000, 5):
        values = [pot_unbalanced(reference, iterations, jet, value=True) for jet in supports(jets)]
        if np.mean(np.abs(values / exact - 1)) <= 0.01:
            return iterations
    raise RuntimeError("mm_unbalanced did not reach 1%.")


def vectorizer_seconds(reference, images):
    from pynndescent.distances import squared_euclidean
    from vectorizers import WassersteinVectorizer

    rows, pixels = images.reshape(len(images), -1), bc.Grid.of_pixels(images.shape[1:]).points
    # By default it would keep only each image's 256 brightest pixels.
    peer = WassersteinVectorizer(n_components=1, metric=squared_euclidean, max_distribution_size=len(pixels))
    # Its fit fails on a given reference, so that is put in afterwards.
    peer.fit(rows[:2], vectors=pixels)
    peer.reference_vectors_, peer.reference_distribution_ = reference.points, reference.masses
    peer.components_ = np.ones((1, reference.points.size))
    return seconds(lambda: peer.transform(rows, vectors=pixels), budget=0.3) / len(rows)


def compare(name, embedding, samples, peer, peer_count):
    """One row of the table. The slower peers get only the first `peer_count` samples."""
    images = isinstance(samples, np.ndarray)
    few = supports(map(bc.Measure.from_field, samples[:peer_count]) if images else samples[:peer_count])
    embedding.transform(samples)
    ours = seconds(lambda: embedding.transform(samples)) / len(samples)
    with ThreadPoolExecutor(2) as pool:
        peers = {
            "POT loop": seconds(lambda: list(map(peer, few)), budget=0.5) / len(few),
            "POT on 2 threads": seconds(lambda: list(pool.map(peer, few)), budget=0.5) / len(few),
            "vectorizers": vectorizer_seconds(embedding.reference_.support(), samples[:peer_count])
            if images and find_spec("vectorizers")
            else None,
        }
    cells = {key: f"{duration(each)} ({each / ours:.1f}x)" if each else "" for key, each in peers.items()}
    return {
        "samples": name,
        "reference": embedding.reference_.support_size,
        "barchan": duration(ours),
        **cells,
    }


def speed(jets):
    lattice = bc.Measure(bc.Grid(np.linspace(-1.7, 1.7, 15), np.linspace(-np.pi / 2, np.pi / 2, 15)).points)
    embedding = bc.LinearEmbedding(reference=lattice).fit(jets)
    yield compare("jets, W2", embedding, jets, partial(pot_balanced, lattice), 500)
    peer = partial(pot_unbalanced, lattice, iterations_to_one_percent(lattice, jets[:30]))
    embedding = bc.LinearEmbedding(bc.HellingerKantorovich(KAPPA), lattice).fit(jets)
    yield compare(f"jets, HK at kappa {KAPPA}", embedding, jets, peer, 200)
    for side, count, peer_count in ((28, 300, 20), (64, 80, 4)):
        images = digits(side, count)
        embedding = bc.LinearEmbedding().fit(images)
        peer = partial(pot_balanced, embedding.reference_.support())
        yield compare(f"digits, {side} x {side}, W2", embedding, images, peer, peer_count)


def cores(jets):
    rng = np.random.default_rng(0)
    clouds = [bc.Measure(rng.random((300, 2))) for _ in range(40)]
    for name, measures in ((f"{len(jets)} jets", jets), ("40 clouds of 300 points", clouds)):
        for space in (bc.Wasserstein(), bc.HellingerKantorovich(KAPPA)):
            space.pairwise(measures)
            one, two = (seconds(partial(space.pairwise, measures, n_jobs=n_jobs)) for n_jobs in (1, 2))
            times = {"1 core": duration(one), "2 cores": f"{duration(two)} ({one / two:.2f}x)"}
            yield {"samples": name, "space": label(space), **times}


def barycenters(jets):
    space, images = bc.Wasserstein(), list(map(bc.Measure.from_field, digits(28, 20)))
    for name, measures in ((f"{len(jets)} jets", jets), ("20 digits, 28 x 28", images)):
        points, masses = zip(*supports(measures), strict=True)
        ours = partial(space.barycenter, measures)
        theirs = partial(ot.lp.free_support_barycenter, points, masses, points[0])
        row = {"samples": name}
        for tool, work, centre in (("barchan", ours, ours()), ("POT", theirs, bc.Measure(theirs()))):
            spread = np.mean(space.pairwise([centre], measures) ** 2)
            row[tool] = f"{spread:.4g} with {len(centre):,} points, in {duration(seconds(work))}"
        yield row


def label(space):
    return "W2" if space.balanced else f"HK at kappa {space.kappa:g}"


def blobs(shape, count):
    """Two soft-edged balls whose places and sizes vary."""
    rng, places = np.random.default_rng(0), np.indices(shape).T / shape[0]
    for _ in range(count):
        balls = [(rng.uniform(low, low + 0.1, len(shape)), rng.uniform(0.12, 0.18)) for low in (0.25, 0.65)]
        yield sum(np.clip(30 * (radius - np.linalg.norm(places - at, axis=-1)), 0, 1) for at, radius in balls)


def size():
    cases = [((256, 256), bc.Wasserstein()), ((256, 256), bc.HellingerKantorovich(10.0))]
    cases += [((48, 48, 48), bc.Wasserstein()), ((48, 48, 48), bc.HellingerKantorovich(5.0))]
    for shape, space in cases:
        images = np.array(list(blobs(shape, 4)))
        first = bc.LinearEmbedding(space).fit(images[:2])  # compiles
        first.inverse_transform(first.transform(images[:1]))
        start = time.perf_counter()
        embedding = bc.LinearEmbedding(space).fit(images)
        fitted = time.perf_counter()
        vectors = embedding.transform(images)
        transformed = time.perf_counter()
        restored = embedding.inverse_transform(vectors).reshape(4, -1)
        rows = images.reshape(4, -1)
        restored *= (rows.sum(axis=1) / restored.sum(axis=1))[:, None] if space.balanced else 1
        yield {
            "4 samples of": " x ".join(map(str, shape)),
            "space": label(space),
            "features": f"{vectors.shape[1]:,}",
            "fit": duration(fitted - start),
            "transform, each": duration((transformed - fitted) / 4),
            "round-trip error": f"{np.linalg.norm(restored - rows) / np.linalg.norm(rows):.0%}",
        }


if __name__ == "__main__":
    options = parser(__doc__).parse_args()
    jets = read_jets(options.data, 4000)
    report("embedding-speed", list(speed(jets)), options.publish)
    report("embedding-pairwise", list(cores(jets[:120])), options.publish)
    report("embedding-barycenter", list(barycenters(jets[:100])), options.publish)
    report("embedding-size", list(size()), options.publish)
