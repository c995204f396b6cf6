"""What stages need of a rig, so that another can stand in for the built-in one."""

from typing import Protocol

import numpy as np

from pinna.errors import PinnaError
from pinna.rig.template import template


class Rig(Protocol):
    """A left ear driven by the 144 parameters of `pinna.rig.parameters`."""

    @property
    def digest(self) -> str:
        """Names the rig in files."""

    @property
    def faces(self) -> np.ndarray:
        """(f, 3) vertex indices."""

    @property
    def regions(self) -> np.ndarray:
        """(v,) indices into `region_names`."""

    @property
    def region_names(self) -> np.ndarray: ...

    def vertices(self, parameters: np.ndarray) -> np.ndarray:
        """(n, v, 3) mm in the ear frame for parameters (n, 144), or (v, 3) for one row."""


def default_rig() -> Rig:
    return template()


def matching_rig(digest: str, source: str, rig: Rig | None) -> Rig:
    """The given or built-in rig, if it is the one that a file's parameters were made for."""
    rig = rig or default_rig()
    if digest != rig.digest:
        raise PinnaError(
            f"{source} was made for another rig ({digest or 'unnamed'}, not {rig.digest});"
            " use the rig that made it, or make it again"
        )
    return rig
