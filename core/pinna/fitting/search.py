"""Where ears may be in a scan of any pose, by template matching on height fields.

The scan is looked at from all sides. Each view's relief r is compared with patterns t, which are reliefs of the
template in many turns and sizes, by normalised cross-correlation through the FFT:

    score(x) = Σᵤ t(u) r(x + u) / √(Σᵤ disc(u) r(x + u)² + floor).

Reliefs need no normals, no faces and no closed surface, so heads, crops and point clouds are all alike here.
"""

from dataclasses import dataclass
from functools import cache
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter, grey_closing

from pinna.data.ears import OUTWARD
from pinna.fitting.cloud import Scan
from pinna.geometry.height_field import height_field
from pinna.geometry.mesh import Mesh
from pinna.geometry.point_sampling import VoxelGrid, even_directions
from pinna.parallel import ordered_map
from pinna.rig.bones import rotation_matrix, swing
from pinna.rig.interface import on_pinna
from pinna.rig.template import Template

EAR_MIDDLE = np.array([-9.0, 12.0, 4.0])  # of the template, in mm in the ear frame

# The search takes time in proportion to the views, turns, sizes and pixels. ICP has to bridge the steps between them.
VIEWS = 100  # about 20° apart
TURNS = 24  # about the line of sight, 15° apart
SIZES = 0.84, 1.0, 1.19  # of the template
PIXEL_MM = 2.5
PATTERN_PIXELS = 36  # along a side, which holds the largest size in any turn
_HANDS = np.eye(3), np.diag([-1.0, 1, 1])  # seen from outside, a right ear is a left one mirrored in x
_PATTERNS_AT_ONCE = 8  # their scores stay in the processor's cache

CLOSING_PIXELS = 2  # gaps between a cloud's points that are narrower are filled
SURROUNDINGS_PIXELS = 2.0  # the SD of the Gaussian mean that is subtracted, which removes the head's curve
SQUASH_MM = 3  # heights saturate beyond this, so that no cliff dominates
BLUR_PIXELS = 0.6  # the SD of a last blur, which forgives small shifts
MASK_BLUR_PIXELS = 1  # softens the outline of the pinna in a pattern

DISC_RADIUS_MM = 30  # about half an ear's height
ENERGY_FLOOR = 0.06  # for each pixel of the disc; it keeps faint bumps from counting as ears
CANDIDATES_PER_VIEW = 3
# Two candidates are the same if they lie nearer than this, and are turned from each other by under about 45°.
SAME_PLACE_MM = 20
SAME_TURN_COSINE = 0.7


@dataclass(frozen=True)
class Candidate:
    """A place that looks like an ear."""

    correlation: float
    place: np.ndarray  # (3,) of the ear's middle, in the scan
    to_ear: np.ndarray  # (4, 4) from the scan to mm near a left template of this size; it mirrors a right ear
    size: float


class _Pattern(NamedTuple):
    """The template as it looks from +y, centred on its middle."""

    relief: np.ndarray  # (PATTERN_PIXELS, PATTERN_PIXELS), with the mean 0 and the norm 1
    turn: np.ndarray  # (3, 3) about y, mirrored or not
    size: float
    level: float  # mm by which the surroundings' height lies above the middle


