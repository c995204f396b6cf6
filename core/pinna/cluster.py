"""Work on the machines of a Dask cluster. A task whose worker dies runs again on another."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from pinna.aliases import Note
from pinna.errors import PinnaError, warn
from pinna.parallel import Workers

CONNECT_SECONDS = 15


@contextmanager
def cluster(address: str | None, note: Note = warn) -> Iterator[Workers | None]:
    """The workers of the scheduler at an address such as tcp://host:8786, or None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
    except ImportError:
        raise PinnaError("`scheduler` needs the extra 'cluster'; install it with pip install '.[cluster]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise PinnaError(f"no Dask scheduler answers at {address}; start one, or check the address") from None
    with client:
        if not client.nthreads():
            note(f"waiting for a worker to join {address}")
            client.wait_for_workers(1)
        try:
            yield Workers(client.get_executor(pure=False), lambda: max(sum(client.nthreads().values()), 1))
        except KilledWorker:
            raise PinnaError("one task has killed several workers; give each more memory") from None
        except FutureCancelledError:
            raise PinnaError(f"the scheduler at {address} has gone; start it again") from None
