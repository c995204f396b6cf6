"""How the skin, the hair and the clothes give way to sound, and where on a head each of them lies."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from pinna.errors import PinnaError, check_choice

REGIONS = "skin", "hair", "clothes"  # stored solutions number them in this order
USUAL = {"clothes": 0.3}  # docs/accuracy.md holds this, and soft skin and hair, against measurements
MOST_ADMITTANCE = 2.0
HIGHEST_CORNER_HZ = 100_000

# A short haircut, in mm in the head frame as seen from the side (x, z): above a line, and outside a circle at the ear.
FOREHEAD_MM = np.array([90, 85])
NAPE_MM = np.array([-80, -45])
EAR_CENTRE_MM = np.array([-8, 5])
EAR_RADIUS_MM = 42
# Clothes cover what lies below the neck, and what lies below the jaw and too far to the side or behind to be the neck.
COLLAR_MM = -135
JAW_MM = -70
NECK_SIDE_MM = 85
NECK_BACK_MM = -105


class Admittance(NamedTuple):
    """That of one `region`, in units of the air's. Of a wave that meets it head on, it absorbs 4β / (1 + β)².

    With a `corner` in Hz it is a thin porous layer on a hard back: a resistance in series with a spring, which is stiff
    under that frequency. Then β(f) = `value` × f / (f + i corner), with time as exp(−iωt).
    """

    region: str
    value: float
    corner: float = 0.0

    def at(self, frequencies: np.ndarray) -> np.ndarray:
        if not self.corner:
            return np.full(np.shape(frequencies), complex(self.value))
        return self.value * frequencies / (frequencies + 1j * self.corner)


Admittances = Mapping[str, float | tuple[float, float]] | Iterable[Admittance]


def admittances(given: Admittances) -> tuple[Admittance, ...]:
    """Those that are not 0, checked and in the order of REGIONS."""
    rows = [(name, *np.ravel(each)) for name, each in given.items()] if isinstance(given, Mapping) else given
    found = {}
    for region, *numbers in rows:
        check_choice("region", region, REGIONS)
        if len(numbers) not in (1, 2):
            raise PinnaError(
                f"`admittance` has {len(numbers)} numbers for the {region}; give its value, and its corner"
            )
        found[region] = each = Admittance(region, *map(float, numbers))
        if not 0 <= each.value <= MOST_ADMITTANCE:
            raise PinnaError(f"`admittance` is {each.value:g} for the {region}; give 0 to {MOST_ADMITTANCE:g}")
        if not 0 <= each.corner <= HIGHEST_CORNER_HZ:
            raise PinnaError(f"`admittance` has its corner at {each.corner:g} Hz; give 0 to {HIGHEST_CORNER_HZ}")
    return tuple(found[region] for region in REGIONS if region in found and found[region].value)


def regions_of(points: np.ndarray) -> np.ndarray:
    """(n,): the index into REGIONS of points (n, 3) in mm in the head frame."""
    x, y, z = points.T
    hairline = np.interp(x, *np.transpose([NAPE_MM, FOREHEAD_MM]))
    is_at_ear = np.linalg.norm(np.c_[x, z] - EAR_CENTRE_MM, axis=1) < EAR_RADIUS_MM
    is_hair = (z > hairline) & ~is_at_ear
    is_beside_neck = (np.abs(y) > NECK_SIDE_MM) | (x < NECK_BACK_MM)
    is_clothed = (z < COLLAR_MM) | ((z < JAW_MM) & is_beside_neck)
    numbers = [REGIONS.index("clothes"), REGIONS.index("hair")]
    return np.select([is_clothed, is_hair], numbers, REGIONS.index("skin")).astype(np.int8)


def on_nodes(given: Iterable[Admittance], regions: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """(m, n): β at `frequencies` (m,) in Hz, on nodes in these `regions` (n,)."""
    by_region = np.zeros((len(frequencies), len(REGIONS)), np.complex64)
    for each in given:
        by_region[:, REGIONS.index(each.region)] = each.at(frequencies)
    return by_region[:, regions]
