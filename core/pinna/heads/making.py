"""From one or two ears to a closed head with its microphones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from pinna.aliases import Note
from pinna.data.ears import Ears
from pinna.data.fits import Fits, ScannedHead
from pinna.data.head import Head
from pinna.data.history import merge_histories
from pinna.data.parameters import DEFAULT
from pinna.data.record import Record
from pinna.errors import PinnaError, warn
from pinna.geometry.mesh import MIRROR, Mesh
from pinna.geometry.topology import compact
from pinna.geometry.validity import is_valid_solid, self_intersections
from pinna.heads import skulls
from pinna.heads.stitching import stitched
from pinna.rig.interface import Rig, matching_rig
from pinna.rig.meshing import left_meshes

CANAL_DEPTH_MM = 7.0  # of the template's canal under the skin in front of the tragus
MARGINS_MM = 2, 4, 8, 14, 22
SCAN_BLEND_MM, SMOOTH_BLEND_MM = 12, 50


@dataclass(frozen=True)
class _Ear:
    """`vertices` and `canal` are a left ear's in the ear frame, whichever `side` it belongs to."""

    row: Ears
    side: str
    vertices: np.ndarray
    canal: np.ndarray

    def on_its_side(self, points: np.ndarray) -> np.ndarray:
        return points * (MIRROR if self.side == "right" else 1)

    @property
    def scan(self) -> ScannedHead | None:
        """The whole head on which it was found, if it is a fit to one."""
        return self.row.head[0] if isinstance(self.row, Fits) else None

    @property
    def axes_in_scan(self) -> np.ndarray:
        """The columns front, left and up, each 1 mm long in the scan's unit.

        An ear with given angles has its own in `transform`. Those of its head then turn it to these angles.
        """
        own = self.row.require(Fits).transform[0, :3, :3]
        if self.scan is None or self.scan.axes is None:
            return own
        return self.scan.axes * np.linalg.norm(own[:, 0])

    def in_scan(self, points: np.ndarray) -> np.ndarray:
        transform = self.row.require(Fits).transform[0]
        return self.on_its_side(points) @ self.axes_in_scan.T + transform[:3, 3]


def _ears(batches: Iterable[Record], rig: Rig | None, note: Note) -> tuple[list[_Ear], Rig]:
    """One, or the left and the right, and their rig."""
    rows = list(islice((row for batch in batches for row in batch.require(Ears).parts(1)), 3))
    if len(rows) > 2:
        raise PinnaError("a head takes one or two ears, and there are more; make each head from its own file")
    sides = ["" if row.side is None else str(row.side[0]) for row in rows]
    if len(rows) == 2 and sides[0] == sides[1] != "":
        raise PinnaError(f"both ears are {sides[0]} ones; give one of them, or a left and a right")
    if len(rows) == 2 and "" in sides:
        sides = ["right", "left"] if sides[0] == "right" or sides[1] == "left" else ["left", "right"]
        note(f"took {rows[0].id[0]} as the {sides[0]} ear, and {rows[1].id[0]} as the {sides[1]}")
    if len({row.rig for row in rows}) > 1:
        raise PinnaError(f"the two ears come from different rigs ({rows[0].rig}, {rows[1].rig}); make both with one")
    rig = matching_rig(rows[0].rig, rows[0].source, rig)
    canal, ears = np.linalg.norm(rig.vertices(DEFAULT), axis=1).argmin(), []
    for row, side in zip(rows, sides):
        shape = left_meshes(row, rig).mesh()
        if len(self_intersections(shape)):
            raise PinnaError(f"ear {row.id[0]} cuts through itself; use less extreme parameters")
        ears.append(_Ear(row, side or "left", shape.vertices, shape.vertices[canal]))
    return sorted(ears, key=lambda ear: ear.side), rig


