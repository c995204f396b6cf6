"""The mesh and the source that serve one ear for a band of frequencies."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pinna.aliases import Note
from pinna.data.head import Head
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.heads.checking import check_resolution
from pinna.parallel import ordered_map
from pinna.solver.grading import graded, ready_for_grading
from pinna.solver.pairs import local_order
from pinna.solver.panels import Panels
from pinna.solver.settings import Settings

# Where the bands end. More bands would let low frequencies use coarser meshes, but each is graded and integrated anew.
BANDS_HZ = 9000, 15000, 20500, 24000
MICROPHONE_SD_MM = 1.0  # of the Gaussian patch that stands for it
MICROPHONE_RADIUS_MM = 2.5 * MICROPHONE_SD_MM  # where the patch ends; each face in it costs a pass over all panels
# Burton and Miller's term keeps the head's inner resonances away, but converges slowly on uneven faces. It can be left
# out near the ear, where that halves the error of the mesh. Its weight rises from 0 to 1 between these distances.
COUPLING_RAMP_MM = 45, 75


@dataclass(frozen=True, eq=False)
class BandMesh:
    """One ear's `mesh` of f faces, for ascending `frequencies` (m,) in Hz.

    `flux` (f,) is ∂p/∂n in 1/mm². It integrates to −1, so that the source alone would give G. `coupling_weight` (f,)
    is Burton and Miller's coupling in units of 1/k. `pressure` (m, f) is complex, in 1/mm, and NaN until solved.
    """

    side: str
    frequencies: np.ndarray
    mesh: Mesh
    flux: np.ndarray
    coupling_weight: np.ndarray
    pressure: np.ndarray

    @cached_property
    def panels(self) -> Panels:
        return Panels(self.mesh)

    @property
    def done(self) -> np.ndarray:
        """(m,): whether each frequency is solved."""
        return np.isfinite(self.pressure).all(1)

    def take(self, rows: np.ndarray) -> "BandMesh":
        """With a copy of some of its frequencies, by their indices."""
        return replace(self, frequencies=self.frequencies[rows], pressure=self.pressure[rows])

    def unsolved(self) -> "BandMesh":
        return replace(self, pressure=np.full_like(self.pressure, np.nan))


def _gaussian_patch(panels: Panels, distances: np.ndarray, nearest_face: int) -> np.ndarray:
    """(f,): exp(−d²/2σ²) at the `distances` d from the microphone. Skin that faces the other way stays still."""
    faces_the_same_way = panels.normals @ panels.normals[nearest_face] > 0
    in_patch = (distances < MICROPHONE_RADIUS_MM) & faces_the_same_way
    in_patch[nearest_face] = True
    return np.where(in_patch, np.exp(-0.5 * (distances / MICROPHONE_SD_MM) ** 2), 0.0)


def _band_mesh(head: Head, side: str, frequencies: np.ndarray, settings: Settings, note: Note) -> BandMesh:
    microphone = head.microphones[side]
    wavelength = settings.wavelength(frequencies[-1])
    if settings.keep_mesh:
        mesh = head.mesh
        check_resolution(mesh, microphone, wavelength, note)
    else:
        mesh = graded(head.mesh, microphone[None], wavelength, settings.fineness)
    mesh = Mesh(mesh.vertices, mesh.faces[local_order(mesh.centres)])

    panels = Panels(mesh)
    foot = nearest_on(mesh, microphone[None])
    if settings.keep_mesh:
        velocity = np.zeros(len(panels))
        velocity[foot.faces[0]] = 1
        coupling_weight = np.ones(len(panels))
    else:
        distances = np.linalg.norm(panels.centres - foot.points[0], axis=1)
        velocity = _gaussian_patch(panels, distances, foot.faces[0])
        coupling_weight = np.interp(distances, COUPLING_RAMP_MM, (0, 1))
    flux = -velocity / (velocity @ panels.areas)
    pressure = np.full((len(frequencies), len(panels)), np.nan, np.complex64)
    return BandMesh(side, frequencies, mesh, flux, coupling_weight, pressure)


def band_meshes(head: Head, settings: Settings, note: Note) -> list[BandMesh]:
    """For a checked head: each ear's bands in ascending order, with nothing solved. A kept mesh has one band."""
    frequencies = settings.for_head(head.mesh).solved
    if settings.keep_mesh:
        bands = [frequencies]
    else:
        bands = np.split(frequencies, np.searchsorted(frequencies, BANDS_HZ, "right"))
        head = replace(head, mesh=ready_for_grading(head.mesh))
    wanted = [(side, band) for side in head.microphones for band in bands if len(band)]

    notes: list[str] = []
    meshes = list(ordered_map(lambda task: _band_mesh(head, *task, settings, notes.append), wanted))
    for text in dict.fromkeys(notes):  # each once, and on the caller's thread
        note(text)
    return meshes
