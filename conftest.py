import signal
from importlib.util import find_spec
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import settings

import barchan as bc

collect_ignore = [] if find_spec("torch") else ["src/barchan/torch.py"]
mpl.use("Agg")
settings.register_profile("seeded", deadline=None, derandomize=True)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, which would leave the tests of it running.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(bc=bc, np=np)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real studies and format samples, which is not part of the repository."""
    folder = Path(__file__).parent.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data")
    return folder
