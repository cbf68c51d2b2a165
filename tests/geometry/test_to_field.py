"""Putting measures back on grids and meshes."""

import numpy as np
import pytest
from pytest import approx
from scipy.ndimage import binary_erosion

import barchan as bc

W2, SPACES = bc.Wasserstein(), [bc.Wasserstein(), bc.HellingerKantorovich(0.4)]


def scattered_mesh(side=14):
    lattice = bc.Grid(*[np.linspace(0, 1, side)] * 2)
    jitter = np.random.default_rng(2).uniform(-0.2, 0.2, lattice.points.shape) / side
    return bc.Mesh(lattice.points + jitter, lattice.volumes)


DOMAINS = {
    "line": bc.Grid(np.linspace(0, 1, 15) ** 2),
    "falling and uneven": bc.Grid(np.linspace(1, 0, 6), np.geomspace(0.1, 1, 9)),
    "one row": bc.Grid([0.3], np.linspace(0, 1, 8)),
    "volume": bc.Grid(*(np.linspace(0, 1, size) for size in (3, 4, 5))),
    "mesh": scattered_mesh(8),
}
every_domain = pytest.mark.parametrize("domain", DOMAINS.values(), ids=DOMAINS)


def ellipse(down, across, turn=0.0, size=32):
    rows, columns = np.indices((size, size)) - (size - 1) / 2
    turned = (rows + 1j * columns) * np.exp(1j * turn)
    return np.clip((1 - np.hypot(turned.real / down, turned.imag / across)) * min(down, across) + 0.5, 0, 1)


def ripple(image):
    """The relative spread of the values well inside a shape that should be flat."""
    inside = image[binary_erosion(image > 0.3 * np.median(image[image > 0.1 * image.max()]), iterations=3)]
    assert inside.size > 20
    return inside.std() / inside.mean()


@every_domain
def test_a_field_comes_back_unchanged(domain, rng):
    values = rng.random(domain.shape) * (rng.random(domain.shape) > 0.3)
    measure = bc.Measure.from_field(values, domain)
    assert measure.to_field() == approx(values, abs=1e-14)
    order = rng.permutation(len(measure))
    assert bc.Measure(measure.points[order], measure.masses[order]).to_field(domain) == approx(values)


@every_domain
@pytest.mark.parametrize("space", SPACES, ids=repr)
def test_a_geodesic_keeps_its_ends_and_its_mass(domain, space, rng):
    fields = [rng.random(domain.shape) ** 4 for _ in range(2)]
    fields = [values / (values.ravel() @ domain.volumes) for values in fields]
    path = space.geodesic(*(bc.Measure.from_field(values, domain) for values in fields))
    for t, values in enumerate(fields):
        assert path(t).to_field() == approx(values)
        assert isinstance(domain, bc.Mesh) or path(abs(t - 1e-12)).to_field() == approx(values, abs=1e-3)
    for t in (0.4, 1.5):
        assert path(t).to_field().min() >= 0
        assert path(t).to_field().ravel() @ domain.volumes == approx(path(t).total, rel=1e-12)


@every_domain
def test_mass_outside_the_domain_is_kept(domain, rng):
    measure = bc.Measure(rng.normal(0.5, 2, (200, domain.ndim)), rng.random(200))
    assert measure.to_field(domain).ravel() @ domain.volumes == approx(measure.total, rel=1e-12)


def test_bare_points_keep_their_centre_of_mass(rng):
    grid, measure = DOMAINS["falling and uneven"], bc.Measure(rng.uniform(0.1, 1, (30, 2)))
    drawn = bc.Measure.from_field(measure.to_field(grid), grid)
    assert drawn.masses @ drawn.points == approx(measure.masses @ measure.points)


def test_a_coarse_field_fills_a_finer_grid(rng):
    values, fine = rng.random((3, 4)), bc.Grid((np.arange(9) - 1) / 3, (np.arange(8) - 0.5) / 2)
    assert bc.Measure.from_field(values).to_field(fine) == approx(np.kron(values, np.ones((3, 2))))


def test_a_translated_picture_stays_sharp(rng):
    image = np.pad(rng.random((5, 5)), 8)
    mu, nu = bc.Measure.from_field(image), bc.Measure.from_field(np.roll(image, (6, -4), (0, 1)))
    expected = np.roll(image, (3, -2), (0, 1)) / image.sum()
    assert W2.geodesic(mu, nu)(0.5).to_field() == approx(expected, abs=1e-9)
    assert W2.exp(mu, W2.log(mu, nu) / 2).to_field() == approx(expected, abs=1e-9)


@pytest.mark.parametrize("stretch", [0.7, 1.3, 2.0, 3.7])
def test_an_even_stretch_is_flat(stretch):
    measure = bc.Measure.from_field(np.pad(np.ones((16, 16)), 24))
    image = measure.moved((stretch - 1) * (measure.points - 31.5)).to_field()
    assert ripple(image) < 1e-9
    assert image.max() == approx(stretch**-2)


@pytest.mark.parametrize(
    "ends",
    [
        (ellipse(5, 5), ellipse(14, 14)),
        (ellipse(10, 10), ellipse(14, 13)),
        (ellipse(14, 7, 0.7), ellipse(14, 7, -0.7)),
    ],
)
def test_transport_between_flat_shapes_shows_no_holes_or_moire(ends):
    mu, nu = map(bc.Measure.from_field, ends)
    path, tangent = W2.geodesic(mu, nu), W2.log(mu, nu)
    for t in (0.25, 0.5, 0.8):
        assert ripple(path(t).to_field()) < 0.07
        assert ripple(W2.exp(mu, t * tangent).to_field()) < 0.08
    assert ripple(bc.Measure(path(0.5).points, path(0.5).masses).to_field(mu.domain)) > 0.1


def test_a_tear_stays_empty():
    block = bc.Measure.from_field(np.pad(np.ones(8), 8))
    image = block.moved(5 * np.sign(block.points - 11.5)).to_field()
    assert image == approx(np.pad(np.repeat([1.0, 0, 1], [4, 10, 4]), 3))


def test_a_stretch_on_a_mesh_leaves_no_holes():
    mesh = scattered_mesh(40)
    radii = np.linalg.norm(mesh.points - 0.5, axis=1)
    small, large = (bc.Measure.from_field(radii < radius, mesh) for radius in (0.15, 0.45))
    for measure in (W2.geodesic(small, large)(0.5), W2.exp(small, W2.log(small, large) / 2)):
        values = measure.to_field() * np.pi * 0.3**2
        assert values[radii < 0.22] == approx(1, abs=0.4)
        assert not values[radii > 0.42].any()


def test_a_missing_or_mismatched_domain_is_named():
    with pytest.raises(bc.InputError, match="Give to_field a Grid"):
        bc.Measure([0, 1]).to_field()
    with pytest.raises(bc.InputError, match="domain is in 3-D"):
        bc.Measure([0, 1]).to_field(DOMAINS["volume"])
