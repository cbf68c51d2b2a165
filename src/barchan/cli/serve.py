"""The command that serves a model."""

import warnings
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def serve(
    model: Annotated[Path, typer.Argument(help="A saved surrogate or TangentPCA.")],
    host: Annotated[str, typer.Option(help="Address to listen on; 0.0.0.0 lets others in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Port; 0 takes any free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A host name to answer to, beside localhost. May be repeated.")
    ] = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the explorer in a browser.")] = False,
) -> None:
    """Explore a model in the browser, and answer HTTP requests for predictions."""
    from barchan import app as web
    from barchan.storage import load

    with web.listen(host, port) as listener:
        application = web.create_app(load(model), model.stem, [host, *(allow_host or [])])
        bound, port = listener.getsockname()[:2]
        address = ip_address(bound)
        if not address.is_loopback:
            warnings.warn(
                f"Anyone who can reach port {port} can use the model: there is no login.", stacklevel=1
            )
        name = "localhost" if address.is_unspecified else f"[{address}]" if address.version == 6 else address
        url = f"http://{name}:{port}/"
        print(f"Serving {model.name} at {url} (Ctrl+C stops it)", flush=True)
        if open_browser:
            typer.launch(url)
        web.serve(application, listener)
