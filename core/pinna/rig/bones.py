"""From parameters to joint matrices. Each curve is a bendy bone as Blender evaluates it, so exports agree.

A bone is a cubic Bézier curve between two handles, cut into segments of equal length. Each joint between
segments carries a point P and a frame F, and moves tissue by x ↦ P + F S F₀ᵀ (x − P₀), where S stretches along the
curve with the chord and across it with the curve's scale.
"""

import numpy as np

from pinna.data.parameters import BENDS, CURVES, PER_CURVE, POSE

SEGMENTS = 8
STILL = len(CURVES) * (SEGMENTS + 1)  # the last joint holds the scalp, and follows the pose alone
ARC_SAMPLES = 32  # Blender measures arc length on this many chords
_UP = np.array([0.0, 1.0, 0.0])  # a frame's y axis runs along its curve
_TINY = 1e-12


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + _TINY)


def _cross_matrix(vectors: np.ndarray) -> np.ndarray:
    matrix = np.zeros((*vectors.shape, 3))
    matrix[..., [2, 0, 1], [1, 2, 0]] = vectors
    matrix[..., [1, 2, 0], [2, 0, 1]] = -vectors
    return matrix


def rotation_matrix(degrees: np.ndarray) -> np.ndarray:
    """Matrices (..., 3, 3) of rotation vectors (..., 3): I + sin θ / θ K + (1 − cos θ) / θ² K²."""
    k = _cross_matrix(np.radians(degrees))
    turns = np.linalg.norm(degrees, axis=-1)[..., None, None] / 360
    return np.eye(3) + np.sinc(2 * turns) * k + np.sinc(turns) ** 2 / 2 * (k @ k)


def swing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The least rotation between unit vectors: I + K + K² / (1 + cos θ), with K from their cross product."""
    k = _cross_matrix(np.cross(start, end))
    return np.eye(3) + k + k @ k / (1 + np.sum(start * end, -1) + _TINY)[..., None, None]


def rest_frames(ends: np.ndarray, tangents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frames of the chords (9, 3, 3) and handles (9, 2, 3, 3) of unposed curves, with no twist between them."""
    chord = _unit(ends[:, 1] - ends[:, 0])
    frame = swing(_UP, chord)
    return frame, swing(chord[:, None], tangents) @ frame[:, None]


def _bezier(t: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points and unit tangents (..., m, 3) of curves (..., 4, 3) at t (..., m)."""
    s = 1 - t
    points = np.stack([s**3, 3 * s * s * t, 3 * s * t * t, t**3], -1) @ controls
    return points, _unit(np.stack([s * s, 2 * s * t, t * t], -1) @ np.diff(controls, axis=-2))


def _equal_steps(controls: np.ndarray) -> np.ndarray:
    """The t (..., joints) that cut curves (..., 4, 3) into segments of equal length."""
    points = _bezier(np.linspace(0, 1, ARC_SAMPLES + 1), controls)[0]
    steps = np.linalg.norm(np.diff(points, axis=-2), axis=-1)[..., None, :] + _TINY
    reached = steps.cumsum(-1)
    goal = reached[..., -1:] * np.linspace(0, 1, SEGMENTS + 1)[:, None]
    return np.clip((goal - reached) / steps + 1, 0, 1).mean(-1)


def joints(ends: np.ndarray, chord: np.ndarray, handles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points (..., joints, 3) and frames (..., joints, 3, 3) of bones with the given ends and frames."""
    along = chord[..., None, :, 1]
    first, last = np.moveaxis(handles[..., 1], -2, 0)
    # This handle length makes symmetric tangents give a circular arc.
    half_turn = np.linalg.norm(first + last, axis=-1, keepdims=True) / 2
    start, end = ends[..., 0, :], ends[..., 1, :]
    reach = np.linalg.norm(end - start, axis=-1, keepdims=True) * 2 / (3 * (1 + half_turn))
    controls = np.stack([start, start + reach * first, end - reach * last, end], -2)
    points, tangents = _bezier(_equal_steps(controls), controls)

    untwisted = swing(along, tangents) @ chord[..., None, :, :]
    twist = untwisted[..., [0, -1], :, :].swapaxes(-1, -2) @ handles
    roll = np.degrees(np.arctan2(twist[..., 0, 2], twist[..., 2, 2]))
    roll = roll[..., :1] + (roll[..., 1:] - roll[..., :1]) * np.linspace(0, 1, SEGMENTS + 1)
    return points, untwisted @ rotation_matrix(roll[..., None] * _UP)


def pose_matrices(parameters: np.ndarray) -> np.ndarray:
    """The pose as affine matrices (n, 3, 4): scale along the ear's axes, then rotate, then move."""
    location, rotation, scale = np.split(parameters[:, POSE], 3, axis=1)
    return np.concatenate([rotation_matrix(rotation) * scale[:, None], location[..., None]], -1)


class Skeleton:
    """Nine bones at rest. ends: (9, 2, 3) mm; tangents: (9, 2, 3), unit vectors from start to end."""

    def __init__(self, ends: np.ndarray, tangents: np.ndarray) -> None:
        self.ends = ends
        self.chord, self.handles = rest_frames(ends, tangents)
        self.length = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=-1)
        self.points, self.frames = joints(ends, self.chord, self.handles)

    def matrices(self, parameters: np.ndarray) -> np.ndarray:
        """Affine matrices (n, STILL + 1, 3, 4) of all joints, pose included, for parameters (n, 144)."""
        n = len(parameters)
        bends = parameters[:, BENDS].reshape(n, len(CURVES), PER_CURVE)
        ends = self.ends + bends[..., :6].reshape(n, -1, 2, 3)
        handles = rotation_matrix(bends[..., 6:12].reshape(n, -1, 2, 3)) @ self.handles
        span = ends[:, :, 1] - ends[:, :, 0]
        points, frames = joints(ends, swing(self.chord[..., 1], _unit(span)) @ self.chord, handles)
        scale = np.stack([bends[..., 12], np.linalg.norm(span, axis=-1) / self.length, bends[..., 12]], -1)
        linear = (frames * scale[:, :, None, None, :]) @ self.frames.swapaxes(-1, -2)

        bent = np.tile(np.eye(4), (n, STILL + 1, 1, 1))
        bent[:, :STILL, :3, :3] = linear.reshape(n, STILL, 3, 3)
        bent[:, :STILL, :3, 3] = (points - (linear @ self.points[..., None])[..., 0]).reshape(n, STILL, 3)
        return pose_matrices(parameters)[:, None] @ bent
