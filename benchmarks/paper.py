"""Reproduce the results of Torregrosa et al. (2022): python benchmarks/paper.py [--publish]."""

import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import paper_figures as figures
from harness import ROOT, duration, parser, report, seconds
from scipy.stats import norm

import barchan as bc
from barchan.surrogate.matched import Gaussians, SparsePGD, decompose, match, match_genetic, particle_width
from barchan.surrogate.wasserstein_error import wasserstein_errors

LINE = bc.Grid(np.linspace(0, 1, 201))
SQUARE = bc.Grid(*[np.linspace(0, 1, 101)] * 2)
STEPS = np.linspace(0, 1, 5)
CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def table_3(n_particles, sigma, n_clusters, center_rank, degree=1):
    """The paper's algorithms with a row of its Table 3. L = 2 polynomials are those up to degree 1."""
    return {
        "n_particles": n_particles,
        "sigma": sigma,
        "n_clusters": n_clusters,
        "optimizer": "descent",
        "matcher": "genetic",
        "regressor": SparsePGD(degree, rank=1),
        "center_regressor": SparsePGD(degree, rank=center_rank),
    }


# For each problem: its row of Table 3, and the error estimates of Table 1 or 2.
PROBLEMS = {
    "Heat": (bc.datasets.heat, (100, 0.0797, 3, 4), [0.0367, 0.0552, 0.0566, 0.0501]),
    "Mass transfer": (bc.datasets.mass_transfer, (300, 0.0318, 2, 4), [0.0504, 0.04, 0.0609, 0.0507]),
}


def normal(domain, center, widths):
    return norm.pdf(domain.points, center, widths).prod(axis=1).reshape(domain.shape)


def line_fields():
    """Equation 40."""
    return np.array([normal(LINE, 0.2, 0.05), (normal(LINE, 0.65, 0.04) + normal(LINE, 0.8, 0.05)) / 2])


def square_fields():
    """Equation 41."""
    bump = partial(normal, SQUARE)
    twins = (bump([0.6, 0.3], 0.07) + bump([0.6, 0.7], 0.07)) / 2
    return np.array(
        [bump([0.3, 0.7], 0.1), twins, bump([0.3, 0.5], [0.05, 0.15]), bump([0.6, 0.3], [0.15, 0.05])]
    )


def quantile_interpolant(t):
    """The exact geodesic of equation 40, from its distribution functions, as cell averages."""
    x = np.linspace(0.4, 1.05, 20_001)
    levels = (norm.cdf(x, 0.65, 0.04) + norm.cdf(x, 0.8, 0.05)) / 2
    moved = (1 - t) * norm.ppf(levels, 0.2, 0.05) + t * x
    return np.diff(np.interp(LINE.edges[0], moved, levels)) / LINE.volumes


def mean_and_worst(errors):
    return f"{np.mean(errors):.2%} ({np.max(errors):.2%})"


def widths():
    cases = {"1-D": (line_fields(), LINE, 0.0412), "2-D": (square_fields(), SQUARE, 0.0503)}
    return [
        {"Case": name, "Table 3": printed, "`particle_width`": f"{particle_width(fields, grid):.4f}"}
        for name, (fields, grid, printed) in cases.items()
    ]


def interpolation(case, grid, params, fields, queries, weights, reference, published):
    """A row of W2 differences from `reference`, and the fields behind it."""
    models = {"Table 3": published, "Our defaults": {}}
    found = {
        name: bc.MatchedSurrogate(grid, **settings).fit(params, fields).predict(queries)
        for name, settings in models.items()
    }
    found["Linear blend"] = np.tensordot(weights, fields, axes=1)
    between = weights.max(axis=1) < 1
    row = {
        name: mean_and_worst(wasserstein_errors(each[between], reference[between], fields, grid))
        for name, each in found.items()
    }
    return {"Case": case} | row, found


