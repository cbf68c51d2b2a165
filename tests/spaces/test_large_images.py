import numpy as np
import pytest

import barchan as bc
from barchan.runtime.errors import ConvergenceError, InputError
from barchan.spaces import large_images

AUTO, EXACT, GRID = (bc.Wasserstein(solver=solver) for solver in ("auto", "exact", "grid"))


def blob(x, y, width, size=136):
    rows, columns = np.ogrid[:size, :size]
    return np.exp(-((rows - x) ** 2 + (columns - y) ** 2) / (2 * width**2))


def fields(*images, grid=None):
    return [bc.Measure.from_field(image, grid) for image in images]


def moments(measure):
    """The centre, and the standard deviation along an axis."""
    centre = measure.masses @ measure.points / measure.total
    return *centre, np.sqrt(np.mean(measure.masses @ (measure.points - centre) ** 2) / measure.total)


def test_auto_takes_the_grid_solver_only_for_large_images():
    full, small = fields(blob(60, 60, 12), blob(60, 60, 12, size=128))
    lattice = np.zeros((2048, 1024))
    lattice[::10, ::10] = 1
    sparse, disc, line = fields(lattice, blob(200, 200, 20, size=512) > 0.1, np.ones(40_000))
    assert AUTO.solver_for(full, small) == "grid"
    assert EXACT.solver_for(full, small) == "exact"
    assert [AUTO.solver_for(mu, mu) for mu in (small, sparse, disc, line)] == ["exact"] * 4
    assert GRID.solver_for(small, disc) == "grid"
    assert AUTO.solver_for(*fields(np.ones((2, 30_000)), np.ones((30_000, 2)))) == "exact"
    assert GRID.solver_for(full, bc.Measure(full.points + 1, full.masses, full.domain)) == "exact"


def test_within_the_tolerance_of_exact_at_128_with_sharp_edges():
    ring = abs(blob(64, 64, 40, size=128) - 0.6) < 0.1
    mu, nu = fields(ring, np.maximum(blob(40, 50, 20, size=128), blob(95, 90, 12, size=128)) > 0.5)
    exact, result = EXACT.transport(mu, nu), GRID.transport(mu, nu)
    assert result.solver == "grid"
    assert result.cost * (1 - result.gap) <= exact.cost <= result.cost <= 1.01**2 * exact.cost
    assert result.plan.sum(axis=0) == pytest.approx(nu.masses / nu.total, abs=1e-12)


@pytest.mark.parametrize("size", [32, 200, 512])
def test_a_translated_shape_gives_its_shift(size):
    shape = blob(size / 2, size / 2, size / 4, size) > 0.5
    axis = np.linspace(0, 1, size)
    mu, nu = fields(shape, np.roll(shape, (3, -4), (0, 1)), grid=bc.Grid(axis, axis))
    assert GRID.distance(mu, nu) == pytest.approx(5 * axis[1], rel=1e-9)
    assert GRID.log(mu, nu).velocity[shape.ravel()] / axis[1] - [3, -4] == pytest.approx(0, abs=1e-9)


def test_gaussians_follow_their_closed_form():
    mu, nu = fields(blob(50, 55, 8), blob(80, 70, 12))
    path = AUTO.geodesic(mu, nu)
    assert path.transport.solver == "grid"
    assert path.transport.cost == pytest.approx(30**2 + 15**2 + 2 * 4**2, rel=1e-3)
    middle = blob(65, 62.5, 10)
    assert np.abs(path(0.5).to_field() - middle / middle.sum()).sum() < 0.03


def test_barycentres_and_modes_of_large_images_use_it():
    images = np.array([blob(x, 80, width, size=168) for x, width in ((70, 10), (80, 12), (90, 14))])
    centre, pca = AUTO.barycenter(images), bc.TangentPCA(n_components=1)
    scores = pca.fit_transform(images)
    assert (centre.solver, pca.solver_) == ("grid", "grid")
    assert moments(centre) == pytest.approx((80, 80, 12), abs=0.05)
    assert np.abs(np.diff(scores.ravel())) == pytest.approx(np.sqrt(10**2 + 2 * 2**2), rel=0.01)


def test_images_too_alike_to_certify_are_solved_exactly_or_to_a_part_of_a_pixel(monkeypatch):
    image = blob(12, 12, 8, size=24)
    mu, nu = fields(image, image * np.random.default_rng(0).uniform(1, 1.001, image.shape))
    with pytest.raises(ConvergenceError, match='solver="exact"'):
        GRID.distance(mu, nu)
    monkeypatch.setattr(large_images, "_MOST_EXACT_POINTS", 100)
    result = AUTO.transport(mu, nu)
    assert (result.solver, result.cost) == ("exact", EXACT.transport(mu, nu).cost)
    monkeypatch.setattr(large_images, "_MOST_FALLBACK_POINTS", 100)
    close = AUTO.transport(mu, nu)
    assert close.solver == "grid"
    assert close.cost * (1 - close.gap) <= result.cost <= close.cost < (result.cost**0.5 + 0.05) ** 2


@pytest.mark.parametrize("tol", [0, 1, -0.1, np.nan, "1%", None])
def test_tol_must_be_a_fraction(tol):
    with pytest.raises(InputError, match="tol must be a fraction"):
        bc.Wasserstein(tol=tol)
