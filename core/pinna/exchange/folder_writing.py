"""Writes views as a folder of PNG and OpenEXR files."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import repeat
from pathlib import Path

import numpy as np

from pinna.data.cameras import millimetres
from pinna.data.history import Histories
from pinna.data.joining import check_alike
from pinna.data.record import Record, Records, batches_of
from pinna.data.views import Views
from pinna.errors import PinnaError
from pinna.exchange.camera_file import DETAIL_FILE, FolderDescription, write_description
from pinna.exchange.parameter_tables import PlainWriter
from pinna.files.atomic import new_folder
from pinna.files.names import FileNames
from pinna.files.pictures import write_exr, write_png
from pinna.files.schema import CAMERA_FILE, PARAMETER_FILE
from pinna.parallel import ordered_map


def _write_ear(folder: Path, images: np.ndarray, depths: np.ndarray | None, detail: np.ndarray | None) -> None:
    folder.mkdir()
    for view, image in enumerate(images):
        write_png(folder / f"view_{view:02d}.png", image)
        if depths is not None:
            write_exr(folder / f"view_{view:02d}.exr", np.nan_to_num(millimetres(depths[view])))
    if detail is not None:
        np.save(folder / DETAIL_FILE, detail)


def _write_ears(folders: list[Path], views: Views) -> None:
    """Each ear into its own folder, on all cores."""
    depths = repeat(None) if views.depth is None else views.depth
    details = repeat(None) if views.detail is None else views.detail
    list(ordered_map(lambda ear: _write_ear(*ear), zip(folders, views.image, depths, details)))


def write_folder(folder: Path, batches: Iterable[Record]) -> Iterator[Views]:
    """Pass views on, and write them as `write_views` does. The folder appears when all have passed."""
    name_for = FileNames((CAMERA_FILE, PARAMETER_FILE))
    histories = Histories()
    ids: dict[str, str] = {}
    detailed: list[str] = []
    first: Views | None = None
    table: PlainWriter | None = None
    with new_folder(folder) as part, ExitStack() as open_files:
        for batch in histories.noting(batches):
            views = batch.require(Views)
            if first is None:
                first = views
            check_alike(first, views)

            names = [name_for(ear) for ear in views.id]
            _write_ears([part / name for name in names], views)
            ids.update(zip(names, map(str, views.id)))
            if views.detail is not None:
                detailed += names

            true_ears = views.true_ears()
            if true_ears is not None:
                if table is None:
                    file = open_files.enter_context((part / PARAMETER_FILE).open("w", encoding="utf-8", newline=""))
                    table = PlainWriter(file)
                table.write(true_ears)
            yield views

        if first is None:
            raise PinnaError(f"there are no views to write to {folder}; give at least one ear")
        numbers = list(range(len(first.cameras)))
        description = FolderDescription(first.cameras, numbers, "mm", ids, tuple(detailed), histories.merged)
        write_description(part / CAMERA_FILE, description)


def write_views(folder: str | Path, views: Records) -> int:
    """Write views as PNG and OpenEXR files, whole or not at all, and return the number of ears.

    `folder` gets a folder for each ear, with its linear grey images and its depth in mm, where 0 is the background. It
    also gets the cameras, and the true parameters if they are known. Other files that are already there stay.
    `views` are one batch or several, all from the same cameras.
    """
    batches = batches_of(views)
    return sum(len(batch) for batch in write_folder(Path(folder), batches))
