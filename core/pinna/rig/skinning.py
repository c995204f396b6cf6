"""Shape keys and linear blend skinning, with their derivatives.

A vertex x at rest is first shaped by the keys, and then moved by the joints' affine matrices M:

    p = x + Σₖ aₖ dₖ        x′ = Σⱼ wⱼ(p) Mⱼ p

aₖ is the amount of key k, and dₖ the vertex's offset in it. As in Blender, a vertex has a weight for each curve, and
that is divided linearly between the two joints on either side of p's projection on the curve's chord. The root joint
takes what the weights leave of 1.
"""

import numpy as np
from numba.extending import register_jitable

from pinna.data.parameters import BENDS, CURVES, NAMES, PER_CURVE, POSE, SHAPE
from pinna.kernels import kernel
from pinna.rig.bones import DIFFERENCE_STEP, JOINTS_PER_CURVE, ROOT_JOINT, SEGMENTS, Skeleton, pose_with_derivatives

Point = tuple[float, float, float]
# Compressed sparse rows, as (starts, columns, values): vertex i has the entries from starts[i] up to starts[i + 1].
SparseRows = tuple[np.ndarray, np.ndarray, np.ndarray]
# Vertices at rest, key offsets, curve weights and chord projections. It is a plain tuple so that a GPU can take it.
Binding = tuple[np.ndarray, SparseRows, SparseRows, np.ndarray]

# Kernels take numbers as constants, but not slices.
_PARAMETER_COUNT = len(NAMES)
_POSE_COUNT = POSE.stop
_FIRST_KEY = SHAPE.start
_JOINT_PARAMETER_COUNT = _POSE_COUNT + PER_CURVE  # a joint depends on the pose and on its own curve

_formula = register_jitable(forceinline=True, fastmath=True)  # compiles for the CPU and for CUDA


def _sparse_rows(dense: np.ndarray) -> SparseRows:
    """Of an array (vertices, columns, ...) that is mostly zero."""
    used = dense.reshape(*dense.shape[:2], -1).any(2)
    starts = np.r_[0, used.sum(1).cumsum()]
    _, columns = np.nonzero(used)
    return starts.astype(np.uint32), columns.astype(np.uint32), dense[used].astype(float)


@_formula
def _shaped(rest: np.ndarray, key_offsets: SparseRows, amounts: np.ndarray, vertex: int) -> Point:
    """p = x + Σₖ aₖ dₖ."""
    starts, keys, offsets = key_offsets
    x, y, z = rest[vertex, 0], rest[vertex, 1], rest[vertex, 2]
    for entry in range(starts[vertex], starts[vertex + 1]):
        amount = amounts[keys[entry]]
        x += amount * offsets[entry, 0]
        y += amount * offsets[entry, 1]
        z += amount * offsets[entry, 2]
    return x, y, z


@_formula
def _linear(row: np.ndarray, vector: Point) -> float:
    """One row (4,) of an affine matrix, applied to a vector."""
    return row[0] * vector[0] + row[1] * vector[1] + row[2] * vector[2]


@_formula
def _affine(row: np.ndarray, point: Point) -> float:
    """One row (4,) of an affine matrix, applied to a point."""
    return _linear(row, point) + row[3]


@_formula
def _joint_before(projections: np.ndarray, curve: int, p: Point) -> tuple[int, float]:
    """The last joint before a point's projection on a curve's chord, and the fraction of the way to the next."""
    along = min(max(_affine(projections[curve], p), 0.0), float(SEGMENTS))
    segment = min(int(along), SEGMENTS - 1)
    return curve * JOINTS_PER_CURVE + segment, along - segment


@_formula
def skinned(bound: Binding, amounts: np.ndarray, matrices: np.ndarray, vertex: int) -> Point:
    """x′ of one vertex, for one ear's key amounts (18,) and joint matrices (joints, 3, 4)."""
    rest, key_offsets, curve_weights, projections = bound
    starts, curves, weights = curve_weights
    p = _shaped(rest, key_offsets, amounts, vertex)
    x = y = z = 0.0
    root_weight = 1.0
    for entry in range(starts[vertex], starts[vertex + 1]):
        joint, fraction = _joint_before(projections, curves[entry], p)
        before = weights[entry] * (1 - fraction)
        after = weights[entry] * fraction
        root_weight -= weights[entry]
        x += before * _affine(matrices[joint, 0], p) + after * _affine(matrices[joint + 1, 0], p)
        y += before * _affine(matrices[joint, 1], p) + after * _affine(matrices[joint + 1, 1], p)
        z += before * _affine(matrices[joint, 2], p) + after * _affine(matrices[joint + 1, 2], p)
    x += root_weight * _affine(matrices[ROOT_JOINT, 0], p)
    y += root_weight * _affine(matrices[ROOT_JOINT, 1], p)
    z += root_weight * _affine(matrices[ROOT_JOINT, 2], p)
    return x, y, z


