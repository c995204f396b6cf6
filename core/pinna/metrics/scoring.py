"""Distances over many ears: which shapes are compared, and the table's rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pinna.aliases import Row
from pinna.data.batch import Batch
from pinna.data.parameters import DEFAULT
from pinna.errors import PinnaError
from pinna.files.hdf5 import Reader
from pinna.files.meshes import Mesh, each_mesh
from pinna.metrics.distances import STUDY, both_ways, distance, summarise
from pinna.metrics.regions import regions
from pinna.parallel import ordered_map
from pinna.rig.interface import Rig, default_rig, matching_rig
from pinna.rig.meshing import in_millimetres, mesh, with_detail

VERDICT = ("residual", "grey_residual", "poor")


@dataclass(frozen=True)
class Pair:
    """A shape and its target. `rivals` are other answers for the same target, such as the unchanged template."""

    labels: Row
    a: Mesh
    b: Mesh
    rivals: dict[str, Mesh] = field(default_factory=dict)


def prediction_pairs(batches: Iterable[Batch], rig: Rig | None = None) -> Iterator[Pair]:
    """Each prediction with its true ear."""
    for batch in batches:
        if "target" not in batch.require("parameters").rows:
            raise PinnaError(
                f"{batch.source} has no true values to compare with; give a second input, or the output of"
                " `pinna predict` for rendered parameters"
            )
        used = matching_rig(batch.rig, batch.source, rig)
        template = Mesh(used.vertices(DEFAULT), used.faces)
        answers = batch.keep("parameters", "target", "unrefined")
        for row in range(len(batch)):
            shapes = used.vertices(np.array([values[row] for values in answers.values()]))
            ears = {name: Mesh(vertices, used.faces) for name, vertices in zip(answers, shapes)}
            detail = batch.rows["target_detail"][row] if "target_detail" in batch.rows else None
            true = Mesh(with_detail(ears.pop("target").vertices, detail, batch.source), used.faces)
            labels: Row = {name: str(values[row]) for name, values in batch.keep("id", "network").items()}
            labels |= {name: float(values[row]) for name, values in batch.keep(*VERDICT).items()}
            yield Pair(labels, ears.pop("parameters"), true, {**ears, "template": template})


def matched_pairs(
    batches: Iterable[Batch], targets: Reader | Batch, in_order: bool = False, rig: Rig | None = None
) -> Iterator[Pair]:
    """Each ear with the target of the same id, or of the same row. A single target serves all ears."""

    def target(row: int) -> tuple[str, Mesh]:
        batch = targets.take(slice(row, row + 1)) if isinstance(targets, Batch) else targets.read(row, row + 1)
        return next(each_mesh(map(in_millimetres, mesh([batch], rig=rig))))

    ids = targets.rows["id"] if isinstance(targets, Batch) else targets.ids
    rows, only = {ear: row for row, ear in enumerate(ids)}, target(0) if len(ids) == 1 else None
    if len(rows) < len(ids) and not in_order:
        raise PinnaError(f"ids repeat in {targets.source}; pair the ears by row with --in-order")
    for number, (ear, shape) in enumerate(each_mesh(map(in_millimetres, mesh(batches, rig=rig)))):
        row = number if in_order else rows.get(ear, len(ids))
        if only is None and row >= len(ids):
            remedy = "give it as many ears" if in_order else "pair the ears by row with --in-order"
            raise PinnaError(f"{targets.source} has no target for ear {ear}; {remedy}")
        name, other = only or target(row)
        yield Pair({"id": ear, "versus": name}, shape, other)


def _rows(pair: Pair, surface: bool, by_region: bool, rig: Rig | None) -> tuple[Pair, list[Row]]:
    def figures(a: Mesh) -> dict[str, dict[str, float]]:
        if not by_region:
            return {"all": distance(a, pair.b, surface)}
        used = rig or default_rig()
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


def score(
    pairs: Iterable[Pair], surface: bool = False, by_region: bool = False, rig: Rig | None = None
) -> Iterator[tuple[Pair, list[Row]]]:
    """Each pair with its row for the whole ear and, if asked, one for each region that both shapes have."""
    return ordered_map(partial(_rows, surface=surface, by_region=by_region, rig=rig), pairs)
