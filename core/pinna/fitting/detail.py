"""The layer of detail: a smooth displacement of each vertex towards the scan, fading out where there is no scan."""

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from pinna.fitting.registration import Matcher, schedule
from pinna.fitting.skin import Skin
from pinna.fitting.solver import Matches

# Here a stage's stiffness is the length, in mm, below which the layer does not follow a clean scan.
STAGES = schedule(14, (3, 1.5), (2, 0.3), (3, 0.45), 1)
NOISE_SMOOTHING = 4.5  # a noisy scan is followed no finer than this many times its noise
FADE_MM = 25.0
SLIDING = 0.25


def _cleared(moves: np.ndarray, clearances: Matches) -> np.ndarray:
    """Moves (v, 3), nudged until they leave the clearances."""
    near = clearances[np.flatnonzero(clearances.left(moves) > -0.3)]
    for _ in range(30):
        left = near.left(moves)
        if not (left > 0.02).any():
            break
        short, left = near[left > 0], left[left > 0]
        pushes = (short.shares * (left / np.sum(short.shares**2, 1))[:, None])[..., None] * short.directions[:, None]
        sums = [np.bincount(short.corners.ravel(), column, len(moves)) for column in pushes.reshape(-1, 3).T]
        moves = (
            moves
            + np.transpose(sums) / np.maximum(np.bincount(short.corners.ravel(), minlength=len(moves)), 1)[:, None]
        )
    return moves


def _mended(skin: Skin, base: np.ndarray, detail: np.ndarray) -> np.ndarray:
    """Smooth the skin where it has faults, and failing that let the detail there shrink to the sound base."""
    neighbours = igl.adjacency_matrix(skin.faces).astype(float)
    mean, sore = sparse.diags(1 / np.asarray(neighbours.sum(1)).ravel()) @ neighbours, np.zeros(len(base), bool)
    for attempt in range(40):
        if not len(faults := skin.faults(base + detail)):
            return detail
        sore &= attempt > 6
        sore[faults] = True
        sore |= neighbours @ sore > 0
        for _ in range(2):
            detail[sore] = (mean @ (base + detail) - base)[sore] if attempt <= 6 else 0.8 * (mean @ detail)[sore]
    return np.zeros_like(detail)


def fit_detail(matcher: Matcher, base: np.ndarray) -> np.ndarray:
    """The d (v, 3) that minimises Σ weight |d − target|² + ∫ ℓ⁴ |Δd|² + ℓ² |∇d|² / 4 + (ℓ / FADE)² |d|²."""
    skin, detail = matcher.skin, np.zeros_like(base)
    membrane, mass = -igl.cotmatrix(skin.rest, skin.faces), sparse.diags(skin.area)
    plate = membrane @ sparse.diags(~skin.rim / skin.area) @ membrane
    for stage in STAGES:
        vertices, length = base + detail, max(stage.stiffness, NOISE_SMOOTHING * matcher.cloud.noise)
        pairs = matcher.pairs(vertices, stage)
        across = pairs.normals * np.sum(pairs.offsets * pairs.normals, 1, keepdims=True)
        total, pull = pairs.per_vertex(across + SLIDING * (pairs.offsets - across), len(base))
        system = sparse.diags(total) + length**4 * plate + length**2 / 4 * membrane + (length / FADE_MM) ** 2 * mass
        solver = splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        detail += _cleared(solver.solve(total[:, None] * (detail + pull)) - detail, skin.clearances(vertices))
    return _mended(skin, base, detail)
