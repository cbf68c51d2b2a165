"""Keeping other sites' pages away from the server, and the explorer's page away from other sites."""

from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICIES = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),  # The next model may be served at the same address.
]


class Guard:
    """Middleware that refuses a request with an unknown Host, or with another site's Origin.

    A site can point its own name at this machine and so count as the same origin. It cannot do that
    with a numeric address or with `localhost`, so those always pass.
    """

    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        self.app = app
        self.hosts = {"localhost", *(_host_name(host) for host in hosts)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policies(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_POLICIES]
            await send(message)

        objection = self._objection(Headers(scope=scope)) if scope["type"] == "http" else None
        responder = JSONResponse({"detail": objection}, 403) if objection else self.app
        await responder(scope, receive, send_with_policies)

    def _objection(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = _host_name(host)
        if name not in self.hosts and not _is_address(name):
            return f"The Host {host!r} is not this server's. To go by that name, serve with --allow-host."
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return f"The Origin {origin!r} is another site, whose pages may not use this server."
        return None


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
