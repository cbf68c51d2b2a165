"""The commands for collections of images and point clouds."""

import typer

app = typer.Typer()
