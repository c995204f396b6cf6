"""From parameters to meshes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pinna.errors import PinnaError
from pinna.files.batch import Batch
from pinna.rig.interface import Rig, matching_rig

_BATCH = 32


def mesh(batches: Iterable[Batch], side: str = "left", rig: Rig | None = None) -> Iterator[Batch]:
    """Meshes of the ears in batches of parameters. Meshes pass through. A right ear is the mirror image in y."""
    for batch in batches:
        if batch.kind != "meshes" and "parameters" not in batch.rows:
            batch.require("parameters", "meshes")
        for start in range(0, len(batch), _BATCH):
            part = batch.take(slice(start, start + _BATCH))
            if part.kind != "meshes":
                used = matching_rig(part.rig, part.source, rig)
                rows = {**part.keep("id", "parameters"), "vertices": used.vertices(part.rows["parameters"])}
                part = replace(
                    part, kind="meshes", rows=rows, shared={"names": part.shared["names"], "faces": used.faces}
                )
            yield _mirrored(part) if side == "right" else part


def _mirrored(batch: Batch) -> Batch:
    if "side" in batch.rows:
        raise PinnaError(f"{batch.source} already holds right ears; leave out --side")
    rows = {**batch.rows, "vertices": batch.rows["vertices"] * [1, -1, 1], "side": batch.rows["id"].astype("U5")}
    rows["side"][:] = "right"
    return replace(batch, rows=rows, shared={**batch.shared, "faces": batch.shared["faces"][:, ::-1]})


def as_left(batch: Batch) -> Batch:
    """Meshes with right ears mirrored back, as the cameras and the rig expect them."""
    if "side" not in batch.rows:
        return batch
    rows = {name: values for name, values in batch.rows.items() if name != "side"}
    rows["vertices"] = rows["vertices"] * [1, -1, 1]
    return replace(batch, rows=rows, shared={**batch.shared, "faces": batch.shared["faces"][:, ::-1]})
