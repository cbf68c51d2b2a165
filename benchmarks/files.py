"""Reading studies and tables, beside the usual scripts, and the commands from a cold start."""

import os
import sys
import tarfile
import tempfile
from pathlib import Path

import harness
import numpy as np
import pandas as pd
import pyvista as pv

import barchan as bc

# Each reader runs in a process of its own, and prints its time without the imports.
TIMED = """
import sys, time
from pathlib import Path
import numpy as np, pandas as pd, pyvista as pv
{imports}
table = Path(sys.argv[1])
start = time.perf_counter()
{work}
print(time.perf_counter() - start)
"""
READERS = {
    "barchan": TIMED.format(imports="from barchan.io import read_study", work="read_study(table, 'T')"),
    "PyVista": TIMED.format(
        imports="",
        work="""
files = [table.parent / name for name in pd.read_csv(table)["file"]]
mesh = pv.read(files[0])
points, volumes = mesh.cell_centers().points, mesh.compute_cell_sizes(length=False, area=False)["Volume"]
fields = np.empty((len(files), mesh.n_cells), np.float32)
for row, file in enumerate(files):
    fields[row] = pv.read(file)["T"]
""",
    ),
}


def unpack_puff(data, folder):
    """The puff's table of training runs, or None if that study is absent."""
    path = data / "pitzdaily_puff" / "study.tar.xz"
    if not path.exists():
        return None
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.rglob("train.csv"))


def large_study(folder, count):
    """Links to one file of a million hexahedra with three fields, which stays in the system's cache."""
    mesh = pv.ImageData(dimensions=(101, 101, 101)).cast_to_structured_grid().cast_to_unstructured_grid()
    mesh.points = mesh.points.astype(np.float32)
    values = np.random.default_rng(0).random((mesh.n_cells, 5), np.float32)
    mesh.cell_data.update({"T": values[:, 0], "p": values[:, 1], "U": values[:, 2:]})
    mesh.save(folder / "large.vtu")
    table = pd.DataFrame({"a": np.linspace(0, 1, count), "file": [f"{run}.vtu" for run in range(count)]})
    for name in table["file"]:
        os.link(folder / "large.vtu", folder / name)
    table.to_csv(folder / "large.csv", index=False)
    return folder / "large.csv"


def study_row(name, table):
    row, seconds = {"study": name}, {}
    for reader, script in READERS.items():
        _, memory, output = harness.run_measured([sys.executable, "-c", script, table])
        seconds[reader] = float(output)
        row[reader] = f"{harness.duration(seconds[reader])}, {memory / 1e6:.0f} MB"
    return row | {"PyVista / barchan": f"{seconds['PyVista'] / seconds['barchan']:.2f}"}


def table_rows(folder):
    points = pd.DataFrame(np.random.default_rng(0).random((1_000_000, 3)), columns=["x", "y", "mass"])
    points.insert(0, "sample", np.arange(len(points)) // 50)
    points.to_parquet(folder / "points.parquet")
    points.to_csv(folder / "points.csv", index=False)
    for path, peer in (folder / "points.csv", pd.read_csv), (folder / "points.parquet", pd.read_parquet):
        ours, theirs = (harness.seconds(lambda: read(path)) for read in (bc.io.read_table, peer))  # noqa: B023
        times = {"barchan": harness.duration(ours), "pandas": harness.duration(theirs)}
        yield {"table": path.suffix, **times, "pandas / barchan": f"{theirs / ours:.2f}"}


def command_rows(study):
    point = "x0=0.03 y0=0.01 diffusivity=1e-3"
    for command in (
        "--help",
        "fit train.csv -o puff.barchan",
        "score puff.barchan test.csv",
        f"predict puff.barchan {point} time=0.02 -o T.vtu",
        f"predict puff.barchan {point} time=0.005:0.025:50 -o T.pvd",
        "suggest puff.barchan",
    ):
        line = [sys.executable, "-m", "barchan", *command.split()]
        seconds, memory, _ = min(harness.run_measured(line, cwd=study) for _ in range(2))  # One may compile.
        yield {
            "command": f"`barchan {command}`",
            "time": harness.duration(seconds),
            "memory": f"{memory / 1e6:.0f} MB",
        }


def main():
    options = harness.parser(__doc__)
    options.add_argument("parts", nargs="*", default=["studies", "tables", "commands"])
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        puff = unpack_puff(arguments.data, folder)
        if "studies" in arguments.parts:
            rows = [study_row("60 files of 12,225 cells", puff)] if puff else []
            rows.append(study_row("20 files of a million cells", large_study(folder, 20)))
            harness.report("reading-studies", rows, arguments.publish)
        if "tables" in arguments.parts:
            harness.report("reading-tables", list(table_rows(folder)), arguments.publish)
        if "commands" in arguments.parts and puff:
            harness.report("commands", list(command_rows(puff.parent)), arguments.publish)


if __name__ == "__main__":
    main()
