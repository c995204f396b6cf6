"""From ears to their shapes."""

from collections.abc import Iterator
from dataclasses import replace

from pinna.data.ears import SIDES, Ears
from pinna.data.fits import Fits, with_restoration
from pinna.data.meshes import Meshes, ScanMeshes, mirrored_if_right, transformed
from pinna.data.record import Record, Records, batches_of
from pinna.data.views import Views
from pinna.errors import PinnaError, check_choice
from pinna.rig.interface import Rig, matching_rig

EARS_AT_ONCE = 32  # about 7 MB of vertices


def left_meshes(ears: Ears, rig: Rig | None = None) -> Meshes:
    """Ears as left ones in the ear frame, on their own rig and with their detail. All stages get their shapes here."""
    rig = matching_rig(ears.rig, ears.source, rig)
    vertices = rig.vertices(ears.parameters)
    if ears.detail is not None:
        if ears.detail.shape != vertices.shape:
            raise PinnaError(f"the detail in {ears.source} does not fit its rig; run `fit()` again")
        vertices = vertices + ears.detail
    return ears.as_type(Meshes, vertices=vertices, faces=rig.faces, side=None)


def _in_place(ears: Ears, rig: Rig | None) -> Meshes:
    """Right ears mirrored, and fits on their scan."""
    meshes = left_meshes(ears, rig)
    if ears.side is not None:
        vertices = mirrored_if_right(meshes.vertices, ears.side)
        meshes = replace(meshes, vertices=vertices, side=ears.side, inverted=ears.side == "right")
    if isinstance(ears, Fits):
        on_scan = transformed(meshes.vertices, ears.transform)
        return meshes.as_type(ScanMeshes, vertices=on_scan, transform=ears.transform)
    return meshes


def _with_shapes(record: Record) -> Ears | Meshes:
    """Views stand for their true ears."""
    true_ears = record.true_ears() if isinstance(record, Views) else None
    return (record if true_ears is None else true_ears).require(Ears, Meshes)


def mesh(
    batches: Records, side: str | None = None, rig: Rig | None = None, frame: str = "scan", restored: bool = False
) -> Iterator[Meshes]:
    """The meshes of `Ears`, with their detail. `Meshes` pass through.

    `side` chooses among ears that have one, as fits do. Other ears are left ones, which "right" mirrors in y. A fit
    lies on its scan and is in the scan's unit, unless `frame` is "ear". `restored` adds what `fit` judged the scanner
    to have missed, as `head` does.
    """
    if side is not None:
        check_choice("side", side, SIDES)
    check_choice("frame", frame, ("scan", "ear"))
    found = False
    for batch in map(_with_shapes, batches_of(batches)):
        if restored:
            if not isinstance(batch, Fits) or batch.restoration is None:
                raise PinnaError(f"{batch.source} has no restoration; leave out `restored`, or run `fit()` again")
            batch = with_restoration(batch)
        if side and batch.side is not None:
            batch = batch.take(batch.side == side)
        for part in batch.parts(EARS_AT_ONCE):
            found = True
            meshes = part if isinstance(part, Meshes) else _in_place(part, rig)
            if side == "right" and meshes.side is None:
                meshes = meshes.as_right()
            yield meshes.in_ear_frame() if frame == "ear" else meshes
    if side and not found:
        raise PinnaError(f"the input has no {side} ear; leave out `side`")
