import os
import subprocess
import sys

import pytest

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
