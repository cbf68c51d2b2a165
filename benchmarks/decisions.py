"""Quantities, optimize, propagate and export on the puff and the wedge: accuracy, error bars and CPU times.

Fitting takes most of the time. With `--models FOLDER` the models are kept there, and fitted only once.
"""

import tarfile
import tempfile
import time
import warnings
from pathlib import Path

import fmpy
import numpy as np
import onnxruntime
from harness import duration, parser, report, seconds
from scipy.optimize import brentq

import barchan as bc
from barchan.runtime.display import percent

DRAG = "force(p, wall).x"
RAMP_LENGTH, GAMMA = 0.3048, 1.4
UNCERTAIN = {
    "puff": {"x0": "normal(0.03, 0.003)", "y0": "0.007:0.011", "diffusivity": 1.5e-3, "time": 0.015},
    "wedge": {"Mach": "normal(3.75, 0.2)", "angle": "normal(14, 1)"},
}
SAMPLED = {
    "puff": ["value(T, x=0.12, y=0.005)", "mean(T, ymax)", "max(T)"],
    "wedge": ["value(p, x=0.25, y=0.09)", DRAG],
}
PROBLEMS = {
    "puff": {"minimize": "max(T)", "subject_to": "value(T, x=0.12, y=0.005) > 0.03"},
    "wedge": {"minimize": DRAG, "subject_to": "mean(p, wall) > 3"},
}
# Each quantity's true value, from a test run's own mesh and values.
TRUTHS = {
    "puff": {
        "max(T)": lambda mesh, u: u.max(),
        "integral(T)": lambda mesh, u: u @ mesh.volumes,
        "integral(T, x=0.1:)": lambda mesh, u: u @ (mesh.volumes * (mesh.points[:, 0] >= 0.1)),
        "integral(x * T) / integral(T)": lambda mesh, u: np.average(
            mesh.points[:, 0], weights=u * mesh.volumes
        ),
    },
    "wedge": {
        DRAG: lambda mesh, u: drag(mesh.patches["wall"], u),
        "max(p)": lambda mesh, u: u.max(),
        "mean(p)": lambda mesh, u: np.average(u, weights=mesh.volumes),
    },
}


def drag(wall, pressure):
    return pressure[wall.nodes].mean(axis=1) * wall.areas @ wall.normals[:, 0]


def shock_drag(mach, degrees):
    """The drag of the ramp behind a weak oblique shock, at an inflow pressure of 1."""
    slope = np.tan(np.radians(degrees))

    def turning(beta):
        return (
            2 / np.tan(beta) * ((mach * np.sin(beta)) ** 2 - 1) / (mach**2 * (GAMMA + np.cos(2 * beta)) + 2)
        )

    beta = brentq(lambda beta: turning(beta) - slope, np.arcsin(1 / mach), np.radians(60))
    return (1 + 2 * GAMMA / (GAMMA + 1) * ((mach * np.sin(beta)) ** 2 - 1)) * RAMP_LENGTH * slope


def fitted(data, folder, name, field, method):
    """The model, and the test runs."""
    source, path = folder / name, folder / f"{name}-{method}.barchan"
    if not source.exists():
        with tarfile.open(data / {"puff": "pitzdaily_puff"}.get(name, name) / "study.tar.xz") as archive:
            archive.extractall(source, filter="data")
    if not path.exists():
        study = bc.io.read_study(next(source.rglob("train.csv")), field)
        bc.Surrogate(study.domain, method).fit(study.params, study.fields).save(path)
    return bc.load(path).set_params(n_jobs=1), bc.io.read_study(next(source.rglob("test.csv")), field)


def true_values(test, function):
    (field,) = test.fields.values()
    return np.array(
        [function(mesh, np.asarray(u, float)) for mesh, u in zip(test.domains, field, strict=True)]
    )


def accuracy(wedge, test):
    runs = bc.surrogate.first_design(dict.fromkeys(["a", "b", "c"], (-np.pi, np.pi)), 256)
    y = np.sin(runs.a) * (1 + 0.1 * runs.c**4) + 7 * np.sin(runs.b) ** 2
    found = bc.Surrogate().fit(runs, results={"y": y}).sensitivity("y")
    first, second, joint = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 7**2 / 8, 0.1**2 * np.pi**8 * (1 / 18 - 1 / 50)
    exact = np.array([first, second, 0, first + joint, second, joint]) / (first + second + joint)
    indices = abs([*found.first_order.values(), *found.total.values()] - exact).max()
    errors = abs(wedge.quantity(DRAG, test.params) / true_values(test, TRUTHS["wedge"][DRAG]) - 1)
    spread = wedge.propagate(DRAG, UNCERTAIN["wedge"])
    theory = np.std([shock_drag(*row) for row in spread.params])
    figures = {
        "Ishigami's six indices from 256 runs: greatest error": f"{indices:.3f}",
        "Wedge, drag on the test runs: mean error": percent(errors.mean()),
        "Wedge, drag on the test runs: greatest error": percent(errors.max()),
        "Wedge, spread of the drag: difference from shock theory": percent(abs(spread.std / theory - 1)),
    }
    return [{"What": what, "Measured": value} for what, value in figures.items()]


