"""Periodic axes, exponents other than 2, and the energy mover's distance."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import wasserstein_distance
from sklearn.base import clone

import barchan as bc
from barchan.solvers.forest import solve as forest

TURN = 2 * np.pi
SPACES = [
    lambda **period: bc.Wasserstein(**period),
    lambda **period: bc.Wasserstein(blur=0.1, **period),
    lambda **period: bc.HellingerKantorovich(0.4, **period),
    lambda **period: bc.HellingerKantorovich(30.0, **period),
    lambda **period: bc.HellingerKantorovich(0.4, blur=0.1, **period),
]


def turned(measure, angle=np.pi):
    """A measure in (y, phi), turned about the beam, with phi from -pi to pi."""
    y, phi = measure.points.T
    return bc.Measure(np.c_[y, (phi + angle + np.pi) % TURN - np.pi], measure.masses)


@pytest.fixture
def jets(rng):
    return [
        bc.Measure(rng.normal(0, 0.2, (count, 2)), rng.random(count)) for count in rng.integers(20, 40, 8)
    ]


@pytest.mark.parametrize("make", [*SPACES, lambda **period: bc.Wasserstein(p=1, **period), bc.EnergyMover])
def test_the_seam_changes_no_distance(make, jets):
    space, seam = make(period=(None, TURN)), list(map(turned, jets))
    assert space.pairwise(seam) == pytest.approx(make().pairwise(jets), rel=1e-5 if space.blur else 1e-10)


@pytest.mark.parametrize("make", SPACES)
def test_the_seam_changes_no_logarithm_or_geodesic(make, jets):
    space, plain, (mu, nu) = make(period=(None, TURN)), make(), jets[:2]
    tangent = space.log(turned(mu), turned(nu))
    assert tangent.velocity == pytest.approx(plain.log(mu, nu).velocity, abs=1e-4 if space.blur else 1e-9)
    if not space.blur:
        for found, expected in (
            (space.exp(turned(mu), tangent), plain.exp(mu, plain.log(mu, nu))),
            (space.geodesic(turned(mu), turned(nu))(0.3), plain.geodesic(mu, nu)(0.3)),
            (space.barycenter(list(map(turned, jets[:3]))), plain.barycenter(jets[:3])),
        ):
            assert np.abs(found.points[:, 1]).max() <= np.pi
            assert space.distance(found, turned(expected)) < 1e-6


@pytest.mark.parametrize("matrix", [True, False])
@pytest.mark.parametrize("kappa", [0.03, 0.2, 1.0])
def test_hellinger_kantorovich_on_a_torus_is_optimal(kappa, matrix, rng, monkeypatch):
    monkeypatch.setattr(forest, "_suits_matrix", lambda *_: matrix)
    mu, nu = (bc.Measure(rng.random((count, 2)) ** 2, rng.random(count)) for count in (1200, 300))
    space = bc.HellingerKantorovich(kappa, period=1.0)
    result = space.transport(mu, nu)
    f, g = result.potentials
    angles = np.linalg.norm(space.offsets(mu.points[:, None], nu.points), axis=2) / kappa
    assert (
        np.outer(1 - f / kappa**2, 1 - g / kappa**2) >= np.cos(np.minimum(angles, np.pi / 2)) ** 2 - 1e-12
    ).all()
    assert mu.masses @ f + nu.masses @ g == pytest.approx(result.cost, rel=1e-10)


def test_an_image_slides_across_the_seam():
    block = np.zeros((6, 16))
    block[2:4, 12:15] = 1
    space = bc.Wasserstein(period=(None, 16))
    start, end = (bc.Measure.from_field(np.roll(block, shift, axis=1)) for shift in (0, 5))
    assert space.distance(start, end) == pytest.approx(5)
    expected = (np.roll(block, 2, axis=1) + np.roll(block, 3, axis=1)) / 12
    assert space.geodesic(start, end)(0.5).to_field() == pytest.approx(expected, abs=1e-9)


def test_an_embedding_does_not_see_the_seam(jets, tmp_path):
    reference = bc.Measure(np.random.default_rng(0).normal(0, 0.2, (30, 2)))
    space = bc.HellingerKantorovich(0.1, period=[None, TURN])
    expected = bc.LinearEmbedding(bc.HellingerKantorovich(0.1), reference).fit_transform(jets)
    model = clone(bc.LinearEmbedding(space, turned(reference))).fit(list(map(turned, jets)))
    model.save(tmp_path / "model.barchan")
    assert bc.load(tmp_path / "model.barchan").transform(list(map(turned, jets))) == pytest.approx(
        expected, abs=1e-9
    )


def test_w1_on_a_line_is_the_area_between_distribution_functions(rng):
    x, y, a, b = rng.normal(size=50), rng.random(70), rng.random(50), rng.random(70)
    found = bc.Wasserstein(p=1).distance(bc.Measure(x, a), bc.Measure(y, b))
    assert found == pytest.approx(wasserstein_distance(x, y, a, b), rel=1e-12)


@pytest.mark.parametrize("p", [1, 1.5, 4])
def test_a_geodesic_has_constant_speed_at_any_exponent(p, jets):
    space, (mu, nu) = bc.Wasserstein(p=p), jets[:2]
    whole = space.transport(mu, nu)
    assert whole.distance**p == pytest.approx(whole.cost)
    assert space.distance(mu, space.geodesic(mu, nu)(0.3)) == pytest.approx(0.3 * whole.distance, rel=1e-9)


@pytest.mark.parametrize("space", [bc.Wasserstein(p=1), bc.Wasserstein(period=0.7), bc.EnergyMover(0.4)])
def test_batches_agree_with_single_solves(space, jets):
    jets[0] = jets[0].with_masses(jets[0].masses * (np.arange(len(jets[0])) % 2))
    singles = [[space.distance(mu, nu) for nu in jets] for mu in jets]
    assert np.array_equal(space.pairwise(jets * 6, jets * 6)[:8, :8], singles)


def test_the_energy_movers_distance_solves_its_linear_programme(jets):
    jets[1] = jets[1].with_masses(jets[1].masses * (np.arange(len(jets[1])) % 2))
    for mu, nu in pairwise(jets):
        (n, m), costs = (len(mu), len(nu)), np.linalg.norm(mu.points[:, None] - nu.points, axis=2) / 0.4
        sums = np.r_[np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))]
        moved = min(mu.total, nu.total)
        best = linprog(costs.ravel(), sums, np.r_[mu.masses, nu.masses], np.ones((1, n * m)), [moved]).fun
        result = bc.EnergyMover(0.4).transport(mu, nu)
        u, v = result.potentials
        assert result.distance == pytest.approx(best + abs(mu.total - nu.total), rel=1e-9)
        assert result.plan.sum() == pytest.approx(moved) and (u[:, None] + v <= costs + 1e-12).all()
        assert mu.masses @ u + nu.masses @ v == pytest.approx(result.cost, rel=1e-12)


def test_an_empty_event_is_as_far_as_the_other_is_heavy(jets):
    empty, faint = bc.Measure(np.zeros((0, 2))), jets[0].with_masses(0 * jets[0].masses)
    found = bc.EnergyMover().pairwise([empty, faint, jets[1]] * 20)[:3, :3]
    assert found == pytest.approx(jets[1].total * np.array([[0, 0, 1], [0, 0, 1], [1, 1, 0]]))


@pytest.mark.parametrize("space", [bc.Wasserstein(p=1), bc.EnergyMover()])
def test_what_needs_a_squared_cost_says_so(space, jets):
    for call in (
        lambda: space.log(*jets[:2]),
        lambda: space.barycenter(jets),
        lambda: bc.LinearEmbedding(space).fit_transform(jets),
        lambda: bc.LinearEmbedding(space, jets[0]).fit_transform(jets),
    ):
        with pytest.raises(bc.InputError, match=r"needs (p = 2|a squared cost)"):
            call()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 0.5}, "from 1 up"),
        ({"p": np.inf}, "finite"),
        ({"p": 1, "blur": 0.1}, "needs p = 2"),
        ({"period": 1, "solver": "grid"}, "no period"),
        ({"period": -1}, "positive length"),
        ({"period": "phi"}, "positive length"),
        ({"period": (1, 1, 1)}, "2-D"),
    ],
)
def test_bad_options_are_named(options, message, jets):
    with pytest.raises(bc.InputError, match=message):
        bc.Wasserstein(**options).distance(*jets[:2])