def _relief(points: np.ndarray, frame: np.ndarray, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """The relief tanh((h − h̄) / SQUASH_MM) of the height field h along the y of `frame`, and h̄ in mm.

    h̄ is the surroundings' height: a normalised convolution, which is a Gaussian mean over the pixels that hold points.
    """
    heights = grey_closing(height_field(points, frame, PIXEL_MM, pixels)[0], CLOSING_PIXELS)
    filled = np.isfinite(heights)
    heights = np.where(filled, heights, 0)
    filled_share = gaussian_filter(filled.astype(float), SURROUNDINGS_PIXELS)
    surroundings = gaussian_filter(heights, SURROUNDINGS_PIXELS) / (filled_share + 1e-9)
    relief = filled * np.tanh((heights - surroundings) / SQUASH_MM)
    return gaussian_filter(relief, BLUR_PIXELS).astype(np.float32), surroundings


@cache
def _patterns(template: Template) -> list[_Pattern]:
    """In both hands and in all turns and sizes. Only the pinna counts in them, and not the scalp."""
    points = np.vstack([template.rest, Mesh(template.rest, template.faces).centres]) - EAR_MIDDLE
    pinna = template.rest[on_pinna(template)] - EAR_MIDDLE
    angles = np.arange(TURNS) * 360 / TURNS
    centre = PATTERN_PIXELS // 2
    patterns = []
    for hand, angle, size in product(_HANDS, angles, SIZES):
        turn = rotation_matrix(angle * OUTWARD) @ hand
        relief, surroundings = _relief(size * points @ turn.T, np.eye(3), PATTERN_PIXELS)
        silhouette = np.isfinite(height_field(size * pinna @ turn.T, np.eye(3), PIXEL_MM, PATTERN_PIXELS)[0])
        mask = gaussian_filter(silhouette.astype(float), MASK_BLUR_PIXELS)
        masked = mask * (relief - np.average(relief, weights=mask))
        normalised = (masked / np.linalg.norm(masked)).astype(np.float32)
        patterns.append(_Pattern(normalised, turn, size, surroundings[centre, centre]))
    return patterns


class _Correlator:
    """Compares views of one scan, of which one unit is `scale` mm, with all patterns."""

    def __init__(self, scan: Scan, scale: float, patterns: list[_Pattern]) -> None:
        self._centre = scan.centre
        self._scale = scale
        self._patterns = patterns
        points = (scan.points - scan.centre) * scale
        self._points = VoxelGrid(points, PIXEL_MM / 2).means(points)
        # The FFT's correlation wraps around, so the picture has a margin.
        self._pixels = fft.next_fast_len(int(scan.extent * scale / PIXEL_MM) + PATTERN_PIXELS // 2, real=True)
        self._shape = self._pixels, self._pixels

        row, column = np.indices((PATTERN_PIXELS, PATTERN_PIXELS)) - (PATTERN_PIXELS - 1) / 2
        disc = (np.hypot(row, column) < DISC_RADIUS_MM / PIXEL_MM).astype(np.float32)
        self._floor = ENERGY_FLOOR * disc.sum()
        self._disc_spectrum = fft.rfft2(disc, self._shape).conj()
        self._pattern_spectra = fft.rfft2(np.array([pattern.relief for pattern in patterns]), self._shape).conj()

    def _peaks(self, relief: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pattern's best score, and the pixel (2,) on which its first corner then lies.

        A scan fills only a part of its picture. So the inverse FFT's second pass, along the rows, takes only those
        rows that put a pattern's middle on the scan.
        """
        rows = (np.flatnonzero(relief.any(1)) - PATTERN_PIXELS // 2) % self._pixels
        peaks = np.zeros(len(self._patterns))
        corners = np.zeros((len(self._patterns), 2), int)
        if not len(rows):
            return peaks, corners
        energy = fft.irfft2(fft.rfft2(relief**2) * self._disc_spectrum, self._shape)[rows]
        normaliser = 1 / np.sqrt(energy.clip(0) + np.float32(self._floor))
        spectrum = fft.rfft2(relief)
        for first in range(0, len(peaks), _PATTERNS_AT_ONCE):
            some = slice(first, first + _PATTERNS_AT_ONCE)
            halfway = fft.ifft(spectrum * self._pattern_spectra[some], axis=1, overwrite_x=True)
            scores = fft.irfft(halfway.take(rows, 1), self._pixels)
            scores *= normaliser
            row, column = np.unravel_index(scores.reshape(len(scores), -1).argmax(1), normaliser.shape)
            peaks[some] = scores[np.arange(len(scores)), row, column]
            corners[some] = np.column_stack([rows[row], column])
        return peaks, corners

    def seen_from(self, eye: np.ndarray) -> list[Candidate]:
        """The patterns that score best from the direction `eye` (3,), each at its best place."""
        frame = swing(OUTWARD, eye)
        relief, surroundings = _relief(self._points, frame, self._pixels)
        peaks, corners = self._peaks(relief)
        found = []
        for index in np.argsort(-peaks)[:CANDIDATES_PER_VIEW]:
            pattern = self._patterns[index]
            middle = (corners[index] + PATTERN_PIXELS // 2) % self._pixels
            x, z = (middle - self._pixels / 2) * PIXEL_MM
            y = surroundings[tuple(middle)] - pattern.level
            place = frame @ [x, y, z] / self._scale + self._centre
            to_ear = np.eye(4)
            to_ear[:3, :3] = self._scale * (frame @ pattern.turn).T
            to_ear[:3, 3] = pattern.size * EAR_MIDDLE - to_ear[:3, :3] @ place
            found.append(Candidate(float(peaks[index]), place, to_ear, pattern.size))
        return found


def _are_same(one: Candidate, other: Candidate, scale: float) -> bool:
    """The turn θ between rotations A and B has trace(Aᵀ B) = 1 + 2 cos θ. Between two hands, the trace is at most 1."""
    if np.linalg.norm(one.place - other.place) * scale >= SAME_PLACE_MM:
        return False
    trace = np.sum(one.to_ear[:3, :3] * other.to_ear[:3, :3]) / scale**2
    return bool(trace > 1 + 2 * SAME_TURN_COSINE)


def best_first(found: list[Candidate]) -> list[Candidate]:
    return sorted(found, key=lambda candidate: -candidate.correlation)


def candidates(scan: Scan, scale: float, count: int, template: Template) -> list[Candidate]:
    """The likeliest `count` ears, by non-maximum suppression, best first, if one unit of the scan is `scale` mm."""
    correlator = _Correlator(scan, scale, _patterns(template))
    by_view = ordered_map(correlator.seen_from, even_directions(VIEWS))
    distinct: list[Candidate] = []
    for candidate in best_first(list(chain.from_iterable(by_view))):
        if not any(_are_same(candidate, better, scale) for better in distinct):
            distinct.append(candidate)
        if len(distinct) == count:
            break
    return distinct
