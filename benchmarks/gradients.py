"""The cost and its gradient through PyTorch, beside POT and GeomLoss, in CPU time on one core."""

import time
from functools import partial

import harness
import ot
import torch
from geomloss import SamplesLoss

import barchan as bc
import barchan.torch

BLUR = 0.05


def clouds(kind, shape):
    generator = torch.Generator().manual_seed(0)
    draw = partial(
        torch.rand if kind == "cube" else torch.randn, shape, generator=generator, dtype=torch.float64
    )
    x, y = draw(), draw()
    if kind == "sphere":
        y = y / y.norm(dim=-1, keepdim=True)
        return 0.2 * x, 0.5 * y + 0.2
    return x, y


def pot_cost(x, y):
    if x.ndim == 3:
        return torch.stack([pot_cost(*pair) for pair in zip(x, y, strict=True)])
    masses = torch.full([len(x)], 1 / len(x), dtype=x.dtype)
    return ot.emd2(masses, masses, ot.dist(x, y), numItermax=10**8)


def geomloss_cost(x, y):
    """GeomLoss halves the squared distance. Single precision is its usual and faster setting."""
    return 2 * SamplesLoss("sinkhorn", blur=BLUR, backend="tensorized")(x.float(), y.float())


def measure(cost, x, y):
    """CPU seconds for the cost and the gradient in `x`, and the cost."""

    def work():
        loss = cost(x.clone().requires_grad_(), y).sum()
        loss.backward()
        return loss.item()

    value = work()
    return harness.seconds(work, 0.5, time.process_time), value


def main():
    publish = harness.parser(__doc__).parse_args().publish
    torch.set_num_threads(1)
    exact, blurred = (partial(barchan.torch.cost, bc.Wasserstein(blur), n_jobs=1) for blur in (None, BLUR))
    cases = {
        "1,000 points, two cubes": clouds("cube", (1000, 3)),
        "1,000 points, Gaussian to sphere": clouds("sphere", (1000, 3)),
        "2,000 points, two cubes": clouds("cube", (2000, 3)),
        "100 points, two cubes": clouds("cube", (100, 3)),
        "a batch of 64, of 50 points": clouds("cube", (64, 50, 3)),
    }
    exact_rows, blurred_rows = [], []
    for name, pair in cases.items():
        (ours, cost), (pot, pot_value), (smooth, divergence), (geomloss, estimate) = (
            measure(each, *pair) for each in (exact, pot_cost, blurred, geomloss_cost)
        )
        assert abs(cost / pot_value - 1) < 1e-9
        exact_rows.append(
            {
                "clouds in 3-D": name,
                "barchan": harness.duration(ours),
                "POT": f"{harness.duration(pot)} ({pot / ours:.1f}x)",
                "GeomLoss": f"{harness.duration(geomloss)} ({geomloss / ours:.1f}x)",
            }
        )
        blurred_rows.append(
            {
                "clouds in 3-D": name,
                "barchan": harness.duration(smooth),
                "GeomLoss": f"{harness.duration(geomloss)} ({geomloss / smooth:.1f}x)",
                "GeomLoss's error": f"{estimate / divergence - 1:+.1%}",
            }
        )
    harness.report("exact gradient", exact_rows, publish)
    harness.report("divergence gradient", blurred_rows, publish)


if __name__ == "__main__":
    main()
