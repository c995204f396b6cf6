"""Views as folders of PNG and OpenEXR: ours with a camera file, and BezierPPM's without."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pinna.aliases import Note
from pinna.data.cameras import DISTANCE_MM, MAX_SIZE, MIN_SIZE, SUBSETS, Cameras, millimetres, stored_depth
from pinna.data.history import Histories
from pinna.data.joining import regroup
from pinna.data.packed import Packed
from pinna.data.views import Views
from pinna.errors import PinnaError, warn
from pinna.exchange.parameter_tables import PlainWriter, read_parameters
from pinna.files import pictures
from pinna.files.atomic import new_folder
from pinna.files.meshes import READABLE, FileNames, format_of
from pinna.files.schema import CAMERA_FILE, FIRST_VERSION, PARAMETER_FILE, check_kind
from pinna.parallel import ordered_map
from pinna.rig.interface import Rig

DETAIL_FILE = "detail.npy"  # a fit's, in its ear's folder
_COLUMNS = ("azimuth", "elevation", "distance", "field_of_view")

# Millimetres from a stored value v, for a camera r mm from the origin.
ENCODINGS: dict[str, Callable[[Any, float], Any]] = {
    "mm": lambda v, r: v,
    "m": lambda v, r: 1000 * v,
    "v1": lambda v, r: (1 - v) * r,
    "v3": lambda v, r: (1 - v) * 1.25 * r,
}
# An ear's median depth lies within this range around the origin's, which no two encodings can both give.
_EXPECTED_MM = -28, 14
_ROLE = re.compile(r"(?<![a-z])(images?|img|png|exr|depths?|views?|cam(era)?|gr[ae]y|rgb)(?![a-z])", re.IGNORECASE)


def write_folder(folder: Path, batches: Iterable[Views]) -> Iterator[Views]:
    """Pass views on, and write them as pictures. The folder appears when all have passed."""
    names, ears, histories = FileNames((CAMERA_FILE, PARAMETER_FILE)), {}, Histories()
    with new_folder(folder) as part, ExitStack() as stack:

        def write_ear(ear: tuple[str, np.ndarray, np.ndarray]) -> None:
            (part / ear[0]).mkdir()
            for view, (image, depth) in enumerate(zip(*ear[1:])):
                pictures.write_png(part / ear[0] / f"view_{view:02d}.png", image)
                pictures.write_exr(part / ear[0] / f"view_{view:02d}.exr", np.nan_to_num(millimetres(depth)))

        table, detailed = None, []
        for batch in histories.noting(batches):
            some = {names(ear): str(ear) for ear in batch.id}
            ears.update(some)
            list(ordered_map(write_ear, zip(some, batch.image, batch.depth or ())))
            for name, detail in zip(some, () if batch.detail is None else batch.detail):
                np.save(part / name / DETAIL_FILE, detail)
                detailed.append(name)
            if (true_ears := batch.true_ears()) is not None:
                table = table or PlainWriter(
                    stack.enter_context((part / PARAMETER_FILE).open("w", encoding="utf-8", newline=""))
                )
                table.write(true_ears)
            yield batch
        description = {
            "format_version": FIRST_VERSION,
            "size": batch.cameras.size,
            "cameras": [dict(zip(_COLUMNS, position)) for position in batch.cameras.positions.tolist()],
            "depth": "mm",
            "detail": detailed,
            "ears": ears,
            "history": histories.merged,
        }
        (part / CAMERA_FILE).write_text(json.dumps(description, indent=1) + "\n")


Ear = dict[tuple[str, int], Path]  # files by suffix and view number


def _ears(folder: Path, listed: bool) -> dict[str, Ear]:
    """A picture's view is the last number in its name. The rest, less words such as `depth`, names the ear."""
    ears: dict[str, Ear] = defaultdict(dict)
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).with_suffix("").parts
        if path.suffix.lower() in (".png", ".exr") and not any(part.startswith(".") for part in parts):
            numbered = re.fullmatch(r"(.*?)(\d+)\D*", parts[-1])
            stem, number = numbered.groups() if numbered else (parts[-1], "0")
            words = [part for part in parts[:-1] if listed or not _ROLE.fullmatch(part)] + [
                _ROLE.sub("", stem).strip("_-. ")
            ]
            ear, key = "/".join(filter(None, words)) or folder.resolve().name, (path.suffix.lower(), int(number))
            if key in ears[ear]:
                raise PinnaError(f"{ears[ear][key]} and {path} are both view {key[1]} of {ear}; remove or rename one")
            ears[ear][key] = path
    if not ears:
        raise PinnaError(f"{folder} holds no PNG or EXR views; give a folder that `write_views()` has filled")
    return ears


