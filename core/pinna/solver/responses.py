"""From the pressure on a head to its HRTFs: spectra at the sources, and impulse responses from those."""

from dataclasses import replace
from math import ceil

import numpy as np
from scipy import fft

from pinna.data.directions import cartesian
from pinna.data.hrtf import Hrtf, fade
from pinna.errors import PinnaError
from pinna.files.grids import source_positions
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import encloses, nearest_on
from pinna.parallel import ordered_map
from pinna.solver.bands import Band
from pinna.solver.field import Run, radiated
from pinna.solver.settings import LEAD_M, Settings
from pinna.solver.solution import Solution

CLEARANCE_MM = 20  # of a source from the skin, since the quadrature of `field` does not hold near a panel
RUN_LENGTH = 28  # bins that share their points on the skin; longer runs share more work, and need more points
DELAY_BINS = 5  # the last solved ones, whose delay goes on above the band; more give a steadier and less local one
LEAD_FRACTION = 1 / 3  # of a response that its lead may take at most
TAPER_FRACTION = 1 / 8  # of a response that fades out at its end, if it is cut from a longer one
_ROUNDING_HZ = 1e-6

# The check that left and right are not swapped.
SIDEWAYS = np.array([(azimuth, 0, 1.5) for azimuth in (60.0, 120, 300, 240)])
IS_ON_THE_LEFT = SIDEWAYS[:, 0] < 180
SHADOW_HZ = 1500, 20000  # longer waves bend around the head, and are little louder on the near side
LATERAL_COSINE = 0.7  # a microphone further than about 45° from the y axis need not favour a side


def check_outside(mesh: Mesh, positions: np.ndarray) -> None:
    """Refuse `positions` (n, 3), in degrees and metres, that lie in a head or close to it."""
    clear_mm = np.linalg.norm(mesh.vertices, axis=1).max() + CLEARANCE_MM
    radii = positions[:, 2]
    near = 1000 * cartesian(positions[1000 * radii < clear_mm])
    if len(near) and (encloses(mesh, near) | (nearest_on(mesh, near).distances < CLEARANCE_MM)).any():
        raise PinnaError(
            f"a source at {radii.min():g} m lies in the head or within {CLEARANCE_MM} mm of it;"
            " give a larger radius, in metres from the head's centre"
        )


def frequencies_of(solution: Solution, side: str) -> np.ndarray:
    """In Hz: the given ones, or the bins of the impulse responses from 0 Hz up to the last that the solves reach."""
    settings = solution.settings
    if settings.frequencies:
        return np.unique(settings.frequencies)
    bins = fft.rfftfreq(settings.period_for(solution.bands[0].mesh), 1 / settings.rate)
    return bins[bins <= solution.bands_of(side)[-1].frequencies.max() + _ROUNDING_HZ]


def runs_of(band: Band, frequencies: np.ndarray) -> list[tuple[np.ndarray, Run]]:
    """Some of `frequencies_of`, in runs for `field`, each with its indices."""
    wavenumbers = band.settings.wavenumbers(frequencies)
    length = 1 if band.settings.frequencies else RUN_LENGTH
    groups = np.array_split(np.arange(len(frequencies)), ceil(len(frequencies) / length))
    step = float(wavenumbers[1] - wavenumbers[0]) if len(wavenumbers) > 1 else 0.0
    return [(group, Run(float(wavenumbers[group[0]]), step, len(group))) for group in groups]


