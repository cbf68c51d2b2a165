"""The errors and bands that surrogates report, against the truth on unseen runs."""

import warnings

import numpy as np
from harness import parser, report
from surrogates import percent

import barchan as bc
from barchan.surrogate.snapshots import feature_nodes

X = np.linspace(0, 1, 160)
LEVELS = 0.5, 0.9, 0.99


def bump(place, width):
    return np.exp(-(((X - place) / width) ** 2))


# The estimate's constants were set on other studies. Each has its number of parameters.
FORMULAS = {
    "skewed pulse": (2, lambda a, b: bump(0.2 + 0.5 * a, 0.05) + 0.5 * b * bump(0.27 + 0.5 * a, 0.07)),
    "two fronts": (2, lambda a, b: np.tanh((X - 0.1 - 0.3 * a) / 0.02) - np.tanh((X - 0.6 - 0.3 * b) / 0.03)),
    "boundary layer": (2, lambda a, b: (1 + b * X) * np.expm1(-X / (0.02 + 0.2 * a))),
    "wave packet": (2, lambda a, b: bump(0.4 + 0.2 * a, 0.15) * np.cos(25 * X - 3 * b)),
    "sawtooth": (1, lambda a: X / (1 + a) / (1 + np.exp((X - 0.4 * np.sqrt(1 + 3 * a)) / 0.008))),
    "plume on a slope": (3, lambda a, b, c: 290 + 5 * c * X + (3 + b) * bump(0.2 + 0.6 * a, 0.04 + 0.04 * b)),
}


def measure(formula, dimensions, runs, seed, method):
    """The reported error over the true one, and the bands' coverage on the feature and away from it."""
    params = bc.surrogate.first_design(dict.fromkeys("abc"[:dimensions], (0, 1)), runs, seed).to_numpy()
    shares = np.random.default_rng(seed).uniform(0.05, 0.95, (64, dimensions))
    new = params.min(axis=0) + np.ptp(params, axis=0) * shares
    fields, true = (np.array([formula(*row) for row in rows]) for rows in (params, new))
    model = bc.Surrogate(bc.Grid(X), method).fit(params, fields)
    feature = np.array([feature_nodes(field[:, None]) for field in true])
    inside = [
        (low <= true) & (true <= high) for low, high in (model.predict_band(new, each) for each in LEVELS)
    ]
    ratio = model.summaries_[0].validation_error / model.errors(new, true, "variation").mean()
    return [ratio, *(each[nodes].mean() for nodes in (feature, ~feature) for each in inside)]


def row(runs, seeds, method):
    found = np.array(
        [measure(*study[::-1], runs, seed, method) for study in FORMULAS.values() for seed in seeds]
    )
    ratios, (near, away) = found[:, 0], found[:, 1:].mean(axis=0).reshape(2, -1)
    return {
        "Runs": runs,
        "Reported over true: median, least, greatest": ", ".join(
            f"{x:.2f}" for x in np.quantile(ratios, [0.5, 0, 1])
        ),
        "Within a factor of 2": f"{np.sum(abs(np.log2(ratios)) <= 1)} of {len(ratios)}",
        "50, 90, 99% bands on the feature": ", ".join(map(percent, near)),
        "Away from it": ", ".join(map(percent, away)),
        "Worst study's 90% band": percent(found[:, 2].min()),
    }


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--method", default="joint")
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    rows = [row(8, range(100, 102), options.method), row(24, [102], options.method)]
    report("what a model reports", rows, options.publish)
