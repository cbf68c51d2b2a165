"""Ordinary inputs that trip other libraries, and bad ones, through the public calls."""

from itertools import product

import numpy as np
import ot
import pytest
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.base import clone

import barchan as bc
from barchan.spaces import Tangent
from barchan.spaces.batches import transports

HK, Measure = bc.HellingerKantorovich, bc.Measure


def ordinary_pairs():
    rng = np.random.default_rng(1)
    x, y = rng.random((40, 2)), rng.random((55, 2))
    a, b = rng.random(40), rng.random(55)
    oblong = bc.Grid(np.linspace(0, 1, 7), np.linspace(1, 0, 12) ** 2)
    lattice = bc.Grid(np.arange(9) / 8, np.arange(9) / 8).points
    return {
        "float32": (Measure(x.astype("f4"), a.astype("f4")), Measure(y.astype("f4"), b.astype("f4"))),
        "zero masses": (Measure(x, a * (a > 0.5)), Measure(y, b * (b > 0.5))),
        "masses from 1e-300": (Measure(x, np.logspace(-300, 0, 40)), Measure(y, np.logspace(0, -300, 55))),
        "raw counts": (Measure(x, rng.poisson(900, 40)), Measure(y, rng.poisson(3, 55))),
        "duplicates": (Measure(np.repeat(x[:5], 8, axis=0), a), Measure(np.repeat(y[:5], 11, axis=0), b)),
        "collinear": (Measure(x[:, :1] * [1, 2], a), Measure(y[:, :1] * [1, 2], b)),
        "one place": (Measure(np.ones((40, 2)), a), Measure(np.full((55, 2), 0.9), b)),
        "ties": (Measure(lattice), Measure(lattice + 1 / 16)),
        "one against many": (Measure(x[:1]), Measure(rng.random((50_000, 2)))),
        "oblong pixels": tuple(Measure.from_field(rng.random((7, 12)), oblong) for _ in range(2)),
    }


PAIRS = ordinary_pairs()


def dual_value(space, mu, nu, potentials):
    """The value of the potentials, after checking that they are feasible."""
    first, second = potentials
    distances = cdist(mu.points, nu.points)
    if space.balanced:
        assert (first[:, None] + second <= distances**2 + 1e-12).all()
    else:
        u, v = 1 - first / space.kappa**2, 1 - second / space.kappa**2
        cosines = np.cos(np.minimum(distances / space.kappa, np.pi / 2))
        slack = 1e-12 * (1 + u[:, None] + v)  # the potentials hold u and v only to rounding beside 1
        assert (np.outer(u, v) >= cosines**2 - slack).all()
    return space.masses(mu) @ first + space.masses(nu) @ second


@pytest.mark.parametrize("name", PAIRS)
def test_ordinary_inputs_are_solved_exactly(space, name):
    mu, nu = PAIRS[name]
    result = space.transport(mu, nu)
    assert result.solver == "exact"
    assert abs(result.gap) < 1e-9
    assert dual_value(space, mu, nu, result.potentials) == approx(result.cost, rel=1e-9)
    assert result.plan.shape == (len(mu), len(nu))
    if space.balanced:
        a, b, costs = space.masses(mu), space.masses(nu), cdist(mu.points, nu.points, "sqeuclidean")
        assert result.plan.sum(axis=1) == approx(a, abs=1e-12)
        assert result.plan.sum(axis=0) == approx(b, abs=1e-12)
        assert result.cost == approx(costs[0] @ b if len(a) == 1 else ot.emd2(a, b, costs), rel=1e-9)


@pytest.mark.parametrize("name", [name for name in PAIRS if name != "one against many"])
def test_ordinary_inputs_have_geodesics_and_logarithms(space, name):
    mu, nu = PAIRS[name]
    length, tangent = space.distance(mu, nu), space.log(mu, nu)
    assert space.distance(mu, space.geodesic(mu, nu)(0.3)) == approx(0.3 * length, rel=1e-6)
    assert 0 < space.inner(mu, tangent, tangent) <= length**2 * (1 + 1e-9)
    assert space.distance(space.exp(mu, tangent), nu) < length


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1e7), (1e6, 0)])
def test_units_and_origin_do_not_matter(space, cloud, scale, offset):
    mu, nu = cloud(30), cloud(40)
    moved = [Measure(scale * each.points + offset, each.masses) for each in (mu, nu)]
    scaled = space if space.balanced else HK(scale * space.kappa)
    assert scaled.distance(*moved) / scale == approx(space.distance(mu, nu), rel=1e-6)
    assert scaled.log(*moved).velocity / scale == approx(space.log(mu, nu).velocity, abs=1e-6)
    assert scaled.distance(moved[0], moved[0]) / scale == approx(0, abs=1e-7)


@pytest.mark.parametrize("empty", [Measure(np.empty((0, 2))), Measure([[0, 0]], [0])])
def test_hk_takes_an_empty_measure(cloud, empty):
    space, full = HK(0.5), cloud(7)
    assert space.distance(empty, empty) == 0
    for mu, nu in ((empty, full), (full, empty)):
        assert space.transport(mu, nu).cost == approx(0.25 * full.total)
        assert space.geodesic(mu, nu)(0.5).total == approx(full.total / 4)
        assert space.exp(mu, space.log(mu, nu)).total == approx(nu.total)
    assert space.barycenter([empty, empty, full]).total == approx(full.total / 9)
    with pytest.raises(bc.InputError, match="total mass 0"):
        bc.Wasserstein().distance(full, empty)


