"""Ears that were fitted to scans, and the heads that they were found on."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np

from pinna.data.ears import Ears
from pinna.data.fields import OBJECTS, TEXT, Entry, Fields, Layout
from pinna.data.meshes import SCAN_UNIT, TRANSFORM_ROWS, check_mesh, check_transforms
from pinna.data.record import DETAIL_ROWS, Record
from pinna.errors import PinnaError

HEAD_NUMBER = "head_number"  # the dataset that gives each ear's head, in a file whose ears do not all have the same


@dataclass(frozen=True, kw_only=True, eq=False)
class ScannedHead(Fields):
    """A scan of a whole head, in its own frame and unit. A point cloud has no faces.

    `axes` has the columns front, left and up. It is there if given angles have turned the ears away from those.
    """

    vertices: Annotated[np.ndarray, Layout("v, 3", SCAN_UNIT)]
    faces: Annotated[np.ndarray, Layout("f, 3", "1")]
    axes: Annotated[np.ndarray | None, Layout("3, 3", "1")] = None

    def check(self) -> None:
        check_mesh(self.vertices[None], self.faces)
        if self.axes is not None and not np.allclose(self.axes @ self.axes.T, np.eye(3), atol=1e-6):
            raise PinnaError("the head's axes are no rotation; run `fit()` again")

    @cached_property
    def digest(self) -> bytes:
        digest = hashlib.sha256()
        for entry in self.entries():
            digest.update(np.ascontiguousarray(entry.values).data)
        return digest.digest()


def head_group(number: int) -> str:
    """The start of the datasets' names for a file's first, second or later head."""
    return "head/" if number == 1 else f"head{number}/"


class HeadNumbers:
    """Numbers the heads of a file as they come, from 1, so that each is stored once. An ear with no head gets 0."""

    def __init__(self) -> None:
        self._known: dict[bytes, int] = {}
        self._of_ears: list[int] = []

    def add(self, heads: Iterable[ScannedHead | None]) -> list[Entry]:
        """Take the heads of some more ears, and give the datasets of those that are new."""
        entries: list[Entry] = []
        for head in heads:
            if head and head.digest not in self._known:
                self._known[head.digest] = len(self._known) + 1
                entries += head.entries(head_group(len(self._known)))
            self._of_ears.append(self._known[head.digest] if head else 0)
        return entries

    def entry(self) -> Entry | None:
        """The numbers of all ears so far, unless they are all the same."""
        if len(set(self._of_ears)) < 2:
            return None
        return Entry(HEAD_NUMBER, np.array(self._of_ears, np.int32), "1", per_row=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class Fits(Ears):
    """Ears that were fitted to scans.

    `transform` takes an ear, mirrored if it is a right one, from the ear frame to its scan. `seating` tells where its
    angles on the head come from. `residual` is the RMS distance to the scan over the share `coverage` of the pinna, and
    `uncovered` names the regions that the scan lacks. `head` holds a `ScannedHead` for each ear that was found on a
    whole head, and else None.

    The `detail` follows the scan. `restoration` adds to it what the scanner is judged to have missed.
    """

    side: Annotated[np.ndarray, Layout("n", TEXT)] = field()  # unlike other ears, fits always have one
    transform: Annotated[np.ndarray, TRANSFORM_ROWS]
    seating: Annotated[np.ndarray, Layout("n", TEXT)]
    residual: Annotated[np.ndarray, Layout("n", "mm")]
    coverage: Annotated[np.ndarray, Layout("n", "1")]
    uncovered: Annotated[np.ndarray, Layout("n", TEXT)]
    head: Annotated[np.ndarray, Layout("n", OBJECTS)]
    restoration: Annotated[np.ndarray | None, DETAIL_ROWS] = None

    def check(self) -> None:
        super().check()
        if self.restoration is not None and not np.isfinite(self.restoration).all():
            raise PinnaError("the restoration holds NaN; run `fit()` again")
        check_transforms(self.transform)
        for head in set(self.head) - {None}:
            head.check()

    def entries(self, prefix: str = "") -> Iterator[Entry]:
        yield from super().entries()
        numbers = HeadNumbers()
        yield from numbers.add(self.head)
        if entry := numbers.entry():
            yield entry

    @classmethod
    def from_datasets(cls, datasets: Mapping[str, Any], prefix: str = "", **others: Any) -> Self:
        only_number = int(f"{head_group(1)}vertices" in datasets)
        numbers = datasets.get(HEAD_NUMBER, np.full(len(datasets["id"]), only_number))
        if numbers.ndim != 1 or numbers.dtype.kind not in "iu":
            raise PinnaError(f"'{HEAD_NUMBER}' is not a whole number for each ear; make the file again")
        heads = {number: ScannedHead.from_datasets(datasets, head_group(number)) for number in set(numbers) - {0}}
        return super().from_datasets(datasets, head=np.array([heads.get(n) for n in numbers], object), **others)


def without_heads[Some: Record](record: Some) -> Some:
    """The same record but for the heads of fits, which differ from ear to ear and are stored apart."""
    return replace(record, head=np.full(len(record), None)) if isinstance(record, Fits) else record  # type: ignore


def with_restoration[Some: Record](ears: Some) -> Some:
    """Fits whose detail takes in their restoration, so that every stage gives the restored ear. Others pass."""
    if not isinstance(ears, Fits) or ears.restoration is None:
        return ears
    if ears.detail is not None and ears.detail.shape != ears.restoration.shape:
        raise PinnaError(f"the restoration in {ears.source} does not fit its detail; run `fit()` again")
    detail = ears.restoration if ears.detail is None else ears.detail + ears.restoration
    return replace(ears, detail=detail, restoration=None)  # type: ignore
