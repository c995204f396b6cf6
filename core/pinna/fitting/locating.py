"""From the search's candidates to ears with fitted parameters, at a known scale or at any.

The template is placed on each candidate by rigid ICP. It is then bent on those that agree best, until one is an ear.
The search mostly ranks the ears first, and its later candidates then need no look.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from pinna.data.parameters import DEFAULT, POSE_LOCATION, POSE_ROTATION, POSE_SCALE
from pinna.fitting.cloud import BENT_CANAL_MM, PLACED_CANAL_MM, Scan
from pinna.fitting.elastic import ElasticSurface, surface_of
from pinna.fitting.gauss_newton import POSE_MASK, RIGID_MASK
from pinna.fitting.matching import Matcher
from pinna.fitting.registration import BENDING, PLACING, bend, place, settle
from pinna.fitting.search import EAR_MIDDLE, Candidate, best_first, candidates
from pinna.geometry.mesh import MIRROR
from pinna.parallel import ordered_map
from pinna.rig.bones import rotation_matrix
from pinna.rig.template import Template

LEAST_SCAN_MM = 40  # across a child's cropped ear
MOST_SCAN_MM = 800  # across head and shoulders
HEAD_MM = 150  # a smaller scan holds one ear at most
EARS_APART_MM = 60  # a second ear that is nearer would overlap the first
MOST_NOISE_MM = 0.5  # beyond this a cloud is fog, in which any shape finds points

# More of these overlook fewer ears, and take longer to refuse a scan that has none.
CANDIDATES_PER_EAR = 8  # that are placed
PLACED_AT_ONCE = 4  # in the order of the search's scores; the true ears are mostly among the first so many
SPARE_TRIES = 2  # so many more are bent than the scan can have ears

# How well the pinna's outer side must agree with the scan (`Matcher.agreement`), and within what distance.
PLACED_AGREEMENT = 0.4
CLEAR_AGREEMENT = 0.6  # ears reach 0.6 to 0.8, and a template of the wrong hand or turn on an ear up to 0.58
PLACED_TOLERANCE_MM = 2.0
BENT_AGREEMENT = 0.72
BENT_TOLERANCE_MM = 1.0
LEAST_EAR_SCALE = 0.6  # a template that must shrink or stretch beyond these, along any axis, lies on something else
MOST_EAR_SCALE = 1.6

SCALING = PLACING[-4:]  # the stages that run again once the template may also scale

# A scan with no scale is searched as if it were so many mm across. The search's own sizes bridge the steps. Its cost
# grows with the square of the extent, so the two extents of a lone ear are tried before the rest.
TRIAL_EXTENTS_MM = np.split(np.geomspace(80, 500, 6), [2])
CANDIDATES_PER_EXTENT = 3
TRIES_AT_ANY_SCALE = 2


def _side(to_ear: np.ndarray) -> str:
    return "left" if np.linalg.det(to_ear) > 0 else "right"


@dataclass(frozen=True)
class Located:
    """The template on an ear of a scan. The matcher's cloud is always a left ear, in mm."""

    to_ear: np.ndarray  # (4, 4) from the scan to the cloud's frame; it mirrors a right ear
    place: np.ndarray  # (3,) of the ear's middle, in the scan
    matcher: Matcher
    parameters: np.ndarray  # (144,), with the pose in the cloud's frame
    agreement: float

    @property
    def side(self) -> str:
        return _side(self.to_ear)

    @property
    def mirror(self) -> np.ndarray:
        """(3, 3): turns a left ear into one of this side, and back."""
        return np.diag(MIRROR) if self.side == "right" else np.eye(3)

    @property
    def scale(self) -> float:
        """mm for each unit of the scan."""
        return float(np.linalg.norm(self.to_ear[0, :3]))


def may_be_head(scan: Scan, scale: float) -> bool:
    """Whether it is large enough for two ears, if one unit of it is `scale` mm."""
    return scan.extent * scale > HEAD_MM


def _scaled_default(scales: np.ndarray | float) -> np.ndarray:
    parameters = DEFAULT.copy()
    parameters[POSE_SCALE] = scales
    return parameters


def _placed(scan: Scan, surface: ElasticSurface, candidate: Candidate) -> Located | None:
    """The template after rigid ICP, if it agrees with the scan."""
    cloud = scan.around(candidate.to_ear, candidate.size * EAR_MIDDLE)
    if cloud is None or cloud.noise > MOST_NOISE_MM:
        return None
    matcher = Matcher(surface, cloud)
    parameters = place(matcher, _scaled_default(candidate.size), PLACING, RIGID_MASK)
    agreement = matcher.agreement(surface.rig.vertices(parameters), PLACED_TOLERANCE_MM)
    if agreement >= PLACED_AGREEMENT:
        return Located(candidate.to_ear, candidate.place, matcher, parameters, agreement)
    return None


