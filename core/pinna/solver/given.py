"""The head to solve, from what a caller gives."""

from collections.abc import Sequence

import numpy as np

from pinna.aliases import Note
from pinna.data.head import Head
from pinna.data.joining import only_ear
from pinna.data.meshes import Meshes
from pinna.data.record import Record, Records, batches_of
from pinna.errors import PinnaError, check_choice, warn
from pinna.files.mesh_reading import MILLIMETRES
from pinna.heads.checking import with_microphones


def the_one(given: Head | Records) -> Head | Record:
    """A head itself, or the only row of some records."""
    if isinstance(given, Head) or (isinstance(given, Record) and len(given) == 1):
        return given
    return only_ear(batches_of(given), "a head", "give one head")


def as_head(given: Head | Records) -> Head:
    """A head itself, or the one that some records hold."""
    record = the_one(given)
    if isinstance(record, Head):
        return record
    if not isinstance(record, Meshes):
        raise PinnaError(f"{record.source} holds {record.contents}, but this needs a head; `head()` makes that")
    return Head.of(record)


def place_microphones(
    head: Head | Records, points: Sequence[Sequence[float]] | np.ndarray, units: str = "mm", note: Note = warn
) -> Head:
    """A head with microphones at given points, in place of any that it has.

    `head` is a `Head`, or a record of one mesh. `points` are one or two rows of x, y and z in the head frame, and each
    belongs to the ear on its side. `units` is their unit: "mm", "cm", "m" or "in". Points that fit a head only in mm,
    or only in m, are taken that way, and `note` hears of it.
    """
    check_choice("unit", units, MILLIMETRES)
    if not len(points) or any(np.shape(point) != (3,) for point in points):
        raise PinnaError("the microphones are not rows of x, y and z; give one such point for each ear")
    return with_microphones(as_head(head), list(np.array(points, float)), MILLIMETRES[units], note)
