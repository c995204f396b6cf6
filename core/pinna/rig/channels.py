"""Parameters as Blender's pose channels, under BezierPPM's names.

Channels lie in each bone's own rest frame, so they mean the same ear only on the rig that they were made for.
"""

import re
from dataclasses import astuple, dataclass

import numpy as np

from pinna.data.parameters import BENDS, CURVES, DEFAULT, KEYS, PER_CURVE, POSE, SHAPE
from pinna.rig.bones import rotation_matrix

CURVE_LABELS = tuple(name.replace("_", " ").capitalize() for name in CURVES)
KEY_LABELS = tuple(
    re.sub(r" ((?:upper |lower )?[a-z]+)$", lambda end: "-" + end[1].capitalize(), name.replace("_", " ").capitalize())
    for name in KEYS
)
PARENT_BONE = "Parent-Bendy"
HANDLE_BONES = tuple(f"{curve}-{end}" for curve in CURVE_LABELS for end in ("Start", "End"))
BENDY_BONES = tuple(f"{curve}-Bendy" for curve in CURVE_LABELS)
CANAL_GROUP = "Ear_canal_entrance_center"
MOVERS = 1 + len(HANDLE_BONES)


def plain(name: str) -> str:
    """A name without what differs between BezierPPM's versions: case, separators and two spellings."""
    return re.sub(r"[\W_]", "", name.lower()).replace("antihelix", "anthelix").replace("sizebendy", "parentbendy")


@dataclass(frozen=True)
class Channels:
    """One pose. Locations and rotations are the parent's, then those of HANDLE_BONES."""

    location: np.ndarray  # (19, 3) in the armature's unit
    rotation: np.ndarray  # (19, 4) quaternions, w first
    pose_scale: np.ndarray  # (3,)
    scales: np.ndarray  # (9,)
    keys: np.ndarray  # (18,)

    def flat(self) -> np.ndarray:
        return np.concatenate([part.ravel() for part in astuple(self)])

    @classmethod
    def from_flat(cls, values: np.ndarray) -> "Channels":
        location, rotation, *rest = np.split(values, np.cumsum([3 * MOVERS, 4 * MOVERS, 3, len(CURVES)]))
        return cls(location.reshape(-1, 3), rotation.reshape(-1, 4), *rest)

    @classmethod
    def at_rest(cls) -> "Channels":
        rotation = np.tile([1.0, 0, 0, 0], (MOVERS, 1))
        return cls(np.zeros((MOVERS, 3)), rotation, np.ones(3), np.ones(len(CURVES)), np.zeros(len(KEYS)))


def _axes(bones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bones' rest rotations, and for each of the parent's axes the nearest axis of the ear frame."""
    from scipy.optimize import linear_sum_assignment

    frames = bones[..., :3] / np.linalg.norm(bones[..., :3], axis=1, keepdims=True)
    return frames, linear_sum_assignment(-np.abs(frames[0].T))[1]


def _pivot_shift(bones: np.ndarray, frames: np.ndarray, turn: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Where the origin goes when the parent turns and scales about its own head."""
    head = bones[0, :, 3]
    return head - rotation_matrix(turn) @ (frames[0] * scale) @ frames[0].T @ head


def to_channels(parameters: np.ndarray, bones: np.ndarray) -> Channels:
    """One ear's parameters (144,) on a rig with the rest matrices `bones` (19, 3, 4)."""
    from scipy.spatial.transform import Rotation

    (frames, order), pose, bends = _axes(bones), parameters[POSE], parameters[BENDS].reshape(-1, PER_CURVE)
    moves = np.vstack([pose[:3], bends[:, :6].reshape(-1, 3)])
    turns = np.vstack([pose[3:6], bends[:, 6:12].reshape(-1, 3)])
    moves[0] -= _pivot_shift(bones, frames, turns[0], pose[6:][order])
    rotation = Rotation.from_rotvec(np.einsum("bji,bj->bi", frames, turns), degrees=True).as_quat(scalar_first=True)
    location = np.linalg.solve(bones[..., :3], moves[..., None])[..., 0]
    return Channels(location, rotation, pose[6:][order], bends[:, 12], parameters[SHAPE])


def to_parameters(channels: Channels, bones: np.ndarray) -> np.ndarray:
    """The reverse of `to_channels`."""
    from scipy.spatial.transform import Rotation

    (frames, order), parameters = _axes(bones), DEFAULT.copy()
    turns = np.einsum(
        "bij,bj->bi", frames, Rotation.from_quat(channels.rotation, scalar_first=True).as_rotvec(degrees=True)
    )
    moves = np.einsum("bij,bj->bi", bones[..., :3], channels.location)
    moves[0] += _pivot_shift(bones, frames, turns[0], channels.pose_scale)
    parameters[POSE] = *moves[0], *turns[0], *channels.pose_scale[np.argsort(order)]
    parameters[BENDS] = np.c_[moves[1:].reshape(-1, 6), turns[1:].reshape(-1, 6), channels.scales].ravel()
    parameters[SHAPE] = channels.keys
    return parameters
