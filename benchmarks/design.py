"""Suggested runs against Sobol runs, and calibration against the parameters that made the readings."""

import time
import warnings

import numpy as np
import pandas as pd
from harness import duration, parser, report
from surrogates import percent

import barchan as bc

FIRST, SEEDS = 20, range(100, 104)
SENSORS, TRIALS = 30, 40


X = np.linspace(0, 1, 128)
# The difficulty of all but the last is uneven.
FORMULAS = {
    "boundary layer": lambda a, b: np.exp(-X / (0.02 + a)) * np.cos(3 * b * X),
    "hard corner": lambda a, b: np.sin(3 * X + 4 * (a * b) ** 2) + a * X,
    "resonance": lambda a, b: (
        np.sin(3 * X + np.arctan2(0.15 + 0.1 * b, a - 0.3)) * (1 + 0.1 / ((a - 0.3) ** 2 + 0.03))
    ),
    "sudden switch": lambda a, b: np.exp(
        -(((X - 0.3 - 0.15 * np.tanh((a - 0.7 + 0.2 * b) / 0.12)) / 0.15) ** 2)
    ),
    "even": lambda a, b: np.exp(-(((X - 0.3 - 0.4 * a) / (0.12 + 0.05 * b)) ** 2)),
}


def suggested_against_sobol(name, formula):
    ranges, errors = {"a": (0, 1), "b": (0, 1)}, []

    def solve(runs):
        return [formula(*run) for run in runs.to_numpy()]

    def fit(runs):
        return bc.PODSurrogate(bc.Grid(X)).fit(runs, solve(runs))

    new = bc.surrogate.first_design(ranges, 128, 0)
    for seed in SEEDS:
        sobol = bc.surrogate.first_design(ranges, 3 * FIRST, seed)
        runs = sobol[:FIRST]
        for _ in range(2):
            runs = pd.concat([runs, fit(runs).suggest(FIRST // 2, ranges)])
        errors.append(
            [
                fit(each).errors(new, solve(new), "variation").mean()
                for each in (runs, sobol[: 2 * FIRST], sobol)
            ]
        )
    titles = f"{2 * FIRST} with suggestions", f"{2 * FIRST} Sobol", f"{3 * FIRST} Sobol"
    return {"Study": name} | dict(zip(titles, map(percent, np.exp(np.log(errors).mean(axis=0))), strict=True))


def calibrations():
    study, rng = bc.datasets.mass_transfer(n_test=TRIALS), np.random.default_rng(0)
    model = bc.Surrogate(study.domain, "joint").fit(study.train_params, study.train_fields)
    results, times = [], []
    for field in study.test_fields.reshape(TRIALS, -1):
        nodes, noise = rng.choice(len(field), SENSORS, replace=False), 0.01 * field.max()
        readings, start = field[nodes] + rng.normal(0, noise, SENSORS), time.perf_counter()
        results.append(model.calibrate(study.domain.points[nodes], readings, noise))
        times.append(time.perf_counter() - start)
    params, std, identified = (
        np.array([getattr(each, name) for each in results]) for name in ("params", "std", "identified")
    )
    misses, spans = abs(params - study.test_params.to_numpy()), np.ptp(model.parameter_ranges_, axis=1)
    return [
        {
            "Parameter": name,
            "Identified": f"{found.sum()} of {TRIALS}",
            "Median miss then, of the range": percent(np.median(miss[found]) / span) if found.any() else "",
            "Within 2 std": f"{(miss <= 2 * spread).sum()} of {TRIALS}",
            "Median time": duration(np.median(times)),
        }
        for name, found, miss, spread, span in zip(
            model.parameter_names_, identified.T, misses.T, std.T, spans, strict=True
        )
    ]


if __name__ == "__main__":
    publish = parser(__doc__).parse_args().publish
    warnings.simplefilter("ignore")
    report("calibration", calibrations(), publish)
    report(
        "suggested runs",
        [suggested_against_sobol(*study) for study in FORMULAS.items()],
        publish,
    )
