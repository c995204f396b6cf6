"""Shape keys and linear blend skinning, with derivatives: x' = Σⱼ wⱼ Mⱼ (x + Σₖ aₖ keyₖ).

As in Blender, a curve's weight is shared by the two joints nearest to the shaped vertex's projection on its chord.
"""

from dataclasses import dataclass

import numpy as np
from numba.extending import register_jitable

from pinna.data.parameters import BENDS, CURVES, NAMES, PER_CURVE, POSE, SHAPE
from pinna.kernels import kernel
from pinna.rig.bones import SEGMENTS, STILL, Skeleton

_STEP = 1e-4  # of the central differences that give the joints' derivatives, which are then good to 1e-8
_BENDS, _SHAPE, _COUNT = BENDS.start, SHAPE.start, len(NAMES)
Point = tuple[float, float, float]
_formula = register_jitable(forceinline=True, fastmath=True)  # compiles for the CPU and for CUDA


@dataclass(frozen=True)
class Influences:
    """A sparse table: vertex i has the entries starts[i] to starts[i + 1], each a source and its value."""

    starts: np.ndarray
    sources: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, dense: np.ndarray) -> "Influences":
        """From an array (vertices, sources, ...) that is mostly zero."""
        used = dense.reshape(*dense.shape[:2], -1).any(2)
        starts = np.r_[0, used.sum(1).cumsum()]
        return cls(starts.astype(np.uint32), np.nonzero(used)[1].astype(np.uint32), dense[used].astype(float))

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.starts, self.sources, self.values


@_formula
def _shaped(rest: np.ndarray, keys: tuple, amounts: np.ndarray, vertex: int) -> Point:
    starts, key, offset = keys
    x, y, z = rest[vertex, 0], rest[vertex, 1], rest[vertex, 2]
    for entry in range(starts[vertex], starts[vertex + 1]):
        amount = amounts[key[entry]]
        x, y, z = x + amount * offset[entry, 0], y + amount * offset[entry, 1], z + amount * offset[entry, 2]
    return x, y, z


@_formula
def _dot(row: np.ndarray, p: Point, w: float = 1.0) -> float:
    return row[0] * p[0] + row[1] * p[1] + row[2] * p[2] + row[3] * w


@_formula
def _joint(chords: np.ndarray, curve: int, p: Point) -> tuple[int, float]:
    """The joint before a point, and the share of the joint after it."""
    along = min(max(_dot(chords[curve], p), 0.0), float(SEGMENTS))
    segment = min(int(along), SEGMENTS - 1)
    return curve * (SEGMENTS + 1) + segment, along - segment


@_formula
def skinned(bound: tuple, amounts: np.ndarray, m: np.ndarray, vertex: int) -> Point:
    """One vertex, for one ear's shape keys and joint matrices."""
    rest, keys, (starts, curve, weight), chords = bound
    p = _shaped(rest, keys, amounts, vertex)
    a, b, c, still = 0.0, 0.0, 0.0, 1.0
    for entry in range(starts[vertex], starts[vertex + 1]):
        j, share = _joint(chords, curve[entry], p)
        before, after, still = weight[entry] * (1 - share), weight[entry] * share, still - weight[entry]
        a += before * _dot(m[j, 0], p) + after * _dot(m[j + 1, 0], p)
        b += before * _dot(m[j, 1], p) + after * _dot(m[j + 1, 1], p)
        c += before * _dot(m[j, 2], p) + after * _dot(m[j + 1, 2], p)
    return a + still * _dot(m[STILL, 0], p), b + still * _dot(m[STILL, 1], p), c + still * _dot(m[STILL, 2], p)