@kernel(fastmath=True)
def _vertices(bound: Binding, amounts: np.ndarray, matrices: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """x′ (n, len(chosen), 3), for key amounts (n, 18) and joint matrices (n, joints, 3, 4)."""
    out = np.empty((len(matrices), len(chosen), 3))
    for ear in range(len(matrices)):
        own_amounts = amounts[ear]
        own_matrices = matrices[ear]
        for row, vertex in enumerate(chosen):
            out[ear, row, 0], out[ear, row, 1], out[ear, row, 2] = skinned(bound, own_amounts, own_matrices, vertex)
    return out


@kernel(fastmath=True)
def _jacobian(
    bound: Binding, amounts: np.ndarray, matrices: np.ndarray, matrix_derivatives: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """Derivatives (len(chosen), 3, 144) of x′, by the chain rule.

        by a parameter θ of the pose or of a curve:   Σⱼ wⱼ (∂Mⱼ/∂θ) p
        by the amount of key k:                       Σⱼ wⱼ Lⱼ dₖ + Σⱼ (∂wⱼ/∂s) (∇s · dₖ) Mⱼ p

    Lⱼ is the linear part of Mⱼ. The last sum is there because a key slides the vertex along the chord, on which s is
    its place in segments, and so passes weight from one joint to the next. `matrix_derivatives` (joints, 3, 22, 4) has
    each ∂Mⱼ/∂θ, by the pose and then by the joint's own curve.
    """
    rest, key_offsets, curve_weights, projections = bound
    starts, curves, weights = curve_weights
    key_starts, keys, offsets = key_offsets
    out = np.zeros((len(chosen), 3, _PARAMETER_COUNT), np.float32)

    def add_joint(row: int, vertex: int, p: Point, joint: int, weight: float, weight_slope: float) -> None:
        """Add one joint's terms, given its wⱼ and its ∂wⱼ/∂s."""
        curve = joint // JOINTS_PER_CURVE
        for axis in range(3):
            for n in range(_POSE_COUNT):
                out[row, axis, n] += weight * _affine(matrix_derivatives[joint, axis, n], p)
            if joint != ROOT_JOINT:
                for n in range(_POSE_COUNT, _JOINT_PARAMETER_COUNT):
                    column = np.uint64(n + curve * PER_CURVE)  # unsigned spares numba its test for a negative index
                    out[row, axis, column] += weight * _affine(matrix_derivatives[joint, axis, n], p)
            for entry in range(key_starts[vertex], key_starts[vertex + 1]):
                offset = offsets[entry, 0], offsets[entry, 1], offsets[entry, 2]
                derivative = weight * _linear(matrices[joint, axis], offset)
                if weight_slope != 0:
                    derivative += weight_slope * _linear(projections[curve], offset) * _affine(matrices[joint, axis], p)
                out[row, axis, _FIRST_KEY + keys[entry]] += derivative

    for row, vertex in enumerate(chosen):
        p = _shaped(rest, key_offsets, amounts, vertex)
        root_weight = 1.0
        for entry in range(starts[vertex], starts[vertex + 1]):
            joint, fraction = _joint_before(projections, curves[entry], p)
            weight = weights[entry]
            slope = weight if 0 < fraction < 1 else 0.0  # beyond the chord's ends, all weight stays on one joint
            add_joint(row, vertex, p, joint, weight * (1 - fraction), -slope)
            add_joint(row, vertex, p, joint + 1, weight * fraction, slope)
            root_weight -= weight
        add_joint(row, vertex, p, ROOT_JOINT, root_weight, 0.0)
    return out


def _chord_projections(skeleton: Skeleton) -> np.ndarray:
    """(9, 4): for each curve, the affine map from a point to its place s on the chord, in segments from the start."""
    gradients = skeleton.chord_frames[..., 1] * SEGMENTS / skeleton.chord_lengths[:, None]
    at_start = np.sum(gradients * skeleton.ends[:, 0], 1)
    return np.column_stack([gradients, -at_start])


class Skinning:
    """Vertices at rest (v, 3) in mm, bound to a skeleton by weights (v, 9), and to shape keys (18, v, 3) in mm."""

    def __init__(self, rest: np.ndarray, skeleton: Skeleton, weights: np.ndarray, keys: np.ndarray) -> None:
        self.skeleton = skeleton
        self.bound: Binding = (
            rest.astype(float),
            _sparse_rows(keys.swapaxes(0, 1)),
            _sparse_rows(weights),
            _chord_projections(skeleton),
        )

    def vertices(self, parameters: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """(n, len(chosen), 3) in mm in the ear frame, for parameters (n, 144)."""
        return _vertices(self.bound, parameters[:, SHAPE].copy(), self.skeleton.matrices(parameters), chosen)

    def jacobian(self, parameters: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Derivatives (len(chosen), 3, 144) of the chosen vertices at one ear's parameters (144,)."""
        # Curves do not affect each other's joints, so one step serves the same parameter of all nine.
        steps = np.zeros((PER_CURVE, _PARAMETER_COUNT))
        steps[:, BENDS] = DIFFERENCE_STEP * np.tile(np.eye(PER_CURVE), len(CURVES))
        unposed = self.skeleton.unposed(np.vstack([parameters + steps, parameters - steps, parameters]))
        forward, backward = np.split(unposed[:-1], 2)

        # A joint's matrix is the pose times its unposed one.
        pose, pose_derivatives = pose_with_derivatives(parameters)
        by_pose = pose_derivatives @ unposed[-1][:, None]
        by_curve = np.moveaxis(pose @ (forward - backward) / (2 * DIFFERENCE_STEP), 0, 2)
        derivatives = np.ascontiguousarray(np.concatenate([by_pose, by_curve], 2))
        return _jacobian(self.bound, parameters[SHAPE].copy(), pose @ unposed[-1], derivatives, chosen)
