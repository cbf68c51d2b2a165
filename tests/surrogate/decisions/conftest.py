import numpy as np
import pytest

import barchan as bc


@pytest.fixture(scope="session")
def plate():
    """Fields that are linear in the parameters a and b, so that POD is exact, with a result and a hole."""
    grid = bc.Grid(np.linspace(0.05, 0.95, 10), np.linspace(0.1, 1.9, 10))
    x, y = np.meshgrid(*grid.axes, indexing="ij")
    runs = bc.surrogate.first_design({"a": (0, 2), "b": (1, 3)}, 16)
    runs.iloc[:4] = [[0, 1], [0, 3], [2, 1], [2, 3]]
    a, b = runs.to_numpy().T[..., None, None]
    fields = {
        "T": a * x + b * y,
        "U": np.stack([3 * a + 0 * x, -4 * a + 0 * x], axis=-1),
        "alpha.water": np.where(x < 0.5, np.nan, b * x),
    }
    return bc.PODSurrogate(grid).fit(runs, fields, results={"mass [kg]": runs.a + 2 * runs.b})


@pytest.fixture(scope="session")
def ishigami():
    runs = bc.surrogate.first_design(dict.fromkeys(["x1", "x2", "x3"], (-np.pi, np.pi)), 256)
    values = np.sin(runs.x1) * (1 + 0.1 * runs.x3**4) + 7 * np.sin(runs.x2) ** 2
    return bc.Surrogate().fit(runs, results={"y": values})
