import threading

import pytest

from barchan.runtime.parallel import parallel_map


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


def test_no_job_starts_after_an_error():
    started, release = [], threading.Event()

    def fail_first(item):
        started.append(item)
        if item == 0:
            raise ValueError
        release.wait(30)

    with pytest.raises(ValueError):
        parallel_map(fail_first, range(20), 2, "")
    release.set()
    for thread in threading.enumerate():
        if thread.name.endswith("(work)"):
            thread.join(30)
    assert len(started) <= 3
