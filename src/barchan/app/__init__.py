"""The explorer and its HTTP API."""

from barchan.runtime.extras import require

for _module in ("fastapi", "orjson", "uvicorn"):
    require(_module, "serve")

from barchan.app.server import create_app, listen, serve  # noqa: E402

__all__ = ["create_app", "listen", "serve"]
