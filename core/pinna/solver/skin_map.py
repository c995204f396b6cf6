"""Where on an ear a millimetre matters, for a band of frequencies.

The measure at a place is the RMS change of the directional transfer function in dB, over directions and frequencies, if
the skin there swells by a Gaussian bump 1 mm high.
"""

from dataclasses import dataclass
from math import ceil, log2

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from pinna.aliases import Note, Row
from pinna.data.directions import named_grid, unit_vectors
from pinna.data.head import Head
from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import vertex_normals
from pinna.geometry.topology import compact
from pinna.heads.checking import checked
from pinna.solver.panels import Panels
from pinna.solver.probing import Probes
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
    probes = Probes(head, Settings(frequencies=tuple(frequencies)), draws, note)
    positions = _sources(side)
    slopes = probes.slopes(positions, np.full(len(positions), 1 / len(positions)), NOTCH_DEPTH, seed)

    microphone = head.microphones[side]
    ear = compact(head.mesh.vertices, head.mesh.faces[np.linalg.norm(head.mesh.centres - microphone, axis=1) < EAR_MM])
    bumps = _bumps(ear, probes.band.elements.panels)
    changes = [bumps @ each.outward for each in slopes]
    return SkinMap(ear, np.sqrt(np.mean(np.square(changes), axis=0)), side, microphone, (band[0], band[1]))
