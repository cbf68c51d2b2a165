"""The commands for surrogates."""

import typer

from barchan.cli.surrogates import demo, fit, predict, score, suggest

app = typer.Typer()
for command in (demo.demo, fit.fit, predict.predict, score.score, suggest.suggest):
    app.command()(command)
