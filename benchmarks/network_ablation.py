"""What each method, and each choice in the network, is worth, on fresh draws of the solved studies."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from functools import cache
from unittest.mock import patch

import numpy as np
from harness import parser, report
from studies import error
from surrogates import percent

import barchan as bc
from barchan.runtime.parallel import parallel_map
from barchan.solvers.perceptron import layers, soap
from barchan.surrogate.methods import METHODS
from barchan.surrogate.methods.network import encoding, method, sampling
from barchan.surrogate.parameters import find_runs, series_axis
from barchan.surrogate.protocol import Effort
from barchan.surrogate.snapshots import Snapshots

SEEDS = (201, 202, 203)
FOR_CHOICES = ("sod_tube", "shock_reflection", "slotted_disc", "vortex_street")
FOR_METHODS = ("sod_tube", "vortex_street", "swarm", "heat")


def without_neighbours(cls, domain, inputs, of=sampling._Nodes.of):
    nodes = of(domain, inputs)
    return nodes._replace(neighbours=nodes.neighbours[:1])


CHOICES = {
    "As built": nullcontext,
    "Adam in place of SOAP": lambda: patch.object(soap, "refresh_bases", lambda state, steps: None),
    "Samples drawn by volume alone": lambda: patch.object(
        sampling._Nodes, "of", classmethod(without_neighbours)
    ),
    "Coordinates spread four times as wide": lambda: patch.object(encoding, "_COORDINATE_SPAN", 5.6),
    "No phase": lambda: patch.object(method, "find_phase", lambda snapshots: None),
}


@cache
def study(name, seed):
    problem = getattr(bc.datasets, name)(random_state=seed)
    train, test = problem.train_params.to_numpy(), problem.test_params.to_numpy()
    unit, unseen = ((each - train.min(axis=0)) / np.ptp(train, axis=0) for each in (train, test))
    values = problem.train_fields.reshape(len(unit), len(problem.domain.volumes), -1)
    return (
        Snapshots(
            unit, values, problem.domain, find_runs(unit), np.arange(len(unit)), time_axis=series_axis(unit)
        ),
        unseen,
        problem.test_fields,
    )


def errors(name, chosen="network"):
    """For each seed, the test error of the method's best candidate; NaN if it offers none."""

    def one(seed):
        snapshots, unseen, true = study(name, seed)
        models = (
            each.fit(snapshots, Effort(False, 1)) for each in METHODS[chosen].candidates(snapshots, seed, 1)
        )
        return min((error(model(unseen), true, snapshots.domain.volumes) for model in models), default=np.nan)

    return parallel_map(one, SEEDS, -1, name)


def cell(found):
    if np.isnan(found).all():
        return "declines"
    return f"{percent(np.nanmedian(found))} ({100 * np.nanmin(found):.2g} to {100 * np.nanmax(found):.2g})"


def without_gates():
    """The gain is compiled into the kernels, so it is changed in a process with a cache of its own."""
    with tempfile.TemporaryDirectory() as folder:
        line, environment = [sys.executable, __file__, "--no-gates"], os.environ | {"NUMBA_CACHE_DIR": folder}
        return json.loads(subprocess.run(line, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def main():
    options = parser(__doc__)
    options.add_argument("--no-gates", action="store_true", help="print JSON for a linear output")
    arguments = options.parse_args()
    if arguments.no_gates:
        layers.GATE_GAIN = np.float32(0)
        print(json.dumps([errors(name) for name in FOR_CHOICES]))
        return
    found = {}
    for choice, change in CHOICES.items():
        with change():
            # The phase is found in the vortex street alone.
            same = (
                dict(zip(FOR_CHOICES[:-1], found["As built"], strict=False)) if choice == "No phase" else {}
            )
            found[choice] = [same.get(name) or errors(name) for name in FOR_CHOICES]
    found["A linear output in place of gates"] = without_gates()
    rows = [
        {"Network": key} | dict(zip(FOR_CHOICES, map(cell, each), strict=True)) for key, each in found.items()
    ]
    report("network ablation", rows, arguments.publish)
    rows = [{"Method": key} | {name: cell(errors(name, key)) for name in FOR_METHODS} for key in METHODS]
    report("method ablation", rows, arguments.publish)


if __name__ == "__main__":
    main()
