"""Reading the files that a table's rows name, onto one domain."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from barchan.io.names import is_time
from barchan.io.readers.formats import can_read_in_threads, read_snapshots, reading
from barchan.io.readers.snapshots import Request, Snapshot
from barchan.io.studies.resample import Target, hole_in, pixel_domain
from barchan.io.studies.shapes import kept_snapshot
from barchan.runtime.errors import InputError, in_file
from barchan.runtime.parallel import parallel_map

# Each reader holds a whole mesh, and the disk is the limit beyond a few.
_MOST_READERS = 4


@dataclass
class Row:
    """A row of the table, and the snapshots that it stands for."""

    params: dict[str, float]
    label: str
    snapshots: list[Snapshot]


@dataclass
class Reader:
    """Reads files onto one domain. The first snapshot settles what the caller left open."""

    request: Request
    target: Target | None
    units: dict[str, str] = field(default_factory=dict)

    def conformed(self, snapshots: Iterable[Snapshot]) -> list[Snapshot]:
        """The snapshots, on the target's domain, or on their own if that may have another shape."""
        kept = []
        for snapshot in snapshots:
            for name, unit in snapshot.units.items():
                if self.units.setdefault(name, unit).casefold() != unit.casefold():
                    raise InputError(
                        f"It gives {name} in {unit}, but the first file in {self.units[name]}. "
                        "Convert the runs to one unit."
                    )
            if self.target is None:
                values = min(snapshot.fields.values(), key=np.ndim)
                domain = snapshot.domain or pixel_domain(values)
                self.target = Target(domain, hole_in(values, domain))
            domain = self.target.domain
            on_cells = getattr(domain.layout, "on_cells", self.request.on_cells)
            names = self.request.fields or list(snapshot.fields)
            self.request = replace(self.request, fields=names, on_cells=on_cells, domain=domain)
            kept.append(kept_snapshot(snapshot, self.target))
        return kept

    def rows(
        self, params: pd.DataFrame, files: list[Path], n_jobs: int | None, folder: Path | None
    ) -> list[Row]:
        """Read each file once, however many rows name it. `folder` is the table's, if there is one."""
        from joblib import effective_n_jobs, parallel_config

        clock = next(filter(is_time, params.columns), None)
        records = list(params.to_dict("index").items())
        positions: dict[Path, list[int]] = {}
        for position, file in enumerate(files):
            positions.setdefault(file, []).append(position)

        def read(file: Path) -> list[Row]:
            own = [records[position] for position in positions[file]]
            times = None if clock is None else [values[clock] for _, values in own]
            with in_file(file):
                found = self.conformed(read_snapshots(file, replace(self.request, times=times)))
                if len(own) > 1 and times is None:
                    found = [replace(snapshot) for _ in range(len(own)) for snapshot in found]
            each = len(found) // len(own)
            name = os.path.relpath(file, folder) if folder else str(file)
            return [
                Row(values, f"{name} (row {row})" if folder else name, found[start : start + each])
                for (row, values), start in zip(own, range(0, len(found), each), strict=True)
            ]

        first, *rest = positions
        threads = min(effective_n_jobs(n_jobs), _MOST_READERS) if can_read_in_threads(rest) else 1
        with reading(positions), parallel_config(backend="threading"):
            groups = [read(first), *parallel_map(read, rest, threads, "Reading files")]
        order = np.argsort(np.concatenate(list(positions.values())))
        rows = [row for group in groups for row in group]
        return [rows[index] for index in order]
