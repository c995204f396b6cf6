"""The format's versions, and what is checked of a file before any of its data are read."""

import numpy as np

from pinna.data.cameras import DEPTH_OFFSET, DEPTH_STEP, MAX_SIZE, SUBSETS
from pinna.data.fits import head_group
from pinna.data.parameters import MAX_EARS
from pinna.data.views import PICTURES
from pinna.errors import PinnaError
from pinna.files.batch import KINDS
from pinna.files.heads import head_number_of

# A file gets the lowest version that can hold it, so that earlier releases read all that they can.
FIRST_VERSION = 1
SECOND_VERSION = 2  # for fits that are not all of one head, and for files with any of these datasets
SECOND_VERSION_DATASETS = f"{head_group(1)}axes", "part0/rounds"
NEWEST_VERSION = SECOND_VERSION

DEPTH_SCALE = {"offset": DEPTH_OFFSET, "step": DEPTH_STEP}
CAMERA_FILE = "cameras.json"  # in a folder of views
PARAMETER_FILE = "parameters.csv"  # in a folder of views


def check_kind(source: str, kind: object, version: object) -> str:
    if kind is None or version is None:
        raise PinnaError(
            f"{source} is HDF5, but lacks the attributes 'kind' and 'format_version', so pinna did not write it"
            " or did not finish it; give the output of a pinna command"
        )
    if not isinstance(version, int | np.integer) or version > NEWEST_VERSION:
        raise PinnaError(
            f"{source} has format version {version}, and this pinna reads up to {NEWEST_VERSION}; upgrade pinna"
        )
    if not isinstance(kind, str) or kind not in KINDS:
        raise PinnaError(f"{source} is of the unknown kind {kind!r}: it is damaged, or from a newer pinna; upgrade")
    return kind


def is_shared(kind: str, name: str) -> bool:
    """Whether a dataset serves all ears. Any other has a row for each."""
    if kind in ("network", "surface"):
        return name != "id"
    return name in ("names", "faces", "cameras") or head_number_of(name) is not None


def _has_its_shape(kind: str, name: str, shapes: dict[str, tuple[int, ...]]) -> bool:
    shape = shapes[name]
    if name == "id":
        return len(shape) == 1 and shape[0] <= MAX_EARS
    if not is_shared(kind, name) and shape[:1] != shapes["id"]:
        return False
    if name in PICTURES:
        return len(shape) == 4 and shape[1] <= max(SUBSETS) and shape[2] == shape[3] <= MAX_SIZE
    return True


def check_layout(source: str, kind: str, shapes: dict[str, tuple[int, ...]]) -> None:
    """Refuse missing datasets, rows of unequal length and oversized pictures. Each record checks the rest."""
    needs_names = ["names"] if "parameters" in shapes and kind != "table" else []
    for name in KINDS[kind].required() + needs_names:
        if name not in shapes:
            raise PinnaError(f"{source} lacks the dataset '{name}'; make it again with `{KINDS[kind].maker}()`")
    for name in dict.fromkeys(("id", *shapes)):
        if not _has_its_shape(kind, name, shapes):
            raise PinnaError(f"'{name}' in {source} has the wrong shape {shapes[name]}; make the file again")
