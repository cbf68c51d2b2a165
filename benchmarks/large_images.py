"""W2 between large images: accuracy, peers, growth with size, and volumes."""

import json
import sys
import tempfile
import time
from functools import partial
from operator import itemgetter
from pathlib import Path

import numpy as np
from harness import duration, parser, report, run_measured, seconds
from scipy import ndimage
from skimage import data, transform

import barchan as bc

AUTO, EXACT, GRID = (bc.Wasserstein(solver=solver) for solver in ("auto", "exact", "grid"))


def coordinates(size, ndim=2):
    return np.ix_(*[(np.arange(size) + 0.5) / size] * ndim)


def radius(size, *centre):
    return np.sqrt(sum((x - c) ** 2 for x, c in zip(coordinates(size, len(centre)), centre, strict=True)))


def blobs(size, ndim=2):
    def blob(width, *centre):
        return np.exp(-0.5 * (radius(size, *centre[:ndim]) / width) ** 2)

    return blob(0.09, 0.3, 0.35, 0.4) + blob(0.06, 0.7, 0.6, 0.5), blob(0.13, 0.55, 0.4, 0.6)


def disc_and_ring(size, ndim=2):
    return radius(size, *[0.45] * ndim) < 0.35, abs(radius(size, *[0.5] * ndim) - 0.38) < 0.1


def picture(image, size):
    return transform.resize(image.astype(float), (size, size), order=1)


def warped(image, amount):
    """The image under a smooth deformation of about this fraction of its width."""
    size, axes = len(image), coordinates(len(image), image.ndim)
    places = [
        size * (x + amount * np.sin(5 * y + 1)) - 0.5 for x, y in zip(axes, axes[1:] + axes[:1], strict=True)
    ]
    return ndimage.map_coordinates(image, np.broadcast_arrays(*places), order=1, mode="nearest")


def phantoms(size):
    image = picture(data.shepp_logan_phantom(), size)
    return image, warped(image, 0.03)


def islands(size):
    centres = np.random.default_rng(1).uniform(0.1, 0.9, (2, 16, 2))
    return [sum(radius(size, *centre) < 0.08 for centre in each) for each in centres]


def scans(size, ndim=3):
    """A textured shell on a noisy background, slightly deformed: the hardest kind of volume."""
    x, y, z = coordinates(size, ndim)
    shell = (abs(radius(size, 0.5, 0.5, 0.5) - 0.27) < 0.15) * (
        1.0 + (np.sin(25 * x) * np.sin(22 * y) > z - 0.5)
    )
    noise = 0.1 * np.random.default_rng(0).random((2, *shell.shape))
    return noise[0] + shell, noise[1] + warped(shell, 0.03)


PAIRS = {
    "smooth blobs": blobs,
    "disc to ring": disc_and_ring,
    "photographs": lambda size: (picture(data.coins(), size), picture(data.camera(), size)),
    "warped phantom": phantoms,
    "16 islands": islands,
    "white noise": lambda size: np.random.default_rng(0).random((2, size, size)),
}
VOLUMES = {"ball to shell": disc_and_ring, "smooth blobs": blobs, "noisy scans": scans}


def measures(images):
    return [bc.Measure.from_field(image) for image in images]


def excess(result, exact):
    return f"{np.sqrt(result.cost) / exact - 1:.3%}"


def bound(result):
    return f"{(1 - result.gap) ** -0.5 - 1:.3%}"


def accuracy():
    for name, make in PAIRS.items():
        pair = measures(make(128))
        exact, result = EXACT.distance(*pair), GRID.transport(*pair)
        yield {
            "pair": name,
            "exact W2, pixels": f"{exact:.4f}",
            "error": excess(result, exact),
            "certified bound": bound(result),
        }


def peers(python):
    """Two tables: each peer's closest answer, and the quickest answers at two accuracies."""
    images = np.array([make(256) for make in PAIRS.values()], dtype=float)
    rows, distances, ours = [], [], []
    for name, pair in zip(PAIRS, map(measures, images), strict=True):
        start = time.perf_counter()
        distances.append(EXACT.distance(*pair))
        exact = duration(time.perf_counter() - start)
        ours.append((seconds(partial(AUTO.distance, *pair), 0.5), AUTO.distance(*pair) / distances[-1] - 1))
        rows.append({"pair": name, "barchan": trial(*ours[-1]), 'barchan, `solver="exact"`': exact})
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "pairs.npz"), pairs=images, exact=distances, goals=np.array(ours)[:, 1])
        script = Path(__file__).with_name("large_images_peers.py")
        results = json.loads(run_measured([python, script, path])[2])
    ratios = []
    for index, (row, (took, error)) in enumerate(zip(rows, ours, strict=True)):
        row |= {peer: trial(*min(each[index], key=itemgetter(1))) for peer, each in results.items()}
        ratios.append({"pair": row["pair"]})
        for label, goal in (("at barchan's error", error), ("within 1%", 0.01)):
            times = [time for each in results.values() for time, miss in each[index] if miss <= goal]
            ratios[-1][label] = f"{min(times) / took:.1f}x" if times else "no peer gets there"
    return {"peers": rows, "ratios": ratios}, bool(results)


def trial(took, error):
    return f"{duration(took)}, {error:.3%}" if error < 1 else "failed"


def growth():
    def shifted(size):
        disc = (radius(size, 0.4, 0.4) < 0.35) * picture(data.camera(), size)
        return disc, np.roll(disc, (3, 4), (0, 1))

    for name, make in (PAIRS | {"shifted shape": shifted}).items():
        pairs = {size: measures(make(size)) for size in (128, 256, 512, 1024)}
        times = {size: seconds(partial(GRID.distance, *pair), 0.5) for size, pair in pairs.items()}
        assert make is not shifted or all(abs(AUTO.distance(*pair) - 5) < 1e-9 for pair in pairs.values())
        steepest = max(times[2 * size] / times[size] for size in (128, 256, 512))
        columns = {f"{size}²": duration(took) for size, took in times.items()}
        yield {"pair": name, **columns, "steepest step": f"{steepest:.1f}x"}


def volumes():
    for name in VOLUMES:
        _, peak, output = run_measured([sys.executable, __file__, "--volume", name])
        yield {"pair": name, **json.loads(output), "peak memory": f"{peak / 1e9:.2f} GB"}


def solve_volume(name):
    pair = measures(VOLUMES[name](128, 3))
    start = time.perf_counter()
    result = AUTO.transport(*pair)
    took = duration(time.perf_counter() - start)
    print(
        json.dumps({"W2, voxels": f"{result.cost**0.5:.2f}", "certified bound": bound(result), "time": took})
    )


def main():
    options = parser(__doc__)
    tables = {"accuracy": accuracy, "peers": peers, "growth": growth, "volumes": volumes}
    options.add_argument("--only", nargs="+", choices=tables, default=tables, help="the tables to make")
    options.add_argument(
        "--peers", default=sys.executable, metavar="PYTHON", help="a Python that has the peers"
    )
    options.add_argument("--volume", choices=VOLUMES, help="solve just this pair of volumes")
    arguments = options.parse_args()
    for space in (EXACT, GRID):  # load the kernels
        space.distance(*measures(blobs(48)))
    if arguments.volume:
        return solve_volume(arguments.volume)
    for name in arguments.only:
        if name == "peers":
            made, complete = peers(arguments.peers)
        else:
            made, complete = {name: list(tables[name]())}, True
        for table, rows in made.items():
            report(f"large-images-{table}", rows, arguments.publish and complete)
    return None


if __name__ == "__main__":
    main()
