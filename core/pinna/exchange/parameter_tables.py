"""Parameters as CSV: a plain table with a row for each ear, or BezierPPM's files."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from pinna.aliases import Note
from pinna.data.ears import Ears
from pinna.data.fits import HEAD_NUMBER, Fits
from pinna.data.joining import only_ear
from pinna.data.parameters import NAMES, complete
from pinna.data.record import Records, batches_of, checked
from pinna.errors import PinnaError, check_choice, warn
from pinna.exchange import bezierppm
from pinna.files import delimited, store
from pinna.files.atomic import new_file, new_folder
from pinna.files.names import FileNames, names_a_folder
from pinna.rig.channels import plain
from pinna.rig.interface import Rig, matching_rig
from pinna.rig.template import RIG_OF_0_2

_LABELS = "id", "rig"
_RIG_PREFIX = "rig-"  # keeps a spreadsheet from taking a digest such as 12e45… for a number
_HEADER_CHARACTERS = 1 << 16  # hold all names, in any layout


def _from_plain(sheet: delimited.Sheet, rig: Rig | None) -> Ears:
    """A table with no `rig` column is for the given rig, or else for that of pinna 0.2.0."""
    lines, columns = sheet.columns()
    names = [name for name in columns if name not in _LABELS]
    if not names:
        raise PinnaError(f"{sheet.source} has no parameters; `parameter_table()` lists their names")
    digests = {digest.lower().removeprefix(_RIG_PREFIX) for digest in columns.get("rig", ())}
    if len(digests) > 1:
        raise PinnaError(f"{sheet.source} mixes rigs ({', '.join(sorted(digests))}); give every row the same one")
    try:
        rows = complete(np.zeros((len(lines), len(names))), names)
    except PinnaError as error:
        raise PinnaError(f"{sheet.source}: {error}") from None
    for name in names:
        rows[:, NAMES.index(name)] = [sheet.number(cell, line, name) for cell, line in zip(columns[name], lines)]
    given_ids = columns.get("id", [""] * len(lines))
    ids = [delimited.unguard(ear) or f"{Path(sheet.source).stem}-{row}" for row, ear in enumerate(given_ids, 1)]
    digest = "".join(digests) or (rig.digest if rig else RIG_OF_0_2)
    return checked(Ears(id=np.array(ids), parameters=rows, rig=digest, source=sheet.source))


def parameters_from(file: IO[bytes], source: str, rig: Rig | None = None, units: str | None = None) -> Ears:
    """Any layout. BezierPPM's own files need their `rig`, and those of v1 and v2 the `units` of their locations."""
    sheet = delimited.Sheet.parse(delimited.decode(file.read(delimited.MAX_BYTES + 1), source), source)
    if bezierppm.is_bezierppm(sheet):
        return bezierppm.from_bezierppm(sheet, rig, units)
    return _from_plain(sheet, rig)


def read_parameters(path: Path, rig: Rig | None = None, units: str | None = None) -> Ears:
    """The same from a named file."""
    with store.peeked(path) as (file, source, _):
        return parameters_from(file, source, rig, units)


def _first_words(path: Path) -> set[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return set(map(plain, re.split(r"[,;\t|\n]", file.read(_HEADER_CHARACTERS))))


def holds_parameters(path: Path) -> bool:
    """Whether a CSV file names any parameter, in any layout."""
    return not _first_words(path).isdisjoint({*bezierppm.ALL_NAMES, *map(plain, NAMES)})


def takes_units(path: Path) -> bool:
    """Whether a CSV file is BezierPPM's v1 or v2, which alone do not fix the unit of their locations."""
    return not _first_words(path).isdisjoint(bezierppm.V1_NAMES)


def parameters_alone(batches: Records, note: Note) -> Iterator[Ears]:
    """Ears for a format that holds only ids and parameters. `note` hears at the end what else they held."""
    others: set[str] = set()
    for batch in batches_of(batches):
        ears = batch.require(Ears)
        others |= ears.rows.keys() - {"id", "parameters", HEAD_NUMBER}
        if isinstance(ears, Fits) and any(ears.head):
            others.add("the head")
        yield ears
    if others:
        note(f"this format holds the parameters alone, and leaves out {', '.join(sorted(others))}")


class PlainWriter:
    """Writes ears as rows of id, rig and all 144 values."""

    def __init__(self, file: IO[str]) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow((*_LABELS, *NAMES))

    def write(self, ears: Ears) -> None:
        for ear, values in zip(ears.id, ears.parameters.tolist()):
            self._writer.writerow((delimited.guard(str(ear)), _RIG_PREFIX + ears.rig, *values))


@contextmanager
def _for_text(place: str | Path | IO[str]) -> Iterator[IO[str]]:
    if isinstance(place, str | Path):
        with new_file(Path(place)) as part, part.open("w", encoding="utf-8", newline="") as file:
            yield file
    else:
        yield place


def _write_v3(place: str | Path | IO[str], batches: Iterable[Ears], lossy: bool, rig: Rig | None) -> None:
    def text(ear: Ears) -> str:
        return bezierppm.v3_text(ear.id[0], ear.parameters[0], matching_rig(ear.rig, ear.source, rig), lossy)

    if isinstance(place, str | Path) and names_a_folder(place):
        names = FileNames()
        with new_folder(Path(place)) as part:
            for ear in (ear for ears in batches for ear in ears.parts(1)):
                (part / f"{names(ear.id[0])}.csv").write_text(text(ear))
    else:
        holder = place if isinstance(place, str | Path) else "a v3 table"
        content = text(only_ear(batches, holder, "name a folder, as in DIR/"))
        with _for_text(place) as file:
            file.write(content)


def write_parameters(
    place: str | Path | IO[str],
    batches: Records,
    layout: str = "plain",
    lossy: bool = False,
    rig: Rig | None = None,
    note: Note = warn,
) -> None:
    """Write the parameters of `Ears` as CSV, to a file that is named or open for text.

    The `layout` "plain" has a row for each ear. "v3" is BezierPPM's file for one ear, or in a folder, whose name ends
    in /, one for each. v3 cannot hold shape.lobulus_form, which `lossy` lets it drop.
    """
    check_choice("layout", layout, ("plain", "v3"))
    ears = parameters_alone(batches, note)
    if layout == "v3":
        _write_v3(place, ears, lossy, rig)
        if lossy:
            note(f"left out {bezierppm.NOT_IN_V3}")
        return
    with _for_text(place) as file:
        writer = PlainWriter(file)
        for batch in ears:
            writer.write(batch)
