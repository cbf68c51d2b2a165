"""Bounds, totals and walls."""

import numpy as np
import pytest

import barchan as bc
from barchan.surrogate.bounds import find_bounds
from barchan.surrogate.constraints import PROBE_TOLERANCE, Constrained
from barchan.surrogate.methods.particles.walls import reachable_nodes
from barchan.surrogate.modes import Modes
from barchan.surrogate.protocol import slopes
from barchan.surrogate.snapshots import Snapshots
from barchan.surrogate.totals import Totals

X = np.linspace(0, 1, 128)


def bump(place, width=0.04, x=X):
    return np.exp(-(((x - place) / width) ** 2))


def snapshots_of(study, x=X):
    rows = np.arange(len(study.params))
    return Snapshots(study.params, study.fields[..., None], bc.Grid(x), rows, rows)


@pytest.mark.parametrize(
    "formula",
    [
        pytest.param(lambda a, b: 100 * bump(0.3 + 0.5 * a) - 4 * a * b * bump(0.1 + 0.5 * a), id="dip"),
        pytest.param(lambda a, b: 280 + 3 * a - 1.5 * b + 100 * bump(0.2 + 0.6 * a), id="ambient"),
        pytest.param(lambda a, b: a + b - 0.1 + 5 * X, id="sign by chance"),
    ],
)
def test_a_guessed_floor_excludes_nothing_within_the_ranges(formula, make_study):
    ((floor, _),) = find_bounds(snapshots_of(make_study(formula)))
    assert floor <= min(formula(a, b).min() for a in (0, 1) for b in (0, 1))


@pytest.mark.parametrize("peak", [8, 2000])
def test_a_positive_field_gets_no_floor_of_zero(peak, make_study):
    study = make_study(lambda a, b: 0.14 + (a - b) ** 2 + peak * bump(0.2 + 0.6 * a))
    assert 0 < find_bounds(snapshots_of(study))[0, 0] <= study.fields.min()


def test_bounds_and_totals_can_be_declared_or_turned_off(line, make_study):
    study = make_study(lambda a: bump(0.4 + 0.2 * a, 0.1), 1, 4)

    def predict(**options):
        return (
            bc.Surrogate(line, "joint", **options).fit(study.params, {"c": study.fields}).predict([0.5])["c"]
        )

    assert predict(bounds={"c": (None, 0.97)}).max() == 0.97
    assert predict(conserve=True) @ line.volumes == pytest.approx(0.1 * np.sqrt(np.pi), rel=1e-6)
    model = bc.Surrogate(line, "joint", bounds=None, conserve=False).fit(study.params, study.fields)
    assert "keeps" not in model.summaries_[0].method


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (0, 0.5)}, "well beyond"),
        ({"bounds": 1}, r"\(low, high\)"),
        ({"bounds": {"T": (0, 1)}}, "no field 'T'"),
        ({"conserve": "yes"}, "True or False"),
        ({"method": "pod"}, "'joint'"),
    ],
)
def test_bad_declarations_are_explained(options, message, line, pulses):
    with pytest.raises(bc.InputError, match=message):
        bc.Surrogate(line, **options).fit(pulses.params, pulses.fields)


@pytest.mark.parametrize(
    ("height", "found"),
    [(lambda a, b: 1 + b, True), (lambda a, b: 1 + b + 0.05 * a, False)],
    ids=["is", "is not"],
)
def test_a_total_is_found_only_if_a_parameter_leaves_it_alone(height, found, make_study):
    study = make_study(lambda a, b: height(a, b) * bump(0.2 + 0.6 * a))
    assert (Totals.find(snapshots_of(study)) is not None) == found


@pytest.fixture(scope="module")
def conserving(make_study):
    """Too few modes on many nodes, so that keeping the total matters."""
    x = np.linspace(0, 1, 12_000)
    snapshots = snapshots_of(make_study(lambda a, b: (1 + b) * bump(0.4 + 0.2 * a, 0.08, x)), x)
    return Constrained(Modes.fit(snapshots, 4), find_bounds(snapshots), Totals.find(snapshots))


def test_a_total_is_kept_and_probes_agree_with_the_whole_field(conserving, rng):
    queries, nodes = rng.random((20, 2)), np.arange(4_000, 8_000, 500)
    whole, quick = conserving(queries), conserving.with_rates(2, 2.0)
    exact = (1 + queries[:, 1]) * 0.08 * np.sqrt(np.pi)
    np.testing.assert_allclose(whole[..., 0] @ conserving.totals.volumes, exact, rtol=2e-4)
    np.testing.assert_allclose(conserving.at(nodes)(queries), whole[:, nodes], atol=1e-12)
    assert quick.rates is not None
    assert abs(quick.at(nodes)(queries) - whole[:, nodes]).max() < 2 * PROBE_TOLERANCE
    assert abs(conserving.model(queries) - whole)[:, nodes].max() > 10 * PROBE_TOLERANCE


def test_the_chain_rule_through_a_total_gives_the_differences(conserving):
    point = np.array([0.37, 0.6])
    ours, differences = slopes(conserving, point), slopes(conserving.__call__, point)
    assert np.quantile(abs(ours - differences), 0.99) < 1e-3 * abs(differences).max()


@pytest.mark.parametrize("wall", [True, False])
def test_a_wall_is_found_where_a_feature_ends_at_full_strength(wall, make_study):
    study = make_study(
        lambda a, b: (1 + b) * np.exp(-abs(X - 0.3 - 0.2 * a) / 0.02) * ((0.5 if wall else 2) > X)
    )
    reachable = reachable_nodes(snapshots_of(study))
    assert 0.45 < X[reachable].max() < 0.55 if wall else reachable is None
