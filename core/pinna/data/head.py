"""Closed heads with their microphones."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from pinna.data.ears import SIDES
from pinna.data.fields import Layout
from pinna.data.meshes import Meshes
from pinna.data.record import Record
from pinna.errors import PinnaError
from pinna.geometry.mesh import MIRROR, Mesh


@dataclass(frozen=True, kw_only=True, eq=False)
class Heads(Meshes):
    """Closed meshes in the head frame, each with its left and its right microphone."""

    microphones: Annotated[np.ndarray, Layout("n, 2, 3", "mm")]

    def check(self) -> None:
        super().check()
        if not np.isfinite(self.microphones).all():
            raise PinnaError("the microphones are not two points; run `head()` again")

    def as_right(self) -> Self:
        return replace(super().as_right(), microphones=self.microphones[:, ::-1] * MIRROR)


@dataclass(frozen=True)
class Head:
    """A closed `mesh` in mm in the head frame, with `microphones` (3,) for "left", "right" or both."""

    mesh: Mesh
    microphones: dict[str, np.ndarray]
    name: str = "head"
    history: tuple[str, ...] = ()

    def batch(self) -> Heads:
        """The record that `write` takes. It needs both microphones."""
        return Heads(
            id=np.array([self.name]),
            vertices=self.mesh.vertices[None],
            faces=self.mesh.faces.astype(np.int32),
            microphones=np.array([[self.microphones[side] for side in SIDES]]),
            history=self.history,
        )

    @classmethod
    def of(cls, record: Record) -> Head:
        """From the first row of some meshes. One that `head` did not make has no microphones."""
        meshes = record.require(Meshes)
        microphones = dict(zip(SIDES, meshes.microphones[0])) if isinstance(meshes, Heads) else {}
        return cls(meshes.mesh(), microphones, str(meshes.id[0]), meshes.history)
