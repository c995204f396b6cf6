"""Parameters as Blender's pose channels, under BezierPPM's names.

Channels lie in each bone's own rest frame, so they mean the same ear only on the rig that they were made for. For a
bone whose rest matrix has the linear part A, with the rotation F, a location l and a rotation vector r in the ear frame
are the channels A⁻¹ l and Fᵀ r. The parent also turns and scales about its own head, and the pose about the origin.
"""

import re
from dataclasses import astuple, dataclass

import numpy as np

from pinna.data.parameters import (
    BENDS,
    CURVES,
    DEFAULT,
    KEYS,
    PER_CURVE,
    POSE_LOCATION,
    POSE_ROTATION,
    POSE_SCALE,
    SHAPE,
)
from pinna.rig.bones import CURVE_LOCATIONS, CURVE_ROTATIONS, CURVE_SCALE, rotation_matrix


def _label(name: str) -> str:
    """Such as "Helix up" for helix_up."""
    return name.replace("_", " ").capitalize()


def _key_label(name: str) -> str:
    """The part of the ear, a hyphen, and what the key changes: "Cavum conchae-Depth", "Tragus-Upper dent"."""
    return re.sub(r" ((?:upper |lower )?[a-z]+)$", lambda change: "-" + change[1].capitalize(), _label(name))


CURVE_LABELS = tuple(map(_label, CURVES))
KEY_LABELS = tuple(map(_key_label, KEYS))
PARENT_BONE = "Parent-Bendy"
HANDLE_BONES = tuple(f"{curve}-{end}" for curve in CURVE_LABELS for end in ("Start", "End"))
BENDY_BONES = tuple(f"{curve}-Bendy" for curve in CURVE_LABELS)
CONTROL_BONES = (PARENT_BONE, *HANDLE_BONES)  # those that have a location and a rotation
CANAL_GROUP = "Ear_canal_entrance_center"


def plain(name: str) -> str:
    """A name without what differs between BezierPPM's versions: case, separators and two spellings."""
    return re.sub(r"[\W_]", "", name.lower()).replace("antihelix", "anthelix").replace("sizebendy", "parentbendy")


@dataclass(frozen=True)
class Channels:
    """One ear as Blender's channels. Locations and rotations are those of CONTROL_BONES."""

    location: np.ndarray  # (19, 3) in the armature's unit
    rotation: np.ndarray  # (19, 4) quaternions, w first
    pose_scale: np.ndarray  # (3,) along the parent's axes
    scales: np.ndarray  # (9,) of BENDY_BONES
    keys: np.ndarray  # (18,)

    def flat(self) -> np.ndarray:
        """(163,): all fields in their order."""
        return np.concatenate([part.ravel() for part in astuple(self)])

    @classmethod
    def from_flat(cls, values: np.ndarray) -> "Channels":
        """The reverse of `flat`."""
        sizes = [3 * len(CONTROL_BONES), 4 * len(CONTROL_BONES), 3, len(CURVES)]
        location, rotation, pose_scale, scales, keys = np.split(values, np.cumsum(sizes))
        return cls(location.reshape(-1, 3), rotation.reshape(-1, 4), pose_scale, scales, keys)

    @classmethod
    def at_rest(cls) -> "Channels":
        return cls(
            location=np.zeros((len(CONTROL_BONES), 3)),
            rotation=np.tile([1.0, 0, 0, 0], (len(CONTROL_BONES), 1)),
            pose_scale=np.ones(3),
            scales=np.ones(len(CURVES)),
            keys=np.zeros(len(KEYS)),
        )


def _rest_frames(bones: np.ndarray) -> np.ndarray:
    """The rotations F (19, 3, 3) in rest matrices (19, 3, 4), which may hold the armature's scale as well."""
    linear = bones[..., :3]
    return linear / np.linalg.norm(linear, axis=1, keepdims=True)


def _nearest_axes(frame: np.ndarray) -> np.ndarray:
    """(3,): for each axis of a frame, the nearest axis of the ear frame. None is taken twice."""
    from scipy.optimize import linear_sum_assignment

    _, nearest = linear_sum_assignment(-np.abs(frame.T))
    return nearest


def _pivot_shift(head: np.ndarray, frame: np.ndarray, rotation: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Where the origin goes when a bone turns and scales about its head h: h − R F S Fᵀ h."""
    return head - rotation_matrix(rotation) @ (frame * scale) @ frame.T @ head


def to_channels(parameters: np.ndarray, bones: np.ndarray) -> Channels:
    """One ear's parameters (144,) on a rig with the rest matrices `bones` (19, 3, 4)."""
    from scipy.spatial.transform import Rotation

    frames = _rest_frames(bones)
    curves = parameters[BENDS].reshape(-1, PER_CURVE)
    pose_scale = parameters[POSE_SCALE][_nearest_axes(frames[0])]
    locations = np.vstack([parameters[POSE_LOCATION], curves[:, CURVE_LOCATIONS].reshape(-1, 3)])
    rotations = np.vstack([parameters[POSE_ROTATION], curves[:, CURVE_ROTATIONS].reshape(-1, 3)])
    locations[0] -= _pivot_shift(bones[0, :, 3], frames[0], rotations[0], pose_scale)

    own_locations = np.linalg.solve(bones[..., :3], locations[..., None])[..., 0]
    own_rotations = np.einsum("bji,bj->bi", frames, rotations)
    return Channels(
        location=own_locations,
        rotation=Rotation.from_rotvec(own_rotations, degrees=True).as_quat(scalar_first=True),
        pose_scale=pose_scale,
        scales=curves[:, CURVE_SCALE],
        keys=parameters[SHAPE],
    )


def to_parameters(channels: Channels, bones: np.ndarray) -> np.ndarray:
    """The reverse of `to_channels`."""
    from scipy.spatial.transform import Rotation

    frames = _rest_frames(bones)
    own_rotations = Rotation.from_quat(channels.rotation, scalar_first=True).as_rotvec(degrees=True)
    rotations = np.einsum("bij,bj->bi", frames, own_rotations)
    locations = np.einsum("bij,bj->bi", bones[..., :3], channels.location)
    locations[0] += _pivot_shift(bones[0, :, 3], frames[0], rotations[0], channels.pose_scale)

    curves = np.empty((len(CURVES), PER_CURVE))
    curves[:, CURVE_LOCATIONS] = locations[1:].reshape(len(CURVES), -1)
    curves[:, CURVE_ROTATIONS] = rotations[1:].reshape(len(CURVES), -1)
    curves[:, CURVE_SCALE] = channels.scales

    parameters = DEFAULT.copy()
    parameters[POSE_LOCATION] = locations[0]
    parameters[POSE_ROTATION] = rotations[0]
    parameters[POSE_SCALE] = channels.pose_scale[np.argsort(_nearest_axes(frames[0]))]
    parameters[BENDS] = curves.ravel()
    parameters[SHAPE] = channels.keys
    return parameters
