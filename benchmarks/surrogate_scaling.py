"""How the default surrogate's fit and query grow with the cells, the snapshots and the parameters."""

import json
import resource
import sys
import time

import numpy as np
from harness import duration, parser, report, run_measured
from surrogates import percent, pod_with_rbf, query_seconds

import barchan as bc

PLUMES = [(50, 100_000), (50, 1_000_000), (500, 100_000)]
BLOBS = [(100, 64**2), (1000, 64**2)]


def plume(snapshots, cells):
    study = bc.datasets.plume(n_train=snapshots, n_test=8, n_cells=cells)
    train, test = study.train_params.to_numpy(), study.test_params.to_numpy()
    return study.domain, train, study.train_fields, test, study.test_fields


def blobs(snapshots, cells):
    """Two Gaussians whose places, widths and heights follow ten parameters."""
    grid = bc.Grid(*[np.linspace(0, 1, round(cells**0.5))] * 2)

    def field(row):
        (first, second), heights = row[:8].reshape(2, 2, 2), 0.5 + row[8:]
        centres = [0.15, 0.2] + [0.25, 0.6] * first[0], [0.6, 0.2] + [0.25, 0.6] * second[0]
        offsets = (grid.points - np.array(centres)[:, None]) / (
            0.05 + 0.04 * np.array([first[1], second[1]])[:, None]
        )
        return (heights @ np.exp(-np.square(offsets).sum(axis=2))).reshape(grid.shape)

    train = bc.surrogate.first_design(dict.fromkeys("abcdefghij", (0, 1)), snapshots).to_numpy()
    test = np.random.default_rng(1).uniform(0.05, 0.95, (8, 10))
    return grid, train, np.array([field(row) for row in train]), test, np.array([field(row) for row in test])


def measure(kind, snapshots, cells):
    domain, params, fields, test_params, test_fields = {"plume": plume, "blobs": blobs}[kind](
        snapshots, cells
    )
    start = time.perf_counter()
    model = bc.Surrogate(domain).fit(params, fields)
    fit_seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    inside = np.clip(test_params, *model.parameter_ranges_.T)
    ours, theirs = (query_seconds(each, inside) for each in (model.predict, pod_with_rbf(params, fields)))
    sensors = domain.points[:: len(domain.points) // 30]
    return {
        "Study": f"{kind}, {params.shape[1]} parameters",
        "Snapshots": f"{snapshots:,}",
        "Cells": f"{len(domain.volumes):,}",
        "Error": percent(model.errors(test_params, test_fields).mean()),
        "Fit": duration(fit_seconds),
        "Peak memory": f"{peak / 1e9:.2f} GB",
        "Query": duration(ours),
        "POD + RBF": duration(theirs),
        "At 30 points": duration(query_seconds(lambda row: model.predict_at(row, sensors), inside)),
    }


def main():
    options = parser(__doc__)
    options.add_argument(
        "--only", nargs=3, metavar=("KIND", "SNAPSHOTS", "CELLS"), help="print one row as JSON"
    )
    arguments = options.parse_args()
    if arguments.only:
        print(json.dumps(measure(arguments.only[0], *map(int, arguments.only[1:]))))
        return
    cases = [("plume", *size) for size in PLUMES] + [("blobs", *size) for size in BLOBS]
    rows = [
        json.loads(run_measured([sys.executable, __file__, "--only", *map(str, case)])[2]) for case in cases
    ]
    report("surrogate scaling", rows, arguments.publish)


if __name__ == "__main__":
    main()
