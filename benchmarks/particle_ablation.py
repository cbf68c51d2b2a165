"""What each of the particles' heuristics is worth: single fits with it and without it, over several seeds."""

import warnings
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import studies
import swarms
from harness import parser, report
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from surrogates import percent

import barchan as bc
from barchan.solvers.forest import solve_unbalanced
from barchan.surrogate.bounds import find_bounds
from barchan.surrogate.fitting import prepare
from barchan.surrogate.methods.particles import candidates, features, priors, start
from barchan.surrogate.methods.particles.normalised import salient
from barchan.surrogate.methods.particles.settings import MIDDLING, STIFF, SUPPLE, TRACKED
from barchan.surrogate.methods.particles.tracking import Track
from barchan.surrogate.protocol import Effort
from barchan.surrogate.snapshots import relative_errors

SETTINGS = {"stiff": STIFF, "middling": MIDDLING, "supple": SUPPLE, "tracked": TRACKED}
transport_start = features.transport_start


def beside_a_wall(random_state):
    """A blob that runs along a thin wall, behind which nothing happens."""
    points = bc.Grid(*[np.linspace(0, 1, 49)] * 2).points
    mesh = bc.Mesh(points[points[:, 1] != 0.5], np.ones(49 * 48))

    def solve(x, y):
        return np.exp(-np.square(mesh.points - [x, y]).sum(axis=1) / 0.01) * (mesh.points[:, 1] < 0.5)

    return bc.datasets.Problem(mesh, "u", {"x": (0.2, 0.8), "y": (0.35, 0.45)}, solve, 16, 16, random_state)


@cache
def load(name, seed, data):
    """The seed draws the runs, except where they were recorded."""
    if name in studies.RECORDED:
        return studies.load(name, data)
    if name.startswith("swarm, "):
        study = swarms.swarm(name.removeprefix("swarm, "), seed)
    else:
        make = beside_a_wall if name == "beside a wall" else getattr(bc.datasets, name.replace(" ", "_"))
        study = make(random_state=seed)
    train, test = study.train_params.to_numpy(), study.test_params.to_numpy()
    return study.domain, train, study.train_fields, test, study.test_fields


@cache
def error(name, setting, seed, data, change=None):
    """The mean relative L2 error on unseen runs, over the richest background on offer."""
    domain, params, fields, test_params, test_fields = load(name, seed, data)
    space, _, training = prepare(domain, params, fields)
    snapshots = training[0].snapshots
    offered = candidates(snapshots, seed, 1)
    if change == "constant background":
        # Over that, no separate features are found.
        offered, setting = offered[:3], "supple"
    offered = [each for each in offered if each.fit.__self__.settings is SETTINGS[setting]]
    candidate = offered[-1]
    with PATCHES.get(change, nullcontext()):
        model = FITTERS.get(change, lambda same: same)(candidate.fit.__self__).fit(snapshots, Effort(True, 1))
    if "background" in name and change != "no residual modes":
        model = candidate.refinements[0].fit(model, snapshots)
    predicted = np.clip(model(space.to_unit(test_params)), *find_bounds(snapshots).T)
    true = test_fields.reshape(predicted.shape)
    level = true.mean(axis=1, keepdims=True) if "background" in name else 0.0
    return relative_errors(predicted - level, true - level, domain.volumes).mean()


def shortest_matching(params, detections, periods):
    """Optimal transport of the features of the fullest central snapshot to those of every other."""
    counts = [len(each.frames) for each in detections]
    reference = detections[np.lexsort((np.square(params - 0.5).sum(axis=1), np.negative(counts)))[0]].frames
    picks, frames = np.full((len(params), len(reference)), -1), np.tile(reference, (len(params), 1, 1))
    for row, each in enumerate(detections):
        costs = cdist(reference[:, : len(periods)], each.frames[:, : len(periods)], "sqeuclidean")
        ours, theirs = linear_sum_assignment(costs)
        frames[row] = each.frames[costs.argmin(axis=1)]
        picks[row, ours], frames[row, ours] = theirs, each.frames[theirs]
    return list(map(Track, picks.T, np.maximum(picks.T, 0), frames.swapaxes(0, 1)))


