"""Every public feature, through Python and the command line, on a small and a large input."""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import pandas as pd
import wide_cases as cases
from harness import duration, parser, report, run_measured, seconds
from matplotlib.image import imsave

import barchan as bc

SIZES = ("small", "large")
COMMANDS = [
    "--help",
    "fit train.csv -o out.barchan",
    "predict ring.barchan cx=0.5 cy=0.5 radius=0.2 -o out.vti",
    "predict ring.barchan cx=0.5 cy=0.5 radius=0.2 -o out.npy",
    "score ring.barchan train.csv",
    "score ring.barchan train.csv --report out.html",
    "suggest ring.barchan",
    "calibrate ring.barchan sensors.csv --noise 0.01",
    "distance first.png second.png",
    "distance images -o out.csv",
    "interpolate first.png second.png -o out.gif",
    "barycenter images -o out.png",
    "embed images -o out.parquet",
    "modes images -o out.png",
    "classify images --kappa inf,8",
    "generate images -o out.png",
]


def write_inputs(folder, size):
    grid, runs, fields = cases.study(size)
    files = [f"run{row}.vti" for row in range(len(runs))]
    for file, field in zip(files, fields, strict=True):
        bc.io.write_field(folder / file, grid, {"value": field})
    runs.assign(file=files).to_csv(folder / "train.csv", index=False)
    study = bc.io.read_study(folder / "train.csv")
    bc.Surrogate(study.domain).fit(study.params, study.fields).save(folder / "ring.barchan")
    points, readings = cases.sensors(size)
    pd.DataFrame({"x": points[:, 0], "y": points[:, 1], "value": readings}).to_csv(
        folder / "sensors.csv", index=False
    )
    images, labels = cases.crescents(*cases.IMAGES[size])
    names = [f"images/{'thick' if label else 'thin'}/{at}.png" for at, label in enumerate(labels)]
    for name, image in zip(
        [*names, "first.png", "second.png"], np.concatenate([images, images[:2]]), strict=True
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        imsave(folder / name, image, cmap="gray")


def warm_seconds(work, size):
    """The best time after a first call, which is itself the answer if it takes long."""
    start = time.perf_counter()
    work()
    first = time.perf_counter() - start
    return first if first > 5 and size == "large" else seconds(work, 0.3)


def measure(name, size, folder):
    ours, peer = cases.CASES[name](size, folder)
    elapsed, peak = warm_seconds(ours, size), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return elapsed, peak, peer and (peer[0], warm_seconds(peer[1], size))


def python_row(name, folder):
    row, peers = {"Call": name}, []
    for size in SIZES:
        elapsed, peak, peer = json.loads(
            run_measured([sys.executable, __file__, "--case", name, size, folder])[2]
        )
        row[size.title()] = duration(elapsed)
        peers += [f"{peer[1] / elapsed:.3g}x"] if peer else []
    return row | {
        "Peak, large": f"{peak / 1e6:.0f} MB",
        "Peer": peer[0] if peer else "",
        "Speed-up": "; ".join(peers),
    }


def command_row(command, folder):
    row, words = {"Command": f"`{command}`"}, [sys.executable, "-m", "barchan", *command.split()]
    for size in SIZES:
        runs = [run_measured(words, cwd=folder / size, stderr=DEVNULL)]
        # The first run may compile a kernel.
        if size == "small" or runs[0][0] < 5:
            runs.append(run_measured(words, cwd=folder / size, stderr=DEVNULL))
        elapsed, peak, _ = min(runs)
        row[size.title()] = duration(elapsed)
    return row | {"Peak, large": f"{peak / 1e6:.0f} MB"}


def main():
    options = parser(__doc__)
    options.add_argument("--match", default="", help="run only the rows whose names hold this text")
    options.add_argument("--case", nargs=3, help="measure one Python call, and print JSON")
    arguments = options.parse_args()
    if arguments.case:
        name, size, folder = arguments.case
        print(json.dumps(measure(name, size, Path(folder))))
        return
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        for size in SIZES:
            (folder / size).mkdir()
            write_inputs(folder / size, size)
        for table, names, row in (("python", cases.CASES, python_row), ("commands", COMMANDS, command_row)):
            if rows := [row(name, folder) for name in names if arguments.match in name]:
                report(f"wide {table}", rows, arguments.publish)


if __name__ == "__main__":
    main()
