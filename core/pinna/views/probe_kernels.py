"""What one ear's views show at its probes, and how that is pooled over the views.

`points` (probes, 3) are in mm in the ear frame, and `normals` (probes, 3) are unit vectors. Stored networks have learnt
from these very numbers, so a change to any formula or constant here means training them again.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from pinna.data.cameras import DEPTH_OFFSET, DEPTH_STEP, WHITE
from pinna.kernels import kernel
from pinna.views.formulas import EXPOSURE
from pinna.views.probe_placement import GRAZING_COSINE

_LEAST_DEPTH_MM = 1  # a probe that is no further ahead of a camera is out of its picture

# Four neighbouring pixels straddle an occluding edge if their depths differ by more than these two together. Lower
# values take steep skin for an edge, and higher ones interpolate across real edges.
_EDGE_MM = 1.5
_EDGE_PIXELS = 4
_EDGE_WEIGHT = 0.1  # of a sample there, which is that of the nearest pixel

# The typical gap is a multiple of a quantile of some of the gaps, so that outliers do not move it.
_SCALE_STRIDE = 5
_SCALE_QUANTILE = 0.7
_SCALE_FACTOR = 1.5
_LEAST_SCALE_MM = 0.02  # keeps the rounding of depth from being magnified once an ear fits
_BACKGROUND_MM = 1e3  # a larger gap is the infinite one of the background

_LEAST_GAIN = 0.05  # keeps a view that is almost black from being magnified without bound

_kernel = kernel(fastmath={"nsz", "arcp", "contract", "reassoc"}, error_model="numpy")  # infinities must stay exact
_inline = njit(inline="always", error_model="numpy")


class Sight(NamedTuple):
    """Cameras, by their `matrices` (views, 3, 4) and `focal` lengths (views,), and whether each `sees` each probe."""

    matrices: np.ndarray
    focal: np.ndarray
    sees: np.ndarray


class _Projection(NamedTuple):
    """A probe in one view."""

    column: float
    row: float
    depth: float  # mm along the camera's axis
    slant: float  # its distance from the camera, over its depth
    facing: float  # slant × the cosine between its normal and the way to the camera, or 0 outside the picture


class _Sample(NamedTuple):
    """A picture between four pixels."""

    bilinear: float
    nearest: float
    least: float
    greatest: float


@_inline
def _project(
    point: np.ndarray, normal: np.ndarray, matrix: np.ndarray, focal: float, size: int, distance_offset: float
) -> _Projection:
    """The pinhole projection, for a camera that stands `distance_offset` mm further back than its matrix says.

    The ray r = (x / z, y / z, 1) in the camera's frame gives slant = |r| and facing = −normal · r.
    """
    x = matrix[0, 0] * point[0] + matrix[0, 1] * point[1] + matrix[0, 2] * point[2]
    y = matrix[1, 0] * point[0] + matrix[1, 1] * point[1] + matrix[1, 2] * point[2]
    z = matrix[2, 0] * point[0] + matrix[2, 1] * point[1] + matrix[2, 2] * point[2] + matrix[2, 3] + distance_offset
    ray_x = x / z
    ray_y = y / z
    facing = 0.0
    for axis in range(3):
        facing -= normal[axis] * (ray_x * matrix[0, axis] + ray_y * matrix[1, axis] + matrix[2, axis])
    column = (size - 1) / 2 + focal * ray_x
    row = (size - 1) / 2 + focal * ray_y
    is_in_picture = z > _LEAST_DEPTH_MM and 0 <= column < size - 1 and 0 <= row < size - 1
    slant = np.sqrt(1 + ray_x * ray_x + ray_y * ray_y)
    return _Projection(column, row, z, slant, facing if is_in_picture else 0.0)


@_inline
def _sample(picture: np.ndarray, column: float, row: float) -> _Sample:
    i, j = int(row), int(column)
    rightward = column - j
    downward = row - i
    top_left, top_right = float(picture[i, j]), float(picture[i, j + 1])
    bottom_left, bottom_right = float(picture[i + 1, j]), float(picture[i + 1, j + 1])

    top = top_left + rightward * (top_right - top_left)
    bottom = bottom_left + rightward * (bottom_right - bottom_left)
    nearest_top = top_left if rightward < 0.5 else top_right
    nearest_bottom = bottom_left if rightward < 0.5 else bottom_right
    return _Sample(
        top * (1 - downward) + bottom * downward,
        nearest_top if downward < 0.5 else nearest_bottom,
        min(top_left, top_right, bottom_left, bottom_right),
        max(top_left, top_right, bottom_left, bottom_right),
    )


@_kernel
def depth_gaps(
    points: np.ndarray, normals: np.ndarray, sight: Sight, depth: np.ndarray, distance_offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Point-to-plane distances by projective association: gaps in mm and their weights, each (views, probes).

    With Δz the depth that a view shows at a probe's pixel, less the probe's own depth,

        gap = (Δz − median of the view's Δz) × facing,    weight = facing².

    So a gap is how far the seen skin lies behind the probe, along its normal. It is infinite in the background, and 0
    with no weight where a view does not see the probe. A camera's distance may be unknown, so each median is added to
    `distance_offsets` (views,). `depth` (views, size, size) is as stored.
    """
    matrices, focal_lengths, sees = sight
    gaps = np.zeros(sees.shape)
    weights = np.zeros(sees.shape)
    facings = np.zeros(len(points))
    on_skin = np.empty(len(points))  # the differences that are finite
    for view in range(len(depth)):
        picture = depth[view]
        matrix = matrices[view]
        focal = focal_lengths[view]
        edge_steps = (_EDGE_MM + _EDGE_PIXELS * matrix[2, 3] / focal) / DEPTH_STEP
        skin_count = 0
        for probe in range(len(points)):
            if not sees[view, probe]:
                continue
            seen = _project(points[probe], normals[probe], matrix, focal, len(picture), distance_offsets[view])
            if seen.facing > GRAZING_COSINE:
                sample = _sample(picture, seen.column, seen.row)
                is_smooth = sample.least > 0 and sample.greatest - sample.least < edge_steps
                shown_steps = sample.bilinear if is_smooth else sample.nearest
                difference = DEPTH_OFFSET + DEPTH_STEP * shown_steps - seen.depth if sample.nearest else np.inf
                gaps[view, probe] = difference
                facings[probe] = seen.facing
                weights[view, probe] = seen.facing * seen.facing * (1 if is_smooth else _EDGE_WEIGHT)
                on_skin[skin_count] = difference
                skin_count += sample.nearest > 0

        median = np.median(on_skin[:skin_count]) if skin_count else 0.0
        distance_offsets[view] += median
        for probe in range(len(points)):
            gaps[view, probe] = (gaps[view, probe] - median) * facings[probe] if weights[view, probe] else 0.0
    return gaps, weights