@dataclass(frozen=True)
class _Layout:
    cameras: Cameras
    numbers: list[int]  # in the files' names, one for each camera
    encoding: str | None
    ids: dict[str, str]
    history: tuple[str, ...] = ()
    detailed: frozenset[str] = frozenset()  # the ears that have a DETAIL_FILE


def _described(path: Path) -> _Layout:
    try:
        stored = json.loads(path.read_text("utf-8-sig"))
        check_kind(str(path), "views", stored.get("format_version", FIRST_VERSION))
        cameras = Cameras(
            np.array([[camera[name] for name in _COLUMNS] for camera in stored["cameras"]], float), int(stored["size"])
        )
        encoding, history = stored.get("depth"), tuple(map(str, stored.get("history", ())))
        if not np.isfinite(cameras.positions).all() or not 0 < len(cameras) <= 25 or encoding not in (None, *ENCODINGS):
            raise ValueError
        return _Layout(
            cameras,
            list(range(len(cameras))),
            encoding,
            {k: str(v) for k, v in stored.get("ears", {}).items()},
            history,
            frozenset(stored.get("detail", ())),
        )
    except (ValueError, TypeError, KeyError, AttributeError):
        raise PinnaError(f"{path} is not a camera file; write it as `write_views()` does") from None


def _assumed(folder: Path, ears: dict[str, Ear]) -> _Layout:
    """The smallest set of the study's cameras that explains the numbers, counted among the 25 or from 0."""
    found = {number for ear in ears.values() for _, number in ear}
    fitting = [
        numbers
        for count, subset in SUBSETS.items()
        for numbers in (subset, list(range(count)))
        if found <= set(numbers)
    ]
    if not fitting:
        raise PinnaError(f"{folder} has a view numbered {max(found)}; end each name in its camera's number, 0 to 24")
    path = next((path for ear in ears.values() for (suffix, _), path in ear.items() if suffix == ".png"), None)
    if path is None:
        raise PinnaError(f"{folder} has depth but no PNG images; add them")
    size = int(np.clip(len(pictures.read_png(path)), MIN_SIZE, MAX_SIZE))
    return _Layout(Cameras.standard(len(fitting[0]), size), fitting[0], None, {})


def _foreground(values: np.ndarray) -> np.ndarray:
    """NaN where a depth map shows nothing: 1e10, hugely negative, or the limit of half floats."""
    background = ~(np.abs(values) < 6e4)
    return np.where(background if background.any() else values == 0, np.nan, values)


def _encoding(path: Path, distance: float) -> str:
    values = pictures.depth_channel(pictures.read_exr(path), path)
    seen = _foreground(values)
    median = np.nanmedian(seen) if np.isfinite(seen).any() else np.nan
    for name in ("mm", "m") if values.max() >= 6e4 else ("mm", "v1", "v3"):
        if _EXPECTED_MM[0] < ENCODINGS[name](median, distance) - distance < _EXPECTED_MM[1]:
            return name
    raise PinnaError(
        f"depth in {path} (median {median:.4g}) fits no encoding for cameras {distance:g} mm away;"
        f" give `depth_encoding`, and the cameras in a {CAMERA_FILE}"
    )


