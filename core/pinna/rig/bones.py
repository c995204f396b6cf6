"""From parameters to joint matrices. Each curve is a bendy bone as Blender evaluates it, so exports agree.

A bone is a cubic Bézier curve between two handles, cut into segments of equal length. Each joint between
segments carries a point P and a frame F, and moves tissue by x ↦ P + F S F₀ᵀ (x − P₀), where S stretches along the
curve with the chord and across it with the curve's scale. The index 0 marks the bone at rest.

A frame is a rotation matrix whose columns are its axes. As in Blender, its y axis runs along the bone.
"""

import numpy as np

from pinna.data.parameters import BENDS, CURVES, PER_CURVE, POSE, POSE_LOCATION, POSE_ROTATION, POSE_SCALE

# Where each part lies among one curve's parameters. Locations and rotations are the start's, then the end's.
CURVE_LOCATIONS = slice(0, 6)
CURVE_ROTATIONS = slice(6, 12)
CURVE_SCALE = 12

SEGMENTS = 8
JOINTS_PER_CURVE = SEGMENTS + 1
ROOT_JOINT = len(CURVES) * JOINTS_PER_CURVE  # after those of the curves; it holds the scalp, and follows the pose alone
ARC_SAMPLES = 32  # Blender measures arc length on this many chords
DIFFERENCE_STEP = 1e-4  # of the central differences that give the matrices' derivatives, which are then good to 1e-8

_Y_AXIS = np.array([0.0, 1.0, 0.0])
_JOINT_FRACTIONS = np.linspace(0, 1, JOINTS_PER_CURVE)  # of a bone's length
_TINY = 1e-12  # keeps divisions finite where a bone has no length


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + _TINY)


def _cross_matrix(vectors: np.ndarray) -> np.ndarray:
    """The matrices K (..., 3, 3) with K x = v × x, for vectors v (..., 3)."""
    matrix = np.zeros((*vectors.shape, 3))
    matrix[..., [2, 0, 1], [1, 2, 0]] = vectors
    matrix[..., [1, 2, 0], [2, 0, 1]] = -vectors
    return matrix


def rotation_matrix(degrees: np.ndarray) -> np.ndarray:
    """Matrices (..., 3, 3) of rotation vectors (..., 3), whose length θ is given in degrees.

    Rodrigues' formula: R = I + sin θ / θ K + (1 − cos θ) / θ² K², with K the cross matrix of the vector in radians.
    Both factors are written with sinc, which is finite at θ = 0.
    """
    k = _cross_matrix(np.radians(degrees))
    revolutions = np.linalg.norm(degrees, axis=-1)[..., None, None] / 360
    return np.eye(3) + np.sinc(2 * revolutions) * k + np.sinc(revolutions) ** 2 / 2 * (k @ k)


def swing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The least rotations (..., 3, 3) that take unit vectors (..., 3) onto others, which must not be opposite.

    R = I + K + K² / (1 + cos θ), with K the cross matrix of start × end.
    """
    k = _cross_matrix(np.cross(start, end))
    cosine = np.sum(start * end, -1)
    return np.eye(3) + k + k @ k / (1 + cosine + _TINY)[..., None, None]


def _bezier(t: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points and unit tangents (..., m, 3) at t (..., m) of cubic Bézier curves with control points C (..., 4, 3).

    With s = 1 − t, B = s³ C₀ + 3 s² t C₁ + 3 s t² C₂ + t³ C₃, and B′ ∝ s² (C₁ − C₀) + 2 s t (C₂ − C₁) + t² (C₃ − C₂).
    """
    s = 1 - t
    points = np.stack([s**3, 3 * s * s * t, 3 * s * t * t, t**3], -1) @ controls
    derivatives = np.stack([s * s, 2 * s * t, t * t], -1) @ np.diff(controls, axis=-2)
    return points, _unit(derivatives)


