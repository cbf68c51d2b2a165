"""Sending parallel work to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from barchan.runtime.errors import InputError
from barchan.runtime.extras import require


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Run the block's `parallel_map` calls on the workers of this scheduler; with None, here."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check the address."
        ) from error
    with client, parallel_config(backend="dask"):
        yield
