"""Which shapes are compared: each prediction with its true ear, or each ear with its target in another input."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pinna.aliases import Row
from pinna.data.ears import Predictions, with_true_ears
from pinna.data.meshes import each_mesh
from pinna.data.parameters import DEFAULT
from pinna.data.record import Record
from pinna.errors import PinnaError
from pinna.files.hdf5 import Reader
from pinna.geometry.mesh import Mesh
from pinna.rig.interface import Rig, default_rig, find_rig, matching_rig
from pinna.rig.meshing import mesh


@dataclass(frozen=True)
class Pair:
    """A shape and its target. `rivals` are other answers for the same target, such as the unchanged template."""

    labels: Row
    a: Mesh
    b: Mesh
    rig: Rig  # which gives their regions
    rivals: dict[str, Mesh] = field(default_factory=dict)


def prediction_pairs(batches: Iterable[Record], rig: Rig | None = None) -> Iterator[Pair]:
    """Each prediction with its true ear."""
    for batch in batches:
        remedy = "give a second input, or the output of `predict()` for rendered parameters"
        predictions, true_ears = with_true_ears(batch, remedy)
        used = matching_rig(batch.rig, batch.source, rig)
        template = Mesh(used.vertices(DEFAULT), used.faces)
        answers = {"answer": predictions, "target": true_ears}
        if predictions.unrefined is not None:
            answers["unrefined"] = predictions.before_refinement()
        shapes = {name: each_mesh(mesh([ears], rig=used)) for name, ears in answers.items()}
        for row in range(len(predictions)):
            ears = {name: next(each)[1] for name, each in shapes.items()}
            answer = ears.pop("answer")
            target = ears.pop("target")
            yield Pair(_labels(predictions, row), answer, target, used, {**ears, "template": template})


def _labels(predictions: Predictions, row: int) -> Row:
    """What a prediction's row in the table says besides its distances."""
    labels: Row = {"id": str(predictions.id[row])}
    if predictions.network is not None:
        labels["network"] = str(predictions.network[row])
    verdict = {"residual": predictions.residual, "grey_residual": predictions.grey_residual, "poor": predictions.poor}
    return labels | {name: float(values[row]) for name, values in verdict.items() if values is not None}


class _Shape(NamedTuple):
    id: str
    mesh: Mesh  # in mm
    rig: str  # a digest, or empty


def _shapes(batches: Iterable[Record], rig: Rig | None) -> Iterator[_Shape]:
    for meshes in mesh(batches, rig=rig):
        for name, shape in each_mesh([meshes.in_millimetres()]):
            yield _Shape(name, shape, meshes.rig)


def matched_pairs(
    batches: Iterable[Record], targets: Reader | Record, in_order: bool = False, rig: Rig | None = None
) -> Iterator[Pair]:
    """Each ear with the target of the same id, or of the same row. A single target serves all ears."""

    def target(row: int) -> _Shape:
        ear = targets.take(slice(row, row + 1)) if isinstance(targets, Record) else targets.read(row, row + 1)
        return next(_shapes([ear], rig))

    ids = targets.id if isinstance(targets, Record) else targets.ids
    row_by_id = {ear: row for row, ear in enumerate(ids)}
    only_target = target(0) if len(ids) == 1 else None
    if len(row_by_id) < len(ids) and not in_order:
        raise PinnaError(f"ids repeat in {targets.source}; pair the ears by row with `in_order`")
    for number, shape in enumerate(_shapes(batches, rig)):
        row = number if in_order else row_by_id.get(shape.id, len(ids))
        if only_target is None and row >= len(ids):
            remedy = "give it as many ears" if in_order else "pair the ears by row with `in_order`"
            raise PinnaError(f"{targets.source} has no target for ear {shape.id}; {remedy}")
        other = only_target or target(row)
        regions_of = find_rig(shape.rig or other.rig, rig) or rig or default_rig()
        yield Pair({"id": shape.id, "versus": other.id}, shape.mesh, other.mesh, regions_of)
