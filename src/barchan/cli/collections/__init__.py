"""The commands for collections of images, signals and point clouds."""

import typer

from barchan.cli.collections.classify import classify
from barchan.cli.collections.compare import barycenter, distance, interpolate
from barchan.cli.collections.learn import embed, generate, modes
from barchan.cli.collections.regress import regress
from barchan.cli.collections.source import with_source_options

app = typer.Typer()
for command in (distance, interpolate, barycenter, embed, modes, classify, regress, generate):
    app.command()(with_source_options(command))
