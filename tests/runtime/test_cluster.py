"""Real processes, killed midway: a Dask worker, and the command itself."""

import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from typer.testing import CliRunner

import barchan as bc
from barchan.cli.main import app

distributed = pytest.importorskip("distributed")

SPACE = bc.HellingerKantorovich(0.5)


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def jets():
    return bc.datasets.jets()[0][:60]


@pytest.fixture
def table(tmp_path, jets):
    bc.io.write_samples(tmp_path / "jets.parquet", jets, bc.io.Collection(jets, np.arange(len(jets))))
    return tmp_path / "jets.parquet"


@pytest.fixture(scope="module")
def client(jets):
    bc.LinearEmbedding(SPACE, n_points=16).fit_transform(jets[:2])  # Compile once, not in each worker.
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        cluster.get_client() as client,
    ):
        yield client


def tasks_done(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_commands_give_identical_files_on_a_cluster(tmp_path, table, client):
    for command in (["embed", "--points", 16], ["distance", "--select", "0,1,2,3,4,5"]):
        command += [table, "--kappa", 0.5, "-o"]
        run(*command, tmp_path / "here.npy")
        before = tasks_done(client)
        assert "Solver: exact" in run(
            *command, tmp_path / "there.npy", "--scheduler", client.scheduler.address
        )
        assert tasks_done(client) > before
        assert (tmp_path / "there.npy").read_bytes() == (tmp_path / "here.npy").read_bytes()


def test_a_scheduler_that_does_not_answer_is_named(table):
    import dask

    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}):
        ours.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*ours.getsockname())
        result = CliRunner().invoke(app, ["distance", str(table), "--scheduler", address])
    assert f"Cannot reach a Dask scheduler at {address}" in result.output


def fatal(measure, marker):
    """A copy of a measure that kills the first worker to receive it, in the middle of that worker's share."""
    home = os.getpid()

    class Fatal(bc.Measure):
        def __init__(self, points, masses):
            if os.getpid() != home and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            super().__init__(points, masses)

        def __reduce__(self):
            return type(self), (self.points, self.masses)

    return Fatal(measure.points, measure.masses)


@pytest.mark.parametrize("work", ["embed", "pairwise"])
def test_a_killed_worker_changes_nothing(tmp_path, jets, client, work):
    compute = bc.LinearEmbedding(SPACE, jets[0]).fit(jets).transform if work == "embed" else SPACE.pairwise
    samples = [*jets[:6], fatal(jets[6], tmp_path / "killed"), *jets[7:12]]
    client.wait_for_workers(2)
    with parallel_config(backend="dask"):
        found = compute(samples)
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(found, compute(jets[:12]))


def test_a_killed_job_resumes_and_gives_the_same_file(tmp_path, table, monkeypatch):
    monkeypatch.setattr("barchan.io.collections.vectors._NUMBERS_A_PART", 500)
    command = ["embed", str(table), "--kappa", "0.5", "--points", "16", "-o"]
    run(*command, tmp_path / "whole.parquet")
    # The job stalls in place of its last step, so that it cannot finish before it is killed.
    job = (
        "import time, barchan.io.collections.vectors as v, barchan.cli.main as m;"
        "v._NUMBERS_A_PART = 500; v._join = lambda *_: time.sleep(60); m.main()"
    )
    with subprocess.Popen([sys.executable, "-c", job, *command, tmp_path / "resumed.parquet"]) as process:
        while process.poll() is None and not any(tmp_path.glob("resumed*/*.npy")):
            time.sleep(0.001)
        process.kill()
    assert not (tmp_path / "resumed.parquet").exists()
    assert "from an interrupted run" in run(*command, tmp_path / "resumed.parquet")
    assert (tmp_path / "resumed.parquet").read_bytes() == (tmp_path / "whole.parquet").read_bytes()
    assert len(pd.read_parquet(tmp_path / "resumed.parquet")) == 60
