"""Distances over many ears: which shapes are compared, and the table's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from pinna.aliases import Row
from pinna.data.ears import Predictions, with_true_ears
from pinna.data.meshes import each_mesh
from pinna.data.parameters import DEFAULT
from pinna.data.record import Record
from pinna.errors import PinnaError
from pinna.files.hdf5 import Reader
from pinna.geometry.mesh import Mesh
from pinna.metrics.distances import STUDY, both_ways, distance, summarise
from pinna.metrics.regions import regions
from pinna.parallel import ordered_map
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


def _shapes(batches: Iterable[Record], rig: Rig | None) -> Iterator[tuple[str, Mesh, str]]:
    """Each ear's id, its shape in mm, and the digest of its rig."""
    for meshes in mesh(batches, rig=rig):
        for name, shape in each_mesh([meshes.in_millimetres()]):
            yield name, shape, meshes.rig


def matched_pairs(
    batches: Iterable[Record], targets: Reader | Record, in_order: bool = False, rig: Rig | None = None
) -> Iterator[Pair]:
    """Each ear with the target of the same id, or of the same row. A single target serves all ears."""

    def target(row: int) -> tuple[str, Mesh, str]:
        ear = targets.take(slice(row, row + 1)) if isinstance(targets, Record) else targets.read(row, row + 1)
        return next(_shapes([ear], rig))

    ids = targets.id if isinstance(targets, Record) else targets.ids
    rows, only = {ear: row for row, ear in enumerate(ids)}, target(0) if len(ids) == 1 else None
    if len(rows) < len(ids) and not in_order:
        raise PinnaError(f"ids repeat in {targets.source}; pair the ears by row with `in_order`")
    for number, (ear, shape, digest) in enumerate(_shapes(batches, rig)):
        row = number if in_order else rows.get(ear, len(ids))
        if only is None and row >= len(ids):
            remedy = "give it as many ears" if in_order else "pair the ears by row with `in_order`"
            raise PinnaError(f"{targets.source} has no target for ear {ear}; {remedy}")
        name, other, other_digest = only or target(row)
        yield Pair(
            {"id": ear, "versus": name}, shape, other, find_rig(digest or other_digest, rig) or rig or default_rig()
        )


def _rows(pair: Pair, surface: bool, by_region: bool) -> tuple[Pair, list[Row]]:
    def figures(a: Mesh) -> dict[str, dict[str, float]]:
        if not by_region:
            return {"all": distance(a, pair.b, surface)}
        used = pair.rig
        (there, back), (in_a, in_b) = both_ways(a, pair.b, surface), regions(a, pair.b, used)
        parts = {str(name): (there[in_a == index], back[in_b == index]) for index, name in enumerate(used.region_names)}
        return {name: summarise(*part) for name, part in {"all": (there, back), **parts}.items() if all(map(len, part))}

    rivals = {name: figures(shape) for name, shape in pair.rivals.items()}
    return pair, [
        {
            **pair.labels,
            **({"region": region} if by_region else {}),
            **own,
            **{f"{name}_{metric}": rival[region][metric] for name, rival in rivals.items() for metric in STUDY},
        }
        for region, own in figures(pair.a).items()
    ]


def score(pairs: Iterable[Pair], surface: bool = False, by_region: bool = False) -> Iterator[tuple[Pair, list[Row]]]:
    """Each pair with its row for the whole ear and, if asked, one for each region that both shapes have."""
    return ordered_map(partial(_rows, surface=surface, by_region=by_region), pairs)
