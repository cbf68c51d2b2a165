"""The command that serves a model."""

import typer

app = typer.Typer()
