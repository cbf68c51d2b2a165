"""The commands for surrogates."""

import typer

from barchan.cli.surrogates import calibrate, decide, demo, export, fit, predict, score, suggest

app = typer.Typer()
for command in (
    demo.demo,
    fit.fit,
    predict.predict,
    score.score,
    suggest.suggest,
    calibrate.calibrate,
    decide.optimize,
    decide.sensitivity,
    decide.propagate,
    export.export,
):
    app.command()(command)