def _band_spectra(band: Band, frequencies: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(frequencies, t), with time as exp(−iωt)."""
    interpolant = None if band.settings.frequencies else band.interpolant()

    def of_run(task: tuple[np.ndarray, Run]) -> np.ndarray:
        indices, run = task
        pressure = interpolant.at(run.wavenumbers) if interpolant else band.pressure[indices]
        flux = band.flux - 1j * run.wavenumbers[:, None] * band.admittance(frequencies[indices]) * pressure
        return radiated(band.elements, pressure, flux, run, points)

    return np.vstack(list(ordered_map(of_run, runs_of(band, frequencies))))


def _spectra(solution: Solution, side: str, points: np.ndarray) -> np.ndarray:
    """(t, frequencies): one ear's HRTF at `points` (t, 3) in mm, conjugated into signal processing's exp(+iωt)."""
    bands = solution.bands_of(side)
    frequencies = frequencies_of(solution, side)
    ends = np.searchsorted(frequencies, [band.frequencies.max() + _ROUNDING_HZ for band in bands[:-1]])
    parts = [_band_spectra(band, own, points) for band, own in zip(bands, np.split(frequencies, ends)) if len(own)]
    return np.vstack(parts).T.conj().astype(complex)


def _continuation(spectra: np.ndarray, period: int, rate: float) -> np.ndarray:
    """The factors (..., bins) that continue the last of the solved spectra up to half the rate.

    Above its band, each keeps its delay and fades out. With the last solved bin H_m, and φ = arg Σ H_j conj(H_{j−1})
    over the last few,  H_{m+j} = H_m exp(ijφ) fade_j.
    """
    missing = period // 2 + 1 - spectra.shape[-1]
    last = spectra[..., -DELAY_BINS:]
    phase_step = np.angle(np.sum(last[..., 1:] * last[..., :-1].conj(), axis=-1, keepdims=True))
    return np.exp(1j * phase_step * np.arange(1, missing + 1)) * fade(missing, rate / period)


class Sampling:
    """From spectra that start at 0 Hz to a head's impulse responses, by the inverse DFT.

    Sound reaches the nearer ear before the head's centre, so all responses are delayed by a lead to make them causal. A
    period that is not as long as the taps is cut or filled with zeros, and ends in half a Hann window.
    """

    def __init__(self, settings: Settings, mesh: Mesh) -> None:
        self._rate = settings.rate
        self._taps = settings.taps_for(mesh)
        self._period = settings.period_for(mesh)
        self._lead = min(round(LEAD_M * settings.rate / settings.speed), int(LEAD_FRACTION * self._taps))
        kept = min(self._taps, self._period)
        taper = np.minimum(np.arange(kept, 0, -1) / (TAPER_FRACTION * kept), 1)
        self._window = np.ones(kept) if self._taps == self._period else np.sin(np.pi / 2 * taper) ** 2

    def responses(self, spectra: np.ndarray) -> np.ndarray:
        """(..., taps)."""
        continued = spectra[..., -1:] * _continuation(spectra, self._period, self._rate)
        periodic = fft.irfft(np.concatenate([spectra, continued], axis=-1), self._period)
        kept = np.roll(periodic, self._lead, axis=-1)[..., : len(self._window)] * self._window
        return np.pad(kept, [(0, 0)] * (kept.ndim - 1) + [(0, self._taps - len(self._window))])

    def pulled_back(self, slope: np.ndarray, spectra: np.ndarray) -> np.ndarray:
        """From a loss's derivative by the responses to that by their spectra, as ∂/∂Re + i ∂/∂Im.

        The delay of the fade above the band counts as fixed.
        """
        bins = np.arange(self._period // 2 + 1)
        undelayed = np.exp(2j * np.pi * bins * self._lead / self._period)
        copies = np.where((bins == 0) | (bins == bins[-1]), 1, 2)  # the others stand for a negative frequency too
        windowed = slope[..., : len(self._window)] * self._window
        by_bin = fft.rfft(windowed, self._period) * undelayed * copies / self._period
        solved, faded = np.split(by_bin, [spectra.shape[-1]], axis=-1)
        solved[..., -1] += np.sum(faded * _continuation(spectra, self._period, self._rate).conj(), axis=-1)
        return solved


def spectra_at(solution: Solution, positions: np.ndarray) -> np.ndarray:
    """(positions, ears, frequencies) at `frequencies_of`."""
    points = 1000 * cartesian(positions)
    return np.stack([_spectra(solution, side, points) for side in solution.microphones], axis=1)


def hrtf_of(solution: Solution, positions: np.ndarray, spectra: np.ndarray) -> Hrtf:
    """From what `spectra_at` gives."""
    settings = solution.settings
    surface = "absorbing" if any(band.absorbs.any() for band in solution.bands) else "rigid"
    found = Hrtf(
        positions,
        sides=tuple(solution.microphones),
        microphones=np.array(list(solution.microphones.values())),
        values=spectra,
        name=solution.name,
        history=solution.history,
        origin=f"boundary-element method, {surface} surface, blocked canal; {solution.solver}",
    )
    if settings.frequencies:
        return replace(found, frequencies=np.unique(settings.frequencies))
    return replace(
        found,
        values=Sampling(settings, solution.bands[0].mesh).responses(spectra),
        rate=settings.rate,
        solved_up_to=min(float(solution.bands[-1].frequencies.max()), settings.rate / 2),
    )


def check_sides(sideways: Hrtf) -> None:
    """Refuse ears that are swapped or late, given the responses to the sources SIDEWAYS."""
    low, high = SHADOW_HZ
    shadowed = sideways.bins[(sideways.bins > low) & (sideways.bins <= min(sideways.highest, high))]
    powers = np.sum(np.abs(sideways.spectra(shadowed)) ** 2, axis=2)  # (sources, ears)
    for side, microphone, power in zip(sideways.sides, sideways.microphones, powers.T):
        is_lateral = abs(microphone[1]) > LATERAL_COSINE * np.linalg.norm(microphone)
        favours_left = power[IS_ON_THE_LEFT].sum() > power[~IS_ON_THE_LEFT].sum()
        if len(shadowed) and is_lateral and favours_left != (side == "left"):
            raise PinnaError(f"the {side} ear hears the other side louder; check the microphones and that +y is left")
    if sideways.is_binaural and (np.sign(sideways.itd()) != np.where(IS_ON_THE_LEFT, 1, -1)).any():
        raise PinnaError("sound reaches the far ear first; check the microphones and that +y is left")


def responses(solution: Solution, positions: np.ndarray | None = None) -> Hrtf:
    """The HRTF of a finished solution at positions (n, 3) in degrees and metres, by default on the whole sphere.

    It is the pressure at the microphone over that at the origin with no head there.
    """
    positions = source_positions(positions)
    if not solution.is_finished:
        raise PinnaError("the surface solution is unfinished; run `hrtf()` on it to finish it")
    check_outside(solution.bands[0].mesh, positions)
    with_checks = np.vstack([SIDEWAYS, positions])
    both = hrtf_of(solution, with_checks, spectra_at(solution, with_checks))
    check_rows, wanted_rows = np.split(np.arange(len(both.positions)), [len(SIDEWAYS)])
    check_sides(both.take(check_rows))
    return both.take(wanted_rows)
