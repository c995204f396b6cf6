"""A surface solution as it is stored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Annotated, Any, Self

import numpy as np

from pinna.data.fields import GROUP, TEXT, Entry, Fields, Layout
from pinna.data.meshes import check_mesh
from pinna.data.record import Record
from pinna.errors import PinnaError


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredBand(Fields):
    """One ear's mesh for a band of frequencies.

    The nodes are its vertices, with linear values between them, or else its faces, with constant ones. `flux` is the
    normal derivative of the pressure that stands for the microphone, and `regions` number the skin, the hair and the
    clothes. `pressure` has its real and imaginary parts, and is NaN until solved. `rounds` tell in which round each
    frequency was picked. In format version 1, the nodes are the faces and there are no `regions` or `rounds`, and
    `coupling_weight` is the share of Burton and Miller's term on each face.
    """

    side: Annotated[str, Layout("", TEXT)]
    frequencies: Annotated[np.ndarray, Layout("frequencies", "Hz")]
    rounds: Annotated[np.ndarray | None, Layout("frequencies", "1")] = None
    vertices: Annotated[np.ndarray, Layout("v, 3", "mm")]
    faces: Annotated[np.ndarray, Layout("f, 3", "1")]
    flux: Annotated[np.ndarray, Layout("nodes", "1/mm²")]
    regions: Annotated[np.ndarray | None, Layout("nodes", "1")] = None
    coupling_weight: Annotated[np.ndarray | None, Layout("f", "1", dataset="shares")] = None
    pressure: Annotated[np.ndarray, Layout("frequencies, nodes, 2", "1/mm")]

    def check(self) -> None:
        check_mesh(self.vertices[None], self.faces)
        if len(self.flux) not in (len(self.vertices), len(self.faces)):
            raise PinnaError("the surface's values fit neither its vertices nor its faces; solve the head again")


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredSolution(Record):
    """The sound pressure on a head's surface. Its one `id` is the head's name.

    `settings` is JSON, `head` holds the vertices of the head that was given, and `solver` names the version that
    solved it.
    """

    kind = "surface"
    contents = "a surface solution"
    maker = "hrtf"

    head: Annotated[np.ndarray, Layout("v, 3", "mm")]
    settings: Annotated[str, Layout("", TEXT)]
    solver: Annotated[str | None, Layout("", TEXT)] = None
    microphones: Annotated[Mapping[str, np.ndarray], Layout(GROUP, "mm")] = field(default_factory=dict)
    bands: tuple[StoredBand, ...]

    def check(self) -> None:
        for band in self.bands:
            band.check()

    def entries(self, prefix: str = "") -> Iterator[Entry]:
        yield from super().entries()
        for number, band in enumerate(self.bands):
            yield from band.entries(f"part{number}/")

    @classmethod
    def from_datasets(cls, datasets: Mapping[str, Any], prefix: str = "", **others: Any) -> Self:
        groups = takewhile(lambda group: f"{group}side" in datasets, (f"part{number}/" for number in count()))
        bands = tuple(StoredBand.from_datasets(datasets, group) for group in groups)
        return super().from_datasets(datasets, bands=bands, **others)
