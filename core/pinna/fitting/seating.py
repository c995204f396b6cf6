"""How a fitted ear sits on its head: the turn from its cloud's frame to the ear frame.

The ear frame has the head's axes. They come from a scanned head, from the scan's own axes, or from given angles.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pinna.aliases import Note
from pinna.data.parameters import POSE_LOCATION, POSE_ROTATION
from pinna.errors import PinnaError
from pinna.fitting.cloud import Scan
from pinna.fitting.locating import Located
from pinna.fitting.pitch import frankfurt_elevation
from pinna.rig.anthropometry import measure
from pinna.rig.bones import rotation_matrix
from pinna.rig.interface import Rig, anatomy_of

LEAST_HEAD_WIDTH_MM = 100  # from canal to canal; two ears beyond these are no head's
MOST_HEAD_WIDTH_MM = 200

# A lone ear that is turned and moved by less than these is taken to have been put into our frame on purpose.
IN_FRAME_DEGREES = 30
IN_FRAME_MM = 12
LEAST_ROTATION = -5  # three SD under HUTUBS's mean: no ear on a level head leans further forward

TURNING_ROUNDS = 20
TURNING_DAMPING = 0.8  # under 1, as each turn changes the other angle too
REACHED_DEGREES = 0.01
TOLERATED_DEGREES = 1  # after the last round


@dataclass(frozen=True)
class Angles:
    """An ear's rotation and flare in degrees, as `measure` defines them, or None where they are not given."""

    rotation: float | None
    flare: float | None

    @property
    def given(self) -> dict[str, float]:
        """By their names among the measurements."""
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def complete(self) -> bool:
        return self.rotation is not None and self.flare is not None


class Seat(NamedTuple):
    """Where an ear's angles come from (head, frame, given or assumed), and the `turn` (3, 3) to the ear frame."""

    source: str
    turn: np.ndarray


def _degrees(rotation: np.ndarray) -> float:
    """The angle θ of a rotation matrix, whose trace is 1 + 2 cos θ."""
    return float(np.degrees(np.arccos(np.clip((np.trace(rotation) - 1) / 2, -1, 1))))


def _axes(ahead: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The rows front, left and up, by Gram-Schmidt from the unit vector `left`."""
    front = ahead - left * (ahead @ left)
    front /= np.linalg.norm(front)
    return np.array([front, left, np.cross(front, left)])


def _pose_in_scan(ear: Located) -> tuple[np.ndarray, np.ndarray]:
    """The fitted template's axes as columns, a right ear's with y mirrored, and its canal in mm, both in the scan."""
    to_scan_mm = np.linalg.inv(ear.to_ear) * ear.scale
    axes = to_scan_mm[:3, :3] @ rotation_matrix(ear.parameters[POSE_ROTATION]) @ ear.mirror
    canal = to_scan_mm[:3] @ np.r_[ear.parameters[POSE_LOCATION], 1]
    return axes, canal


def head_axes(scan: Scan, ears: list[Located], keep_pitch: bool, name: str, note: Note) -> np.ndarray | None:
    """The rows (3, 3) front, left and up in the scan, or None unless the ears are the two of a head.

    Left runs through both canals. The front lies in the Frankfurt plane or, with no face, the way that the ears face.
    With `keep_pitch` it follows the nearest of the scan's own axes.
    """
    if len(ears) < 2:
        return None
    by_side = {ear.side: ear for ear in ears}
    left_axes, left_canal = _pose_in_scan(by_side["left"])
    right_axes, right_canal = _pose_in_scan(by_side["right"])
    width = np.linalg.norm(left_canal - right_canal)
    if not LEAST_HEAD_WIDTH_MM < width < MOST_HEAD_WIDTH_MM:
        return None

    axes = _axes(ahead=left_axes[:, 0] + right_axes[:, 0], left=(left_canal - right_canal) / width)
    centre = (left_canal + right_canal) / 2
    elevation = frankfurt_elevation((scan.points * ears[0].scale - centre) @ axes.T)
    if elevation is not None:
        axes = rotation_matrix(np.array([0, elevation, 0])) @ axes
    elif not keep_pitch:
        note(f"found no face in {name}, so its pitch follows its ears; give `keep_pitch` if the file has it level")
    if not keep_pitch:
        return axes
    nearest = np.abs(axes[0]).argmax()
    return _axes(ahead=np.sign(axes[0, nearest]) * np.eye(3)[nearest], left=axes[1])


def _lies_in_our_frame(unturned: np.ndarray, turn: np.ndarray, canal: np.ndarray, rig: Rig) -> bool:
    """Whether a left ear (v, 3), with this `turn` (3, 3) and its `canal` there, is in the ear or the head frame."""
    x, y, z = canal
    on_interaural_axis = np.hypot(x, z) < IN_FRAME_MM and -IN_FRAME_MM < y < MOST_HEAD_WIDTH_MM / 2
    if not on_interaural_axis or _degrees(turn) >= IN_FRAME_DEGREES:
        return False
    return measure(unturned @ turn.T, rig)["rotation"] > LEAST_ROTATION


def _turn_to_angles(vertices: np.ndarray, wanted: dict[str, float], rig: Rig) -> np.ndarray:
    """The turn (3, 3) after which an ear (v, 3) measures the wanted angles, by damped fixed-point iteration.

    A turn about +y takes about its own angle off the rotation, and one about +z off the flare.
    """
    turn = np.eye(3)
    for _ in range(TURNING_ROUNDS):
        measured = measure(vertices @ turn.T, rig)
        excess = {name: measured[name] - angle for name, angle in wanted.items()}
        correction = np.array([0, excess.get("rotation", 0), excess.get("flare", 0)])
        if np.abs(correction).max() < REACHED_DEGREES:
            return turn
        turn = rotation_matrix(TURNING_DAMPING * correction) @ turn
    if np.abs(correction).max() > TOLERATED_DEGREES:
        raise PinnaError("no turn gives this ear that rotation and flare; give angles nearer to 15° and 25°")
    return turn


def seat(
    ear: Located, vertices: np.ndarray, head: np.ndarray | None, angles: Angles, true_scale: bool, rig: Rig
) -> Seat:
    """For an ear that has these `vertices` (v, 3) of the rig in its cloud's frame.

    `head` is what `head_axes` found. Without a `true_scale`, the scan's own axes are not trusted.
    """
    pose_rotation = rotation_matrix(ear.parameters[POSE_ROTATION])
    axes, canal = _pose_in_scan(ear)
    mirror = ear.mirror
    in_scan = mirror @ axes @ mirror  # as a left ear's
    wanted = angles.given
    if head is not None:
        source = "head"
        from_template = mirror @ head @ axes @ mirror
    elif true_scale and _lies_in_our_frame(vertices @ pose_rotation, in_scan, mirror @ canal, rig):
        source = "frame"
        from_template = in_scan
    else:
        source = "assumed"
        from_template = np.eye(3)
        template = anatomy_of(rig)
        usual = measure(template.rest, template)
        wanted = {"rotation": usual["rotation"], "flare": usual["flare"]} | wanted

    turn = from_template @ pose_rotation.T
    turn = _turn_to_angles(vertices @ turn.T, wanted, rig) @ turn
    return Seat("given" if angles.complete else source, turn)
