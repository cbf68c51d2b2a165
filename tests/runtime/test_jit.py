import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.extending import is_jitted

import barchan
from barchan.runtime.sources import NEVER_COMPILED

PROGRAM = """
import sys

from barchan.runtime.jit import kernel

sys.modules["barchan.example"] = sys.modules[__name__]
__name__ = "barchan.example"

@kernel
def double(value):
    return 2 * value

print(double(21))
"""


@pytest.mark.parametrize("writable", [True, False])
def test_kernels_are_cached_if_any_folder_is_writable_and_run_either_way(writable, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    if not writable:
        # A file in the folder's place stops even root.
        (tmp_path / "__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "program.py" / "x"))
    runs = [
        subprocess.run(
            [sys.executable, tmp_path / "program.py"],
            env=os.environ | nowhere,
            capture_output=True,
            text=True,
        )
        for _ in range(2)
    ]
    assert [run.stdout for run in runs] == ["42\n", "42\n"]
    assert ["compiling kernels" in run.stderr for run in runs] == [True, not writable]


def test_a_kernel_is_compiled_again_when_an_indirect_import_changes_and_only_then(tmp_path):
    package = tmp_path / "barchan"
    source = Path(barchan.__file__).parent / "runtime"
    shutil.copytree(source, package / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "middle.py").write_text("from barchan import (\n    leaf,\n)\nVALUE = leaf.VALUE\n")
    (package / "top.py").write_text(
        "from barchan.middle import VALUE\nfrom barchan.runtime.jit import kernel\n"
        "@kernel\ndef get():\n    return VALUE\n"
    )

    def run(value, unrelated):
        (package / "leaf.py").write_text(f"VALUE = {value}")
        (package / "unrelated.py").write_text(unrelated)
        command = [sys.executable, "-B", "-c", "from barchan.top import get; print(get())"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return int(done.stdout), "compiling kernels" in done.stderr

    assert [run(1, "a"), run(1, "b"), run(2, "b")] == [(1, True), (1, False), (2, True)]


@pytest.mark.parametrize("module", NEVER_COMPILED)
def test_modules_outside_the_cache_key_offer_nothing_to_compile(module):
    for name, value in vars(importlib.import_module(f"barchan.{module}")).items():
        if not name.startswith("_") and name != "TYPE_CHECKING":
            assert not is_jitted(value), name
            assert not isinstance(value, int | float | tuple | np.ndarray), name
            assert not hasattr(value, "_fields"), name
