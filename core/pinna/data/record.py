"""What flows between stages: a batch of rows, one for each ear, with what they have in common."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from types import MappingProxyType
from typing import Annotated, Any, ClassVar, Self, overload

import numpy as np

from pinna.data.fields import TEXT, Entry, Fields, Layout
from pinna.data.parameters import NAMES
from pinna.errors import PinnaError

PARAMETER_ROWS = Layout("n, 144", "mm for locations, degree for rotations, else 1")
DETAIL_ROWS = Layout("n, v, 3", "mm", zero_if_absent=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class Record(Fields):
    """What all records have.

    `rig` is the digest of the rig that the ears belong to, and is empty for bare meshes. `history` has a JSON object
    for each command upstream. `source` names the record in messages, and is never stored. Datasets that no field
    names, such as those that a user has added to a file, are kept in `other_rows` and `other_shared`.
    """

    kind: ClassVar[str]  # the attribute that marks its files
    contents: ClassVar[str]  # for messages: what it holds
    maker: ClassVar[str]  # for messages: the function that makes it

    id: Annotated[np.ndarray, Layout("n", TEXT)]
    rig: str = ""
    history: tuple[str, ...] = ()
    source: str = "the input"
    other_rows: Mapping[str, np.ndarray] = field(default_factory=dict)
    other_shared: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.id)

    def entries(self, prefix: str = "") -> Iterator[Entry]:
        yield from super().entries()
        if any(layout is PARAMETER_ROWS for _, _, layout in self._present()):
            yield Entry("names", np.array(NAMES), TEXT)
        for others, per_row in ((self.other_rows, True), (self.other_shared, False)):
            for name, values in others.items():
                yield Entry(name, values, TEXT if values.dtype.kind == "U" else self._other_unit(name), per_row)

    def _other_unit(self, name: str) -> str:
        return "1"

    @property
    def rows(self) -> Mapping[str, Any]:
        """The arrays that have an entry for each ear, by the names of their datasets."""
        return MappingProxyType({entry.name: entry.values for entry in self.entries() if entry.per_row})

    @property
    def shared(self) -> Mapping[str, np.ndarray]:
        """The arrays that serve all ears, by the names of their datasets."""
        return MappingProxyType({entry.name: entry.values for entry in self.entries() if not entry.per_row})

    def row_fields(self) -> dict[str, Any]:
        """Those of its fields that have a row for each ear, unless they are None."""
        found = {name: getattr(self, name) for name, layout in self.layouts().items() if layout.per_row}
        return {name: values for name, values in found.items() if values is not None}

    def take(self, rows: slice | np.ndarray) -> Self:
        """Some of its rows: by a slice, indices or a mask."""
        chosen = {name: values[rows] for name, values in self.row_fields().items()}
        return replace(self, **chosen, other_rows={name: values[rows] for name, values in self.other_rows.items()})

    def parts(self, size: int) -> Iterator[Self]:
        """Its rows, at most so many at a time."""
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    def as_type[Wanted: Record](self, wanted: type[Wanted], **changes: Any) -> Wanted:
        """A record of another type, which takes over every field that both have, so that none is lost by oversight."""
        names = {field.name for field in fields(self)} & {field.name for field in fields(wanted)}
        kept = {name: getattr(self, name) for name in names - {"other_rows", "other_shared"}}
        return wanted(**kept | changes)

    @overload
    def require[Wanted: Record](self, wanted: type[Wanted], /) -> Wanted: ...

    @overload
    def require[Wanted: Record, Other: Record](self, wanted: type[Wanted], other: type[Other], /) -> Wanted | Other: ...

    def require(self, *types: type[Record]) -> Record:
        """Itself if it is of one of these types, and else an error that says what makes the first."""
        if isinstance(self, types):
            return self
        wanted = " or ".join(each.contents for each in types)
        maker = "fit" if (self.kind, types[0].kind) == ("meshes", "parameters") else types[0].maker
        raise PinnaError(f"{self.source} holds {self.contents}, but this needs {wanted}; `{maker}()` makes that")


def checked[Wanted: Record](record: Wanted) -> Wanted:
    """The record, if its values pass its `check`. The error names its source."""
    try:
        record.check()
    except PinnaError as error:
        raise PinnaError(f"{record.source}: {error}") from None
    return record


Records = Record | Iterable[Record]  # what the public functions take: one batch, or many


def batches_of(records: Records) -> Iterator[Record]:
    """One batch or many, in turn. A `Batch` of plain arrays becomes its record."""
    for batch in records if isinstance(records, Iterable) else [records]:
        if not hasattr(batch, "require"):
            raise PinnaError(f"this takes records, as pinna.read gives them for a file, and not {type(batch).__name__}")
        yield batch.require(Record)
