"""The accuracy, error bars, fit and query of `method="joint"`, beside POD's."""

import json
import sys
import time
import warnings

import numpy as np
from harness import duration, parser, report, run_measured, seconds
from scipy.interpolate import RBFInterpolator
from studies import available, load

import barchan as bc
from barchan.surrogate.snapshots import relative_errors

NAMES = (
    "heat",
    "mass transfer",
    "vortex pair",
    "hot spot",
    "plume, 3-D",
    "puff",
    "dam break, alpha",
    "dam break, p_rgh",
    "dam break, U",
    "graetz",
    "backstep",
)


def pod_with_rbf(params, fields):
    """The usual recipe: full-rank POD in float64, with SciPy's thin-plate splines on scaled parameters."""
    rows, low, span = (
        fields.reshape(len(fields), -1).astype(float),
        params.min(axis=0),
        np.ptp(params, axis=0),
    )
    mean = rows.mean(axis=0)
    left, sizes, modes = np.linalg.svd(rows - mean, full_matrices=False)
    interpolate, modes = RBFInterpolator((params - low) / span, left * sizes), np.ascontiguousarray(modes)
    return lambda rows: interpolate(np.atleast_2d((rows - low) / span)) @ modes + mean


def query_seconds(predict, rows):
    predict(rows[0])
    return seconds(lambda: [predict(row) is None for row in rows], 0.5) / len(rows)


def measure(name, data):
    domain, params, fields, test_params, test_fields = load(name, data)
    start = time.perf_counter()
    model = bc.Surrogate(domain, "joint").fit(params, fields)
    fit_seconds, peer = time.perf_counter() - start, pod_with_rbf(params, fields)
    true = test_fields.reshape(len(test_fields), len(domain.volumes), -1)
    ambient = fields.min() if name == "hot spot" else 0.0

    def error(predict):
        predicted = np.reshape([predict(row) for row in test_params], true.shape)
        return float(relative_errors(predicted - ambient, true - ambient, domain.volumes).mean())

    inside = np.clip(test_params, *model.parameter_ranges_.T)
    return {
        "size": f"{len(params)} x {len(domain.volumes):,}",
        "method": model.summaries_[0].method.split(";")[0].split(" with")[0],
        "errors": [error(each) for each in (model.predict, model.baseline().predict, peer)],
        "coverage": model.coverage(test_params, test_fields),
        "fit": fit_seconds,
        "queries": [query_seconds(each, inside) for each in (model.predict, peer)],
    }


def percent(fraction):
    return f"{100 * fraction:.3g}%"


def main():
    options = parser(__doc__)
    options.add_argument("--only", help="measure this study alone, and print JSON")
    arguments = options.parse_args()
    warnings.simplefilter("ignore", bc.ExtrapolationWarning)
    if arguments.only:
        print(json.dumps(measure(arguments.only, arguments.data)))
        return
    accuracy, speed = [], []
    for name in available(NAMES, arguments.data):
        _, peak, output = run_measured([sys.executable, __file__, "--only", name, "--data", arguments.data])
        found = json.loads(output)
        errors = dict(
            zip(("Surrogate", "PODSurrogate", "POD + RBF"), map(percent, found["errors"]), strict=True)
        )
        accuracy.append(
            {
                "Study": name,
                "Chosen": found["method"],
                **errors,
                "90% band covers": f"{found['coverage']:.0%}",
            }
        )
        ours, theirs = found["queries"]
        speed.append(
            {
                "Study": name,
                "Snapshots x nodes": found["size"],
                "Fit": duration(found["fit"]),
                "Peak memory": f"{peak / 1e6:.0f} MB",
                "Query": duration(ours),
                "POD + RBF": duration(theirs),
                "Speed-up": f"{theirs / ours:.1f}x",
            }
        )
    report("surrogate accuracy", accuracy, arguments.publish)
    report("surrogate speed", speed, arguments.publish)


if __name__ == "__main__":
    main()
