"""From the pressure on a head to its HRTFs: spectra at the sources, and impulse responses from those."""

from dataclasses import replace

import numpy as np
from scipy import fft

from pinna.data.directions import cartesian
from pinna.data.hrtf import Hrtf, fade
from pinna.errors import PinnaError
from pinna.files.grids import source_positions
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import encloses, nearest_on
from pinna.parallel import ordered_map
from pinna.solver.bands import BandMesh
from pinna.solver.field import transfer
from pinna.solver.settings import LEAD_M
from pinna.solver.solution import Solution

CLEARANCE_MM = 20  # of a source from the skin, since the quadrature of `field` does not hold near a panel
STATIC_WAVENUMBER = 1e-7  # per mm; stands for 0 Hz
DELAY_BINS = 5  # the last solved ones, whose delay goes on above the band; more give a steadier and less local one
LEAD_FRACTION = 1 / 3  # of a response that its lead may take at most
TAPER_FRACTION = 1 / 8  # of a response that fades out at its end, if it is cut from a longer one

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


def _static_gain(band: BandMesh, points: np.ndarray) -> np.ndarray:
    """(n,): the HRTF at 0 Hz. It is 1 only for distant sources: a near one is louder at the nearer ear there too.

    The real part of the surface pressure is even in k, so Richardson extrapolation from the first two bins gives

        p(0) = (4 Re p(k) − Re p(2k)) / 3.
    """
    pressure = (4 * band.pressure[0].real - band.pressure[1].real) / 3
    return transfer(band.panels, pressure.astype(complex), band.flux, STATIC_WAVENUMBER, points).real


def _spectra(solution: Solution, side: str, points: np.ndarray) -> np.ndarray:
    """(n, frequencies): one ear's HRTF at `points` (n, 3) in mm. For impulse responses, 0 Hz comes first."""

    def at_one_frequency(task: tuple[BandMesh, int]) -> np.ndarray:
        band, row = task
        k = solution.settings.wavenumber(band.frequencies[row])
        return transfer(band.panels, band.pressure[row], band.flux, k, points)

    bands = solution.bands_of(side)
    columns = [_static_gain(bands[0], points)] if solution.step else []
    columns += ordered_map(at_one_frequency, [(band, row) for band in bands for row in range(len(band.frequencies))])
    return np.array(columns, complex).T


def _extended(spectra: np.ndarray, bins: int, step: float) -> np.ndarray:
    """Spectra (..., solved) with all `bins` up to half the rate. Above its band, each keeps its delay and fades out.

    With the last solved bin H_m, and φ = arg Σ H_j conj(H_{j−1}) over the last few,  H_{m+j} = H_m exp(ijφ) fade_j.
    """
    missing = bins - spectra.shape[-1]
    last = spectra[..., -DELAY_BINS:]
    phase_step = np.angle(np.sum(last[..., 1:] * last[..., :-1].conj(), axis=-1, keepdims=True))
    continued = spectra[..., -1:] * np.exp(1j * phase_step) ** np.arange(1, missing + 1)
    return np.concatenate([spectra, continued * fade(missing, step)], axis=-1)


def _impulse_responses(spectra: np.ndarray, solution: Solution) -> np.ndarray:
    """(..., taps), by the inverse DFT of spectra that start at 0 Hz.

    Sound reaches the nearer ear before the head's centre, so all responses are delayed by a lead to make them causal. A
    period that is longer than the taps is cut, with a half Hann window at its end.
    """
    settings = solution.settings
    period = solution.period
    periodic = fft.irfft(_extended(spectra, period // 2 + 1, solution.step), period)
    lead = min(round(LEAD_M * settings.rate / settings.speed), int(LEAD_FRACTION * settings.taps))
    causal = np.roll(periodic, lead, axis=-1)
    if period == settings.taps:
        return causal
    taps_to_the_end = np.arange(settings.taps, 0, -1)
    window = np.sin(np.pi / 2 * np.minimum(taps_to_the_end / (TAPER_FRACTION * settings.taps), 1)) ** 2
    return causal[..., : settings.taps] * window


def _hrtf_at(solution: Solution, positions: np.ndarray) -> Hrtf:
    points = 1000 * cartesian(positions)
    spectra = np.stack([_spectra(solution, side, points) for side in solution.microphones], axis=1)
    found = Hrtf(
        positions,
        sides=tuple(solution.microphones),
        microphones=np.array(list(solution.microphones.values())),
        values=spectra,
        name=solution.name,
        history=solution.history,
        origin=f"boundary-element method, rigid surface, blocked canal; {solution.solver}",
    )
    if not solution.step:
        return replace(found, frequencies=solution.settings.solved)
    highest = float(solution.bands[-1].frequencies[-1])
    return replace(
        found, values=_impulse_responses(spectra, solution), rate=solution.settings.rate, solved_up_to=highest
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
    both = _hrtf_at(solution, np.vstack([SIDEWAYS, positions]))
    check_rows, wanted_rows = np.split(np.arange(len(both.positions)), [len(SIDEWAYS)])
    check_sides(both.take(check_rows))
    return both.take(wanted_rows)
