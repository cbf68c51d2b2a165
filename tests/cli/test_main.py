import subprocess
import sys
import warnings

import pytest
import typer
from typer.testing import CliRunner

import barchan as bc
from barchan.cli.main import app


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "barchan", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "rich"}


def test_version():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"barchan {bc.__version__}\n"


@pytest.mark.parametrize(
    ("failure", "code", "printed"),
    [
        (bc.InputError("[bold]x[/bold] is bad."), 1, "Error: [bold]x[/bold] is bad.\n"),
        (PermissionError(13, "Permission denied", "a.vtu"), 1, "Error: a.vtu: Permission denied.\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_warnings_and_failures_are_plain_lines(failure, code, printed):
    def fail():
        warnings.warn("Mind\n  this.", stacklevel=1)
        raise failure

    trial = typer.Typer(cls=app.info.cls, callback=lambda: None)
    trial.command()(fail)
    result = CliRunner().invoke(trial, ["fail"], catch_exceptions=False)
    assert (result.exit_code, result.stderr) == (code, f"Warning: Mind this.\n{printed}")
