"""What stages need of a rig, so that another can stand in for the built-in one."""

from typing import Protocol

import numpy as np

from pinna.errors import PinnaError
from pinna.rig.template import template


class Rig(Protocol):
    """A left ear driven by the 144 parameters of `pinna.data.parameters`."""

    def __hash__(self) -> int:
        """What fitting derives from a rig is cached by it."""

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

    @property
    def bones(self) -> np.ndarray:
        """(19, 3, 4) rest matrices of the parent and the handles, which give Blender's channels their meaning."""

    @property
    def lacks(self) -> np.ndarray:
        """(144,) true for the shape keys that it does not have."""

    def vertices(self, parameters: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """All or the chosen vertices: (n, v, 3) mm in the ear frame for parameters (n, 144), or (v, 3) for one row."""

    def jacobian(self, parameters: np.ndarray) -> np.ndarray:
        """Derivatives (v, 3, 144) as float32 at one ear's parameters."""


def default_rig() -> Rig:
    return template()


def matching_rig(digest: str | None, source: str, rig: Rig | None) -> Rig:
    """The given or built-in rig, if it is the one that a file's parameters were made for."""
    rig = rig or default_rig()
    if digest not in (None, rig.digest):
        raise PinnaError(
            f"{source} was made for another rig ({digest or 'unnamed'}, not {rig.digest});"
            " name the .blend that made it with --rig, or make it again"
        )
    return rig
