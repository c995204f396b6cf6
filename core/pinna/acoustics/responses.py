"""From the pressure on a head to its HRTFs."""

import numpy as np
from scipy import fft

from pinna.acoustics.field import transfer
from pinna.acoustics.solution import Part, Settings, Solution
from pinna.acoustics.soundness import encloses, nearest_on
from pinna.data.directions import cartesian, named_grid
from pinna.data.hrtf import Hrtf
from pinna.errors import PinnaError
from pinna.files.meshes import Mesh
from pinna.parallel import ordered_map

LEAD_M = 0.3  # all responses are late by the time that sound takes for this, as Mesh2HRTF's are
CLEARANCE_MM = 20
FADE_HZ = 3500
_SIDEWAYS = np.array([(azimuth, 0, 1.5) for azimuth in (60.0, 120, 300, 240)])


def check_outside(mesh: Mesh, positions: np.ndarray) -> None:
    points = 1000 * cartesian(positions)
    near = points[1000 * positions[:, 2] < np.linalg.norm(mesh.vertices, axis=1).max() + CLEARANCE_MM]
    if len(near) and (encloses(mesh, near) | (nearest_on(mesh, near)[0] < CLEARANCE_MM)).any():
        raise PinnaError(f"a source lies in the head or within {CLEARANCE_MM} mm of it; give radii in metres")


def _impulse_responses(spectra: np.ndarray, settings: Settings) -> np.ndarray:
    """0 Hz passes unchanged. Above the solved band, each spectrum keeps its last delay and fades out."""
    bins, solved = settings.taps // 2 + 1, spectra.shape[-1]
    beyond = np.arange(1, bins - solved)
    turn = (
        np.exp(1j * np.angle(np.sum(spectra[..., -4:] * spectra[..., -5:-1].conj(), -1, keepdims=True)))
        if solved > 4
        else 1
    )
    fade = np.cos(np.pi / 2 * np.minimum(beyond / min(FADE_HZ / settings.step, max(len(beyond), 1)), 1)) ** 2
    whole = np.concatenate([np.ones_like(spectra[..., :1]), spectra, spectra[..., -1:] * turn**beyond * fade], -1)
    return np.roll(fft.irfft(whole, settings.taps), round(LEAD_M * settings.rate / settings.speed), -1)


def _at(solution: Solution, positions: np.ndarray) -> Hrtf:
    settings, points, sides = solution.settings, 1000 * cartesian(positions), tuple(solution.microphones)

    def one(task: tuple[Part, int]) -> np.ndarray:
        part, row = task
        return transfer(part.panels, part.pressure[row], part.flux, settings.wavenumber(part.frequencies[row]), points)

    tasks = [(p, row) for side in sides for p in solution.parts if p.side == side for row in range(len(p.frequencies))]
    spectra = (
        np.reshape(list(ordered_map(one, tasks)), (len(sides), -1, len(points))).transpose(2, 0, 1).astype(complex)
    )
    common = positions, sides, np.array(list(solution.microphones.values()))
    if settings.frequencies:
        return Hrtf(*common, spectra, 0, settings.solved, solution.name, solution.history)
    return Hrtf(
        *common, _impulse_responses(spectra, settings), settings.rate, name=solution.name, history=solution.history
    )


def check_sides(sideways: Hrtf) -> None:
    """Refuse ears that are swapped or late, given responses for two sources on the left and then two on the right."""
    audible = sideways.bins[(sideways.bins > 1500) & (sideways.bins < 20000)]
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
    positions = named_grid("sphere") if positions is None else positions
    if not all(part.done.all() for part in solution.parts):
        raise PinnaError("the surface solution is unfinished; run `pinna hrtf` on it to finish it")
    check_outside(solution.parts[0].mesh, positions)
    both = _at(solution, np.vstack([_SIDEWAYS, positions]))
    check_sides(both.take(np.arange(len(_SIDEWAYS))))
    return both.take(np.arange(len(_SIDEWAYS), len(both.positions)))
