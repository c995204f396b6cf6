"""CIPIC's pinna measurements, taken in the side view as they would be from a photograph."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial import ConvexHull, cKDTree

from pinna.aliases import Row
from pinna.data.ears import Ears
from pinna.data.fits import Fits
from pinna.data.history import Histories
from pinna.data.parameters import DEFAULT
from pinna.data.record import Record
from pinna.data.table import Table
from pinna.errors import PinnaError
from pinna.rig.interface import Rig, anatomy_of, matching_rig
from pinna.rig.meshing import left_meshes
from pinna.rig.template import template

_EARS_AT_ONCE = 32
BACK_OF_HELIX_MM = 5.0
FREE_WEIGHT = 0.95  # only the free rim counts, and not the fillets where the ear runs into the head


@cache
def _marks(rig: Rig) -> tuple[dict[str, int], np.ndarray, np.ndarray]:
    """The vertices of the landmarks, the rim and the helix. Another rig takes those nearest to the template's."""
    ours = anatomy_of(rig)
    theirs = np.arange(len(ours.rest)) if rig is ours else cKDTree(rig.vertices(DEFAULT)).query(ours.rest)[1]
    region, free = ours.region_names[ours.regions], ours.weights.sum(1) > FREE_WEIGHT
    landmarks = dict(zip(ours.landmark_names, theirs[ours.landmarks]))
    return landmarks, theirs[free & np.isin(region, ("helix", "lobulus"))], theirs[free & (region == "helix")]


def _lean(outline: np.ndarray) -> float:
    """How far the long axis of points' convex hull (n, 2) leans back: its second moments' main axis, in radians."""
    corners = outline[ConvexHull(outline).vertices]
    a, b = corners, np.roll(corners, -1, 0)
    areas = a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]
    centre = areas @ (a + b) / 3 / areas.sum()
    moments = sum(p.T * areas @ p for p in (a, b, a + b)) / 12 / areas.sum() - np.outer(centre, centre)
    return float(np.arctan2(-2 * moments[0, 1], moments[1, 1] - moments[0, 0]) / 2)


def measure(vertices: np.ndarray, rig: Rig | None = None) -> dict[str, float]:
    """d1 to d8 in mm, rotation and flare in degrees, of one left ear's vertices (v, 3) in the ear frame."""
    rig = rig or template()
    if np.shape(vertices) != (len(rig.regions), 3) or not np.isfinite(vertices).all():
        raise PinnaError(f"only the rig's own {len(rig.regions):,} vertices can be measured; fit the scan first")
    landmarks, rim, helix = _marks(rig)
    mark, rim, helix = {name: vertices[index] for name, index in landmarks.items()}, vertices[rim], vertices[helix]
    lean = _lean(rim[:, ::2])
    up, outward = np.array([-np.sin(lean), 0, np.cos(lean)]), np.array([0.0, 1.0, 0.0])
    forward = np.cross(outward, up)
    # Seen along the long axis, flare is the angle of the line from the tragus that touches the back of the helix.
    reach = helix - mark["tragus_top"]
    reach = reach[reach @ forward <= np.min(reach @ forward) + BACK_OF_HELIX_MM]
    measures = {
        "d1": (mark["crus_helicis"] - mark["notch_bottom"]) @ up,
        "d2": (mark["cymba_top"] - mark["crus_helicis"]) @ up,
        "d3": (mark["tragus_edge"] - mark["cavum_back"]) @ forward,
        "d4": (mark["fossa_top"] - mark["cymba_top"]) @ up,
        "d5": np.ptp(rim @ up),
        "d6": np.ptp(helix @ forward),
        "d7": (mark["notch_front"] - mark["notch_back"]) @ forward,
        "d8": (mark["tragus_top"] - mark["canal"]) @ outward,
        "rotation": np.degrees(lean),
        "flare": np.degrees(np.arctan2(reach[:, 1], -reach @ forward).max()),
    }
    return {name: float(value) for name, value in measures.items()}


def _measured_rows(ears: Ears, rig: Rig | None) -> Iterator[Row]:
    rig = matching_rig(ears.rig, ears.source, rig)
    for part in ears.parts(_EARS_AT_ONCE):
        labels = {"id": part.id, "side": part.side, "seating": part.seating if isinstance(part, Fits) else None}
        for row, vertices in enumerate(left_meshes(part, rig).vertices):
            named: Row = {name: str(values[row]) for name, values in labels.items() if values is not None}
            yield named | measure(vertices, rig)


def measurements(batches: Iterable[Record], rig: Rig | None = None) -> Table:
    """A row of `measure`'s figures for each of some `Ears`. Fits count with their detail."""
    histories = Histories()
    rows = (row for batch in histories.noting(batches) for row in _measured_rows(batch.require(Ears), rig))
    return replace(Table.of(rows), history=histories.merged)
