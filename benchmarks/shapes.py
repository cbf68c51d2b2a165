"""Studies whose shape changes: errors on the test runs' own meshes, the boundary's error, and times.

python benchmarks/shapes.py --data ../shared/data     # the wedge and the obstacle, and a small 3-D study
python benchmarks/shapes.py --large                   # the 3-D study, on over 200,000 cells
"""

import argparse
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyvista as pv

import barchan as bc
from barchan.runtime.arrays import sobol_points

HEADER = (
    "| Study | Field | Cells | Model | Relative L2 | Of variation | Estimated | In 90% band | Boundary "
    "| Fit (CPU) | Query |"
)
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


def relative_to_variation(predicted, true, volumes):
    predicted, true = (values.reshape(len(volumes), -1).astype(float) for values in (predicted, true))
    spread = true - np.average(true, axis=0, weights=volumes)
    return np.sqrt((volumes @ np.square(predicted - true)).sum() / (volumes @ np.square(spread)).sum())


def measure(title, folder, field, method):
    train, test = (bc.io.read_study(folder / f"{name}.csv", field) for name in ("train", "test"))
    start, start_cpu = time.perf_counter(), time.process_time()
    model = bc.PODSurrogate(train.domain) if method == "pod" else bc.Surrogate(train.domain, method)
    model.fit(train.params, train.fields)
    fit, fit_cpu = time.perf_counter() - start, time.process_time() - start_cpu
    rows, own = test.params.to_numpy(), list(zip(test.fields[field], test.domains, strict=True))
    on_own = [model.predict_at(row, mesh)[field] for row, mesh in zip(rows, test.domains, strict=True)]
    variation = np.mean(
        [
            relative_to_variation(ours, true, mesh.volumes)
            for ours, (true, mesh) in zip(on_own, own, strict=True)
        ]
    )
    boundary = max(map(boundary_error, map(model.domain_at, rows), test.domains))
    start = time.thread_time()
    for row in rows:
        model.domain_at(row), model.predict(row)
    query = (time.thread_time() - start) / len(rows)
    print(
        f"| {title} | {field} | {len(train.domain.volumes):,} | {model.summaries_[0].method} "
        f"| {model.errors(rows, test.fields)[field].mean():.2%} | {variation:.2%} "
        f"| {model.summaries_[0].validation_error:.2%} | {model.coverage(rows, test.fields)[field]:.0%} "
        f"| {boundary:.3f} | {fit:.0f} s ({fit_cpu:.0f} s) | {1e3 * query:.1f} ms |",
        flush=True,
    )
    return model, rows, on_own, own


def report_peak(model, rows, on_own, own):
    peaks = np.array([true.max() for true, _ in own])
    sweep = model.predict([[cx, 0.75, 0.15] for cx in np.linspace(0.85, 1.95, 111)])["T"].max(axis=1)
    own_miss = abs([each.max() for each in on_own] - peaks).max()
    predicted_miss = abs(model.predict(rows)["T"].max(axis=1) - peaks).max()
    return (
        f"The obstacle's greatest T misses by up to {own_miss:.2f} K on the test runs' meshes, and "
        f"{predicted_miss:.2f} K on the predicted ones. In steps of 0.01 m in cx, its second differences "
        f"stay under {abs(np.diff(sweep, 2)).max():.4f} K."
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="the folder that holds wedge/ and obstacle/")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--only", help="a study's name")
    options, notes = parser.parse_args(), []
    print(HEADER, "|" + "---|" * 11, sep="\n")
    with tempfile.TemporaryDirectory() as scratch:
        for name, fields in {"wedge": "p", "obstacle": "pUT"}.items():
            if options.data and options.only in (None, name):
                with tarfile.open(options.data / name / "study.tar.xz") as archive:
                    archive.extractall(Path(scratch, name), filter="data")
                for field in fields:
                    result = measure(name, Path(scratch, name, "study"), field, options.method)
                    notes += [report_peak(*result)] if field == "T" else []
        if options.only in (None, "ellipsoid"):
            write_sphere_study(Path(scratch), *((32, 34) if options.large else (12, 14)))
            measure("ellipsoid", Path(scratch), "T", options.method)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
