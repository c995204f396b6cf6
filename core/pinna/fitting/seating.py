"""How a fitted ear sits on its head: the turn from the scan's axes to ours."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from pinna.errors import PinnaError
from pinna.rig.anthropometry import measure
from pinna.rig.bones import rotation_matrix
from pinna.rig.interface import Rig

HEAD_WIDTH_MM = 100, 200  # from canal to canal
LEVEL_DEGREES = 12  # a head this near to the scan's own axes was aligned on purpose, and keeps its pitch
IN_FRAME_DEGREES, IN_FRAME_MM = 30, 12
LEAST_ROTATION = -5  # three SD under HUTUBS's mean: no ear on a level head leans further forward


def angle(rotation: np.ndarray) -> float:
    return float(np.degrees(np.arccos(np.clip((np.trace(rotation) - 1) / 2, -1, 1))))


def _axes(ahead: np.ndarray, left: np.ndarray) -> np.ndarray:
    ahead = ahead - left * (ahead @ left)
    ahead /= np.linalg.norm(ahead)
    return np.array([ahead, left, np.cross(ahead, left)])


def head_axes(points: np.ndarray, left: np.ndarray, right: np.ndarray, ahead: np.ndarray) -> np.ndarray | None:
    """Rows front, left and up, from a head's points, both canals and the way that the ears face, all in mm.

    The front is the tip of the nose or, with no face, the way that the ears face.
    None if the two are no head's ears.
    """
    if not HEAD_WIDTH_MM[0] < (width := np.linalg.norm(left - right)) < HEAD_WIDTH_MM[1]:
        return None
    axes = _axes(ahead, (left - right) / width)
    x, y, z = axes @ (points - (left + right) / 2).T
    elevation, radius = np.degrees(np.arctan2(z, x)), np.hypot(x, z)
    face = (np.abs(y) < 8) & (np.abs(elevation) < 60) & (radius < 170)
    profile = np.zeros(120)
    np.maximum.at(profile, (elevation[face] + 60).astype(int), radius[face])
    profile = maximum_filter1d(profile, 2)
    if profile[25:95].all():
        profile = np.interp(np.arange(120), np.flatnonzero(profile), profile[profile > 0])
        prominence = (gaussian_filter1d(profile, 1.5) - gaussian_filter1d(profile, 10))[30:90]
        if prominence.max() > 4:
            axes = rotation_matrix(np.array([0, prominence.argmax() - 29.5, 0])) @ axes
    nearest = np.round(axes)
    if np.allclose(nearest @ nearest.T, np.eye(3)) and angle(axes @ nearest.T) < LEVEL_DEGREES:
        return _axes(nearest[0], axes[1])
    return axes


def lies_in_our_frame(turn: np.ndarray, canal: np.ndarray, measures: dict[str, float]) -> bool:
    """Whether a left ear, turned so from the template and with its canal there, is in the ear or the head frame."""
    placed = np.hypot(canal[0], canal[2]) < IN_FRAME_MM and -IN_FRAME_MM < canal[1] < HEAD_WIDTH_MM[1] / 2
    return placed and angle(turn) < IN_FRAME_DEGREES and measures["rotation"] > LEAST_ROTATION


def turn_to(vertices: np.ndarray, rotation: float | None, flare: float | None, rig: Rig) -> np.ndarray:
    """The turn about y and z after which an ear measures the given angles."""
    turn = np.eye(3)
    for _ in range(20):
        now = measure(vertices @ turn.T, rig)
        miss = [0, 0 if rotation is None else now["rotation"] - rotation, 0 if flare is None else now["flare"] - flare]
        if np.abs(miss).max() < 0.01:
            return turn
        turn = rotation_matrix(0.8 * np.array(miss)) @ turn
    if np.abs(miss).max() > 1:
        raise PinnaError("no turn gives this ear that rotation and flare; give angles nearer to 15° and 25°")
    return turn
