"""The peers of large_images.py. This needs no barchan, so that they can live in another environment.

Reads pairs, their exact distances and the errors to reach from an .npz file. Prints, as JSON, the time and
error of the settings that each peer tried on each pair.
"""

import json
import sys
import time
from contextlib import redirect_stdout
from functools import partial
from importlib.util import find_spec

import numpy as np

PATIENCE = 2.0  # seconds for one solve, after which no slower setting is tried


def geomloss():
    import torch
    from geomloss import sinkhorn_divergence

    def cost(scaling, a, b):
        images = (torch.tensor(image, dtype=torch.float32)[None, None] for image in (a, b))
        return 2 * len(a) ** 2 * float(sinkhorn_divergence(*images, scaling=scaling))

    return [partial(cost, scaling) for scaling in (0.5, 0.6, 0.7, 0.8, 0.9)]


def ott():
    import jax
    from ott.geometry.grid import Grid
    from ott.solvers import linear
    from ott.solvers.linear.acceleration import Momentum

    jax.config.update("jax_enable_x64", True)

    @jax.jit
    def divergence(epsilon, threshold, a, b):
        grid = Grid([np.arange(float(size)) for size in a.shape], epsilon=epsilon)
        solve = partial(linear.solve, grid, lse_mode=False, threshold=threshold, max_iterations=1000)
        a, b = a.ravel(), b.ravel()
        alone = [
            solve(
                c,
                c,
                parallel_dual_updates=True,
                inner_iterations=2,
                max_iterations=6,
                momentum=Momentum(value=0.5),
            )
            for c in (a, b)
        ]
        return solve(a, b).reg_ot_cost - sum(each.reg_ot_cost for each in alone) / 2

    # The log-domain mode reaches smaller epsilons, but one solve takes far longer than PATIENCE.
    return [
        partial(divergence, epsilon, threshold)
        for epsilon in (3200.0, 1600.0, 800.0, 400.0, 200.0, 100.0, 50.0)
        for threshold in (1e-1, 1e-2, 1e-3)
    ]


def pytranskit():
    from pytranskit.optrans.continuous.clot import CLOT

    def cost(floor, rate, a, b):
        a, b = ((image * image.size + floor) / (1 + floor) for image in (a, b))  # it takes no zeros
        try:
            return np.sum(CLOT(lr=rate * a.min(), momentum=0.9).forward(a, b) ** 2) / a.size
        except ValueError:  # its map broke down
            return np.nan

    return [partial(cost, floor, rate) for rate in (3e-3, 3e-4) for floor in (1e-3, 1e-2)]


def trials(settings, a, b, exact, goal):
    """The seconds and relative error of each setting, up to the first that is accurate enough or too slow."""
    for cost in settings:
        start = time.perf_counter()
        error = np.nan_to_num(abs(np.sqrt(float(cost(a, b))) / exact - 1), nan=np.inf)
        took = time.perf_counter() - start
        yield took, error
        if error <= goal or took > PATIENCE:
            break


def main(path):
    data, results = np.load(path), {}
    pairs = data["pairs"] / data["pairs"].sum(axis=(2, 3), keepdims=True)
    for name, peer in {"OTT-JAX": ott, "GeomLoss": geomloss, "PyTransKit": pytranskit}.items():
        if find_spec(peer.__name__):
            with redirect_stdout(sys.stderr), np.errstate(all="ignore"):
                settings = peer()
                settings[0](*pairs[0])  # compile
                problems = zip(pairs, data["exact"], data["goals"], strict=True)
                results[name] = [list(trials(settings, *pair, *truth)) for pair, *truth in problems]
    print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
