"""An HRTF together with the derivative of any loss on it by the head's shape."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pinna.aliases import Note
from pinna.data.directions import cartesian
from pinna.data.head import Head
from pinna.data.hrtf import Hrtf
from pinna.data.record import Records, batches_of
from pinna.errors import PinnaError, warn
from pinna.files.grids import source_positions
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.geometry.normals import face_areas
from pinna.heads.checking import checked
from pinna.heads.derivatives import parameter_slopes
from pinna.rig.interface import Rig
from pinna.solver.adjoint import TOLERANCE, Adjoint, Slopes, incident_loads
from pinna.solver.bands import Band
from pinna.solver.given import as_head
from pinna.solver.panels import Panels
from pinna.solver.responses import Sampling, check_outside, frequencies_of, hrtf_of, spectra_at
from pinna.solver.settings import Settings
from pinna.solver.simulation import Simulation
from pinna.solver.solution import Solution
from pinna.solver.sweep import GRADIENT_TOLERANCE

# The slopes go from the graded mesh to the head's own through points that are about this far apart. Beside the head's
# own edges, that decides how even they are from vertex to vertex; their sum over any patch does not depend on it.
EAR_MM = 50
EAR_SPACING_MM = 1.0
MOST_SLACK = 10
_NO_AREA_MM2 = 1e-9


@dataclass(frozen=True)
class ShapeGradient:
    """The derivative of a loss by the shape of a `head`, which is the one that was solved, with any repairs.

    `vertices` (v, 3) has it for each vertex of `head.mesh`, and `microphones` (3,) for each side, all per mm. A
    microphone is taken to stay on the skin, so move it with the vertices around it.
    """

    head: Head
    vertices: np.ndarray
    microphones: dict[str, np.ndarray]

    def change_to(self, other: Head | Records) -> float:
        """The loss's change, to first order, from this head to a close `other` one, which may have other faces."""
        other = as_head(other)
        own = self.head.mesh.vertices
        by_skin = np.sum(self.vertices * (nearest_on(other.mesh, own).points - own))
        moves = {side: other.microphones[side] - self.head.microphones[side] for side in self.microphones}
        return float(by_skin + sum(self.microphones[side] @ move for side, move in moves.items()))

    def by_parameters(self, ears: Records, rig: Rig | None = None) -> np.ndarray:
        """(ears, 144): the derivative by each parameter of the one or two `ears` from which `head()` made the head.

        It is per unit of the parameter. The ear changes in place on a skull that stays, so this is for its shape. For
        its pose, and for the head's size, use `change_to`. `rig` is needed only for ears of a rig of your own.
        """
        return parameter_slopes(self.head, self.vertices, self.microphones, batches_of(ears), rig)


class Transfer:
    """Carries slopes from a band's faces to the vertices of the head's own `mesh`, and keeps their sums."""

    def __init__(self, band: Band, mesh: Mesh) -> None:
        graded = band.elements.panels
        is_at_ear = band.distances[band.mesh.faces].min(1) < EAR_MM
        quadrature = graded.quadrature(np.where(is_at_ear, 2 * EAR_SPACING_MM, graded.longest))
        mesh = Mesh(mesh.vertices, mesh.faces[face_areas(mesh.vertices, mesh.faces) > _NO_AREA_MM2])
        feet = nearest_on(mesh, quadrature.points)
        own = Panels(Mesh(mesh.vertices, mesh.faces[feet.faces]))
        gradients = own.hat_gradients
        hats = 1 / 3 + np.einsum("qcx,qx->qc", gradients, feet.points - own.centres)

        self._count = len(mesh.vertices)
        self._graded_faces = quadrature.panel_of_points()
        self._corners = mesh.faces[feet.faces]
        # For each point and corner: how far the skin moves outward, and how much it grows, as that corner moves.
        self._outward = quadrature.weights[:, None, None] * hats[..., None] * own.normals[:, None]
        self._growth = quadrature.weights[:, None, None] * gradients

    def to_vertices(self, slopes: Slopes) -> np.ndarray:
        outward, growth = (each[self._graded_faces, None, None] for each in (slopes.outward, slopes.growth))
        vertices = np.zeros((self._count, 3))
        np.add.at(vertices, self._corners, outward * self._outward + growth * self._growth)
        return vertices


def solved_for_gradients(
    head: Head, settings: Settings, gradients: int, device: str, note: Note, slack: float
) -> tuple[Solution, list[Adjoint]]:
    """A checked head's solution, and an adjoint for each of its bands, planned for about so many `gradients`."""
    if settings.keep_mesh:
        raise PinnaError("gradients need the graded mesh's smooth pressure; leave out `keep_mesh`")
    planned = Solution.planned(head, settings, note)
    solution = replace(planned, bands=[replace(band, tolerance=slack * GRADIENT_TOLERANCE) for band in planned.bands])
    simulation = Simulation(solution, device=device, gradients=gradients)
    for _ in simulation.steps():
        pass
    return solution, [
        Adjoint(band, simulation.solvers[index], slack * TOLERANCE) for index, band in enumerate(solution.bands)
    ]


class DifferentiableHrtf:
    """Solves a head, and then gives the derivative of any loss on its `hrtf` by its shape.

    The arguments are those of `hrtf()`. Each call of `gradient` takes less time than the solve.
    `slack`, from 1 to 10, multiplies the tolerances, for the many steps of an optimisation.
    """

    def __init__(
        self,
        head: Head | Records,
        settings: Settings | None = None,
        ear: str = "both",
        positions: np.ndarray | str | Path | None = None,
        device: str = "auto",
        note: Note = warn,
        slack: float = 1.0,
    ) -> None:
        if not 1 <= slack <= MOST_SLACK:
            raise PinnaError(f"the slack is {slack:g}; give 1 to {MOST_SLACK}")
        settings = settings or Settings()
        positions = source_positions(positions)
        self._head = checked(as_head(head), ear, note)
        check_outside(self._head.mesh, positions)

        self._solution, self._adjoints = solved_for_gradients(self._head, settings, 1, device, note, slack)
        self._spectra = spectra_at(self._solution, positions)
        self.hrtf: Hrtf = hrtf_of(self._solution, positions, self._spectra)

    def gradient(self, slope: np.ndarray) -> ShapeGradient:
        """From the `slope` of a loss by `hrtf.values`, in their shape, to its derivative by the head's shape.

        For transfer functions the slope is complex, ∂loss/∂Re + i ∂loss/∂Im, as torch gives it.
        """
        slope = np.asarray(slope)
        if slope.shape != self.hrtf.values.shape or not np.isfinite(slope).all():
            raise PinnaError(
                f"the slope is not {self.hrtf.values.shape} finite numbers; give one for each of the HRTF's"
            )
        solution = self._solution
        if not solution.settings.frequencies:
            slope = Sampling(solution.settings, solution.bands[0].mesh).pulled_back(slope.real, self._spectra)

        targets = 1000 * cartesian(self.hrtf.positions)
        vertices = np.zeros(self._head.mesh.vertices.shape)
        microphones = {}
        for band, adjoint, strengths in zip(solution.bands, self._adjoints, slope.transpose(1, 2, 0)):
            loads = incident_loads(band, frequencies_of(solution, band.side), strengths, targets)
            slopes = Slopes(*(np.sum(each, axis=0) for each in zip(*adjoint.slopes(loads))))
            vertices += Transfer(band, self._head.mesh).to_vertices(slopes)
            microphones[band.side] = slopes.microphone
        return ShapeGradient(self._head, vertices, microphones)
