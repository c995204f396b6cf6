"""From the pressure on a head to its HRTFs."""

from dataclasses import replace

import numpy as np
from scipy import fft

from pinna.data.directions import cartesian, checked_grid, named_grid
from pinna.data.hrtf import Hrtf, fade
from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import encloses, nearest_on
from pinna.parallel import ordered_map
from pinna.solver.field import transfer
from pinna.solver.solution import LEAD_M, Part, Solution

CLEARANCE_MM = 20
STATIC_WAVENUMBER = 1e-7  # per mm; stands for 0 Hz
LEAD_SHARE, TAPER_SHARE = 1 / 3, 1 / 8  # of a response: its lead at most, and the fade at its end if it is cut
_SIDEWAYS = np.array([(azimuth, 0, 1.5) for azimuth in (60.0, 120, 300, 240)])


def check_outside(mesh: Mesh, positions: np.ndarray) -> None:
    points = 1000 * cartesian(positions)
    near = points[1000 * positions[:, 2] < np.linalg.norm(mesh.vertices, axis=1).max() + CLEARANCE_MM]
    if len(near) and (encloses(mesh, near) | (nearest_on(mesh, near)[0] < CLEARANCE_MM)).any():
        raise PinnaError(
            f"a source at {positions[:, 2].min():g} m lies in the head or within {CLEARANCE_MM} mm of it;"
            " give a larger radius, in metres from the head's centre"
        )


def _static_gain(part: Part, points: np.ndarray) -> np.ndarray:
    """The HRTF at 0 Hz. It is 1 only for distant sources: a near one is louder at the nearer ear at any frequency.

    The real part of the surface pressure is even in k, so the first two bins give p(0) = (4 p(k) − p(2k)) / 3.
    """
    pressure = (4 * part.pressure[0].real - part.pressure[1].real) / 3
    return transfer(part.panels, pressure.astype(complex), part.flux, STATIC_WAVENUMBER, points).real


def _up_to_half_the_rate(spectra: np.ndarray, bins: int, step: float) -> np.ndarray:
    """Above the solved band, each spectrum keeps its last delay and fades out."""
    beyond = bins - spectra.shape[-1]
    last = spectra[..., -5:]
    turn = np.exp(1j * np.angle(np.sum(last[..., 1:] * last[..., :-1].conj(), -1, keepdims=True)))
    return np.concatenate([spectra, spectra[..., -1:] * turn ** np.arange(1, beyond + 1) * fade(beyond, step)], -1)


def _impulse_responses(spectra: np.ndarray, solution: Solution) -> np.ndarray:
    """From spectra that start at 0 Hz. A period that is longer than the taps is cut, so that nothing wraps around."""
    settings, period = solution.settings, round(solution.settings.rate / solution.step)
    lead = min(round(LEAD_M * settings.rate / settings.speed), int(LEAD_SHARE * settings.taps))
    whole = np.roll(fft.irfft(_up_to_half_the_rate(spectra, period // 2 + 1, solution.step), period), lead, -1)
    if period == settings.taps:
        return whole
    to_the_end = np.arange(settings.taps, 0, -1) / (TAPER_SHARE * settings.taps)
    return whole[..., : settings.taps] * np.sin(np.pi / 2 * np.minimum(to_the_end, 1)) ** 2


def _spectra(parts: list[Part], solution: Solution, points: np.ndarray) -> np.ndarray:
    """(points, frequencies) of one ear's parts. For impulse responses, 0 Hz comes first."""

    def one(task: tuple[Part, int]) -> np.ndarray:
        part, row = task
        k = solution.settings.wavenumber(part.frequencies[row])
        return transfer(part.panels, part.pressure[row], part.flux, k, points)

    solved = ordered_map(one, [(part, row) for part in parts for row in range(len(part.frequencies))])
    static = [_static_gain(parts[0], points)] if solution.step else []
    return np.array([*static, *solved], complex).T


def _at(solution: Solution, positions: np.ndarray) -> Hrtf:
    points, sides = 1000 * cartesian(positions), tuple(solution.microphones)
    ears = ([part for part in solution.parts if part.side == side] for side in sides)
    spectra = np.stack([_spectra(parts, solution, points) for parts in ears], 1)
    found = Hrtf(
        positions,
        sides,
        np.array(list(solution.microphones.values())),
        spectra,
        name=solution.name,
        history=solution.history,
        origin=f"boundary-element method, rigid surface, blocked canal; {solution.solver}",
    )
    if not solution.step:
        return replace(found, frequencies=solution.settings.solved)
    highest = float(solution.parts[-1].frequencies[-1])
    return replace(
        found, values=_impulse_responses(spectra, solution), rate=solution.settings.rate, solved_up_to=highest
    )


def check_sides(sideways: Hrtf) -> None:
    """Refuse ears that are swapped or late, given responses for two sources on the left and then two on the right."""
    audible = sideways.bins[(sideways.bins > 1500) & (sideways.bins <= min(sideways.highest, 20000))]
    for side, microphone, power in zip(
        sideways.sides, sideways.microphones, np.abs(sideways.spectra(audible)).swapaxes(0, 1) ** 2
    ):
        lateral = abs(microphone[1]) > 0.7 * np.linalg.norm(microphone)
        if len(audible) and lateral and (power[:2].sum() > power[2:].sum()) != (side == "left"):
            raise PinnaError(f"the {side} ear hears the other side louder; check the microphones and that +y is left")
    if sideways.is_binaural and (np.sign(sideways.itd()) != [1, 1, -1, -1]).any():
        raise PinnaError("sound reaches the far ear first; check the microphones and that +y is left")


def responses(solution: Solution, positions: np.ndarray | None = None) -> Hrtf:
    """The HRTF of a finished solution at positions (n, 3) in degrees and metres, by default on the whole sphere.

    It is the pressure at the microphone over that at the origin with no head there.
    """
    positions = named_grid("sphere") if positions is None else checked_grid(np.asarray(positions), "the grid")
    if not all(part.done.all() for part in solution.parts):
        raise PinnaError("the surface solution is unfinished; run `hrtf()` on it to finish it")
    check_outside(solution.parts[0].mesh, positions)
    both = _at(solution, np.vstack([_SIDEWAYS, positions]))
    check_sides(both.take(np.arange(len(_SIDEWAYS))))
    return both.take(np.arange(len(_SIDEWAYS), len(both.positions)))