def _ranked(scan: Scan, found: list[Candidate], template: Template) -> list[Located]:
    """The candidates on which the template can be placed, best first."""
    placed = ordered_map(partial(_placed, scan, surface_of(template)), found)
    return sorted(filter(None, placed), key=lambda ear: -ear.agreement)


def _in_order_of_trial(
    scan: Scan, found: list[Candidate], is_wanted: Callable[[Candidate | Located], bool], template: Template
) -> Iterator[Located]:
    """As `_ranked`, but placed a few at a time. Clear ears come at once, so the rest may never need to be placed.

    `is_wanted` may change its mind as ears are found.
    """
    waiting = filter(is_wanted, found)
    doubtful = []
    while some := list(islice(waiting, PLACED_AT_ONCE)):
        ranked = _ranked(scan, some, template)
        doubtful += [ear for ear in ranked if ear.agreement < CLEAR_AGREEMENT]
        yield from (ear for ear in ranked if ear.agreement >= CLEAR_AGREEMENT and is_wanted(ear))
    yield from filter(is_wanted, sorted(doubtful, key=lambda ear: -ear.agreement))


def _bent(scan: Scan, placed: Located) -> Located | None:
    """With all parameters fitted, or None if that shows it to be no ear.

    The cloud is made anew in the placed template's own frame, so the result does not depend on how the scan was turned.
    """
    surface = placed.matcher.surface
    rigid_pose = np.eye(4)
    rigid_pose[:3, :3] = rotation_matrix(placed.parameters[POSE_ROTATION])
    rigid_pose[:3, 3] = placed.parameters[POSE_LOCATION]
    to_ear = np.linalg.inv(rigid_pose) @ placed.to_ear
    parameters = _scaled_default(placed.parameters[POSE_SCALE])
    cloud = scan.around(to_ear, parameters[POSE_SCALE] * EAR_MIDDLE)
    if cloud is None:
        return None

    matcher = Matcher(surface, cloud.without_canal(parameters[POSE_LOCATION], PLACED_CANAL_MM))
    parameters = place(matcher, parameters, SCALING, POSE_MASK)
    parameters = bend(matcher, parameters, BENDING)
    agreement = matcher.agreement(surface.rig.vertices(parameters), BENT_TOLERANCE_MM)
    ear_sized = all(LEAST_EAR_SCALE < scale < MOST_EAR_SCALE for scale in parameters[POSE_SCALE])
    if agreement < BENT_AGREEMENT or not ear_sized:
        return None

    matcher = Matcher(surface, cloud.without_canal(parameters[POSE_LOCATION], BENT_CANAL_MM))
    return Located(to_ear, placed.place, matcher, settle(matcher, parameters), agreement)


def _may_be_pair(one: Located, other: Candidate | Located, scale: float) -> bool:
    apart_mm = float(np.linalg.norm(one.place - other.place)) * scale
    return one.side != _side(other.to_ear) and apart_mm > EARS_APART_MM


def locate(scan: Scan, scale: float, template: Template) -> list[Located]:
    """The scan's ear, or both of a head's, if one unit of it is `scale` mm."""
    if not LEAST_SCAN_MM < scan.extent * scale < MOST_SCAN_MM:
        return []
    most_ears = 2 if may_be_head(scan, scale) else 1
    found = candidates(scan, scale, CANDIDATES_PER_EAR * most_ears, template)
    tries_left = most_ears + SPARE_TRIES
    ears: list[Located] = []

    def is_wanted(other: Candidate | Located) -> bool:
        return all(_may_be_pair(ear, other, scale) for ear in ears)

    for placed in _in_order_of_trial(scan, found, is_wanted, template):
        if bent := _bent(scan, placed):
            ears.append(bent)
        tries_left -= 1
        if len(ears) == most_ears or not tries_left:
            break
    return ears


def locate_at_any_scale(scan: Scan, template: Template) -> Located | None:
    """One ear, with the scan scaled so that the ear has about the template's size."""
    for extents in TRIAL_EXTENTS_MM:
        found = []
        for extent in extents:
            found += candidates(scan, extent / scan.extent, CANDIDATES_PER_EXTENT, template)
        for placed in _ranked(scan, best_first(found)[:CANDIDATES_PER_EAR], template)[:TRIES_AT_ANY_SCALE]:
            if bent := _bent(scan, placed):
                return bent
    return None
