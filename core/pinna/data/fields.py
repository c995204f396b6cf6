"""Dataclasses whose fields carry their shape and unit. How they are checked and stored follows from those."""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, fields
from functools import cache, cached_property
from typing import Any, NamedTuple, Self, get_type_hints

import numpy as np

from pinna.errors import PinnaError

TEXT = "text"
OBJECTS = "objects"  # in place of a unit: Python objects, which their owner stores in its own way
GROUP = "..."  # in place of a shape: a mapping of arrays, stored as an HDF5 group


@dataclass(frozen=True)
class Layout:
    """Annotates a field that is stored, under its own name unless `dataset` gives another.

    `shape` is such as "n, v, 3". A letter or a word stands for the same length in all of an object's fields, and a
    field whose shape starts with n has a row for each ear. An empty shape is that of a single text.
    """

    shape: str
    unit: str
    dataset: str = ""
    zero_if_absent: bool = False  # so that ears with and without it can be joined

    @cached_property
    def axes(self) -> tuple[str, ...]:
        return tuple(self.shape.replace(",", " ").split())

    @property
    def per_row(self) -> bool:
        return self.axes[:1] == ("n",)


class Entry(NamedTuple):
    """One dataset of a file."""

    name: str
    values: Any  # an array, or `Packed` pictures
    unit: str
    per_row: bool = False


def _fits(values: Any, layout: Layout, lengths: dict[str, int]) -> bool:
    """Whether values have a layout's shape. `lengths` holds those of the named axes so far, and learns new ones."""
    shape = np.shape(values)
    if len(shape) != len(layout.axes):
        return False
    for axis, length in zip(layout.axes, shape):
        expected = int(axis) if axis.isdigit() else lengths.setdefault(axis, length)
        if length != expected:
            return False
    return True


@dataclass(frozen=True, kw_only=True, eq=False)
class Fields:
    """The base of whatever is stored in HDF5. A field that is None has no dataset."""

    @classmethod
    @cache
    def layouts(cls) -> dict[str, Layout]:
        """Of the stored fields, by their names."""
        hints = get_type_hints(cls, include_extras=True)
        return {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}

    @classmethod
    def required(cls) -> list[str]:
        """The datasets that every file of this type has."""
        needed = [field.name for field in fields(cls) if field.default is field.default_factory is MISSING]
        layouts = {name: cls.layouts()[name] for name in needed if name in cls.layouts()}
        return [layout.dataset or name for name, layout in layouts.items() if layout.unit != OBJECTS]

    def _present(self) -> Iterator[tuple[str, Any, Layout]]:
        for name, layout in self.layouts().items():
            if (values := getattr(self, name)) is not None:
                yield layout.dataset or name, values, layout

    def __post_init__(self) -> None:
        lengths: dict[str, int] = {}
        for name, values, layout in self._present():
            if layout.shape == GROUP:
                continue
            if not _fits(values, layout, lengths):
                raise PinnaError(
                    f"'{name}' has the wrong shape {np.shape(values)}, not ({layout.shape}); make it again"
                )
            if layout.unit not in (TEXT, OBJECTS) and values.dtype.kind not in "fiub":
                raise PinnaError(f"'{name}' does not hold numbers; make it again")

    def check(self) -> None:
        """Refuse values that no stage could use. Whatever is read passes this."""

    def entries(self, prefix: str = "") -> Iterator[Entry]:
        """Its datasets, with `prefix` before their names."""
        for name, values, layout in self._present():
            if layout.shape == GROUP:
                yield from (Entry(f"{name}/{key}", member, layout.unit) for key, member in values.items())
            elif layout.unit != OBJECTS:
                stored = np.array(values) if isinstance(values, str) else values
                yield Entry(prefix + name, stored, layout.unit, layout.per_row)

    @classmethod
    def from_datasets(cls, datasets: Mapping[str, Any], prefix: str = "", **others: Any) -> Self:
        """The reverse of `entries`. `others` are the fields that are not stored as datasets."""
        for name in cls.required():
            if prefix + name not in datasets:
                raise PinnaError(f"the dataset '{prefix}{name}' is missing; make the file again")
        found: dict[str, Any] = {}
        for name, layout in cls.layouts().items():
            dataset = prefix + (layout.dataset or name)
            if layout.shape == GROUP:
                members = (key for key in datasets if key.startswith(f"{dataset}/"))
                found[name] = {key.removeprefix(f"{dataset}/"): datasets[key] for key in members}
            elif dataset in datasets and layout.unit == TEXT:
                found[name] = np.asarray(datasets[dataset], str) if layout.axes else str(datasets[dataset])
            elif dataset in datasets and layout.unit != OBJECTS:
                found[name] = datasets[dataset]
        return cls(**found, **others)
