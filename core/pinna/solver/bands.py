"""The mesh and the source that serve one ear for a band of frequencies, with the pressure as far as it is solved."""

from dataclasses import dataclass, replace

import numpy as np

from pinna.aliases import Note
from pinna.data.head import Head
from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.heads.checking import check_resolution
from pinna.parallel import ordered_map
from pinna.solver import sweep
from pinna.solver.admittance import REGIONS, on_nodes, regions_of
from pinna.solver.elements import Constant, Elements, Linear
from pinna.solver.grading import graded
from pinna.solver.interpolation import Interpolant
from pinna.solver.pairs import local_order
from pinna.solver.settings import Settings
from pinna.solver.solver import Equation, Solver

TOLERANCE = 2e-3  # of each solve, in the norm of `Band.weights`; a smaller one takes more iterations
NEAR_MM = 20  # within about this of the source, the weights no longer fall with the distance


@dataclass(frozen=True, eq=False)
class Band:
    """One ear's `elements` with n nodes, for the `frequencies` (m,) in Hz that are solved or planned so far.

    `flux` (n,) is the source's ∂p/∂n in 1/mm², and `regions` (n,) index REGIONS. `pressure` (m, n) is complex, in 1/mm,
    and NaN until solved. `rounds` (m,) numbers the round of `sweep` that picked each frequency, and `tolerance` is
    that of its interpolation.
    """

    settings: Settings
    side: str
    elements: Elements
    flux: np.ndarray
    regions: np.ndarray
    frequencies: np.ndarray
    rounds: np.ndarray
    pressure: np.ndarray
    tolerance: float = sweep.TOLERANCE

    @classmethod
    def planned(cls, settings: Settings, side: str, mesh: Mesh, microphone: np.ndarray) -> Band:
        """With its first round, and nothing solved. The mesh is taken as it is."""
        order = local_order(mesh.vertices)
        mesh = Mesh(mesh.vertices[order], np.argsort(order)[mesh.faces[local_order(mesh.centres)]])
        elements = Constant(mesh) if settings.keep_mesh else Linear(mesh)
        frequencies = np.unique(settings.frequencies) if settings.frequencies else sweep.first_round(settings.highest)
        pressure = np.full((len(frequencies), len(elements.nodes)), np.nan, np.complex64)
        rounds = np.zeros(len(frequencies), int)
        flux = elements.source_at(microphone)
        return cls(settings, side, elements, flux, regions_of(elements.nodes), frequencies, rounds, pressure)

    @property
    def mesh(self) -> Mesh:
        return self.elements.mesh

    @property
    def done(self) -> np.ndarray:
        """(m,): whether each frequency is solved. The last solve of a round plans the next, so all means finished."""
        return np.isfinite(self.pressure).all(1)

    @property
    def usual_solves(self) -> int:
        """About how many such a band needs in all."""
        growth = 1 if self.settings.frequencies else sweep.USUAL_GROWTH
        return round(growth * np.count_nonzero(self.rounds == 0))

    @property
    def absorbs(self) -> np.ndarray:
        """(n,): the nodes that have an admittance."""
        return np.isin(self.regions, [REGIONS.index(each.region) for each in self.settings.absorbing])

    @property
    def has_flux(self) -> np.ndarray:
        """(n,): the nodes of the source, and those that absorb."""
        return (self.flux != 0) | self.absorbs

    @property
    def distances(self) -> np.ndarray:
        """(n,): mm from the source."""
        nodes = self.elements.nodes
        return np.linalg.norm(nodes - nodes[np.argmax(np.abs(self.flux))], axis=1)

    @property
    def weights(self) -> np.ndarray:
        """(n,): of the norm in which errors count. Distant skin has little pressure, but its share of the HRTF.

        They are √area × (distance + NEAR_MM), scaled so that the source on a flat wall, 1 / 2π distance, has about 1.
        """
        areas = self.elements.areas
        return 2 * np.pi * np.sqrt(areas / areas.sum()) * (self.distances + NEAR_MM)

    def admittance(self, frequencies: np.ndarray) -> np.ndarray:
        """(m, n), in units of the air's."""
        return on_nodes(self.settings.absorbing, self.regions, frequencies)

    def interpolant(self, rows: np.ndarray | slice = slice(None)) -> Interpolant:
        """Through some of its solves, by default all."""
        wavenumbers = self.settings.wavenumbers(self.frequencies[rows])
        return Interpolant(wavenumbers, self.pressure[rows], self.distances, self.weights)

    def equation(self, solver: Solver, row: int) -> Equation:
        frequency = self.frequencies[[row]]
        return Equation(solver, self.settings.wavenumber(frequency[0]), self.admittance(frequency)[0])

    def converged(self, pressure: np.ndarray | None, row: int) -> np.ndarray:
        if pressure is None:
            raise PinnaError(
                f"the {self.side} ear did not converge at {self.frequencies[row]:g} Hz;"
                " look for slivers, thin gaps and faces that cut each other"
            )
        return pressure

    def solve(self, solver: Solver, row: int) -> np.ndarray:
        """(n,): the pressure at one of its frequencies, starting from what the rounds before it predict."""
        earlier = self.rounds < self.rounds[row]
        guess = None
        if earlier.any():
            guess = self.interpolant(earlier).at(self.settings.wavenumbers(self.frequencies[[row]]))[0]
        return self.converged(self.equation(solver, row).solve(self.flux, self.weights, TOLERANCE, guess), row)

    def with_solve(self, row: int, pressure: np.ndarray) -> Band:
        """A copy that has this pressure and, if that ends a round, the frequencies of the next."""
        band = replace(self, pressure=self.pressure.copy())
        band.pressure[row] = pressure
        if self.settings.frequencies or not band.done.all():
            return band
        interpolant = band.interpolant()
        wavenumbers = self.settings.wavenumbers
        more = sweep.next_round(
            self.frequencies, lambda trials: interpolant.errors(wavenumbers(trials)), self.tolerance
        )
        return replace(
            band,
            frequencies=np.r_[self.frequencies, more],
            rounds=np.r_[self.rounds, np.full(len(more), self.rounds.max() + 1)],
            pressure=np.vstack([band.pressure, np.full((len(more), len(pressure)), np.nan, np.complex64)]),
        )


def planned_bands(head: Head, settings: Settings, note: Note) -> list[Band]:
    """For a checked head: one band for each ear, which holds all of its frequencies."""
    wavelength = settings.wavelength(settings.top)
    if settings.keep_mesh:
        notes: list[str] = []
        for microphone in head.microphones.values():
            check_resolution(head.mesh, microphone, wavelength, notes.append)
        for text in dict.fromkeys(notes):  # each once
            note(text)

    def planned(side: str) -> Band:
        microphone = head.microphones[side]
        mesh = head.mesh if settings.keep_mesh else graded(head.mesh, microphone, wavelength, settings.fineness)
        return Band.planned(settings, side, mesh, microphone)

    return list(ordered_map(planned, head.microphones))
