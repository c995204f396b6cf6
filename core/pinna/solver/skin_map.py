"""Where on an ear a millimetre matters, for a band of frequencies.

The measure at a place is the RMS change of the directional transfer function in dB, over directions and frequencies, if
the skin there swells by a Gaussian bump 1 mm high. Each direction would take an adjoint solve of its own. But a loss
that sums their levels with random signs has that RMS as the RMS of its derivative, as in Hutchinson's estimator.
"""

from dataclasses import dataclass
from math import ceil, log2

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from pinna.aliases import Note, Row
from pinna.data.directions import cartesian, named_grid, unit_vectors
from pinna.data.head import Head
from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import vertex_normals
from pinna.geometry.topology import compact
from pinna.heads.checking import checked
from pinna.solver.adjoint import incident_loads
from pinna.solver.gradients import solved_for_gradients
from pinna.solver.panels import Panels
from pinna.solver.responses import spectra_at
from pinna.solver.settings import FREQUENCY_LIMITS_HZ, Settings

BUMP_SD_MM = 2.0
BUMP_RADIUS_MM = 3 * BUMP_SD_MM
EAR_MM = 48  # the map reaches so far from the microphone
FREQUENCIES_PER_OCTAVE = 12
MOST_FREQUENCIES = 32
SOLVES = 96  # with random signs, at least; the map's own noise is about 1/√(2 × this)
# The sources: above this elevation, and on the ear's own side or this close to the median plane.
LOWEST_DEGREES = -45
ACROSS_DEGREES = 10
NOTCH_DEPTH = 0.01  # of a frequency's mean power: deeper notches count as this deep, since their level is all noise
PEAKS = 8
PEAK_SPACING_MM = 8


@dataclass(frozen=True)
class SkinMap:
    """An ear's `mesh` in mm in the head frame, and for each vertex the `change` in dB that a bump there makes.

    The bump is 1 mm high, with an SD of 2 mm. `change` (v,) is the RMS over directions and over the `band`, in Hz.
    """

    mesh: Mesh
    change: np.ndarray
    side: str
    microphone: np.ndarray
    band: tuple[float, float]

    def peaks(self) -> list[Row]:
        """The places that matter most and lie apart, in mm from the microphone."""
        remaining = self.change.copy()
        rows: list[Row] = []
        while len(rows) < PEAKS and remaining.max() > 0:
            vertex = remaining.argmax()
            place = self.mesh.vertices[vertex]
            forward, leftward, upward = (place - self.microphone).tolist()
            outward = leftward if self.side == "left" else -leftward
            rows.append(
                {"change": float(self.change[vertex]), "forward": forward, "outward": outward, "upward": upward}
            )
            remaining[np.linalg.norm(self.mesh.vertices - place, axis=1) < PEAK_SPACING_MM] = 0
        return rows


def _frequencies(band: tuple[float, float]) -> np.ndarray:
    """The middles of equal parts of the band, on a logarithmic scale."""
    least, most = FREQUENCY_LIMITS_HZ
    if len(band) != 2 or not least <= band[0] < band[1] <= most:
        raise PinnaError(
            f"`band` is not two rising frequencies from {least} to {most} Hz; give its lower and upper end"
        )
    low, high = band
    count = min(ceil(FREQUENCIES_PER_OCTAVE * log2(high / low)), MOST_FREQUENCIES)
    return np.geomspace(low, high, 2 * count + 1)[1::2]


def _sources(side: str) -> np.ndarray:
    positions = named_grid("sphere")[::2]
    towards_ear = unit_vectors(positions)[:, 1] * (1 if side == "left" else -1)
    return positions[(positions[:, 1] >= LOWEST_DEGREES) & (towards_ear >= -np.sin(np.radians(ACROSS_DEGREES)))]


def _bumps(ear: Mesh, graded: Panels) -> sparse.csr_array:
    """(v, f): the volume in mm³ that a bump at each of the ear's vertices adds to each graded face.

    Skin that faces the other way, as on the back of the pinna, stays where it is.
    """
    quadrature = graded.quadrature(BUMP_SD_MM)
    faces = quadrature.panel_of_points()
    near = cKDTree(ear.vertices).sparse_distance_matrix(
        cKDTree(quadrature.points), BUMP_RADIUS_MM, output_type="ndarray"
    )
    vertices, points = near["i"], near["j"]
    agreement = np.sum(vertex_normals(ear.vertices, ear.faces)[vertices] * graded.normals[faces[points]], axis=1)
    volumes = quadrature.weights[points] * np.exp(-((near["v"] / BUMP_SD_MM) ** 2) / 2) * (agreement > 0)
    return sparse.csr_array((volumes, (vertices, faces[points])), (len(ear.vertices), len(graded)))


def skin_map(head: Head, band: tuple[float, float], side: str, seed: int, note: Note) -> SkinMap:
    """Of the "left" or the "right" ear. The random signs follow from the `seed`."""
    frequencies = _frequencies(band)
    head = checked(head, side, note)
    draws = ceil(SOLVES / len(frequencies))
    solution, (adjoint,) = solved_for_gradients(head, Settings(frequencies=tuple(frequencies)), draws, "auto", note)
    (solved,) = solution.bands
    positions = _sources(side)

    # The level 10 log₁₀ |H|² changes by (20 / ln 10) Re(conj(H) δH) / |H|².
    spectra = spectra_at(solution, positions)[:, 0].T
    power = np.abs(spectra) ** 2
    by_level = 20 / np.log(10) * spectra / np.maximum(power, NOTCH_DEPTH * power.mean(1, keepdims=True))

    microphone = head.microphones[side]
    ear = compact(head.mesh.vertices, head.mesh.faces[np.linalg.norm(head.mesh.centres - microphone, axis=1) < EAR_MM])
    bumps = _bumps(ear, solved.elements.panels)
    random = np.random.default_rng(seed)
    changes = []
    for _ in range(draws):
        signs = random.choice([-1.0, 1.0], spectra.shape)
        signs -= signs.mean(1, keepdims=True)  # what all directions share is no cue
        strengths = by_level * signs / np.sqrt(len(positions))
        loads = incident_loads(solved, frequencies, strengths, 1000 * cartesian(positions))
        changes += [bumps @ slopes.outward for slopes in adjoint.slopes(loads)]
    return SkinMap(ear, np.sqrt(np.mean(np.square(changes), axis=0)), side, microphone, (band[0], band[1]))
