"""From one or two ears to a closed head with its microphones."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from pinna.aliases import Note
from pinna.data.ears import SIDES, Ears
from pinna.data.fits import with_restoration
from pinna.data.head import Head
from pinna.data.history import merge_histories
from pinna.data.record import Record, Records, batches_of
from pinna.errors import PinnaError, warn
from pinna.geometry.mesh import Mesh
from pinna.geometry.topology import compact
from pinna.geometry.validity import self_intersections
from pinna.heads import skulls
from pinna.heads.placing import Ear, Placement, on_scan, on_smooth_head
from pinna.heads.stitching import stitched
from pinna.heads.torso import Shoulders, has_torso, with_torso
from pinna.parallel import one_blas_thread
from pinna.rig.interface import Rig, canal_vertex, matching_rig
from pinna.rig.meshing import left_meshes

# How far around an ear the head bends to meet it. A scan nearly meets its ear already, and should keep its shape.
SCAN_BLEND_MM = 12
SMOOTH_BLEND_MM = 50


def one_or_two(batches: Iterable[Record]) -> list[Ears]:
    """The input's ears, a row each."""
    rows = list(islice((row for batch in batches for row in batch.require(Ears).parts(1)), 3))
    if not rows:
        raise PinnaError("a head takes one or two ears, and there are none; give ears from `sample()` or `fit()`")
    if len(rows) > 2:
        raise PinnaError("a head takes one or two ears, and there are more; make each head from its own file")
    return rows


def sides_of(rows: list[Ears], note: Note) -> list[str]:
    """The side of each ear. One that has none takes the side that is free, the left before the right."""
    sides = ["" if row.side is None else str(row.side[0]) for row in rows]
    if len(rows) == 1:
        return [sides[0] or "left"]
    if "" in sides:
        right_first = sides[0] == "right" or sides[1] == "left"
        sides = ["right", "left"] if right_first else ["left", "right"]
        note(f"took {rows[0].id[0]} as the {sides[0]} ear, and {rows[1].id[0]} as the {sides[1]}")
    if sides[0] == sides[1]:
        raise PinnaError(f"both ears are {sides[0]} ones; give one of them, or a left and a right")
    return sides


def _shared_rig(rows: list[Ears], given: Rig | None) -> Rig:
    if rows[0].rig != rows[-1].rig:
        raise PinnaError(f"the two ears come from different rigs ({rows[0].rig}, {rows[1].rig}); make both with one")
    return matching_rig(rows[0].rig, rows[0].source, given)


def _ears(rows: list[Ears], sides: list[str], rig: Rig) -> list[Ear]:
    """With their shapes, the left one first."""
    canal = canal_vertex(rig)
    ears = []
    for row, side in zip(rows, sides):
        shape = left_meshes(row, rig).mesh()
        if len(self_intersections(shape)):
            raise PinnaError(f"ear {row.id[0]} cuts through itself; use less extreme parameters")
        ears.append(Ear(row, side, shape.vertices, shape.vertices[canal]))
    return sorted(ears, key=lambda ear: ear.side)


def _own_skull(scan: Mesh, note: Note) -> Mesh | None:
    """The scan as a valid solid, if it shows a whole head."""
    thinned = skulls.thinned(scan)
    if not skulls.is_whole(thinned):
        return None
    is_thinned = len(thinned.faces) < len(scan.faces)
    skull, is_own_surface = skulls.closed(thinned, is_thinned)
    if not is_own_surface:
        note("used the scan's own head, with a new, closed surface")
    elif is_thinned:
        note(f"used the scan's own head, thinned from {len(scan.faces):,} to {len(skull.faces):,} faces")
    else:
        note("used the scan's own head")
    return skull


