"""Reads folders of PNG and OpenEXR views: ours with a camera file, and BezierPPM's without."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pinna.aliases import Note
from pinna.data.cameras import MAX_SIZE, MIN_SIZE, SUBSETS, Cameras
from pinna.data.joining import regroup
from pinna.data.packed import Packed
from pinna.data.views import Views
from pinna.errors import PinnaError, check_choice, warn
from pinna.exchange.camera_file import DETAIL_FILE, FolderDescription, read_description
from pinna.exchange.depth_encodings import ENCODINGS, decode, guess_encoding
from pinna.exchange.parameter_tables import read_parameters
from pinna.files.names import format_of
from pinna.files.pictures import read_depth, read_png
from pinna.files.schema import CAMERA_FILE, PARAMETER_FILE
from pinna.parallel import ordered_map
from pinna.rig.interface import Rig

_BATCH_PIXELS = 32 << 20  # what is passed on at a time; larger batches have less overhead, and take more memory
_LAST_NUMBER = re.compile(r"(.*?)(\d+)\D*")
# Words in a path that say what kind of picture it is, and not whose.
_ROLE = re.compile(r"(?<![a-z])(images?|img|png|exr|depths?|views?|cam(era)?|gr[ae]y|rgb)(?![a-z])", re.IGNORECASE)


@dataclass
class _EarFiles:
    """One ear's pictures, by the numbers of their views."""

    png: dict[int, Path] = field(default_factory=dict)
    exr: dict[int, Path] = field(default_factory=dict)


def _pictures_in(folder: Path) -> Iterator[Path]:
    """The PNG and EXR files at any depth, but for hidden ones."""
    for path in folder.rglob("*"):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if format_of(path) in ("png", "exr") and not is_hidden:
            yield path


def _refuse_mesh2hrtf_project(folder: Path) -> None:
    if (folder / "parameters.json").exists() and (folder / "NumCalc").is_dir():
        raise PinnaError(
            f"{folder} is a Mesh2HRTF project, which pinna does not read; run NumCalc and Mesh2HRTF's post-processing"
            " on it, and give a SOFA file from its folder Output2HRTF"
        )


def holds_views(folder: Path) -> bool:
    """Whether a folder is one for `read_folder`, and not a collection of files that are read one by one.

    A Mesh2HRTF project is neither, and is refused.
    """
    if not (folder / CAMERA_FILE).exists():
        _refuse_mesh2hrtf_project(folder)
        counts = Counter(format_of(path) for path in folder.rglob("*"))
        if not counts["exr"] and counts["h5"] >= counts["png"]:  # fits and their plots; BezierPPM writes no HDF5
            return False
    return any(_pictures_in(folder))


def _ear_and_view(path: Path, folder: Path, ears_are_listed: bool) -> tuple[str, int]:
    """A picture's view is the last number in its name. The rest of its path, less words such as `depth`, names the ear.

    Where a camera file lists the ears, one of their folders may well be named by such a word.
    """
    numbered = _LAST_NUMBER.fullmatch(path.stem)
    stem, number = numbered.groups() if numbered else (path.stem, "0")
    parents = path.relative_to(folder).parent.parts
    words = [parent for parent in parents if ears_are_listed or not _ROLE.fullmatch(parent)]
    words.append(_ROLE.sub("", stem).strip("_-. "))
    return "/".join(filter(None, words)) or folder.resolve().name, int(number)


def _find_ears(folder: Path, ears_are_listed: bool) -> dict[str, _EarFiles]:
    """Each ear's pictures, by its name in the folder."""
    ears: dict[str, _EarFiles] = defaultdict(_EarFiles)
    for path in sorted(_pictures_in(folder)):
        name, number = _ear_and_view(path, folder, ears_are_listed)
        paths = ears[name].png if format_of(path) == "png" else ears[name].exr
        if number in paths:
            raise PinnaError(f"{paths[number]} and {path} are both view {number} of {name}; remove or rename one")
        paths[number] = path
    if not ears:
        raise PinnaError(f"{folder} holds no PNG or EXR views; give a folder that `write_views()` has filled")
    return ears


def _smallest_numbering(folder: Path, found: set[int]) -> list[int]:
    """That of the fewest of the study's cameras that explain the numbers found, counted among the 25 or from 0."""
    for count, among_all in SUBSETS.items():
        for numbers in (among_all, list(range(count))):
            if found <= set(numbers):
                return numbers
    raise PinnaError(f"{folder} has a view numbered {max(found)}; end each name in its camera's number, 0 to 24")


