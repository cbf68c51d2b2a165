"""Studies whose shape changes: errors on the test runs' own meshes, the boundary's error, and times."""

import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyvista as pv
from harness import duration, parser, report, seconds

import barchan as bc
from barchan.runtime.arrays import sobol_points

SPHERE_RANGES = {"cx": (-0.3, 0.3), "r": (0.2, 0.35), "stretch": (0.8, 1.3)}


def sphere_mesh(cx, r, stretch, side, layers):
    """Hexahedra between an ellipsoid and the box [-1.5, 1.5] x [-1, 1]^2, in six blocks."""
    across = np.tan(np.linspace(-1, 1, side + 1) * np.pi / 4)
    face = np.stack([*np.meshgrid(across, across, indexing="ij"), np.ones((side + 1, side + 1))], axis=-1)
    shares = np.expm1(2.5 * np.linspace(0, 1, layers + 1))[:, None] / np.expm1(2.5)
    blocks = []
    for cube in (sign * np.roll(face, axis, axis=-1) for axis in range(3) for sign in (1, -1)):
        inner = r * cube / np.linalg.norm(cube, axis=-1, keepdims=True) * [stretch, 1, 1] + [cx, 0, 0]
        points = inner[:, :, None] + shares * (cube * [1.5, 1, 1] - inner)[:, :, None]
        blocks.append(pv.StructuredGrid(*np.moveaxis(points.round(12), -1, 0)))
    return pv.merge(blocks)


def sphere_field(points, cx, r, stretch):
    """A thermal boundary layer round the body, which thickens into a wake behind it."""
    offsets = (points - [cx, 0, 0]) / [stretch, 1, 1]
    distances = np.linalg.norm(offsets, axis=1)
    return r / distances * np.exp(-4 * (distances - r) * (1.1 - offsets[:, 0] / distances))


def write_sphere_study(folder, side, layers):
    """Every run has its own number of cells."""
    low, high = np.transpose(list(SPHERE_RANGES.values()))
    unit = sobol_points(20, 3, np.random.default_rng(0))
    for name, rows in (("train", unit[:16]), ("test", 0.1 + 0.8 * unit[16:])):
        table = pd.DataFrame(low + rows * (high - low), columns=list(SPHERE_RANGES))
        for number, params in table.iterrows():
            mesh = sphere_mesh(*params, side + number % 3, layers + number % 4)
            mesh.cell_data["T"] = sphere_field(mesh.cell_centers().points, *params).astype(np.float32)
            mesh.save(folder / f"{name}{number}.vtu", compression=None)
        table.assign(file=[f"{name}{number}.vtu" for number in table.index]).to_csv(
            folder / f"{name}.csv", index=False
        )


def boundary_error(predicted, true):
    """The greatest distance from either boundary's vertices to the other, in sizes of the cell there."""
    worst = 0
    for first, second in ((predicted, true), (true, predicted)):
        outline = second.topology.boundary.moved(second.vertices)
        distances, facets = outline.signed_distances(
            first.vertices[np.unique(first.topology.boundary.facets)]
        )
        worst = max(
            worst, (abs(distances) / second.volumes[outline.owners[facets]] ** (1 / second.ndim)).max()
        )
    return worst


def measure(title, folder, field, method):
    """A row of the table, the model, and the test runs."""
    train, test = (bc.io.read_study(folder / f"{name}.csv", field) for name in ("train", "test"))
    model = bc.PODSurrogate(train.domain) if method == "pod" else bc.Surrogate(train.domain, method)
    start = time.process_time()
    model.fit(train.params, train.fields)
    fit, rows = time.process_time() - start, test.params.to_numpy()
    query = seconds(lambda: (model.domain_at(rows[0]), model.predict(rows[0])), 0.2, time.thread_time)
    row = {
        "Study": title,
        "Field": field,
        "Cells": f"{len(train.domain.volumes):,}",
        "Model": model.summaries_[0].method,
        "Relative L2": f"{model.errors(rows, test.fields)[field].mean():.2%}",
        "Of variation": f"{model.errors(rows, test.fields, 'variation')[field].mean():.2%}",
        "Estimated": f"{model.summaries_[0].validation_error:.2%}",
        "In 90% band": f"{model.coverage(rows, test.fields)[field]:.0%}",
        "Boundary": f"{max(map(boundary_error, map(model.domain_at, rows), test.domains)):.3f}",
        "Fit": f"{fit:.0f} s",
        "Query": duration(query),
    }
    return row, model, test


def peak_errors(model, test):
    """How well the obstacle's greatest temperature is found, and how smooth it is in cx."""
    rows, peaks = test.params.to_numpy(), np.array([values.max() for values in test.fields["T"]])
    on_own = [model.predict_at(row, mesh)["T"].max() for row, mesh in zip(rows, test.domains, strict=True)]
    sweep = model.predict([[cx, 0.75, 0.15] for cx in np.linspace(0.85, 1.95, 111)])["T"].max(axis=1)
    return {
        "Worst miss, on the test runs' meshes": f"{abs(on_own - peaks).max():.2f} K",
        "On the predicted meshes": f"{abs(model.predict(rows)['T'].max(axis=1) - peaks).max():.2f} K",
        "Greatest second difference, for steps of 0.01 m in cx": f"{abs(np.diff(sweep, 2)).max():.4f} K",
    }


def real_studies(options, scratch):
    rows = []
    for name, fields in {"wedge": "p", "obstacle": "pUT"}.items():
        with tarfile.open(options.data / name / "study.tar.xz") as archive:
            archive.extractall(scratch / name, filter="data")
        for field in fields:
            row, model, test = measure(name, scratch / name / "study", field, options.method)
            rows.append(row)
    report(f"shapes-{options.method}", rows, options.publish)
    report("shapes-peak", [peak_errors(model, test)], options.publish and options.method == "auto")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--method", default="auto", choices=["auto", "pod"])
    arguments.add_argument("--large", action="store_true", help="the 3-D study, in place of the real ones")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.large:
            return real_studies(options, Path(scratch))
        write_sphere_study(Path(scratch), side=32, layers=34)
        return report(
            "shapes-large", [measure("ellipsoid", Path(scratch), "T", options.method)[0]], options.publish
        )


if __name__ == "__main__":
    main()