@_inline
def _typical_gap(gaps: np.ndarray) -> float:
    some = np.abs(gaps.ravel()[::_SCALE_STRIDE])
    sizes = some[(some > 0) & (some < _BACKGROUND_MM)]
    return max(_SCALE_FACTOR * np.quantile(sizes, _SCALE_QUANTILE), _LEAST_SCALE_MM) if len(sizes) else 1.0


@_kernel
def pool_depth(gaps: np.ndarray, weights: np.ndarray, features: np.ndarray) -> float:
    """Pool each probe's gaps g with weights w over the views, and return the typical gap s in mm.

    Geman and McClure's robust weight t = 1 / (1 + (g / 2s)²)² says how far a view agrees with the probe. The rows of
    `features` (3, probes) become

        Σ w t g / Σ w t                         the gap in mm,
        Σ w t / Σ w                             the share of the views that agree,
        Σ w (1 − t) where g > 0, over Σ w       the share that see past the probe, which then floats in air.
    """
    scale = _typical_gap(gaps)
    for probe in range(gaps.shape[1]):
        total_weight = agreeing_weight = floating_weight = weighted_gaps = 0.0
        for view in range(len(gaps)):
            weight = weights[view, probe]
            gap = gaps[view, probe]
            if weight:
                agreement = 1 / (1 + (gap / scale) ** 2 / 4) ** 2 if gap < _BACKGROUND_MM else 0.0
                total_weight += weight
                agreeing_weight += weight * agreement
                weighted_gaps += weight * agreement * min(gap, _BACKGROUND_MM)
                floating_weight += weight * (1 - agreement) * (gap > 0)
        total_weight += 1e-30
        features[0, probe] = weighted_gaps / (agreeing_weight + 1e-30)
        features[1, probe] = agreeing_weight / total_weight
        features[2, probe] = floating_weight / total_weight
    return scale


@_kernel
def pool_grey(points: np.ndarray, normals: np.ndarray, sight: Sight, image: np.ndarray, features: np.ndarray) -> float:
    """Compare `image` (views, size, size) with Lambert's law, and return the RMS excess in grey levels, at least 1.

    A lamp's brightness may be unknown, so each view has a gain, found by least squares. For a camera at distance d,

        expected = WHITE × EXPOSURE × facing × (d / depth)² / slant³,
        gain = (Σ shown × expected + 1) / (Σ expected² + 1),    excess = shown / gain − expected.

    The rows of `features` (3, probes) become the means over the views of the excess, and of twice its products with the
    x and the z of the camera's axis. Those two tell which way the probe's normal is off.
    """
    matrices, focal_lengths, sees = sight
    shown = np.zeros(len(points))
    expected = np.zeros(len(points))
    view_counts = np.full(len(points), 1e-9)
    sum_of_squares = sample_count = 0.0
    features[:] = 0
    for view in range(len(image)):
        matrix = matrices[view]
        focal = focal_lengths[view]
        distance = matrix[2, 3]
        expected[:] = 0
        for probe in np.flatnonzero(sees[view]):
            seen = _project(points[probe], normals[probe], matrix, focal, image.shape[1], 0.0)
            if seen.facing > GRAZING_COSINE:
                shown[probe] = _sample(image[view], seen.column, seen.row).bilinear
                expected[probe] = WHITE * EXPOSURE * seen.facing * (distance / seen.depth) ** 2 / seen.slant**3

        gain = (np.sum(shown * expected) + 1) / (np.sum(expected**2) + 1)
        for probe in np.flatnonzero(expected):
            excess = shown[probe] / max(gain, _LEAST_GAIN) - expected[probe]
            features[0, probe] += excess
            features[1, probe] += 2 * excess * matrix[2, 0]
            features[2, probe] += 2 * excess * matrix[2, 2]
            view_counts[probe] += 1
            sum_of_squares += excess**2
            sample_count += 1
    features /= view_counts
    return max(np.sqrt(sum_of_squares / sample_count), 1.0) if sample_count else float(WHITE)