@pytest.mark.parametrize("count", [1, 5, 40])
def test_pairwise_matches_distance_on_any_number_of_threads(space, cloud, count):
    measures, others = [cloud(5) for _ in range(count)], [cloud(3) for _ in range(35)]
    within = space.pairwise(measures, n_jobs=2)
    assert np.array_equal(within, space.pairwise(measures, n_jobs=1))
    assert within == approx(np.array([[space.distance(a, b) for b in measures] for a in measures]), abs=1e-7)
    assert space.pairwise(measures, others).tolist() == [
        [space.distance(a, b) for b in others] for a in measures
    ]


def test_batches_change_no_bit(space, cloud):
    odd = [
        each
        for name in ("zero masses", "masses from 1e-300", "duplicates", "one place")
        for each in PAIRS[name]
    ]
    measures = [*odd, *(cloud(count) for count in (1, 7, 30))]
    pairs = list(product(measures, measures))
    for pair, together in zip(pairs, transports(space, pairs), strict=True):
        assert all(map(np.array_equal, together.solution, space.transport(*pair).solution))


def test_pairwise_takes_a_stack_of_images():
    assert bc.Wasserstein().pairwise(np.eye(4).reshape(4, 2, 2))[0] == approx([0, 1, 1, np.sqrt(2)])


@pytest.mark.parametrize("blur", [0.05, 1e-4])
def test_blur_smooths_the_plan_and_vanishes_in_the_limit(space, cloud, blur):
    mu, nu = cloud(20), cloud(25)
    exact, blurred = space.transport(mu, nu), clone(space).set_params(blur=blur)
    result = blurred.transport(mu, nu)
    assert result.solver == "entropic"
    assert exact.cost * (1 - 1e-4) <= result.cost <= exact.cost * (1 + 1e-4) + 4 * blur**2
    assert (result.plan.nnz > 1.5 * exact.plan.nnz) == (blur > 0.01)
    assert space.distance(blurred.geodesic(mu, nu)(0.5), space.geodesic(mu, nu)(0.5)) < 2 * blur + 1e-3
    assert blurred.pairwise([mu, nu])[0] == approx([blurred.distance(mu, mu), blurred.distance(mu, nu)])


def test_parameters_can_be_cloned_and_set():
    space = clone(HK(2.0)).set_params(kappa=3)
    assert space.get_params() == {"kappa": 3, "blur": None, "period": None}
    with pytest.raises(bc.InputError, match="kappa must be"):
        space.set_params(kappa=-1)
    assert space == HK(3)


LINE, PLANE, W2 = Measure([0, 1]), Measure([[0, 0]]), bc.Wasserstein()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Measure([0, 1], [1, -1]), r"masses\[1\] is negative"),
        (lambda: Measure([0, 1], [np.nan, 1]), r"masses\[0\] is NaN"),
        (lambda: Measure([0, np.inf]), r"points\[1\] is infinite"),
        (lambda: W2.distance(LINE, PLANE), "1-D and 2-D"),
        (lambda: HK(1).geodesic(LINE, PLANE), "1-D and 2-D"),
        (lambda: W2.distance(np.eye(3), np.eye(3)), "Measure.from_field"),
        (lambda: W2.pairwise([LINE, LINE, PLANE]), r"measures\[2\] is in 2-D"),
        (lambda: W2.pairwise([LINE, Measure([0], [0])]), r"measures\[1\] has no mass"),
        (lambda: W2.pairwise([LINE, np.eye(2)]), r"measures\[1\] is a ndarray"),
        (lambda: W2.pairwise([np.ones((9, 2)), np.ones((9, 2))]), "point clouds"),
        (lambda: W2.pairwise([np.ones((9, 2)), np.ones((8, 2))]), "differ in shape"),
        (lambda: W2.pairwise([]), "at least one"),
        (lambda: W2.pairwise(LINE), "in a list"),
        (lambda: W2.barycenter([LINE, LINE], [1]), "Give 2 weights"),
        (lambda: W2.barycenter([LINE, LINE], [2, -1]), r"weights\[1\] is negative"),
        (lambda: W2.barycenter([LINE, LINE], n_points=0), "n_points"),
        (lambda: W2.barycenter([LINE, LINE], tol=0), "tol is a fraction"),
        (lambda: W2.geodesic(LINE, LINE)(np.nan), "t must be one number"),
        (lambda: W2.exp(PLANE, W2.log(LINE, LINE)), "belongs to"),
        (lambda: W2.exp(LINE, Tangent([0, 0], [1, 1])), "cannot grow"),
        (lambda: W2.set_params(kappa=1), "no parameter kappa"),
        (lambda: bc.Wasserstein(blur=0), "blur must be"),
        (lambda: bc.Wasserstein(solver="fast"), "solver must be"),
        (lambda: HK(np.inf), "kappa must be"),
        (lambda: HK("1"), "kappa must be"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(bc.InputError, match=message):
        call()
