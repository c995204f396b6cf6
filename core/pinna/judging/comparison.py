"""How two sets of HRTFs differ, by the measures of the LAP challenge 2024."""

from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree

from pinna.aliases import Note, Row
from pinna.data.directions import unit_vectors
from pinna.data.hrtf import ITD_CUTOFF_HZ, Hrtf, decibels, level_difference
from pinna.errors import PinnaError, warn
from pinna.judging.localisation import NEEDS, UNCERTAINTY, localisation

AUDIBLE_HZ = 20, 20000
EDGES_HZ = 20, 1000, 2000, 4000, 8000, 16000, 20000
SAME_DEGREES, NEAR_DEGREES = 0.05, 5.0


def matched(a: Hrtf, b: Hrtf, note: Note = warn) -> tuple[Hrtf, Hrtf]:
    """Both at the directions and ears that they share. Nothing is interpolated."""
    if not (sides := tuple(side for side in a.sides if side in b.sides)):
        raise PinnaError(f"{a.name} has the {a.sides[0]} ear and {b.name} the {b.sides[0]}; give the same ear")
    if a.sides != b.sides:
        note(f"compared the {sides[0]} ear alone, as one file has no other")
    swapped = len(a.positions) > len(b.positions)
    few, many = (b, a) if swapped else (a, b)
    # The radius only decides between sources in the same direction.
    here, there = (np.c_[unit_vectors(one.positions), 1e-5 * np.log(one.positions[:, 2])] for one in (few, many))
    chords, nearest = cKDTree(there).query(here)
    angles = np.degrees(2 * np.arcsin(np.minimum(chords / 2, 1)))
    same = angles < SAME_DEGREES
    kept = np.flatnonzero(same if same.mean() >= 0.5 else angles <= NEAR_DEGREES)
    if not len(kept):
        raise PinnaError(
            f"no direction of {few.name} is within {NEAR_DEGREES:g}° of one of {many.name}; use its `positions`"
        )
    if not same.all() or len(here) != len(there):
        how = "the same" if same[kept].all() else f"the nearest, {angles[kept].mean():.1f}° off on average,"
        note(f"matched {len(kept):,} of the {len(here):,} directions of {few.name} with {how} of {many.name}")
    few, many = few.take(kept).of_sides(sides), many.take(nearest[kept]).of_sides(sides)
    if np.abs(np.log(few.positions[:, 2] / many.positions[:, 2])).max() > 0.01:
        note(f"left the distances as they are: {few.positions[0, 2]:.3g} m and {many.positions[0, 2]:.3g} m")
    return (many, few) if swapped else (few, many)


def common_frequencies(a: Hrtf, b: Hrtf, highest: float, note: Note) -> np.ndarray:
    if a.rate and b.rate:
        coarse = max(a, b, key=lambda one: one.bins[1])
        found = coarse.bins[coarse.bins <= min(a.rate, b.rate) / 2]
        if not np.array_equal(a.bins, b.bins):
            note(f"took both spectra at the bins of {coarse.name}, {coarse.bins[1]:.4g} Hz apart")
    elif a.rate or b.rate:
        found = (given := a.frequencies if b.rate else b.frequencies)[given <= max(a.rate, b.rate) / 2]
    else:
        found = a.frequencies[np.isclose(a.frequencies[:, None], b.frequencies, rtol=1e-4).any(1)]
    if not len(found := found[(found >= AUDIBLE_HZ[0]) & (found <= highest)]):
        raise PinnaError(f"{a.name} and {b.name} share no frequency up to {highest:g} Hz; solve both at the same ones")
    return found


def _spectral(a: np.ndarray, b: np.ndarray, own: np.ndarray) -> dict[str, np.ndarray]:
    """For each direction, from spectra (directions, ears, bins). `own` marks the ears on the source's side."""
    distances = np.sqrt(np.mean((decibels(a) - decibels(b)) ** 2, 2))
    with np.errstate(invalid="ignore"):
        figures = {"lsd": distances.mean(1), "lsd_own_side": np.sum(distances * own, 1) / own.sum(1)}
    return ({"ild": np.abs(level_difference(a) - level_difference(b))} if a.shape[1] == 2 else {}) | figures


def hrtf_distance(
    a: Hrtf,
    b: Hrtf,
    highest: float = AUDIBLE_HZ[1],
    each: bool = False,
    uncertainty: float = UNCERTAINTY,
    note: Note = warn,
) -> list[Row]:
    """A row for all frequencies up to `highest`, then one a band: as means over the directions, or for `each`.

    `itd` is in µs, and `ild`, `lsd` and `lsd_own_side` in dB. The first row also has `localisation`
    through a, for a listener whose own HRTF is b. `note` hears how the two were matched.
    """
    names, (a, b) = {"id": a.name, "versus": b.name}, matched(a, b, note)
    narrower = min(a, b, key=lambda one: one.solved_up_to)
    if narrower.solved_up_to < highest:
        note(f"compared up to {narrower.solved_up_to:g} Hz, as {narrower.name} was solved no further")
        highest = narrower.solved_up_to
    frequencies = common_frequencies(a, b, highest, note)
    spectra, lateral = (a.spectra(frequencies), b.spectra(frequencies)), unit_vectors(a.positions)[:, 1]
    own = np.array([lateral * (1 if side == "left" else -1) > -1e-6 for side in a.sides]).T
    bands = {"all": _spectral(*spectra, own)}
    located: dict[str, float] = {}
    if a.is_binaural and b.is_binaural:
        if not each and not (located := localisation(a, b, highest, uncertainty)):
            note(f"left out localisation, which needs {NEEDS}")
        if a.rate != b.rate:
            note(f"resampled to {min(a.rate, b.rate):g} Hz for the ITD and the broadband ILD")
        a, b = (one.resampled(min(a.rate, b.rate)) for one in (a, b))
        cutoff = min(ITD_CUTOFF_HZ, narrower.solved_up_to)
        bands["all"] = {"itd": np.abs(a.itd(cutoff) - b.itd(cutoff))} | bands["all"]
        if highest >= AUDIBLE_HZ[1]:
            bands["all"]["ild"] = np.abs(level_difference(a.values) - level_difference(b.values))
    for low, high in pairwise(np.minimum((*EDGES_HZ, np.inf), highest)):
        if (inside := (frequencies > low - (low == EDGES_HZ[0])) & (frequencies <= high)).any():
            bands[f"{low:g}-{high:g} Hz"] = _spectral(spectra[0][..., inside], spectra[1][..., inside], own)

    if each:
        return [
            {"id": f"{azimuth:g} {elevation:g}", "band": band, **{name: float(v[n]) for name, v in figures.items()}}
            for band, figures in bands.items()
            for n, (azimuth, elevation, _) in enumerate(a.positions)
        ]
    return [
        {**names, "band": band, **{name: float(np.nanmean(v)) for name, v in figures.items() if np.isfinite(v).any()}}
        | (located if band == "all" else {})
        for band, figures in bands.items()
    ]
