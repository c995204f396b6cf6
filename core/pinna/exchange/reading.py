"""Reads records from files of any format, and from folders."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pinna.aliases import Note
from pinna.data.joining import join
from pinna.data.record import Record
from pinna.data.table import Table
from pinna.errors import PinnaError, check_choice, plural, warn
from pinna.files import store
from pinna.files.names import HDF5_FORMATS, MESH_FORMATS, TEXT_FORMATS, format_of
from pinna.files.store import Place
from pinna.rig.interface import Rig

Preferences = tuple[tuple[str, ...], ...]  # sets of formats

_OWN_FORMATS = *HDF5_FORMATS, "stream"
# A folder stands for the first of these that it has. Fits often lie beside their scans and tables.
IN_A_FOLDER: Preferences = _OWN_FORMATS, MESH_FORMATS, ("csv", "tsv", "jsonl")
WITH_SOFA: Preferences = (*_OWN_FORMATS, "sofa"), *IN_A_FOLDER[1:]  # for those who also read HRTFs


def is_foreign(place: Place) -> bool:
    """Whether its name shows that it is no HDF5 file or stream of pinna's own."""
    if not isinstance(place, str | Path):
        return False
    return Path(place).is_dir() or format_of(Path(place)) in (*MESH_FORMATS, *TEXT_FORMATS, "blend")


def is_views_folder(path: Path) -> bool:
    if not path.is_dir():
        return False
    from pinna.exchange.folders import holds_views

    return holds_views(path)


def files_in(folder: Path, preferences: Preferences) -> tuple[list[Path], list[Path]]:
    """The files that a folder stands for, sorted by name, and the others that could be read."""
    files = sorted(path for path in folder.iterdir() if not path.is_dir() and not path.name.startswith("."))
    by_kind = ([path for path in files if format_of(path) in forms] for forms in preferences)
    chosen, *others = [paths for paths in by_kind if paths] or [[]]
    return chosen, [path for paths in others for path in paths]


def each_input(
    places: Place | Iterable[Place], note: Note = warn, preferences: Preferences = IN_A_FOLDER
) -> list[Place]:
    """The inputs one by one, with each folder replaced by its files unless it holds views."""
    is_single = isinstance(places, str | Path) or hasattr(places, "read")
    found: list[Place] = []
    for place in [places] if is_single else places:  # type: ignore[union-attr]
        if not isinstance(place, str | Path):
            found.append(place)  # type: ignore[arg-type]
        elif not Path(place).is_dir() or is_views_folder(Path(place)):
            found.append(Path(place))
        else:
            files, others = files_in(Path(place), preferences)
            if not files:
                raise PinnaError(f"{place} holds no HDF5 files, meshes, tables or views; check the name")
            if others:
                note(f"read {plural(len(files), 'file')} in {place}, and left out those such as {others[0].name}")
            found += files
    if not found:
        raise PinnaError("there is no input; name a file or a folder")
    return found


def _with_whole_tables(batches: Iterator[Record]) -> Iterator[Record]:
    """One file's batches. A table comes in one piece, as it does from text, since its parts would pass for groups."""
    for batch in batches:
        yield join([batch, *batches]) if isinstance(batch, Table) else batch


@dataclass(frozen=True)
class Formats:
    """How to read whatever is not pinna's own HDF5. `read` explains the fields, and `mesh_batch` `any_size`."""

    rig: Rig | None = None
    units: str | None = None
    depth_encoding: str | None = None
    text: str = "auto"
    note: Note = warn
    any_size: bool = False

    def _text_holds_parameters(self, place: Place) -> bool:
        if self.text != "auto":
            return self.text == "parameters"
        from pinna.exchange.parameter_tables import holds_parameters

        return isinstance(place, Path) and place.is_file() and holds_parameters(place)

    def _may_be_text(self, place: Place) -> bool:
        """If not, a file that is not ours is called that, and no table's reader complains of its first line."""
        if not isinstance(place, Path):
            return True
        return format_of(place) in TEXT_FORMATS if self.text == "parameters" else format_of(place) not in _OWN_FORMATS

    def _by_content(self, place: Place) -> Iterator[Record]:
        with store.peeked(place) as (file, source, is_ours):
            if is_ours or not self._may_be_text(place):
                yield from _with_whole_tables(store.read(file, source))
            elif self._text_holds_parameters(place):
                from pinna.exchange.parameter_tables import parameters_from

                yield parameters_from(file, source, self.rig, self.units)
            else:
                from pinna.files.tables import read_table

                yield read_table(file, source)

    def read(self, place: Place) -> Iterator[Record]:
        """One of those that `each_input` gives."""
        if isinstance(place, Path) and place.is_dir():
            from pinna.exchange.folders import read_folder

            yield from read_folder(place, self.depth_encoding, self.note, self.rig)
        elif isinstance(place, Path) and format_of(place) == "blend":
            from pinna.blender.rig import BlendRig

            yield BlendRig(place).saved_pose()
        elif isinstance(place, Path) and format_of(place) in MESH_FORMATS:
            from pinna.files.mesh_reading import mesh_batch

            yield mesh_batch(place, self.units, self.note, self.any_size)
        else:
            yield from self._by_content(place)


def read(
    place: Place | Iterable[Place],
    rig: Rig | None = None,
    units: str | None = None,
    depth_encoding: str | None = None,
    text: str = "auto",
    note: Note = warn,
) -> Iterator[Record]:
    """The records in one or more inputs, a few megabytes or a whole table at a time.

    An input is a name, or a binary file. It may be pinna's HDF5 or stream, a mesh file, a table, a .blend with
    a posed rig, or a folder of PNG and EXR views. Any other folder stands for its files of HDF5 or, failing those, its
    meshes or tables.

    `rig` is that of tables which name none. `units` is that of mesh files, which otherwise their size must show, and of
    BezierPPM's v1 and v2. `depth_encoding` tells what a folder's EXR files hold. `text` tells whether CSV holds
    "parameters" or a "table" of figures; "auto" goes by the names in a named file.
    """
    check_choice("kind of text", text, ("auto", "parameters", "table"))
    formats = Formats(rig, units, depth_encoding, text, note)
    for each in each_input(place, note):
        yield from formats.read(each)


def load(
    place: Place | Iterable[Place],
    rig: Rig | None = None,
    units: str | None = None,
    depth_encoding: str | None = None,
    text: str = "auto",
    note: Note = warn,
) -> Record:
    """All that `read` gives, as one record in memory."""
    return join(list(read(place, rig, units, depth_encoding, text, note)))
