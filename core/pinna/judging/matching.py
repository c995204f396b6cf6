"""Finds the ears, directions and frequencies at which two sets of HRTFs can be compared. Nothing is interpolated."""

import numpy as np
from scipy.spatial import cKDTree

from pinna.aliases import Note
from pinna.data.directions import chord_angles, unit_vectors
from pinna.data.hrtf import Hrtf
from pinna.errors import PinnaError

SAME_DEGREES = 0.05  # allows for angles that a file has rounded
NEAR_DEGREES = 5.0  # more would match more of a sparse grid, and add to the difference that is measured
ENOUGH_SAME = 0.5  # if this fraction of the directions is in both grids, those that are only near are left out
RADIUS_WEIGHT = 1e-5  # so small that the radius only decides between sources in the same direction
SAME_RADIUS = 0.01  # relative
SAME_FREQUENCY = 1e-4  # relative


def _shared_sides(a: Hrtf, b: Hrtf, note: Note) -> tuple[str, ...]:
    sides = tuple(side for side in a.sides if side in b.sides)
    if not sides:
        raise PinnaError(f"{a.name} has the {a.sides[0]} ear and {b.name} the {b.sides[0]}; give the same ear")
    if a.sides != b.sides:
        note(f"compared the {sides[0]} ear alone, as one file has no other")
    return sides


def _radii(hrtf: Hrtf) -> np.ndarray:
    return hrtf.positions[:, 2]


def _search_points(hrtf: Hrtf) -> np.ndarray:
    return np.c_[unit_vectors(hrtf.positions), RADIUS_WEIGHT * np.log(_radii(hrtf))]


def _at_shared_directions(sparse: Hrtf, dense: Hrtf, note: Note) -> tuple[Hrtf, Hrtf]:
    """Each direction of the set that has fewer takes its nearest neighbour in the other."""
    chords, nearest = cKDTree(_search_points(dense)).query(_search_points(sparse))
    angles = chord_angles(chords)
    is_same = angles < SAME_DEGREES
    kept = np.flatnonzero(is_same if is_same.mean() >= ENOUGH_SAME else angles <= NEAR_DEGREES)
    if not len(kept):
        raise PinnaError(
            f"no direction of {sparse.name} is within {NEAR_DEGREES:g}° of one of {dense.name}; use its `positions`"
        )
    count = len(sparse.positions)
    if not is_same.all() or count != len(dense.positions):
        how = "the same" if is_same[kept].all() else f"the nearest, {angles[kept].mean():.1f}° off on average,"
        note(f"matched {len(kept):,} of the {count:,} directions of {sparse.name} with {how} of {dense.name}")

    sparse = sparse.take(kept)
    dense = dense.take(nearest[kept])
    if np.abs(np.log(_radii(sparse) / _radii(dense))).max() > SAME_RADIUS:
        note(f"left the distances as they are: {_radii(sparse)[0]:.3g} m and {_radii(dense)[0]:.3g} m")
    return sparse, dense


def matched(a: Hrtf, b: Hrtf, note: Note) -> tuple[Hrtf, Hrtf]:
    """Both at the directions and ears that they share, in the same order."""
    sides = _shared_sides(a, b, note)
    if len(a.positions) <= len(b.positions):
        a, b = _at_shared_directions(a, b, note)
    else:
        b, a = _at_shared_directions(b, a, note)
    return a.of_sides(sides), b.of_sides(sides)


def shared_frequencies(a: Hrtf, b: Hrtf, note: Note) -> np.ndarray:
    """The Hz at which both have an exact spectrum. For two sets of impulse responses, those are the coarser bins."""
    if a.rate and b.rate:
        coarser = max(a, b, key=lambda hrtf: hrtf.bins[1])
        if not np.array_equal(a.bins, b.bins):
            note(f"took both spectra at the bins of {coarser.name}, {coarser.bins[1]:.4g} Hz apart")
        return coarser.bins[coarser.bins <= min(a.rate, b.rate) / 2]
    if a.rate:
        return b.frequencies[b.frequencies <= a.rate / 2]
    if b.rate:
        return a.frequencies[a.frequencies <= b.rate / 2]
    is_in_both = np.isclose(a.frequencies[:, None], b.frequencies, rtol=SAME_FREQUENCY).any(1)
    return a.frequencies[is_in_both]
