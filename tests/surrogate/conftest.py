from typing import NamedTuple

import numpy as np
import pytest
from scipy.stats import qmc

import barchan as bc


class Study(NamedTuple):
    params: np.ndarray
    fields: np.ndarray
    new_params: np.ndarray
    new_fields: np.ndarray


@pytest.fixture(scope="session")
def make_study():
    """Sobol runs of a formula on the unit cube, and other runs well inside it."""

    def make(formula, dimensions=2, runs=16):
        params = qmc.Sobol(dimensions, rng=1).random(runs)
        new = 0.15 + 0.7 * qmc.Sobol(dimensions, rng=2).random(32)
        fields, new_fields = (np.array([formula(*row) for row in rows]) for rows in (params, new))
        return Study(params, fields, new, new_fields)

    return make


@pytest.fixture(scope="session")
def line():
    return bc.Grid(np.linspace(0, 1, 128))


@pytest.fixture(scope="session")
def pulse(line):
    """A bump of unit height that moves with one parameter and widens with the other."""
    return lambda place, width: np.exp(-(((line.x - 0.2 - 0.6 * place) / (0.03 + 0.02 * width)) ** 2))


@pytest.fixture(scope="session")
def pulses(make_study, pulse):
    return make_study(pulse)


@pytest.fixture(scope="session")
def pulse_model(line, pulses):
    return bc.Surrogate(line, "joint").fit(pulses.params, pulses.fields)
