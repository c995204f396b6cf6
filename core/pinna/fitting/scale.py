"""Finds the ears of a scan whose unit may be unknown. The pinna's height, CIPIC's d5, is the yardstick."""

import numpy as np

from pinna.data.parameters import DEFAULT
from pinna.errors import PinnaError
from pinna.files.mesh_reading import MILLIMETRES
from pinna.fitting.cloud import Scan
from pinna.fitting.gauss_newton import RIGID_MASK
from pinna.fitting.locating import MOST_SCAN_MM, Located, locate, locate_at_any_scale
from pinna.rig.anthropometry import measure
from pinna.rig.interface import Rig
from pinna.rig.template import Template

ADULT_HEIGHT_MM = 48, 82  # adults' mean ± 3 SD
STATED_HEIGHT_MM = 30, 100  # where the user states the unit, a child's ear passes too


def pinna_height(vertices: np.ndarray, rig: Rig) -> float:
    """In mm, of a left ear (v, 3) in the ear frame."""
    return measure(vertices, rig)["d5"]


def _height(ear: Located, template: Template) -> float:
    """In the mm of its cloud, as the ear would measure sitting as the template does."""
    return pinna_height(template.vertices(np.where(RIGID_MASK, DEFAULT, ear.parameters)), template)


def ears_at_any_scale(scan: Scan, name: str, template: Template) -> tuple[list[Located], float]:
    """The ears, fitted at the template's size, and their height in the scan's own unit."""
    first = locate_at_any_scale(scan, template)
    if first is None:
        raise PinnaError(f"found no ear in {name}; give a scan of an ear or a head, at most {MOST_SCAN_MM} mm across")
    height = _height(first, template) / first.scale
    scale = pinna_height(template.rest, template) / height
    return locate(scan, scale, template) or [first], height


def ears_and_unit(scan: Scan, name: str, units: str | None, template: Template) -> tuple[list[Located], str]:
    """The ears, and the given unit or else the smallest that makes them human-sized."""
    if units:
        tried = [units]
        low, high = STATED_HEIGHT_MM
    else:
        tried = sorted(MILLIMETRES, key=MILLIMETRES.__getitem__)
        low, high = ADULT_HEIGHT_MM
    for unit in tried:
        ears = locate(scan, MILLIMETRES[unit], template)
        if ears and all(low <= _height(ear, template) <= high for ear in ears):
            return ears, unit

    # The search at a known scale misses an ear that is far from the template's size.
    ears, height = ears_at_any_scale(scan, name, template)
    for unit in tried:
        if low <= height * MILLIMETRES[unit] <= high:
            return ears, unit
    raise PinnaError(
        f"the ear in {name} is {height:.3g} units high, which is no adult's size in {', '.join(tried)};"
        " give the right `units`, or measure the ear and give `ear_height` in mm"
    )