def _control_points(ends: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    """Bézier control points (..., 4, 3), from each curve's two ends and its unit tangents there (..., 2, 3).

    The inner ones lie 2 c / (3 (1 + cos(θ / 2))) from the ends, for a chord of length c and an angle θ between the
    tangents. Symmetric tangents then give nearly a circular arc.
    """
    start = ends[..., 0, :]
    end = ends[..., 1, :]
    start_tangent = tangents[..., 0, :]
    end_tangent = tangents[..., 1, :]
    cos_half_angle = np.linalg.norm(start_tangent + end_tangent, axis=-1, keepdims=True) / 2
    handle_length = np.linalg.norm(end - start, axis=-1, keepdims=True) * 2 / (3 * (1 + cos_half_angle))
    return np.stack([start, start + handle_length * start_tangent, end - handle_length * end_tangent, end], -2)


def _equal_arc_steps(controls: np.ndarray) -> np.ndarray:
    """The t (..., joints) that cut Bézier curves (..., 4, 3) into segments of equal length.

    A curve is sampled at even steps of t, so a joint's t is the fraction of these steps that lie before it.
    """
    points, _ = _bezier(np.linspace(0, 1, ARC_SAMPLES + 1), controls)
    step_lengths = np.linalg.norm(np.diff(points, axis=-2), axis=-1)[..., None, :] + _TINY
    arc_after_step = step_lengths.cumsum(-1)
    arc_at_joint = arc_after_step[..., -1:] * _JOINT_FRACTIONS[:, None]
    part_before_joint = np.clip((arc_at_joint - arc_after_step) / step_lengths + 1, 0, 1)
    return part_before_joint.mean(-1)


def _joints(ends: np.ndarray, chord_frames: np.ndarray, handle_frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points (..., joints, 3) and frames (..., joints, 3, 3) of bones.

    Each bone has its ends (..., 2, 3), its chord's frame (..., 3, 3) and its handles' frames (..., 2, 3, 3). A joint's
    frame is the chord's, swung onto the tangent and then rolled about it. The roll runs linearly from that of the first
    handle to that of the second.
    """
    controls = _control_points(ends, handle_frames[..., 1])
    points, tangents = _bezier(_equal_arc_steps(controls), controls)

    chord_direction = chord_frames[..., None, :, 1]
    unrolled = swing(chord_direction, tangents) @ chord_frames[..., None, :, :]
    twists = unrolled[..., [0, -1], :, :].swapaxes(-1, -2) @ handle_frames  # at both ends, a rotation about y
    handle_rolls = np.degrees(np.arctan2(twists[..., 0, 2], twists[..., 2, 2]))
    rolls = handle_rolls[..., :1] + np.diff(handle_rolls) * _JOINT_FRACTIONS
    return points, unrolled @ rotation_matrix(rolls[..., None] * _Y_AXIS)


def pose_matrices(parameters: np.ndarray) -> np.ndarray:
    """The pose of parameters (n, 144) as affine matrices (n, 3, 4): scale along the ear's axes, rotate, then move."""
    linear = rotation_matrix(parameters[:, POSE_ROTATION]) * parameters[:, None, POSE_SCALE]
    return np.concatenate([linear, parameters[:, POSE_LOCATION, None]], -1)


def pose_with_derivatives(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix (3, 4) of one ear's pose, and its derivatives (3, 9, 4) by the pose's parameters."""
    steps = DIFFERENCE_STEP * np.eye(POSE.stop, len(parameters))
    differences = pose_matrices(parameters + steps) - pose_matrices(parameters - steps)
    return pose_matrices(parameters[None])[0], differences.swapaxes(0, 1) / (2 * DIFFERENCE_STEP)


class Skeleton:
    """Nine bones at rest, with no twist between a bone's handles.

    `ends` (9, 2, 3) are in mm in the ear frame, and `tangents` (9, 2, 3) are unit vectors from start to end.
    """

    def __init__(self, ends: np.ndarray, tangents: np.ndarray) -> None:
        chords = ends[:, 1] - ends[:, 0]
        directions = _unit(chords)
        self.ends = ends
        self.chord_lengths = np.linalg.norm(chords, axis=-1)  # (9,)
        self.chord_frames = swing(_Y_AXIS, directions)  # (9, 3, 3)
        self.handle_frames = swing(directions[:, None], tangents) @ self.chord_frames[:, None]  # (9, 2, 3, 3)
        self.points, self.frames = _joints(ends, self.chord_frames, self.handle_frames)  # P₀ and F₀

    def matrices(self, parameters: np.ndarray) -> np.ndarray:
        """Affine matrices (n, ROOT_JOINT + 1, 3, 4) of all joints, pose included, for parameters (n, 144)."""
        return pose_matrices(parameters)[:, None] @ self.unposed(parameters)

    def unposed(self, parameters: np.ndarray) -> np.ndarray:
        """The same without the pose, as (n, ROOT_JOINT + 1, 4, 4)."""
        n = len(parameters)
        curves = parameters[:, BENDS].reshape(n, len(CURVES), PER_CURVE)
        ends = self.ends + curves[..., CURVE_LOCATIONS].reshape(n, -1, 2, 3)
        handle_frames = rotation_matrix(curves[..., CURVE_ROTATIONS].reshape(n, -1, 2, 3)) @ self.handle_frames
        chords = ends[:, :, 1] - ends[:, :, 0]
        chord_frames = swing(self.chord_frames[..., 1], _unit(chords)) @ self.chord_frames
        points, frames = _joints(ends, chord_frames, handle_frames)

        thickness = curves[..., CURVE_SCALE]
        stretch = np.linalg.norm(chords, axis=-1) / self.chord_lengths
        scale = np.stack([thickness, stretch, thickness], -1)
        linear = (frames * scale[:, :, None, None, :]) @ self.frames.swapaxes(-1, -2)  # F S F₀ᵀ
        translation = points - (linear @ self.points[..., None])[..., 0]  # P − F S F₀ᵀ P₀

        unposed = np.tile(np.eye(4), (n, ROOT_JOINT + 1, 1, 1))
        unposed[:, :ROOT_JOINT, :3, :3] = linear.reshape(n, ROOT_JOINT, 3, 3)
        unposed[:, :ROOT_JOINT, :3, 3] = translation.reshape(n, ROOT_JOINT, 3)
        return unposed
