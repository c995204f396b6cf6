"""The network that comes with pinna, and reading it or any other. This needs no torch."""

from dataclasses import replace
from pathlib import Path

from pinna.data.network import StoredNetwork
from pinna.errors import PinnaError
from pinna.files import store

SHIPPED = Path(__file__).with_name("shipped.h5")


def network_file(name: str | Path) -> Path:
    """The file that a name stands for, which for "shipped" is pinna's own."""
    return SHIPPED if str(name) == "shipped" else Path(name)


def read_network(name: str | Path) -> StoredNetwork:
    path = network_file(name)
    if not path.exists():
        raise PinnaError(f"there is no network {path}; make one with `train()`, or use `network='shipped'`")
    stored = store.first(path).require(StoredNetwork)
    return replace(stored, source="the shipped network") if path == SHIPPED else stored
