"""The picture that suits each kind of file."""

from pathlib import Path

from pinna.data.batch import Batch
from pinna.errors import PinnaError
from pinna.files.meshes import Mesh, each_mesh
from pinna.metrics.statistics import best_epoch, groups
from pinna.report import pictures, plots
from pinna.rig.interface import Rig
from pinna.rig.meshing import as_left, mesh, targets


def _ears(batch: Batch, rig: Rig | None) -> list[tuple[str, Mesh]]:
    """Shapes with their captions. A prediction stands beside its target."""
    ears = list(each_mesh(map(as_left, mesh([batch], rig=rig))))
    if "side" in batch.rows:
        return [
            (name + " (mirrored)" * (side == "right"), shape)
            for (name, shape), side in zip(ears, batch.rows["side"].tolist())
        ]
    if "target" not in batch.rows:
        return ears
    true_ears = each_mesh(mesh([targets(batch)], rig=rig))
    return [
        ear
        for (name, shape), (_, true) in zip(ears, true_ears)
        for ear in ((f"{name} true", true), (f"{name} predicted", shape))
    ]


def draw(batch: Batch, path: Path, rig: Rig | None = None) -> None:
    if batch.kind == "table":
        plots.plot(path, groups([batch]))
    elif batch.kind == "network":
        best_epoch(batch)
        plots.plot(path, [], [batch])
    elif batch.kind == "surface":
        raise PinnaError(f"{batch.source} is a surface solution, with no picture; show the SOFA file made of it")
    elif "image" in batch.rows:
        pictures.save(pictures.contact_sheet(batch), path)
    else:
        pictures.save(pictures.ear_sheet(_ears(batch, rig)), path)