def _assumed_description(folder: Path, ears: dict[str, _EarFiles]) -> FolderDescription:
    """Some of the study's cameras, at the size of the first image."""
    numbers = _smallest_numbering(folder, {number for files in ears.values() for number in (*files.png, *files.exr)})
    first_image = next((path for files in ears.values() for path in files.png.values()), None)
    if first_image is None:
        raise PinnaError(f"{folder} has depth but no PNG images; add them")
    size = int(np.clip(len(read_png(first_image)), MIN_SIZE, MAX_SIZE))
    return FolderDescription(Cameras.standard(len(numbers), size), numbers)


def _depth_encoding(ears: dict[str, _EarFiles], description: FolderDescription, given: str | None) -> str | None:
    """The given one, the described one, or a guess from the first file. None if the folder has no depth."""
    first_depth = next((path for files in ears.values() for path in files.exr.values()), None)
    if first_depth is None:
        return None
    _, _, distance, _ = description.cameras.positions[0]
    return given or description.encoding or guess_encoding(first_depth, distance)


def _read_ear(name: str, files: _EarFiles, description: FolderDescription, folder: Path) -> Views:
    cameras = description.cameras

    def picture(paths: dict[int, Path], number: int, form: str) -> np.ndarray:
        if number not in paths:
            raise PinnaError(f"ear {name} in {folder} lacks view {number} as {form}; render it again")
        path = paths[number]
        values = read_png(path) if form == "PNG" else read_depth(path)
        if values.shape != (cameras.size, cameras.size):
            height, width = values.shape[:2]
            raise PinnaError(f"{path} is {width} × {height} px, not {cameras.size} × {cameras.size}; render it again")
        return values

    images = np.array([picture(files.png, number, "PNG") for number in description.numbers])
    depth = None
    if description.encoding:
        depths = np.empty(images.shape, np.uint16)
        for view, (number, (_, _, distance, _)) in enumerate(zip(description.numbers, cameras.positions)):
            values = picture(files.exr, number, "EXR")
            depths[view] = decode(values, description.encoding, distance, files.exr[number])
        images *= depths > 0
        depth = Packed.of(depths[None])
    return Views(
        id=np.array([description.ids.get(name, name)]),
        image=Packed.of(images[None]),
        depth=depth,
        camera_positions=cameras.positions,
        history=description.history,
        source=str(folder),
    )


def _read_detail(path: Path) -> np.ndarray:
    """(v, 3) mm. The file is mapped, so that a damaged header cannot claim more memory than the file has bytes."""
    damaged = PinnaError(f"{path} is missing or damaged, and holds the true ear's detail; render the views again")
    try:
        detail = np.array(np.load(path, mmap_mode="r"), np.float32)
    except OSError, ValueError, EOFError:
        raise damaged from None
    if not np.isfinite(detail).all():
        raise damaged
    return detail


def read_folder(
    folder: Path, encoding: str | None = None, note: Note = warn, rig: Rig | None = None
) -> Iterator[Views]:
    """The views in a folder, with true parameters if it has a table of them.

    `encoding` is that of depth, among `ENCODINGS`. `note` hears what had to be assumed, and `rig` is the table's.
    """
    if encoding is not None:
        check_choice("depth encoding", encoding, ENCODINGS)
    is_described = (folder / CAMERA_FILE).exists()
    if is_described:
        description = read_description(folder / CAMERA_FILE)
        ears = _find_ears(folder, ears_are_listed=bool(description.ids))
    else:
        ears = _find_ears(folder, ears_are_listed=False)
        description = _assumed_description(folder, ears)
    if description.ids:  # the list leaves out the ears of an earlier run
        ears = {name: ears.get(name, _EarFiles()) for name in description.ids}
    description = replace(description, encoding=_depth_encoding(ears, description, encoding))

    truth = read_parameters(folder / PARAMETER_FILE, rig) if (folder / PARAMETER_FILE).exists() else None
    rows = {} if truth is None else {ear: row for row, ear in enumerate(truth.id)}
    detailed = set(description.detailed)

    def read(name: str) -> Views:
        views = _read_ear(name, ears[name], description, folder)
        if truth is None:
            return views
        (ear,) = views.id
        if ear not in rows:
            raise PinnaError(f"{truth.source} has no row for ear {ear}; add it, or remove the table")
        detail = _read_detail(folder / name / DETAIL_FILE)[None] if name in detailed else None
        return replace(views, parameters=truth.parameters[[rows[ear]]], detail=detail, rig=truth.rig)

    cameras = description.cameras
    batch_ears = max(_BATCH_PIXELS // (len(cameras) * cameras.size**2), 1)
    yield from regroup(ordered_map(read, ears), batch_ears)
    if not is_described:
        depth = description.encoding or "no"
        note(f"{folder} has no {CAMERA_FILE}; took it for the study's {cameras}, with {depth} depth")
