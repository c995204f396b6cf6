"""From candidates to fitted ears, at a known scale or at any."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from pinna.data.parameters import DEFAULT
from pinna.fitting.cloud import Scan
from pinna.fitting.registration import BENDING, PLACING, Matcher
from pinna.fitting.search import MIDDLE, Candidate, candidates
from pinna.fitting.skin import skin_of
from pinna.fitting.solver import EVERYTHING, PLACED, RIGID
from pinna.parallel import cores, ordered_map
from pinna.rig.bones import pose_matrices
from pinna.rig.template import template

SCAN_MM = 40, 800  # from a child's cropped ear to head and shoulders
HEAD_MM = 150  # a smaller scan holds one ear at most
MOST_NOISE_MM = 0.5  # beyond this a cloud is fog, in which any shape finds points
_THREADS = 4  # each holds a turned copy of the scan
CANDIDATES, TRIES = 8, 3
# Shares of the pinna's outer side that must agree with the scan: within 2 mm when the template is only placed,
# and within 1 mm when it has been bent.
PLACED_AGREEMENT, BENT_AGREEMENT = 0.4, 0.72
EAR_SCALE = 0.6, 1.6  # a template that must shrink or flatten beyond this lies on something else


@dataclass(frozen=True)
class Located:
    """`to_ear` (4, 4) takes the scan to the mm frame of the matcher's cloud, on which a left ear has `parameters`."""

    to_ear: np.ndarray
    place: np.ndarray
    matcher: Matcher
    parameters: np.ndarray
    agreement: float

    @property
    def side(self) -> str:
        return "left" if np.linalg.det(self.to_ear) > 0 else "right"

    @property
    def mirror(self) -> np.ndarray:
        return np.diag([1.0, 1 if self.side == "left" else -1, 1])

    @property
    def scale(self) -> float:
        """mm for each unit of the scan."""
        return float(np.linalg.norm(self.to_ear[0, :3]))


def _placed(scan: Scan, candidate: Candidate) -> Located | None:
    if (cloud := scan.around(candidate.to_ear, candidate.size * MIDDLE)) is None or cloud.noise > MOST_NOISE_MM:
        return None
    matcher, start = Matcher(skin_of(template()), cloud), DEFAULT.copy()
    start[6:9] = candidate.size
    parameters = matcher.run(start, PLACING, RIGID)
    return Located(
        candidate.to_ear, candidate.place, matcher, parameters, matcher.agreement(template().vertices(parameters), 2)
    )


def _fitted(scan: Scan, placed: Located) -> Located | None:
    """Fit in the placed template's own frame, so that the result does not depend on how the scan was turned."""
    pose, start = pose_matrices(placed.parameters[None])[0], DEFAULT.copy()
    start[6:9] = placed.parameters[6:9]
    to_ear = np.linalg.inv(np.vstack([pose / np.r_[start[6:9], 1], [0, 0, 0, 1]])) @ placed.to_ear
    if (cloud := scan.around(to_ear, start[6:9] * MIDDLE)) is None:
        return None
    matcher = Matcher(placed.matcher.skin, cloud.without_canal(start[:3], 4))
    parameters = matcher.run(matcher.run(start, PLACING[-4:], PLACED), BENDING, EVERYTHING)
    agreement = matcher.agreement(template().vertices(parameters), 1.0)
    if agreement < BENT_AGREEMENT or not EAR_SCALE[0] < min(parameters[6:9]) <= max(parameters[6:9]) < EAR_SCALE[1]:
        return None
    matcher = Matcher(matcher.skin, cloud.without_canal(parameters[:3], 1.5))
    return Located(to_ear, placed.place, matcher, matcher.settle(parameters), agreement)


def _ranked(scan: Scan, found: list[Candidate]) -> list[Located]:
    skin_of(template())
    placed = [
        ear for ear in ordered_map(lambda candidate: _placed(scan, candidate), found, min(cores(), _THREADS)) if ear
    ]
    return sorted((ear for ear in placed if ear.agreement >= PLACED_AGREEMENT), key=lambda ear: -ear.agreement)


def locate(scan: Scan, scale: float) -> list[Located]:
    """The scan's ear, or both of a head's, if one unit of it is `scale` mm."""
    if not SCAN_MM[0] < scan.extent * scale < SCAN_MM[1]:
        return []
    head = scan.extent * scale > HEAD_MM
    ranked, ears = _ranked(scan, candidates(scan, scale, CANDIDATES * (1 + head))), list[Located]()

    def open_to(other: Located) -> bool:
        return all(ear.side != other.side and np.linalg.norm(ear.place - other.place) * scale > 60 for ear in ears)

    for placed in islice(filter(open_to, ranked), TRIES + head):
        if fitted := _fitted(scan, placed):
            ears.append(fitted)
            if len(ears) > head:
                break
    return ears


def locate_at_any_scale(scan: Scan) -> Located | None:
    """One ear, with the scan scaled so that it is about the template's size."""
    # The search itself bridges the steps. Its cost grows with the square of the extent, so a lone ear's come first.
    for extents in np.split(np.geomspace(80, 500, 6), [2]):
        found = [candidate for extent in extents for candidate in candidates(scan, extent / scan.extent, 3)]
        best = _ranked(scan, sorted(found, key=lambda c: -c.correlation)[:CANDIDATES])[:2]
        if located := next(filter(None, (_fitted(scan, placed) for placed in best)), None):
            return located
    return None