def _read_ear(name: str, files: Ear, layout: _Layout, folder: Path) -> Views:
    size = layout.cameras.size

    def read(suffix: str, number: int) -> np.ndarray:
        if (path := files.get((suffix, number))) is None:
            raise PinnaError(f"ear {name} in {folder} lacks view {number} as {suffix[1:].upper()}; render it again")
        values = pictures.read_png(path) if suffix == ".png" else pictures.depth_channel(pictures.read_exr(path), path)
        if values.shape != (size, size):
            raise PinnaError(
                f"{path} is {values.shape[1]} × {values.shape[0]} px, not {size} × {size}; render it again"
            )
        return values

    image = np.array([read(".png", number) for number in layout.numbers])
    views = Views(
        id=np.array([layout.ids.get(name, name)]),
        image=Packed.of(image[None]),
        camera_positions=layout.cameras.positions,
        history=layout.history,
        source=str(folder),
    )
    if layout.encoding:
        depths = []
        for number, distance in zip(layout.numbers, layout.cameras.positions[:, 2]):
            true = ENCODINGS[layout.encoding](_foreground(read(".exr", number)), distance)
            depths.append(stored_depth(true))
            if (np.isfinite(true) & (true < DISTANCE_MM) & (depths[-1] == 0)).any() or not depths[-1].any():
                raise PinnaError(
                    f"{files['.exr', number]} read as {layout.encoding} shows no ear 72 to 328 mm away;"
                    f" check `depth_encoding`"
                )
        depth = np.array(depths)
        return replace(views, image=Packed.of((image * (depth > 0))[None]), depth=Packed.of(depth[None]))
    return views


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


def _other_format(folder: Path) -> str | None:
    """The format of a folder's files, if they are something other than views."""
    counts = Counter(format_of(path) for path in folder.rglob("*"))
    if counts["exr"]:
        return None
    if counts["png"]:  # BezierPPM keeps each ear's mesh and table beside its views, but never HDF5
        return "h5" if counts["h5"] >= counts["png"] else None
    return next((form for form in ("h5", "sofa", "csv", *READABLE) if counts[form]), None)


def holds_views(folder: Path) -> bool:
    """Whether a folder is one for `read_folder`, and not a collection of files that are read one by one.

    A Mesh2HRTF project is neither, and is refused.
    """
    if not (folder / CAMERA_FILE).exists():
        _refuse_mesh2hrtf_project(folder)
        if _other_format(folder):
            return False
    return any(_pictures_in(folder))


def _refuse_other_contents(folder: Path) -> None:
    """Say what a folder holds, if that is not views."""
    _refuse_mesh2hrtf_project(folder)
    if form := _other_format(folder):
        raise PinnaError(
            f"{folder} is a folder of .{form} files, and a folder is read only if it holds rendered views;"
            f" name one of the files, or several as in {folder / f'*.{form}'}"
        )


def _detail(path: Path) -> np.ndarray:
    try:
        detail = np.load(path, mmap_mode="r").astype(np.float32)
    except (OSError, ValueError, EOFError):
        detail = np.array(np.nan)
    if not np.isfinite(detail).all():
        raise PinnaError(f"{path} is missing or damaged, and holds the true ear's detail; render the views again")
    return np.array(detail)


def read_folder(
    folder: Path, encoding: str | None = None, note: Note = warn, rig: Rig | None = None
) -> Iterator[Views]:
    """The views in a folder, with true parameters if it has a table of them. `note` hears what had to be assumed."""
    described = _described(folder / CAMERA_FILE) if (folder / CAMERA_FILE).exists() else None
    if not described:
        _refuse_other_contents(folder)
    ears = _ears(folder, listed=bool(described and described.ids))
    layout = described or _assumed(folder, ears)
    ears = {name: ears.get(name, {}) for name in layout.ids or ears}  # a listing leaves out an earlier run's ears
    depth = next((path for ear in ears.values() for (suffix, _), path in ear.items() if suffix == ".exr"), None)
    encoding = (encoding or layout.encoding or _encoding(depth, layout.cameras.positions[0, 2])) if depth else None
    layout = replace(layout, encoding=encoding)
    truth = read_parameters(folder / PARAMETER_FILE, rig) if (folder / PARAMETER_FILE).exists() else None
    rows = {ear: row for row, ear in enumerate(truth.id)} if truth else {}

    def read(name: str) -> Views:
        views = _read_ear(name, ears[name], layout, folder)
        if truth is None:
            return views
        if (row := rows.get(views.id[0])) is None:
            raise PinnaError(f"{truth.source} has no row for ear {views.id[0]}; add it, or remove the table")
        detail = _detail(folder / name / DETAIL_FILE)[None] if name in layout.detailed else None
        return replace(views, parameters=truth.parameters[row : row + 1], detail=detail, rig=truth.rig)

    yield from regroup(ordered_map(read, ears), max((32 << 20) // (len(layout.cameras) * layout.cameras.size**2), 1))
    if not described:
        note(
            f"{folder} has no {CAMERA_FILE}; took it for the study's {layout.cameras},"
            f" with {f'{encoding} depth' if encoding else 'no depth'}"
        )
