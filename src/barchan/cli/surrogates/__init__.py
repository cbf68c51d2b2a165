"""The commands for surrogates."""

import typer

from barchan.cli.surrogates import calibrate, demo, fit, predict, score, suggest

app = typer.Typer()
for command in (demo.demo, fit.fit, predict.predict, score.score, suggest.suggest, calibrate.calibrate):
    app.command()(command)
