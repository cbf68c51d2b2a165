from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from barchan.surrogate.matched import Matching, assign, match, match_genetic


def least_cost(source, target):
    costs = cdist(source, target, "sqeuclidean")
    return costs[linear_sum_assignment(costs)].sum()


@pytest.mark.parametrize("count", [1, 2, 49, 400])
def test_assignment_is_exact_even_with_ties(count, rng):
    for source, target in (rng.normal(size=(2, count, 3)), rng.integers(3, size=(2, count, 2)) * 1.0):
        order = assign(source, target)
        assert sorted(order) == list(range(count))
        assert np.square(source - target[order]).sum() == pytest.approx(least_cost(source, target))


@pytest.mark.parametrize("matcher", [match, lambda clouds: match_genetic(clouds, generations=10)])
def test_cost_and_bound_are_as_defined(matcher, rng):
    clouds = rng.normal(size=(5, 12, 2))
    matching = matcher(clouds)
    assert (np.sort(matching.orders) == np.arange(12)).all()
    assert np.array_equal(matching.clouds[3], clouds[3, matching.orders[3]])
    assert matching.cost == pytest.approx(
        sum(np.square(a - b).sum() for a, b in combinations(matching.clouds, 2))
    )
    assert matching.lower_bound == pytest.approx(sum(least_cost(*pair) for pair in combinations(clouds, 2)))
    assert matching.lower_bound < matching.cost


@pytest.mark.parametrize("shape", [(6, 30, 1), (2, 30, 3)])
def test_lines_and_pairs_reach_the_bound(shape, rng):
    matching = match(rng.normal(size=shape))
    assert matching.cost == pytest.approx(matching.lower_bound)


def test_both_matchers_come_near_the_optimum_of_exhaustive_search(rng):
    clouds = rng.normal(size=(3, 4, 2))
    orders = product([range(4)], permutations(range(4)), permutations(range(4)))
    best = min(Matching.of(clouds, np.array(each)).cost for each in orders)
    assert match_genetic(clouds, generations=20).cost == pytest.approx(best)
    assert best <= match(clouds).cost <= 1.05 * best


def test_evolution_improves_but_alternation_does_better(rng):
    clouds = rng.normal(size=(10, 30, 2)) * rng.uniform(0.5, 2, (10, 1, 2))
    early, late = (match_genetic(clouds, generations=count).cost for count in (2, 60))
    assert match(clouds).cost <= late < 0.6 * early
