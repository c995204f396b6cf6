"""What stages need of a rig, so that another can stand in for the built-in one."""

from typing import Protocol

import numpy as np

from pinna.data.parameters import DEFAULT
from pinna.errors import PinnaError
from pinna.rig.template import Template, released_rig, template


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
    """The rig on which new ears are made."""
    return template()


def find_rig(digest: str, given: Rig | None = None) -> Rig | None:
    """The rig that stored ears belong to: the given one, or else a released one. None if it is not at hand.

    One built-in rig stands for all of them, but a user's own is never replaced.
    """
    if given and given.digest == digest:
        return given
    is_users_own = given is not None and not (isinstance(given, Template) and released_rig(given.digest))
    return None if is_users_own else released_rig(digest)


def matching_rig(digest: str, source: str, given: Rig | None = None) -> Rig:
    """The same, or an error."""
    if (rig := find_rig(digest, given)) is None:
        raise PinnaError(
            f"{source} was made for another rig ({digest or 'unnamed'}, not {(given or default_rig()).digest});"
            " name the .blend that made it with `rig`, or make it again"
        )
    return rig


def anatomy_of(rig: Rig) -> Template:
    """The built-in rig that gives a rig its landmarks: itself, or for a user's own the newest."""
    return rig if isinstance(rig, Template) else template()


def on_pinna(rig: Rig) -> np.ndarray:
    """(v,): false for the vertices of the scalp around the ear."""
    return rig.region_names[rig.regions] != "scalp"


def canal_vertex(rig: Rig) -> int:
    """The one that carries the microphone, at the origin of the ear frame."""
    return int(np.linalg.norm(rig.vertices(DEFAULT), axis=1).argmin())
