from itertools import combinations

import numpy as np
import ot
import pytest

import barchan as bc
from barchan.surrogate import wasserstein_error
from barchan.surrogate.wasserstein_error import wasserstein_errors

GRID = bc.Grid(np.linspace(0, 1, 12) ** 1.5, np.linspace(0, 2, 10))


def blobs(rng, count, travel=1.0):
    centers = [0.5, 1] + travel * rng.uniform(-0.4, 0.4, (count, 1, 2))
    widths = rng.uniform(0.1, 0.4, (count, 1, 2))
    return np.exp(-np.square((GRID.points - centers) / widths).sum(axis=2)).reshape(count, *GRID.shape)


def distance(first, second):
    masses = [field.ravel() * GRID.volumes / (field.ravel() @ GRID.volumes) for field in (first, second)]
    return np.sqrt(ot.emd2(*masses, ot.dist(GRID.points)))


@pytest.mark.parametrize("travel", [1.0, 0.0])
def test_bounds_skip_most_pairs_and_change_nothing(travel, rng, monkeypatch):
    predicted, true, training = blobs(rng, 3), blobs(rng, 3), blobs(rng, 24, travel)
    largest = max(distance(*pair) for pair in combinations(training, 2))
    solves, solve = [], wasserstein_error.solve_balanced
    monkeypatch.setattr(wasserstein_error, "solve_balanced", lambda *args: solves.append(1) or solve(*args))
    expected = [distance(*pair) / largest for pair in zip(predicted, true, strict=True)]
    assert wasserstein_errors(predicted, true, training, GRID) == pytest.approx(expected, rel=1e-5)
    assert len(solves) < 24 + 3 + 6


def test_levels_undershoots_signs_and_vectors(rng):
    fields = np.maximum(blobs(rng, 8) - 0.05, 0).reshape(2, 4, *GRID.shape)[[0, 1, 1]]
    expected = wasserstein_errors(*fields, GRID)
    signs = rng.choice([-1, 1], fields.shape)
    for changed in (293 + fields, fields - 0.01 * (fields == 0), signs * fields, fields[..., None] * [3, -4]):
        assert wasserstein_errors(*changed, GRID) == pytest.approx(expected, rel=1e-5)


def test_what_has_no_shape_has_no_error(rng):
    fields = blobs(rng, 3) * np.reshape([0, 1, 1], (3, 1, 1))
    assert wasserstein_errors(fields, fields, fields, GRID) == pytest.approx(
        [np.nan, 0, 0], nan_ok=True, abs=1e-7
    )
    assert np.isnan(wasserstein_errors(fields[1:2], fields[2:], [fields[1], 3 * fields[1]], GRID))


def test_merging_nodes_of_a_large_mesh_keeps_a_shift(monkeypatch):
    monkeypatch.setattr(wasserstein_error, "_MOST_POINTS", 1500)
    grid = bc.Grid(*[np.linspace(0, 1, 121)] * 2)
    centers = np.array([[0.3, 0.5], [0.7, 0.5], [0.5, 0.5], [0.5, 0.55]])
    fields = np.exp(-np.square((grid.points - centers[:, None]) / 0.08).sum(axis=2))
    assert wasserstein_errors(fields[2:3], fields[3:], fields[:2], grid) == pytest.approx(
        0.05 / 0.4, rel=0.05
    )


def test_bad_input_names_its_cause(rng):
    fields = blobs(rng, 3)
    for predicted, cause in ((fields[0], "stacks"), (fields[:2], "one prediction"), (fields * np.nan, "NaN")):
        with pytest.raises(bc.InputError, match=cause):
            wasserstein_errors(predicted, fields, fields, GRID)
