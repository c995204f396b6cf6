"""Data augmentation for a mixed recipe, which makes a network for any use.

Its batches have fewer or smaller views at times, half of its ears are free of flaws, and some are the study's. The
others vary more or less widely, and beyond what the rig can make. Each probability here divides the training between
such cases: what a network gains on one, it is taught less of on the others.
"""

from typing import NamedTuple

import numpy as np

from pinna.data.cameras import MIN_SIZE, Cameras
from pinna.data.parameters import DEFAULT, HIGH, LOCATIONS, LOW
from pinna.views.flaws import Flaws

VIEW_PROBABILITIES = {25: 0.45, 9: 0.25, 3: 0.17, 1: 0.13}  # of a batch having at most so many views
SHRINKING_PROBABILITIES = {1: 0.65, 2: 0.2, 4: 0.15}  # of its pictures' sides being divided by so much
FLAW_PROBABILITY = 0.5
STUDY_PROBABILITY = 0.4  # of an ear being one of the study's
SPREAD_RANGE = 0.3, 1.4  # any other ear's difference from the default is scaled by a factor in this range
LUMPY_PROBABILITY = 0.4  # of such an ear also getting lumps, and noise on its locations
MAX_LOCATION_SD_MM = 1.5  # of that noise

# Lumps take an ear about as far from the rig as real ears lie from the rig's nearest.
LUMP_WAVES = 12
WAVENUMBER_SD = 0.2  # radians a mm along each axis, which makes waves about 20 mm long
LUMP_AMPLITUDE_SD_MM = 0.2
PHASE_RANGE = 7  # radians: a little over a whole turn


class Ear(NamedTuple):
    """One ear to render."""

    parameters: np.ndarray  # (144,)
    is_lumpy: bool = False


def _choice(probabilities: dict[int, float], random: np.random.Generator) -> int:
    return int(random.choice(list(probabilities), p=list(probabilities.values())))


def some_cameras(cameras: Cameras, random: np.random.Generator) -> Cameras:
    """These standard cameras, or fewer or smaller ones."""
    views = min(_choice(VIEW_PROBABILITIES, random), len(cameras))
    size = max(cameras.size // _choice(SHRINKING_PROBABILITIES, random), MIN_SIZE)
    return Cameras.standard(views, size)


def some_flaws(flaws: Flaws, random: np.random.Generator) -> Flaws:
    """A random part of these flaws, or none."""
    return flaws.some(random) if random.random() < FLAW_PROBABILITY else Flaws()


def varied(parameters: np.ndarray, random: np.random.Generator) -> Ear:
    """An ear (144,) moved towards the default one or away from it, and at times made irregular."""
    parameters = DEFAULT + random.uniform(*SPREAD_RANGE) * (parameters - DEFAULT)
    is_lumpy = random.random() < LUMPY_PROBABILITY
    noise = random.normal(0, random.uniform(0, MAX_LOCATION_SD_MM), len(parameters))
    if is_lumpy:
        parameters[LOCATIONS] += noise[LOCATIONS]
    return Ear(np.clip(parameters, LOW, HIGH), is_lumpy)


def with_lumps(vertices: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Vertices (v, 3) in mm, displaced by random plane waves: x ↦ x + Σ a sin(k · x + φ)."""
    wavevectors = random.normal(0, WAVENUMBER_SD, (3, LUMP_WAVES)).astype(np.float32)
    phases = random.uniform(0, PHASE_RANGE, LUMP_WAVES).astype(np.float32)
    amplitudes = random.normal(0, LUMP_AMPLITUDE_SD_MM, (LUMP_WAVES, 3))
    return vertices + np.sin(vertices.astype(np.float32) @ wavevectors + phases) @ amplitudes
