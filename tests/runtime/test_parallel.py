import threading

import pytest

from barchan.runtime.parallel import parallel_map
from barchan.runtime.tally import record, solvers_used


@pytest.mark.parametrize("n_jobs", [1, 2, -1, None])
@pytest.mark.parametrize("count", [0, 1, 1000])
def test_results_keep_their_order(count, n_jobs):
    assert parallel_map(str, range(count), n_jobs, "") == list(map(str, range(count)))


def test_two_threads_work_at_once():
    barrier = threading.Barrier(2, timeout=30)
    assert sorted(parallel_map(lambda _: barrier.wait(), range(2), 2, "")) == [0, 1]


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda item: 1 / item, range(-50, 50), 2, "")


def test_solvers_are_noted_across_threads_and_by_every_enclosing_block():
    with solvers_used() as outer:
        record(["entropic"])
        with solvers_used() as inner:
            parallel_map(record, [["exact"], ["grid"]], 2, "")
    assert (inner, outer) == ({"exact", "grid"}, {"entropic", "exact", "grid"})
