"""What the benchmarks share: options, timing, peak memory, and tables that the manual shows."""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
# A child's peak memory starts from its parent's, so a small process stands between them.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print("", time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def parser(description):
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--data", type=Path, default=ROOT.parent / "shared" / "data", help="folder of real data"
    )
    options.add_argument("--publish", action="store_true", help="write the tables into the manual")
    return options


def seconds(work, budget=1.0, clock=time.perf_counter):
    """The shortest time of `work()`, repeated for about `budget` seconds. Compile kernels beforehand."""
    times = []
    while sum(times) < budget:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def run_measured(command, **popen_options):
    """Run a command; return its wall seconds, its peak resident bytes and its standard output."""
    line = [sys.executable, "-S", "-c", _LAUNCHER, *command]
    printed = subprocess.run(line, stdout=subprocess.PIPE, text=True, check=True, **popen_options).stdout
    output, wall, kilobytes = printed.rsplit(" ", 2)
    return float(wall), int(kilobytes) * 1024, output


def duration(time_in_seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if time_in_seconds >= size:
            return f"{time_in_seconds / size:.3g} {unit}"
    return f"{time_in_seconds * 1e6:.3g} µs"


def report(name, rows, publish):
    """Print dictionaries as a table; with `publish`, put it between the manual's markers of that name."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(table, flush=True)
    if not publish:
        return
    block = re.compile(rf"(<!-- table: {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    (page,) = (page for page in pages if block.search(page.read_text("utf-8")))
    text = block.sub(lambda match: f"{match[1]}\n{table}\n{match[2]}", page.read_text("utf-8"))
    page.write_text(text, "utf-8")
