"""Rendered views of ears, and datasets of them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from pinna.data.cameras import POSITIONS, Cameras, check_positions
from pinna.data.ears import Ears, check_shapes
from pinna.data.fields import TEXT, Layout
from pinna.data.packed import Packed
from pinna.data.record import DETAIL_ROWS, PARAMETER_ROWS, Record
from pinna.errors import PinnaError

SPLITS = "train", "validation", "test"
PICTURES: dict[str, np.dtype] = {"image": np.dtype("<u1"), "depth": np.dtype("<u2")}


@dataclass(frozen=True, kw_only=True, eq=False)
class Views(Record):
    """Left ears as cameras saw them, with their true `parameters` and `detail` if those are known.

    `image` is linear grey. `depth` counts steps of 1/256 mm from 72 mm, and is in mm only once `millimetres` has
    decoded it. 0 is background in both. They are given as arrays of uint8 and uint16, and stay compressed:
    `np.asarray` unpacks them, and iterating unpacks an ear at a time.
    """

    kind = "views"
    contents = "rendered views"
    maker = "render"

    image: Annotated[Packed, Layout("n, views, size, size", "1")]
    depth: Annotated[Packed | None, Layout("n, views, size, size", "mm")] = None
    camera_positions: Annotated[np.ndarray, POSITIONS]
    parameters: Annotated[np.ndarray | None, PARAMETER_ROWS] = None
    detail: Annotated[np.ndarray | None, DETAIL_ROWS] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, dtype in PICTURES.items():
            if isinstance(pictures := getattr(self, name), np.ndarray):
                if pictures.dtype != dtype:
                    raise PinnaError(f"'{name}' holds {pictures.dtype.name}; give {dtype.name}")
                object.__setattr__(self, name, Packed.of(pictures))

    def check(self) -> None:
        check_positions(self.camera_positions)
        check_shapes(self.id, self.parameters, self.detail)

    @property
    def cameras(self) -> Cameras:
        """The cameras that saw them."""
        return Cameras(self.camera_positions, self.image.shape[-1])

    def true_ears(self) -> Ears | None:
        """The ears that were drawn, with their detail, if they are known."""
        return None if self.parameters is None else self.as_type(Ears)


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset(Views):
    """Views whose ears each belong to one `split`: "train", "validation" or "test"."""

    kind = "dataset"
    contents = "a dataset"
    maker = "pack"

    split: Annotated[np.ndarray, Layout("n", TEXT)]

    def check(self) -> None:
        super().check()
        check_splits(self.split)


def check_splits(splits: np.ndarray) -> None:
    if not np.isin(splits, SPLITS).all():
        raise PinnaError(f"a split is none of {', '.join(SPLITS)}; run `pack()` again")
