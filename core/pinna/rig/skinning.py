"""Shape keys and linear blend skinning, with derivatives: x' = Σⱼ wⱼ Mⱼ (x + Σₖ aₖ keyₖ)."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from pinna.rig.bones import SEGMENTS, STILL, Skeleton
from pinna.rig.parameters import BENDS, CURVES, KEYS, NAMES, PER_CURVE, POSE, SHAPE

_STEP = 1e-4  # of the central differences that give the joints' derivatives, which are then good to 1e-8
_BENDS, _SHAPE, _COUNT = BENDS.start, SHAPE.start, len(NAMES)


@dataclass(frozen=True)
class Influences:
    """A sparse table: vertex i has the entries starts[i] to starts[i + 1], each a source and its value."""

    starts: np.ndarray
    sources: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, dense: np.ndarray) -> "Influences":
        """From an array (vertices, sources, ...) that is mostly zero."""
        used = np.abs(dense).reshape(*dense.shape[:2], -1).max(2) > 1e-7
        starts = np.r_[0, used.sum(1).cumsum()]
        return cls(starts.astype(np.uint32), np.nonzero(used)[1].astype(np.uint32), dense[used].astype(float))

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.sources, self.values


@njit(inline="always")
def _shaped(rest: np.ndarray, keys: tuple, amounts: np.ndarray, vertex: int) -> tuple[float, float, float]:
    starts, key, offset = keys
    x, y, z = rest[vertex, 0], rest[vertex, 1], rest[vertex, 2]
    for entry in range(starts[vertex], starts[vertex + 1]):
        amount = amounts[key[entry]]
        x, y, z = x + amount * offset[entry, 0], y + amount * offset[entry, 1], z + amount * offset[entry, 2]
    return x, y, z


@njit(cache=True, nogil=True, fastmath=True)
def _skin(rest: np.ndarray, keys: tuple, joints: tuple, amounts: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    starts, joint, weight = joints
    out = np.empty((len(matrices), len(rest), 3))
    for ear in range(len(matrices)):
        m, amount = matrices[ear], amounts[ear]
        for vertex in range(len(rest)):
            x, y, z = _shaped(rest, keys, amount, vertex)
            a = b = c = 0.0
            for entry in range(starts[vertex], starts[vertex + 1]):
                j, w = joint[entry], weight[entry]
                a += w * (m[j, 0, 0] * x + m[j, 0, 1] * y + m[j, 0, 2] * z + m[j, 0, 3])
                b += w * (m[j, 1, 0] * x + m[j, 1, 1] * y + m[j, 1, 2] * z + m[j, 1, 3])
                c += w * (m[j, 2, 0] * x + m[j, 2, 1] * y + m[j, 2, 2] * z + m[j, 2, 3])
            out[ear, vertex, 0], out[ear, vertex, 1], out[ear, vertex, 2] = a, b, c
    return out


@njit(cache=True, nogil=True, fastmath=True)
def _derive(
    rest: np.ndarray, keys: tuple, joints: tuple, amounts: np.ndarray, m: np.ndarray, dm: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """dm: (joints, 3, 4, 22), each joint's derivatives by the pose and by its own curve's parameters."""
    starts, joint, weight = joints
    key_starts, key, offset = keys
    out = np.zeros((len(chosen), 3, _COUNT), np.float32)
    for row, vertex in enumerate(chosen):
        x, y, z = _shaped(rest, keys, amounts, vertex)
        for entry in range(starts[vertex], starts[vertex + 1]):
            j, w = joint[entry], weight[entry]
            own = j // (SEGMENTS + 1) * PER_CURVE
            for axis in range(3):
                for p in range(_BENDS if j == STILL else _BENDS + PER_CURVE):
                    change = dm[j, axis, 0, p] * x + dm[j, axis, 1, p] * y + dm[j, axis, 2, p] * z + dm[j, axis, 3, p]
                    out[row, axis, p if p < _BENDS else p + own] += w * change
                for k in range(key_starts[vertex], key_starts[vertex + 1]):
                    change = m[j, axis, 0] * offset[k, 0] + m[j, axis, 1] * offset[k, 1] + m[j, axis, 2] * offset[k, 2]
                    out[row, axis, _SHAPE + key[k]] += w * change
    return out


class Skin:
    """Vertices at rest (v, 3), bound to a skeleton by weights (v, 9) and to shape keys (18, v, 3)."""

    def __init__(self, rest: np.ndarray, skeleton: Skeleton, weights: np.ndarray, keys: np.ndarray) -> None:
        assert len(keys) == len(KEYS)
        self.skeleton = skeleton
        rest = rest.astype(float)
        joints = Influences.of(skeleton.joint_weights(rest, weights))
        self._bound = rest, Influences.of(keys.swapaxes(0, 1)).arrays, joints.arrays

    def vertices(self, parameters: np.ndarray) -> np.ndarray:
        """(n, v, 3) mm for parameters (n, 144)."""
        return _skin(*self._bound, parameters[:, SHAPE].copy(), self.skeleton.matrices(parameters))

    def jacobian(self, parameters: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Derivatives (len(chosen), 3, 144) of the chosen vertices at one ear's parameters (144,)."""
        # Curves do not affect each other's joints, so one nudge serves the same parameter of all nine.
        nudges = np.zeros((_BENDS + PER_CURVE, _COUNT))
        nudges[POSE, POSE] = _STEP * np.eye(_BENDS)
        nudges[_BENDS:, BENDS] = _STEP * np.tile(np.eye(PER_CURVE), len(CURVES))
        m = self.skeleton.matrices(np.vstack([parameters + nudges, parameters - nudges, parameters]))
        dm = (m[: len(nudges)] - m[len(nudges) : -1]) / (2 * _STEP)
        return _derive(*self._bound, parameters[SHAPE].copy(), m[-1], np.moveaxis(dm, 0, -1).copy(), chosen)