def hellinger_kantorovich_start(view, settings, rng):
    """For a positive scalar: the particles may also grow and shrink on their way to each snapshot."""
    attributes = transport_start(view, settings, rng)
    reference, shares = attributes[..., : view.ndim].mean(axis=0), attributes[..., -1].mean(axis=0)
    for row, departure in enumerate(view.departures):
        cloud = start._cloud(view, row, salient(departure)[:, 0] * view.volumes, rng)
        plan = solve_unbalanced(reference, abs(shares) / abs(shares).sum(), cloud.points, cloud.masses, 2.0)
        arrived = (
            plan.flows * cloud.masses[plan.columns] / np.bincount(plan.columns, plan.flows)[plan.columns]
        )
        masses = np.bincount(plan.rows, arrived, len(shares)) + 1e-12
        for axis, ends in enumerate(cloud.points.T):
            moment = np.bincount(plan.rows, arrived * ends[plan.columns], len(shares))
            attributes[row, :, axis] = (moment + 1e-12 * reference[:, axis]) / masses
        attributes[row, :, -1] = masses * attributes[row, :, -1].sum()
    return attributes


PATCHES = {
    "Hellinger-Kantorovich start": patch.object(features, "transport_start", hellinger_kantorovich_start),
    "shortest matching": patch.object(features, "find_tracks", shortest_matching),
    "no quadratic kernel": patch.object(priors, "fit_quadratic", lambda *_: (None, np.inf)),
}
FITTERS = {
    "no transport start": lambda fitter: fitter._replace(settings=fitter.settings._replace(transport=False)),
    "a transport start": lambda fitter: fitter._replace(settings=fitter.settings._replace(transport=True)),
    "one frame": lambda fitter: fitter._replace(settings=SUPPLE, detections=()),
    "no mirrors": lambda fitter: fitter._replace(view=replace(fitter.view, box=1e6 * fitter.view.box)),
    "no walls": lambda fitter: fitter._replace(reachable=None),
}
FLOWS = [("mass transfer", "supple"), ("dam break, alpha", "stiff")]
CHANGES = {
    "one frame": [("swarm", "tracked")],
    "shortest matching": [("swarm", "tracked"), ("swarm, five equal", "tracked")],
    "no quadratic kernel": [("swarm", "tracked")],
    "no transport start": [
        *FLOWS,
        ("dam break, p_rgh", "stiff"),
        ("vortex pair", "supple"),
        ("slotted disc", "stiff"),
        ("swarm, discs and rings", "tracked"),
    ],
    "a transport start": [("puff", "middling"), ("dam break, alpha", "middling")],
    "Hellinger-Kantorovich start": FLOWS,
    "no mirrors": [("heat", "supple"), ("puff", "stiff")],
    "no walls": [("beside a wall", "supple")],
    "constant background": [("swarm, background", "tracked")],
    "no residual modes": [("swarm, background", "tracked")],
}
# Tracking was developed on seeds below 10.
UNSEEN_SEEDS = (10, 11, 12)
SETTING_STUDIES = ["mass transfer", "puff", "dam break, alpha", "dam break, p_rgh", "slotted disc"]


def main():
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=3)
    arguments = options.parse_args()
    warnings.simplefilter("ignore", bc.ExtrapolationWarning)

    def errors(name, setting, *change):
        return np.array(
            [error(name, setting, seed, arguments.data, *change) for seed in range(arguments.seeds)]
        )

    def available(name):
        return name not in studies.RECORDED or arguments.data.is_dir()

    rows = []
    for change, cases in CHANGES.items():
        for name, setting in (case for case in cases if available(case[0])):
            built, changed = errors(name, setting), errors(name, setting, change)
            rows.append(
                {
                    "Change": change,
                    "Study": name,
                    "Setting": setting,
                    "As built": percent(built.mean()),
                    "Changed": percent(changed.mean()),
                    "Seeds made worse": f"{np.sum(changed > built)} of {len(built)}",
                }
            )
    report("particle ablation", rows, arguments.publish)
    rows = [
        {"Study": name} | {each: percent(errors(name, each).mean()) for each in list(SETTINGS)[:3]}
        for name in filter(available, SETTING_STUDIES)
    ]
    report("particle settings", rows, arguments.publish)
    rows = [
        {"Study": kind, "Features": options["count"], "Runs": options["runs"]}
        | {
            f"Seed {seed}": percent(error(f"swarm, {kind}", "tracked", seed, arguments.data))
            for seed in UNSEEN_SEEDS
        }
        for kind, options in swarms.KINDS.items()
    ]
    report("swarms", rows, arguments.publish)


if __name__ == "__main__":
    main()
