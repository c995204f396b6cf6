"""Where ears may be in a scan of any pose: the template's relief, correlated with the scan's from all sides.

Reliefs need no normals, no faces and no closed surface, so heads, crops and point clouds are all alike here.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter, grey_closing

from pinna.fitting.cloud import OUTWARD, Scan, directions, heights, thin
from pinna.parallel import cores, ordered_map
from pinna.rig.bones import rotation_matrix, swing
from pinna.rig.template import template

PIXEL_MM = 2.5
VIEWS, TURNS = 100, 24  # about 20° and 15° apart
SIZES = (0.84, 1.0, 1.19)
MIDDLE = np.array([-9.0, 12.0, 4.0])  # of the template
_WINDOW = 36  # pixels across a pattern


@dataclass(frozen=True)
class Candidate:
    """`to_ear` (4, 4) takes the scan to mm near a left template of this `size`; it mirrors a right ear."""

    correlation: float
    place: np.ndarray  # of the ear's middle, in the scan
    to_ear: np.ndarray
    size: float


def _relief(points: np.ndarray, frame: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Height above the surroundings, squashed so that no cliff dominates; and the surroundings' height."""
    top = grey_closing(heights(points, frame, PIXEL_MM, size)[0], 2)
    seen = np.isfinite(top)
    top = np.where(seen, top, 0)
    around = gaussian_filter(top, 2.0) / (gaussian_filter(seen * 1.0, 2.0) + 1e-9)
    return gaussian_filter(seen * np.tanh((top - around) / 3), 0.6).astype(np.float32), around


@cache
def _patterns() -> tuple[np.ndarray, list[tuple[np.ndarray, float, float]]]:
    """Unit reliefs of the template, and for each its turn about +y (mirrored or not), its size and its height."""
    rig = template()
    points = np.vstack([rig.rest, rig.rest[rig.faces].mean(1)]) - MIDDLE
    pinna = points[: len(rig.rest)][rig.region_names[rig.regions] != "scalp"]
    patterns, poses = [], []
    for flip in (np.eye(3), np.diag([-1.0, 1, 1])):
        for angle in np.arange(TURNS) * 360 / TURNS:
            turn = rotation_matrix(angle * OUTWARD) @ flip
            for size in SIZES:
                relief, around = _relief(size * points @ turn.T, np.eye(3), _WINDOW)
                mask = gaussian_filter(
                    np.isfinite(heights(size * pinna @ turn.T, np.eye(3), PIXEL_MM, _WINDOW)[0]) * 1.0, 1
                )
                pattern = mask * (relief - np.average(relief, weights=mask))
                patterns.append(pattern / np.linalg.norm(pattern))
                poses.append((turn, size, around[_WINDOW // 2, _WINDOW // 2]))
    return np.array(patterns, np.float32), poses


def candidates(scan: Scan, scale: float, count: int) -> list[Candidate]:
    """The likeliest distinct ears, best first, if one unit of the scan is `scale` mm."""
    points = thin((scan.points - scan.centre) * scale, PIXEL_MM / 2)[0]
    size = fft.next_fast_len(int(scan.extent * scale / PIXEL_MM) + _WINDOW // 2, real=True)
    patterns, poses = _patterns()
    row, column = np.indices(patterns.shape[1:]) - (_WINDOW - 1) / 2
    disc = (np.hypot(row, column) < 30 / PIXEL_MM).astype(np.float32)
    spectra = fft.rfft2(np.vstack([patterns, disc[None]]), (size, size)).conj()

    def look(eye: np.ndarray) -> list[Candidate]:
        frame = swing(OUTWARD, eye)
        relief, around = _relief(points, frame, size)
        energy = fft.irfft2(fft.rfft2(relief**2) * spectra[-1], (size, size))
        scores = fft.irfft2(fft.rfft2(relief) * spectra[:-1], (size, size))
        scores /= np.sqrt(energy.clip(0) + 0.06 * disc.sum())  # the floor keeps faint bumps from counting as ears
        found = []
        for index in np.argsort(-scores.reshape(len(poses), -1).max(1))[:3]:
            cell = (np.array(np.unravel_index(scores[index].argmax(), (size, size))) + _WINDOW // 2) % size
            turn, ear_size, height = poses[index]
            x, z = (cell - size / 2) * PIXEL_MM
            place, to_ear = frame @ [x, around[tuple(cell)] - height, z] / scale + scan.centre, np.eye(4)
            to_ear[:3, :3] = scale * (frame @ turn).T
            to_ear[:3, 3] = ear_size * MIDDLE - to_ear[:3, :3] @ place
            found.append(Candidate(float(scores[index].max()), place, to_ear, ear_size))
        return found

    kept: list[Candidate] = []
    for new in sorted(
        (c for found in ordered_map(look, directions(VIEWS), min(cores(), 8)) for c in found),
        key=lambda c: -c.correlation,
    ):
        if not any(
            np.linalg.norm(new.place - old.place) * scale < 20
            and np.sum(new.to_ear[:3, :3] * old.to_ear[:3, :3]) > 2.4 * scale**2
            for old in kept
        ):
            kept.append(new)
    return kept[:count]