@kernel(fastmath=True)
def _skin(bound: tuple, amounts: np.ndarray, matrices: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    out = np.empty((len(matrices), len(chosen), 3))
    for ear in range(len(matrices)):
        m, amount = matrices[ear], amounts[ear]
        for row, vertex in enumerate(chosen):
            out[ear, row, 0], out[ear, row, 1], out[ear, row, 2] = skinned(bound, amount, m, vertex)
    return out


@kernel(fastmath=True)
def _derive(
    rest: np.ndarray,
    keys: tuple,
    curves: tuple,
    chords: np.ndarray,
    amounts: np.ndarray,
    m: np.ndarray,
    dm: np.ndarray,
    chosen: np.ndarray,
) -> np.ndarray:
    """dm: (joints, 3, 22, 4), each joint's derivatives by the pose and by its own curve's parameters."""
    starts, curve, weight = curves
    key_starts, key, offset = keys
    out = np.zeros((len(chosen), 3, _COUNT), np.float32)

    def follow(row: int, vertex: int, p: Point, j: int, w: float, slide: float) -> None:
        """Add joint j with weight w, which changes by `slide` for each segment that the vertex moves."""
        own = j // (SEGMENTS + 1)
        for axis in range(3):
            for n in range(_BENDS if j == STILL else _BENDS + PER_CURVE):
                out[row, axis, n if n < _BENDS else n + own * PER_CURVE] += w * _dot(dm[j, axis, n], p)
            for k in range(key_starts[vertex], key_starts[vertex + 1]):
                d = offset[k, 0], offset[k, 1], offset[k, 2]
                sliding = slide * _dot(chords[own], d, 0.0) * _dot(m[j, axis], p) if slide else 0.0
                out[row, axis, _SHAPE + key[k]] += w * _dot(m[j, axis], d, 0.0) + sliding

    for row, vertex in enumerate(chosen):
        p, still = _shaped(rest, keys, amounts, vertex), 1.0
        for entry in range(starts[vertex], starts[vertex + 1]):
            (j, share), w = _joint(chords, curve[entry], p), weight[entry]
            slide = w if 0 < share < 1 else 0.0
            follow(row, vertex, p, j, w * (1 - share), -slide)
            follow(row, vertex, p, j + 1, w * share, slide)
            still -= w
        follow(row, vertex, p, STILL, still, 0.0)
    return out


class Skin:
    """Vertices at rest (v, 3), bound to a skeleton by weights (v, 9) and to shape keys (18, v, 3)."""

    def __init__(self, rest: np.ndarray, skeleton: Skeleton, weights: np.ndarray, keys: np.ndarray) -> None:
        self.skeleton = skeleton
        along = skeleton.chord[..., 1] * SEGMENTS / skeleton.length[:, None]
        chords = np.column_stack([along, -np.sum(along * skeleton.ends[:, 0], 1)])  # points to segments from the start
        self.bound = (
            rest.astype(float),
            Influences.of(keys.swapaxes(0, 1)).arrays,
            Influences.of(weights).arrays,
            chords,
        )

    def vertices(self, parameters: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """(n, len(chosen), 3) mm for parameters (n, 144)."""
        return _skin(self.bound, parameters[:, SHAPE].copy(), self.skeleton.matrices(parameters), chosen)

    def jacobian(self, parameters: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Derivatives (len(chosen), 3, 144) of the chosen vertices at one ear's parameters (144,)."""
        # Curves do not affect each other's joints, so one nudge serves the same parameter of all nine.
        nudges = np.zeros((_BENDS + PER_CURVE, _COUNT))
        nudges[POSE, POSE] = _STEP * np.eye(_BENDS)
        nudges[_BENDS:, BENDS] = _STEP * np.tile(np.eye(PER_CURVE), len(CURVES))
        m = self.skeleton.matrices(np.vstack([parameters + nudges, parameters - nudges, parameters]))
        dm = (m[: len(nudges)] - m[len(nudges) : -1]) / (2 * _STEP)
        return _derive(*self.bound, parameters[SHAPE].copy(), m[-1], np.moveaxis(dm, 0, 2).copy(), chosen)