def _placement(ears: list[Ear], given_sizes: dict[str, float], note: Note) -> tuple[Placement, bool]:
    """The ears on a closed skull, and whether that comes from their scan."""
    scan = on_scan(ears)
    if scan and not given_sizes and (skull := _own_skull(scan.skull, note)):
        return replace(scan, skull=skull), True

    size = skulls.Size(**given_sizes)
    if scan and "width" not in given_sizes:
        size = replace(size, width=float(np.clip(scan.width, *skulls.SIZE_LIMITS_MM["width"])))
    used = f"used a smooth head {size.width:.0f} mm wide, {size.depth:.0f} deep and {size.height:.0f} high"
    note(f"the scan shows only part of a head, so {used}" if scan and not given_sizes else used)
    return on_smooth_head(ears, size), False


def _with_both_ears(placement: Placement, note: Note) -> Placement:
    if len(placement.ears) == 2:
        return placement
    ((side, ear),) = placement.ears.items()
    missing = "right" if side == "left" else "left"
    note(f"mirrored the {side} ear, as there is no {missing} one")
    return replace(placement, ears={side: ear, missing: ear.mirrored()})


def _on_shoulders(skull: Mesh, shoulders: Shoulders, note: Note) -> Mesh:
    if has_torso(skull):
        raise PinnaError("the scan has shoulders of its own; leave out `shoulder_width` and `shoulder_drop`")
    note(f"added a neck, and shoulders {shoulders.width:.0f} mm wide and {shoulders.drop:.0f} mm under the canals")
    return with_torso(skull, shoulders)


@one_blas_thread()
def head(
    batches: Records,
    width: float | None = None,
    depth: float | None = None,
    height: float | None = None,
    rig: Rig | None = None,
    note: Note = warn,
    *,
    as_scanned: bool = False,
    shoulder_width: float | None = None,
    shoulder_drop: float | None = None,
) -> Head:
    """Stitch one or two ears to a closed head, with a microphone at each blocked canal.

    `batches` hold the ears. A lone one is mirrored, and of two with no side the first is the left. The head is the
    scan's own where a fit saw a whole one and no size is given. Otherwise it is an ellipsoid, with the `width` from
    tragus to tragus, the `depth` from front to back and the `height` from chin to crown, all in mm. `rig` is needed
    only for ears of a rig of your own. `note` hears what was assumed. Fits have their restoration, unless they are
    wanted `as_scanned`.

    A scan keeps its own torso. `shoulder_width`, across both upper arms, or `shoulder_drop`, from the canals down to
    the middle of the shoulders, adds one to a head that has none. Both are in mm.
    """
    sizes = {"width": width, "depth": depth, "height": height}
    given_sizes = {name: mm for name, mm in sizes.items() if mm is not None}
    skulls.Size(**given_sizes)  # refuses a bad one before any ear is read
    given_shoulders = {name: mm for name, mm in (("width", shoulder_width), ("drop", shoulder_drop)) if mm is not None}
    shoulders = Shoulders(**given_shoulders)
    rows = [row if as_scanned else with_restoration(row) for row in one_or_two(batches_of(batches))]
    sides = sides_of(rows, note)
    rig = _shared_rig(rows, rig)
    ears = _ears(rows, sides, rig)
    placement, from_scan = _placement(ears, given_sizes, note)
    placement = _with_both_ears(placement, note)

    mesh = _on_shoulders(placement.skull, shoulders, note) if given_shoulders else placement.skull
    blend = SCAN_BLEND_MM if from_scan else SMOOTH_BLEND_MM
    for side in SIDES:
        faces = rig.faces if side == "left" else rig.faces[:, ::-1]
        with_ear = stitched(mesh, compact(placement.ears[side].vertices, faces), blend)
        if with_ear is None:
            remedy = "give `width` for a smooth head" if from_scan else "turn or move it less, or give a larger head"
            raise PinnaError(f"the ear and the head cut through each other wherever they are joined; {remedy}")
        mesh = with_ear

    return Head(
        mesh,
        microphones={side: placement.ears[side].canal for side in SIDES},
        name=str(ears[0].row.id[0]).removesuffix(f"-{ears[0].side}"),
        history=merge_histories(ear.row.history for ear in ears),
    )