def error_bars(name, model, test):
    for text, function in TRUTHS[name].items():
        true, (values, stds) = true_values(test, function), model.quantity(text, test.params, True)
        yield {
            "Study": name,
            "Quantity": f"`{text}`",
            "Error": percent(np.sqrt(np.mean((values / true - 1) ** 2))),
            "Error bar": percent(np.sqrt(np.mean((stds / true) ** 2))),
            "In the 90% band": f"{(abs(values - true) <= 1.645 * stds).sum()} of {len(true)}",
        }


def cpu_time(work):
    start = time.process_time()
    work()
    return duration(time.process_time() - start)


def times(name, model):
    problem = PROBLEMS[name]
    model.quantity([*SAMPLED[name], problem["minimize"]], model.training_params_[:2], return_std=True)
    task = f"`optimize`: `{problem['minimize']}` with `{problem['subject_to']}`"
    yield {"Study": name, "Task": task, "CPU time": cpu_time(lambda: model.optimize(**problem))}
    for text in SAMPLED[name]:
        spent = cpu_time(lambda text=text: model.propagate(text, UNCERTAIN[name]))
        yield {"Study": name, "Task": f"`propagate`: 10,000 of `{text}`", "CPU time": spent}


def exported(name, model, test, folder):
    """Whole fields, one query at a time on one core."""
    rows, (field,) = test.params.to_numpy(), test.fields
    expected, options = model.predict(rows)[field], onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model.export(folder / "model.onnx")
    model.export(folder / "model.fmu", platforms="linux")
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    description = fmpy.read_model_description(folder / "model.fmu")
    fmu = fmpy.instantiate_fmu(fmpy.extract(folder / "model.fmu", folder / name / "fmu"), description)
    inputs, values = list(range(rows.shape[1])), np.empty(expected.shape[1])
    reference, pointer = (fmpy.c_uint * 1)(len(inputs)), np.ctypeslib.as_ctypes(values)

    def from_fmu(row):
        fmu.setFloat64(inputs, row.tolist())
        fmu.fmi3GetFloat64(fmu.component, reference, 1, pointer, len(values))
        return values.copy()

    forms = {
        "`predict`": (lambda row: model.predict(row)[field], None),
        "ONNX Runtime": (lambda row: session.run([field], {"params": row[None]})[0][0], "model.onnx"),
        "FMU": (from_fmu, "model.fmu"),
    }
    for form, (function, file) in forms.items():
        difference = abs(np.array(list(map(function, rows))) - expected).max() / np.ptp(expected)
        spent = seconds(lambda function=function: list(map(function, rows)), 0.2, time.process_time)
        yield {
            "Study": name,
            "Form": form,
            "Difference": f"{difference:.0e}" if file else "",
            "A query": duration(spent / len(rows)),
            "File": f"{(folder / file).stat().st_size / 1e6:.2f} MB" if file else "",
        }


def main():
    options = parser(__doc__)
    options.add_argument("--models", type=Path, help="folder in which to keep the fitted models")
    options.add_argument("--method", default="auto")
    options = options.parse_args()
    warnings.simplefilter("ignore", bc.ExtrapolationWarning)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.models or Path(scratch)
        studies = {
            name: fitted(options.data, folder, name, field, options.method)
            for name, field in (("puff", "T"), ("wedge", "p"))
        }
        for name, (model, _) in studies.items():
            print(f"{name}: {model.summaries_[0].method}")
        report("decisions-accuracy", accuracy(*studies["wedge"]), options.publish)
        tables = {
            "decisions-error-bars": [error_bars(name, *each) for name, each in studies.items()],
            "decisions-times": [times(name, model) for name, (model, _) in studies.items()],
            "decisions-export": [exported(name, *each, folder) for name, each in studies.items()],
        }
        for table, parts in tables.items():
            report(table, [row for part in parts for row in part], options.publish)


if __name__ == "__main__":
    main()