def _on_scan(ears: list[_Ear]) -> tuple[Mesh, list[tuple[np.ndarray, np.ndarray]]] | None:
    """The scan that all ears were fitted on, and each ear's vertices and canal, in the head frame."""
    scan, other = ears[0].scan, ears[-1].scan
    if scan is None or other is None or not np.array_equal(scan.vertices, other.vertices):
        return None
    linear = ears[0].axes_in_scan
    unit, canals = np.linalg.norm(linear[:, 0]), [ear.in_scan(ear.canal) for ear in ears]
    left = canals[0] - canals[1] if len(ears) == 2 else linear[:, 1]
    left, up = left / np.linalg.norm(left), np.cross(linear[:, 0], left)
    axes = np.array([np.cross(left, up), left, up]) / np.c_[[np.linalg.norm(up), 1, np.linalg.norm(up)]] / unit
    origin, points = axes @ np.mean(canals, 0), scan.vertices @ axes.T
    if len(ears) == 1:  # the other canal is unknown, but the skull above both ears is as wide to either side
        x, y, z = (points - origin).T
        if len(band := y[(np.abs(x) < 40) & (np.abs(z - 58) < 14)]):
            origin[1] += np.mean(np.percentile(band, [1, 99]))
    placed = [(ear.in_scan(ear.vertices) @ axes.T - origin, axes @ canal - origin) for ear, canal in zip(ears, canals)]
    return Mesh(points - origin, scan.faces), placed


def _on_smooth_head(ears: list[_Ear], size: skulls.Size) -> tuple[Mesh, list[tuple[np.ndarray, np.ndarray]]]:
    """An ellipsoid, and each ear's vertices and canal, in the head frame. `pose.location` moves an ear on the head."""
    usual = np.array([0, size.width / 2 - CANAL_DEPTH_MM, 0])
    canals = [usual + ear.row.parameters[0, :3] for ear in ears]
    origin = (canals[0] + canals[-1] * MIRROR) / 2
    placed = [
        (ear.on_its_side(ear.vertices - ear.canal + canal) - origin, ear.on_its_side(canal) - origin)
        for ear, canal in zip(ears, canals)
    ]
    skull = skulls.ellipsoid(size)
    return Mesh(skull.vertices - origin, skull.faces), placed


def _joined(skull: Mesh, ears: list[Mesh], blend: float) -> Mesh | None:
    for ear in ears:
        attempts = (stitched(skull, ear, margin, blend + margin) for margin in MARGINS_MM)
        if (found := next((head for head in attempts if head and is_valid_solid(head)), None)) is None:
            return None
        skull = found
    return skull


def head(
    batches: Iterable[Record],
    width: float | None = None,
    depth: float | None = None,
    height: float | None = None,
    rig: Rig | None = None,
    note: Note = warn,
) -> Head:
    """The scan's own head where a fit saw a whole one and no size is given, else a smooth one. Sizes are in mm.

    `note` hears what was assumed.
    """
    given = {name: mm for name, mm in (("width", width), ("depth", depth), ("height", height)) if mm is not None}
    size = skulls.Size(**given)
    ears, used = _ears(batches, rig, note)
    scan, placed = _on_scan(ears) or (None, [])
    if scan and not given and skulls.is_whole(scan):
        (skull, own), blend = skulls.closed(scan), SCAN_BLEND_MM
        note("used the scan's own head" + ", with a new, closed surface" * (not own))
    else:
        if scan and not width:
            size = replace(
                size, width=float(np.clip(2 * (abs(placed[0][1][1]) + CANAL_DEPTH_MM), *skulls.SIZE_LIMITS_MM["width"]))
            )
        (skull, placed), blend = _on_smooth_head(ears, size), SMOOTH_BLEND_MM
        why = "the scan shows only part of a head, so " * bool(scan and not given)
        note(f"{why}used a smooth head {size.width:.0f} mm wide, {size.depth:.0f} deep and {size.height:.0f} high")

    sides = {ear.side: place for ear, place in zip(ears, placed)}
    for side in {"left", "right"} - sides.keys():
        note(f"mirrored the {ears[0].side} ear, as there is no {side} one")
        sides[side] = placed[0][0] * MIRROR, placed[0][1] * MIRROR
    shapes = [compact(sides["left"][0], used.faces), compact(sides["right"][0], used.faces[:, ::-1])]
    if (whole := _joined(skull, shapes, blend)) is None:
        remedy = (
            "give `width` for a smooth head"
            if blend == SCAN_BLEND_MM
            else "turn or move it less, or give a larger head"
        )
        raise PinnaError(f"the ear and the head cut through each other wherever they are joined; {remedy}")
    name = str(ears[0].row.id[0]).removesuffix(f"-{ears[0].side}")
    microphones = {side: sides[side][1] for side in ("left", "right")}
    return Head(whole, microphones, name, merge_histories(ear.row.history for ear in ears))
