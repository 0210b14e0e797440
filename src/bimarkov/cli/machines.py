"""Where a command's work runs: on how many cores, or on which cluster."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bimarkov.errors import InputError
from bimarkov.io.extras import import_extra
from bimarkov.models import checks

PATIENCE = 10  # seconds


@contextmanager
def on_threads(count: int | None) -> Iterator[None]:
    """Use this many threads within the block, or for None as many as before."""
    before = os.environ.get("BIMARKOV_THREADS", "")
    if count is not None:
        os.environ["BIMARKOV_THREADS"] = str(checks.whole_number(count, "--threads", 1, 256))
    try:
        yield
    finally:
        os.environ["BIMARKOV_THREADS"] = before


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at this address, or None for none."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r} ({error}). Check the address.") from None
    with client:
        try:
            client.wait_for_workers(1, PATIENCE)
        except TimeoutError:
            raise InputError(f"The scheduler at {address!r} has no workers. Start some with dask worker.") from None
        yield client
