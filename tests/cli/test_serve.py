import re
import socket
import subprocess
import sys

import httpx
import pytest
from typer.testing import CliRunner

import barchan as bc
from barchan.cli.main import app


@pytest.fixture
def path(tmp_path):
    bc.PODSurrogate(bc.Grid([0, 1])).fit([1, 2], [[0, 1], [0, 2]]).save(tmp_path / "line.barchan")
    return str(tmp_path / "line.barchan")


def test_the_command_serves_on_loopback(path):
    command = [sys.executable, "-m", "barchan", "serve", path, "--port", "0", "--allow-host", "twin.lab"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            with httpx.Client(
                base_url=url, headers={"Host": "twin.lab"}, trust_env=False, timeout=60
            ) as client:
                answer = client.post("api/predict", json={"params": [2]}).json()
        finally:
            process.terminate()
    assert answer["values"]["field"] == bc.load(path).predict([2]).tolist()


def test_a_port_in_use_is_named(path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = CliRunner().invoke(app, ["serve", path, "--port", str(port)])
    assert result.exit_code == 1
    assert f"Cannot listen on 127.0.0.1, port {port}" in result.stderr
