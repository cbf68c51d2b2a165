"""The scripts on images run, on less data, and draw their pictures."""

import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize(
    ("script", "options", "pictures"),
    [("ellipses", {"n_levels": 2, "size": 24}, 5), ("galaxies", {"count": 5}, 2), ("generate_digits", {}, 1)],
)
def test_example(script, options, pictures, tmp_path):
    runpy.run_path(str(EXAMPLES / f"{script}.py"))["main"](tmp_path, **options)
    pyplot.close("all")
    assert len(list(tmp_path.glob("*.png"))) == pictures
