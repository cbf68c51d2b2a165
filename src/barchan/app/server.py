"""Assembling the application, and running it."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from barchan import __version__
from barchan.app import api
from barchan.app.guard import Guard
from barchan.app.page import Page
from barchan.app.subjects import subject_of
from barchan.runtime.errors import BarchanError, InputError

_STATIC = Path(__file__).parent / "static"
# Browsers insist on these for modules, and Windows' own table often has others.
_MEDIA_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}


def create_app(model: Any, title: str = "model", hosts: Iterable[str] = ()) -> FastAPI:
    """The explorer and the HTTP API of a model, as an ASGI application.

    Parameters
    ----------
    model : a fitted surrogate or TangentPCA
    title : str
        What the page calls the model.
    hosts : list of str
        Host names to answer to, beside `localhost` and numeric addresses.

    Examples
    --------
    >>> from barchan.app import create_app
    >>> app = create_app(bc.PODSurrogate(bc.Grid([0, 1])).fit([1, 2], [[0, 1], [0, 2]]))
    """
    subject = subject_of(model)
    subject.predict(subject.start)  # Load the kernels now, so that the first request is as quick as the rest.
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(title="barchan", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, hosts=list(hosts))
    app.add_exception_handler(BarchanError, _refuse)
    app.add_exception_handler(ClientDisconnect, _refuse)
    app.include_router(api.routes(subject))
    app.include_router(Page(subject, title).routes())
    files = {path.name: path for path in _STATIC.iterdir() if path.suffix in _MEDIA_TYPES}

    @app.get("/", include_in_schema=False)
    @app.get("/static/{name}", include_in_schema=False)
    async def static(name: str = "index.html") -> FileResponse:
        if name not in files:
            raise HTTPException(404)
        return FileResponse(files[name], media_type=_MEDIA_TYPES[files[name].suffix])

    return app


async def _refuse(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 422)


def listen(host: str, port: int) -> socket.socket:
    """A listening socket; port 0 takes any free one."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port or --host."
        ) from error
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Answer requests until interrupted."""
    config = uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False, ws="none")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