def synthetic(folder):
    line, square = line_fields(), square_fields()
    ends = np.column_stack([1 - STEPS, STEPS])
    exact = np.array([quantile_interpolant(t) for t in STEPS])
    paper = {"n_particles": 15, "sigma": 0.0412, "optimizer": "descent", "n_clusters": 1}
    first, found = interpolation(
        "1-D, from the exact quantiles", LINE, [0, 1], line, STEPS[:, None], ends, exact, paper
    )
    figures.line(LINE.x, STEPS, exact, found, folder / "paper-line.png")

    def barycenters(fields, weights):
        return np.array([bc.spaces.convolutional_barycenter(fields, SQUARE, each) for each in weights])

    paper, smooth = table_3(100, 0.0503, 2, 2), barycenters(square[:2], ends)
    assigned = paper | {"matcher": "alternating"}
    second, found = interpolation(
        "2-D pair, from the barycentre", SQUARE, [0, 1], square[:2], STEPS[:, None], ends, smooth, assigned
    )
    figures.pair(STEPS, found | {"Barycentre": smooth}, folder / "paper-pair.png")
    queries, bilinear = bc.Grid(STEPS, STEPS).points, np.kron(ends, ends)
    smooth = barycenters(square, bilinear)
    third, found = interpolation(
        "Four corners, from the barycentre", SQUARE, CORNERS, square, queries, bilinear, smooth, paper
    )
    figures.corners(len(STEPS), found | {"Barycentre": smooth}, folder / "paper-corners.png")
    clouds = decompose(square, SQUARE, 100, 0.0503, optimizer="descent")
    sums = [Gaussians(SQUARE, 0.0503).render(cloud) for cloud in clouds]
    figures.decomposition(square, sums, clouds, folder / "paper-decomposition.png")
    return [first, second, third]


def scored(model, problem):
    start = time.perf_counter()
    model.fit(problem.train_params, problem.train_fields)
    elapsed, runs = time.perf_counter() - start, (problem.test_params, problem.test_fields)
    return {
        "W2 error": mean_and_worst(model.errors(*runs, metric="wasserstein")),
        "L2 error": mean_and_worst(model.errors(*runs)),
        "Fit": duration(elapsed),
    }


def physical(problems, folder):
    rows = []
    for name, problem in problems.items():
        _, settings, printed = PROBLEMS[name]
        matched = partial(bc.MatchedSurrogate, problem.domain)
        models = {
            "Table 3": matched(**table_3(*settings)),
            "Table 3, degree 2 and the width of eq. 15": matched(
                **table_3(*settings, degree=2) | {"sigma": None}
            ),
            "Our defaults": matched(),
            "`Surrogate`": bc.Surrogate(problem.domain, "joint"),
            "`PODSurrogate`": bc.PODSurrogate(problem.domain),
        }
        rows.append(
            {
                "Problem": name,
                "Model": "The paper, on its own 4 tests",
                "W2 error": mean_and_worst(printed),
                "L2 error": "",
                "Fit": "",
            }
        )
        rows += [{"Problem": "", "Model": label} | scored(model, problem) for label, model in models.items()]
        shown = {"Solver": problem.test_fields[:4]} | {
            label.strip("`"): models[label].predict(problem.test_params[:4])
            for label in ("Table 3", "Our defaults", "`Surrogate`", "`PODSurrogate`")
        }
        figures.tests(shown, folder / f"paper-{name.lower().replace(' ', '-')}.png")
    return rows


def improvements(problems):
    """Add the improvements of section 4 in the paper's order, under a low and a free rank."""
    steps = {
        "None": {"center_mass": False, "center_particles": False, "n_clusters": 1},
        "Mass centring": {"center_particles": False, "n_clusters": 1},
        "and particle centring": {"n_clusters": 1},
        "and clustering": {},
    }
    regressors = {
        "rank 1": {"regressor": SparsePGD(2, 1), "center_regressor": SparsePGD(2, 4)},
        "defaults": {},
    }

    def error(problem, settings):
        model = bc.MatchedSurrogate(problem.domain, **settings).fit(
            problem.train_params, problem.train_fields
        )
        return f"{model.errors(problem.test_params, problem.test_fields).mean():.2%}"

    return [
        {"Improvements": step}
        | {
            f"{name}, {label}": error(problem, switches | settings)
            for name, problem in problems.items()
            for label, settings in regressors.items()
        }
        for step, switches in steps.items()
    ]


