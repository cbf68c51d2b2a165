"""Suggested runs against Sobol runs, and calibration against the parameters that made the readings."""

import time
import warnings

import numpy as np
import pandas as pd
from harness import duration, parser, report
from surrogates import percent

import barchan as bc

FIRST, ADDED, SEEDS = 12, 12, 8
SENSORS, TRIALS = 30, 40


def suggested_against_sobol(name):
    errors = []
    for seed in range(SEEDS):
        study = getattr(bc.datasets, name)(n_train=FIRST + ADDED, n_test=32, random_state=seed)
        params, fields = study.train_params[:FIRST], study.train_fields[:FIRST]
        runs = bc.Surrogate(study.domain).fit(params, fields).suggest(ADDED)
        suggested = pd.concat([params, runs]), np.concatenate([fields, study.solve(runs)])
        models = (
            bc.Surrogate(study.domain).fit(*each)
            for each in (suggested, (study.train_params, study.train_fields))
        )
        errors.append([model.errors(study.test_params, study.test_fields).mean() for model in models])
    ours, sobol = np.transpose(errors)
    return {
        "Study": name.replace("_", " "),
        "Suggested": percent(ours.mean()),
        "Sobol": percent(sobol.mean()),
        "Seeds won": f"{(ours < sobol).sum()} of {SEEDS}",
    }


def calibrations():
    study, rng = bc.datasets.mass_transfer(n_test=TRIALS), np.random.default_rng(0)
    model = bc.Surrogate(study.domain).fit(study.train_params, study.train_fields)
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
    warnings.simplefilter("ignore", bc.ExtrapolationWarning)
    report("calibration", calibrations(), publish)
    report(
        "suggested runs",
        [suggested_against_sobol(name) for name in ("heat", "mass_transfer", "vortex_pair")],
        publish,
    )
