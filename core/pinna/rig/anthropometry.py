"""CIPIC's pinna measurements, taken in the side view as they would be from a photograph.

Heights run along the ear's long axis, widths across it, and depths along y.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull, cKDTree

from pinna.aliases import Row
from pinna.data.ears import OUTWARD, Ears
from pinna.data.fits import Fits
from pinna.data.history import Histories
from pinna.data.parameters import DEFAULT
from pinna.data.record import Records, batches_of
from pinna.data.table import Table
from pinna.errors import PinnaError
from pinna.rig.interface import Rig, anatomy_of, default_rig, matching_rig
from pinna.rig.meshing import EARS_AT_ONCE, left_meshes

BACK_OF_HELIX_MM = 5.0  # flare is taken on so much of the helix, counted forward from its hindmost point
FREE_WEIGHT = 0.95  # of the curves on a vertex: only the free rim counts, not the fillets where it runs into the head
_SIDE_VIEW = [0, 2]  # the columns x and z


@dataclass(frozen=True)
class _MeasuredVertices:
    """Indices of a rig's vertices."""

    landmarks: dict[str, int]
    rim: np.ndarray  # the helix and the lobule
    helix: np.ndarray


@cache
def _measured_vertices(rig: Rig) -> _MeasuredVertices:
    """A user's own rig has no landmarks, and takes its vertices nearest to those of the built-in one."""
    built_in = anatomy_of(rig)
    if rig is built_in:
        counterparts = np.arange(len(built_in.rest))
    else:
        _, counterparts = cKDTree(rig.vertices(DEFAULT)).query(built_in.rest)
    regions = built_in.region_names[built_in.regions]
    free = built_in.weights.sum(1) > FREE_WEIGHT
    return _MeasuredVertices(
        landmarks=dict(zip(built_in.landmark_names, counterparts[built_in.landmarks])),
        rim=counterparts[free & np.isin(regions, ("helix", "lobulus"))],
        helix=counterparts[free & (regions == "helix")],
    )


def _backward_lean(points: np.ndarray) -> float:
    """In radians from +z towards −x: the principal axis of the area inside the convex hull of (x, z) points (n, 2).

    The hull is a sum of signed triangles (0, a, b), one for each edge. With the area A = a × b / 2, such a triangle
    has ∫ p = A (a + b) / 3 and ∫ p pᵀ = A (a aᵀ + b bᵀ + (a + b) (a + b)ᵀ) / 12. These give the covariance C, whose
    principal axis leans by φ, with tan 2φ = −2 C_xz / (C_zz − C_xx).
    """
    a = points[ConvexHull(points).vertices]
    b = np.roll(a, -1, 0)
    areas = (a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2
    centroid = areas @ (a + b) / 3 / areas.sum()
    second_moments = sum(p.T * areas @ p for p in (a, b, a + b)) / 12 / areas.sum()
    (xx, xz), (_, zz) = second_moments - np.outer(centroid, centroid)
    return float(np.arctan2(-2 * xz, zz - xx) / 2)


def _flare(helix: np.ndarray, tragus: np.ndarray, forward: np.ndarray) -> float:
    """In radians, about the long axis: the angle of the line from the tragus that touches the back of the helix."""
    offsets = helix - tragus
    behind = -offsets @ forward
    at_back = behind >= behind.max() - BACK_OF_HELIX_MM
    return np.arctan2(offsets[at_back] @ OUTWARD, behind[at_back]).max()


def measure(vertices: np.ndarray, rig: Rig | None = None) -> dict[str, float]:
    """Take CIPIC's measurements of one left ear: `d1` to `d8` in mm, and `rotation` and `flare` in degrees.

    `vertices` (v, 3) are in mm in the ear frame. They must be those of `rig`, by default the built-in one.
    """
    rig = rig or default_rig()
    if np.shape(vertices) != (len(rig.regions), 3) or not np.isfinite(vertices).all():
        raise PinnaError(f"only the rig's own {len(rig.regions):,} vertices can be measured; fit the scan first")
    indices = _measured_vertices(rig)
    landmark = {name: vertices[index] for name, index in indices.landmarks.items()}
    rim = vertices[indices.rim]
    helix = vertices[indices.helix]

    lean = _backward_lean(rim[:, _SIDE_VIEW])
    up = np.array([-np.sin(lean), 0, np.cos(lean)])
    forward = np.cross(OUTWARD, up)
    measures = {
        "d1": (landmark["crus_helicis"] - landmark["notch_bottom"]) @ up,  # cavum height
        "d2": (landmark["cymba_top"] - landmark["crus_helicis"]) @ up,  # cymba height
        "d3": (landmark["tragus_edge"] - landmark["cavum_back"]) @ forward,  # cavum width
        "d4": (landmark["fossa_top"] - landmark["cymba_top"]) @ up,  # fossa height
        "d5": np.ptp(rim @ up),  # pinna height
        "d6": np.ptp(helix @ forward),  # pinna width
        "d7": (landmark["notch_front"] - landmark["notch_back"]) @ forward,  # width of the intertragic notch
        "d8": (landmark["tragus_top"] - landmark["canal"]) @ OUTWARD,  # cavum depth
        "rotation": np.degrees(lean),
        "flare": np.degrees(_flare(helix, landmark["tragus_top"], forward)),
    }
    return {name: float(value) for name, value in measures.items()}


def _labels(ears: Ears, row: int) -> Row:
    """The columns of text that go before an ear's measurements."""
    labels: Row = {"id": str(ears.id[row])}
    if ears.side is not None:
        labels["side"] = str(ears.side[row])
    if isinstance(ears, Fits):
        labels["seating"] = str(ears.seating[row])
    return labels


def _measured_rows(ears: Ears, rig: Rig | None) -> Iterator[Row]:
    rig = matching_rig(ears.rig, ears.source, rig)
    for part in ears.parts(EARS_AT_ONCE):
        for row, vertices in enumerate(left_meshes(part, rig).vertices):
            yield _labels(part, row) | measure(vertices, rig)


def measurements(batches: Records, rig: Rig | None = None) -> Table:
    """Measure many ears: a table with a row of `measure`'s figures for each.

    `batches` are `Ears`, of which fits count with their detail. `rig` is needed only for ears of a rig of your own.
    """
    histories = Histories()
    rows = (row for batch in histories.noting(batches_of(batches)) for row in _measured_rows(batch.require(Ears), rig))
    return histories.stamped(Table.of(rows))
