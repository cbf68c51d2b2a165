"""Time and peak memory of `barchan embed` as the number of jets grows to a million."""

import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def write_jets(source, count, path):
    """The real jets again and again, under new ids and slightly moved, so that no two are the same."""
    jets, rng = pq.read_table(source), np.random.default_rng(0)
    ids = jets["jet"].to_numpy()
    with pq.ParquetWriter(path, jets.schema, use_dictionary=False) as writer:
        for first in range(0, count, ids.max() + 1):
            moved = {axis: jets[axis].to_numpy() + rng.normal(0, 0.005, len(ids)) for axis in ("y", "phi")}
            copy = pa.table({"jet": ids + first, **moved, "pt": jets["pt"]}).cast(jets.schema)
            writer.write_table(copy.filter(ids + first < count))


def measure(source, count, points):
    with tempfile.TemporaryDirectory() as folder:
        jets, vectors = Path(folder, "jets.parquet"), Path(folder, "vectors.parquet")
        write_jets(source, count, jets)
        command = [sys.executable, "-m", "barchan", "embed", jets, "-o", vectors]
        seconds, peak, _ = harness.run_measured(
            [*command, "--kappa", "0.1", "--unit-mass", "--points", str(points)]
        )
        written = pq.read_metadata(vectors)
        return {
            "jets": f"{written.num_rows:,}",
            "numbers a jet": written.num_columns - 1,
            "input": f"{jets.stat().st_size / 1e6:,.0f} MB",
            "output": f"{vectors.stat().st_size / 1e6:,.0f} MB",
            "time": harness.duration(seconds),
            "peak memory": f"{peak / 1e6:,.0f} MB",
        }


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("--jets", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--points", type=int, default=64, help="points of the learned reference")
    options = parser.parse_args()
    source = options.data / "jets" / "jets.parquet"
    if not source.exists():
        print(f"Skipped: there is no {source}. Give --data.")
        return
    measure(source, 100, options.points)  # Compiles the kernels.
    rows = [measure(source, count, options.points) for count in options.jets]
    harness.report("streaming", rows, options.publish)


if __name__ == "__main__":
    main()
