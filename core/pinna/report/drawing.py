"""The picture that suits each kind of file."""

from collections.abc import Sequence
from pathlib import Path

from pinna.data.ears import Ears, Predictions
from pinna.data.hrtf import Hrtf
from pinna.data.meshes import Meshes, each_mesh
from pinna.data.network import StoredNetwork
from pinna.data.record import Record
from pinna.data.surface import StoredSolution
from pinna.data.table import Table
from pinna.data.views import Views
from pinna.errors import PinnaError, ignore
from pinna.geometry.mesh import Mesh
from pinna.metrics.statistics import Statistics, stats
from pinna.report import plots
from pinna.rig.interface import Rig
from pinna.rig.meshing import left_meshes


def _captioned(record: Ears | Meshes, rig: Rig | None) -> list[tuple[str, Mesh]]:
    """Shapes as left ears, with their captions. A prediction stands beside its target."""
    meshes = left_meshes(record, rig) if isinstance(record, Ears) else record.as_left()
    ears = list(each_mesh([meshes]))
    if record.side is not None:
        return [
            (f"{name} (mirrored)" if side == "right" else name, shape) for (name, shape), side in zip(ears, record.side)
        ]
    true_ears = record.true_ears() if isinstance(record, Predictions) else None
    if true_ears is None:
        return ears
    pairs = []
    for (name, shape), (_, true) in zip(ears, each_mesh([left_meshes(true_ears, rig)])):
        pairs += [(f"{name} true", true), (f"{name} predicted", shape)]
    return pairs


def _draw_records(records: Sequence[Record], path: Path, rig: Rig | None) -> None:
    from pinna.report import pictures  # which loads the rasteriser

    first = records[0]
    if isinstance(first, StoredSolution):
        raise PinnaError(f"{first.source} is a surface solution, with no picture; show the SOFA file made of it")
    if isinstance(first, Table | StoredNetwork):
        draw(path, stats(records, note=ignore))
    elif isinstance(first, Views):
        sheets = [pictures.contact_sheet(record.require(Views)) for record in records]
        if len(sheets) > 1:
            sheets = [pictures.titled(sheet, f"{views.source}: {views.id[0]}") for sheet, views in zip(sheets, records)]
        pictures.save(pictures.sheet(sheets, 1), path)
    else:
        ears = [ear for record in records for ear in _captioned(record.require(Ears, Meshes), rig)]
        pictures.save(pictures.ear_sheet(ears), path)


def draw(
    path: str | Path, *things: Record | Hrtf | Statistics, versus: Record | None = None, rig: Rig | None = None
) -> None:
    """Draw the picture that suits some things, into a PNG or PDF file.

    `Ears` and `Meshes` become shaded ears, one of them from four sides. `Views` become a contact sheet of their first
    ear, tables box plots, and networks loss curves. An `Hrtf` becomes maps of its median and its horizontal plane.
    With other predictions as `versus`, each network's worst ear is drawn beside the other's answer.
    """
    path = Path(path)
    records = [thing.require(Record) for thing in things if not isinstance(thing, Hrtf | Statistics)]
    if len(things) != 1 and (not records or len(records) < len(things) or versus is not None):
        raise PinnaError(f"this picture is of one input, and there are {len(things)}; draw each by itself")
    first = things[0]
    if versus is not None:
        if not records:
            raise PinnaError("`versus` compares predictions; for HRTFs use `hrtf_distance()`")
        from pinna.report.worst import draw_worst

        draw_worst(records[0], versus, path, rig)
    elif isinstance(first, Hrtf):
        from pinna.report.hrtfs import draw_hrtf

        draw_hrtf(first, path)
    elif isinstance(first, Statistics):
        plots.plot(path, first.groups, first.networks)
    else:
        _draw_records(records, path, rig)
