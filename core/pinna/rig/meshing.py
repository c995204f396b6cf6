"""From parameters to meshes, and between the frames that meshes can be in."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from pinna.data.batch import Batch
from pinna.errors import PinnaError, check_choice
from pinna.rig.interface import Rig, matching_rig

_BATCH = 32


def with_detail(vertices: np.ndarray, detail: np.ndarray | None, source: str) -> np.ndarray:
    """The rig's vertices, plus a fit's detail if there is any."""
    if detail is None:
        return vertices
    if detail.shape != vertices.shape:
        raise PinnaError(f"the detail in {source} does not fit its rig; run `pinna fit` again")
    return vertices + detail


def targets(predictions: Batch) -> Batch:
    """The true ears that predictions carry, as parameters with their detail."""
    rows = {"id": predictions.rows["id"], "parameters": predictions.rows["target"]}
    if "target_detail" in predictions.rows:
        rows["detail"] = predictions.rows["target_detail"]
    return replace(predictions, rows=rows)


def _shaped(batch: Batch, rig: Rig | None) -> Batch:
    """Meshes in their final place: right ears mirrored, and fits in their scan."""
    rig = matching_rig(batch.rig, batch.source, rig)
    vertices = with_detail(rig.vertices(batch.rows["parameters"]), batch.rows.get("detail"), batch.source)
    rows = {**batch.keep("id", "parameters", "detail"), "vertices": vertices}
    meshes = replace(batch, kind="meshes", rows=rows, shared={"names": batch.shared["names"], "faces": rig.faces})
    if "side" in batch.rows:
        meshes = _sided(meshes, batch.rows["side"])
    if "transform" in batch.rows:
        meshes = _moved(meshes, batch.rows["transform"])
        meshes = replace(meshes, rows={**meshes.rows, **batch.keep("transform")})
    return meshes


def _moved(meshes: Batch, matrices: np.ndarray) -> Batch:
    rows = meshes.without("transform")
    rows["vertices"] = rows["vertices"] @ matrices[:, :3, :3].swapaxes(1, 2) + matrices[:, None, :3, 3]
    return replace(meshes, rows=rows)


def _mirrored(vertices: np.ndarray, right: np.ndarray) -> np.ndarray:
    return vertices * np.where(right[:, None, None], [1, -1, 1], 1)


def _sided(left: Batch, sides: np.ndarray) -> Batch:
    """`faces` can wind outward for one side only, so `inverted` marks the ears that need them reversed."""
    right = sides == "right"
    rows = {**left.rows, "vertices": _mirrored(left.rows["vertices"], right), "side": sides, "inverted": right}
    return replace(left, rows=rows)


def _all_right(left: Batch) -> Batch:
    meshes = _sided(left, np.full(len(left), "right"))
    rows = meshes.without("inverted")
    return replace(meshes, rows=rows, shared={**meshes.shared, "faces": meshes.shared["faces"][:, ::-1]})


def in_ear_frame(meshes: Batch) -> Batch:
    """Fitted ears taken out of their scan's frame and unit. Right ears stay right."""
    return _moved(meshes, np.linalg.inv(meshes.rows["transform"])) if "transform" in meshes.rows else meshes


def in_millimetres(meshes: Batch) -> Batch:
    """Fitted ears in their scan's frame, but in mm."""
    if "transform" not in meshes.rows:
        return meshes
    return _moved(meshes, np.eye(4) / np.linalg.norm(meshes.rows["transform"][:, :1, :3], axis=2, keepdims=True))


def as_left(meshes: Batch) -> Batch:
    """Left ears in the ear frame, as the cameras and the rig expect them."""
    meshes = in_ear_frame(meshes)
    if "side" not in meshes.rows:
        return meshes
    rows = meshes.without("side", "inverted")
    rows["vertices"] = _mirrored(rows["vertices"], meshes.rows["side"] == "right")
    faces = meshes.shared["faces"] if "inverted" in meshes.rows else meshes.shared["faces"][:, ::-1]
    return replace(meshes, rows=rows, shared={**meshes.shared, "faces": faces})


def mesh(batches: Iterable[Batch], side: str | None = None, rig: Rig | None = None) -> Iterator[Batch]:
    """Meshes of the ears in batches of parameters; meshes pass through. A fit lies on its scan, in the scan's unit.

    `side` chooses among ears that have one, as fits do. Other ears are left ones, which "right" mirrors in y.
    """
    if side is not None:
        check_choice("side", side, ("left", "right"))
    found = False
    for batch in batches:
        if batch.kind != "meshes" and "parameters" not in batch.rows:
            batch.require("parameters", "meshes")
        if side and "side" in batch.rows:
            batch = batch.take(batch.rows["side"] == side)
        for start in range(0, len(batch), _BATCH):
            part, found = batch.take(slice(start, start + _BATCH)), True
            part = part if part.kind == "meshes" else _shaped(part, rig)
            yield _all_right(part) if side == "right" and "side" not in part.rows else part
    if side and not found:
        raise PinnaError(f"the input has no {side} ear; leave out --side")
