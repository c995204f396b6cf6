"""How a loss on one ear's HRTF changes with the skin, by the adjoint method and Hadamard's formula.

Let u be the microphone's sound on the skin. Let v be the sound there of loudspeakers at the HRTF's sources, each as
strong as the loss's derivative by that source's response. If the skin moves outward by the small distance w, and the
microphone by δx, then

    δloss = Re Σ ( ∫ w (∇u·∇v − k² (1 − β²) u v) dS + i k ∫ β u v δ(dS) + δx·(∇v − i k β v n) ),

where ∇ runs along the skin, β is its admittance and δ(dS) its growth. The sum is over the solved frequencies, since the
responses at all others are blends of theirs. So v takes one more solve at each, whatever the number of vertices.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import splu

from pinna.parallel import ordered_map
from pinna.solver.bands import Band
from pinna.solver.field import irradiated
from pinna.solver.responses import runs_of
from pinna.solver.solver import Solver

TOLERANCE = 5e-3  # of each solve, as a share of the loudspeakers' sound; a smaller one takes more iterations


class Slopes(NamedTuple):
    """Of a loss, on a band's mesh: by w for each mm² of each face (f,), by each face's growth in area (f,), and by the
    microphone's place (3,)."""

    outward: np.ndarray
    growth: np.ndarray
    microphone: np.ndarray


def incident_loads(
    band: Band, frequencies: np.ndarray, strengths: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What `irradiated` gives, for each of the band's solved frequencies, with the admittance's part in the first.

    `strengths` (frequencies, t) belong to the `frequencies` of the HRTF, and to the `targets` (t, 3) in mm.
    """
    runs = ordered_map(
        lambda task: irradiated(band.elements, strengths[task[0]], task[1], targets), runs_of(band, frequencies)
    )
    slopes, values = (np.vstack(each) for each in zip(*runs))
    wavenumbers = band.settings.wavenumbers(frequencies)
    slopes += 1j * wavenumbers[:, None] * band.admittance(frequencies) * values
    if band.settings.frequencies:
        return slopes, values
    interpolant = band.interpolant()
    return interpolant.pulled_back(wavenumbers, slopes), interpolant.pulled_back(wavenumbers, values)


class Adjoint:
    """For a solved band of linear elements, with a `solver` that takes a flux at every node."""

    def __init__(self, band: Band, solver: Solver, tolerance: float = TOLERANCE) -> None:
        self._tolerance = tolerance
        self._band = band
        self._solver = solver
        self._mass = splu(band.elements.mass.astype(complex).tocsc())
        self._hat_gradients = band.elements.panels.hat_gradients

    def _total_field(self, row: int, incident_slope: np.ndarray, incident: np.ndarray) -> np.ndarray:
        """v (n,): the loudspeakers' sound, less the sound that the skin would send out with their flux as its own."""
        band = self._band
        scale = np.linalg.norm(band.weights * incident)
        if not scale:
            return incident
        echo = band.equation(self._solver, row).solve(incident_slope / scale, band.weights, self._tolerance)
        return incident - scale * band.converged(echo, row)

    def _slopes_at(self, row: int, incident_slope: np.ndarray, incident: np.ndarray) -> Slopes:
        band = self._band
        faces = band.mesh.faces
        k = band.settings.wavenumber(band.frequencies[row])
        admittance = band.admittance(band.frequencies[[row]])[0][faces].mean(1)
        u = band.pressure[row][faces]
        v = self._total_field(row, incident_slope, incident)[faces]

        u_gradient = np.einsum("fc,fcx->fx", u, self._hat_gradients)
        v_gradient = np.einsum("fc,fcx->fx", v, self._hat_gradients)
        mean_product = (u.sum(1) * v.sum(1) + np.sum(u * v, axis=1)) / 12  # of two linear functions over a triangle
        outward = np.sum(u_gradient * v_gradient, axis=1) - k * k * (1 - admittance**2) * mean_product
        growth = 1j * k * admittance * mean_product

        # The gradient of v jumps from face to face, so it is averaged over the source's own flux.
        normal_gradient = -1j * k * (admittance * v.mean(1))[:, None] * band.elements.panels.normals
        shares = -band.flux[faces].mean(1) * band.elements.panels.areas
        return Slopes(outward.real, growth.real, (shares @ (v_gradient + normal_gradient)).real)

    def slopes(self, loads: tuple[np.ndarray, np.ndarray]) -> list[Slopes]:
        """For each solved frequency, from `incident_loads`. The loss's own are their sum."""
        incident_slopes, incident = (self._mass.solve(each.T.astype(complex)).T for each in loads)
        rows = range(len(incident))
        return list(ordered_map(lambda row: self._slopes_at(row, incident_slopes[row], incident[row]), rows))
