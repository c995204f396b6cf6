"""How two sets of HRTFs differ, by the measures of the LAP challenge 2024.

For each direction, with A and B the two transfer functions of one ear:

    itd   |ITD_a − ITD_b| in µs; see `Hrtf.itd`
    ild   |ILD_a − ILD_b| in dB; see `level_difference`
    lsd   the log-spectral distance √(mean over linear bins of (20 log₁₀ |A / B|)²) in dB, as a mean over the ears

Means over the directions are unweighted, and levels are not aligned.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pinna.aliases import Note, Row
from pinna.data.hrtf import ITD_CUTOFF_HZ, Hrtf, decibels, level_difference
from pinna.errors import PinnaError, warn
from pinna.judging.directional import dtf_distances
from pinna.judging.localisation import NEEDS, UNCERTAINTY, localisation
from pinna.judging.matching import matched, shared_frequencies

AUDIBLE_HZ = 20, 20000
BAND_EDGES_HZ = 20, 1000, 2000, 4000, 8000, 16000, 20000, np.inf
WHOLE_BAND = "all"

Differences = dict[str, np.ndarray]  # each measure (directions,) by its name


def _within_solved_band(a: Hrtf, b: Hrtf, highest: float, note: Note) -> float:
    narrower = min(a, b, key=lambda hrtf: hrtf.solved_up_to)
    if narrower.solved_up_to >= highest:
        return highest
    note(f"compared up to {narrower.solved_up_to:g} Hz, as {narrower.name} was solved no further")
    return narrower.solved_up_to


def _compared_frequencies(a: Hrtf, b: Hrtf, highest: float, note: Note) -> np.ndarray:
    shared = shared_frequencies(a, b, note)
    frequencies = shared[(shared >= AUDIBLE_HZ[0]) & (shared <= highest)]
    if not len(frequencies):
        raise PinnaError(f"{a.name} and {b.name} share no frequency up to {highest:g} Hz; solve both at the same ones")
    return frequencies


def _bands(frequencies: np.ndarray, highest: float) -> Iterator[tuple[str, np.ndarray]]:
    """The name and the mask of each band that holds a frequency. One on an edge belongs to the band below it."""
    for low, high in pairwise(np.minimum(BAND_EDGES_HZ, highest)):
        inside = frequencies <= high
        if low > BAND_EDGES_HZ[0]:
            inside &= frequencies > low
        if inside.any():
            yield f"{low:g}-{high:g} Hz", inside


def _ipsilateral(hrtf: Hrtf) -> np.ndarray:
    """(directions, ears): whether the source is on the ear's own side. The median plane is on both."""
    return hrtf.towards_ears > -1e-6


def _spectral_differences(a: np.ndarray, b: np.ndarray, ipsilateral: np.ndarray) -> Differences:
    """Of spectra (directions, ears, bins). `lsd_own_side` is NaN where no ear is on the source's side."""
    differences = {}
    if a.shape[1] == 2:
        differences["ild"] = np.abs(level_difference(a) - level_difference(b))
    lsd = np.sqrt(np.mean((decibels(a) - decibels(b)) ** 2, 2))
    differences["lsd"] = lsd.mean(1)
    with np.errstate(invalid="ignore"):
        differences["lsd_own_side"] = np.sum(lsd * ipsilateral, 1) / ipsilateral.sum(1)
    return differences


def _differences_by_band(a: Hrtf, b: Hrtf, highest: float, note: Note) -> dict[str, Differences]:
    frequencies = _compared_frequencies(a, b, highest, note)
    spectra_a = a.spectra(frequencies)
    spectra_b = b.spectra(frequencies)
    ipsilateral = _ipsilateral(a)
    by_band = {WHOLE_BAND: _spectral_differences(spectra_a, spectra_b, ipsilateral)}
    for band, inside in _bands(frequencies, highest):
        by_band[band] = _spectral_differences(spectra_a[..., inside], spectra_b[..., inside], ipsilateral)
    return by_band


def _with_hrir_differences(spectral: Differences, a: Hrtf, b: Hrtf, highest: float, note: Note) -> Differences:
    """With the ITD first. If the whole audible band counts, the ILD too comes from the impulse responses, as LAP's."""
    rate = min(a.rate, b.rate)
    if a.rate != b.rate:
        note(f"resampled to {rate:g} Hz for the ITD and the broadband ILD")
    a = a.resampled(rate)
    b = b.resampled(rate)
    cutoff = min(ITD_CUTOFF_HZ, a.solved_up_to, b.solved_up_to)
    differences = {"itd": np.abs(a.itd(cutoff) - b.itd(cutoff)), **spectral}
    if highest >= AUDIBLE_HZ[1]:
        differences["ild"] = np.abs(level_difference(a.values) - level_difference(b.values))
    return differences


def _rows_by_direction(by_band: dict[str, Differences], positions: np.ndarray) -> Iterator[Row]:
    for band, differences in by_band.items():
        for direction, (azimuth, elevation, _) in enumerate(positions):
            cells = {name: float(values[direction]) for name, values in differences.items()}
            yield {"id": f"{azimuth:g} {elevation:g}", "band": band, **cells}


def _means(differences: Differences) -> Row:
    return {name: float(np.nanmean(values)) for name, values in differences.items() if np.isfinite(values).any()}


def hrtf_distance(
    a: Hrtf,
    b: Hrtf,
    highest: float = AUDIBLE_HZ[1],
    each: bool = False,
    uncertainty: float = UNCERTAINTY,
    note: Note = warn,
) -> list[Row]:
    """How two HRTFs differ: a row for all frequencies, then one for each band. `Table.of` makes a table of them.

    - `a`: the HRTF to score.
    - `b`: the listener's own.
    - `highest`: the Hz up to which they are compared, if both were solved that far.
    - `each`: a row for each direction too, in place of their mean, and no localisation.
    - `uncertainty`: that of the modelled listener in dB; less is keener.
    - `note`: hears how the two were matched.

    `itd` is in µs, and `ild`, `lsd` and `lsd_own_side` are in dB. For impulse responses, the first row also has
    `dtf`, the RMS difference in dB of the directional transfer functions, with `dtf_low` under 4 kHz and `dtf_high`
    above. It predicts the listener's `polar_error` in degrees and `quadrant_errors` in % through a, and the same as
    `own_…` through b.
    """
    a, b = matched(a, b, note)
    highest = _within_solved_band(a, b, highest, note)
    by_band = _differences_by_band(a, b, highest, note)
    localisation_errors: Row = {}
    if a.is_binaural and b.is_binaural:
        if not each:
            localisation_errors = localisation(a, b, highest, uncertainty)
            if not localisation_errors:
                note(f"left out localisation, which needs {NEEDS}")
        by_band[WHOLE_BAND] = _with_hrir_differences(by_band[WHOLE_BAND], a, b, highest, note)

    if each:
        return list(_rows_by_direction(by_band, a.positions))
    rows = [{"id": a.name, "versus": b.name, "band": band, **_means(values)} for band, values in by_band.items()]
    if a.rate and b.rate:
        rows[0] |= dtf_distances(a, b, highest)
    rows[0] |= localisation_errors
    return rows
