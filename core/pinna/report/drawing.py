"""The picture that suits each kind of file."""

from pathlib import Path

from pinna.data.ears import Ears, Predictions
from pinna.data.meshes import Meshes, each_mesh
from pinna.data.network import StoredNetwork
from pinna.data.record import Record
from pinna.data.surface import StoredSolution
from pinna.data.table import Table
from pinna.data.views import Views
from pinna.errors import PinnaError, ignore
from pinna.geometry.mesh import Mesh
from pinna.metrics.statistics import best_epoch, groups
from pinna.report import pictures, plots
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


def draw(record: Record, path: Path, rig: Rig | None = None) -> None:
    if isinstance(record, Table):
        plots.plot(path, groups([record], note=ignore))
    elif isinstance(record, StoredNetwork):
        best_epoch(record)
        plots.plot(path, [], [record])
    elif isinstance(record, StoredSolution):
        raise PinnaError(f"{record.source} is a surface solution, with no picture; show the SOFA file made of it")
    elif isinstance(record, Views):
        pictures.save(pictures.contact_sheet(record), path)
    else:
        pictures.save(pictures.ear_sheet(_captioned(record.require(Ears, Meshes), rig)), path)
