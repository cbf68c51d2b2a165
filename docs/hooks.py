"""Fills the command reference from the commands themselves when MkDocs builds the manual."""

from typer.main import get_command
from typer.testing import CliRunner

from barchan.cli.main import app


def on_page_markdown(markdown: str, **_: object) -> str:
    if "<!-- commands -->" not in markdown:
        return markdown
    sections = (
        f"## {name}\n\n```text\n{CliRunner().invoke(app, [name, '--help'], prog_name='barchan').output}```\n"
        for name in get_command(app).commands
    )
    return markdown.replace("<!-- commands -->", "\n".join(sections))