def matching(problems):
    rows = []
    for name, problem in problems.items():
        count, fields = PROBLEMS[name][1][0], problem.train_fields
        clouds = decompose(fields, problem.domain, count, particle_width(fields, problem.domain))
        # The distances between the clouds' centres are the same for any matching, and would hide the rest.
        clouds -= clouds.mean(axis=1, keepdims=True)
        ours, quick = match(clouds), seconds(partial(match, clouds), budget=0.5)
        start = time.perf_counter()
        evolved = match_genetic(clouds)
        slow = time.perf_counter() - start
        rows.append(
            {
                "Clouds": f"{name}, N = {count}",
                "Lower bound": f"{ours.lower_bound:.1f}",
                "Alternating": f"{ours.cost:.1f} in {duration(quick)}",
                "Genetic": f"{evolved.cost:.1f} in {duration(slow)}",
                "Times quicker": f"{slow / quick:.0f}",
            }
        )
    return rows


def large_fits():
    return [
        {"Problem": name} | scored(bc.MatchedSurrogate((problem := study(200)).domain, 1000), problem)
        for name, (study, _, _) in PROBLEMS.items()
    ]


def recovery():
    functions = {
        "∏ (1 + sin(2 x + q) / 2) + ∏ exp(-q x / 6)": lambda x, q: (
            1 + np.sin(2 * x + q) / 2,
            np.exp(-q * x / 6),
        ),
        "∏ sin(π x) + ∏ (x + 1 / q)": lambda x, q: (np.sin(np.pi * x), x + 1 / q),
        "∏ (2 x - 1) + ∏ 1 / (1 + x² / q)": lambda x, q: (2 * x - 1, 1 / (1 + x**2 / q)),
    }
    rows = []
    for name, factors in functions.items():
        errors, times = [], []
        for seed in range(10):
            x = np.random.default_rng(seed).random((2200, 6))
            y, start = np.prod(factors(x, np.arange(1, 7)), axis=2).sum(axis=0), time.perf_counter()
            regressor = SparsePGD().fit(x[:200], y[:200])
            times.append(time.perf_counter() - start)
            errors.append(np.linalg.norm(regressor.predict(x[200:]) - y[200:]) / np.linalg.norm(y[200:]))
        rows.append(
            {
                "Function": name,
                "Median error": f"{np.median(errors):.0e}",
                "Worst error": f"{max(errors):.0e}",
                "Median fit": duration(np.median(times)),
            }
        )
    return rows


def main():
    options = parser(__doc__)
    options.add_argument(
        "--figures", type=Path, default=Path("build/paper"), help="where figures go unpublished"
    )
    options.add_argument("--only", nargs="+", metavar="TABLE", help="make just these tables, such as widths")
    arguments = options.parse_args()
    folder = ROOT / "docs" / "images" if arguments.publish else arguments.figures
    folder.mkdir(parents=True, exist_ok=True)
    # A test run in the inner 90% of a range can still lie beyond the last training run.
    warnings.simplefilter("ignore", bc.ExtrapolationWarning)
    problems = {name: study() for name, (study, _, _) in PROBLEMS.items()}
    small = bc.datasets.heat(8, 0, n_nodes=17)
    for compiled in (
        bc.MatchedSurrogate(small.domain, 10, matcher="genetic"),
        bc.Surrogate(small.domain, "joint"),
    ):
        compiled.fit(small.train_params, small.train_fields)
    tables = {
        "widths": widths,
        "synthetic": partial(synthetic, folder),
        "physical": partial(physical, problems, folder),
        "improvements": partial(improvements, problems),
        "matching": partial(matching, problems),
        "large": large_fits,
        "recovery": recovery,
    }
    for name, make in tables.items():
        if name in (arguments.only or tables):
            report(f"paper-{name}", make(), arguments.publish)
    print(f"The figures are in {folder}.")


if __name__ == "__main__":
    main()
