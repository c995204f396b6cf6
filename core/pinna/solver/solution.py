"""The pressure on a head's surface, as far as it is solved, and its stored form."""

import json
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from pinna.aliases import Note
from pinna.data.ears import SIDES
from pinna.data.head import Head
from pinna.data.record import Record
from pinna.data.surface import StoredBand, StoredSolution
from pinna.errors import PinnaError, warn
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import distances_to
from pinna.solver.bands import BandMesh, band_meshes
from pinna.solver.identity import UNNAMED, solver_name
from pinna.solver.settings import Settings

SAME_MM = 0.02  # two fits of one scan differ in their last digits, and count as one head


@dataclass(frozen=True)
class Solution:
    """The sound pressure on a head's surface, from which the HRTF of any direction follows.

    `head_vertices` (v, 3) are those of the head that was given, by which it is known again. `microphones` has a point
    (3,) for each side. Both are in mm, in the head frame.
    """

    name: str
    head_vertices: np.ndarray
    settings: Settings
    microphones: dict[str, np.ndarray]
    bands: list[BandMesh]
    history: tuple[str, ...] = ()
    solver: str = field(default_factory=solver_name)

    @classmethod
    def planned(cls, head: Head, settings: Settings, note: Note = warn) -> "Solution":
        """The meshes for a checked head, with nothing solved."""
        bands = band_meshes(head, settings, note)
        return cls(head.name, head.mesh.vertices, settings, head.microphones, bands, head.history)

    def is_of(self, head: Head, settings: Settings) -> bool:
        """Whether it was planned with these settings, for vertices and microphones within SAME_MM of this head's."""
        if settings != self.settings or head.microphones.keys() != self.microphones.keys():
            return False
        own = Mesh(self.head_vertices, np.empty((0, 3), int))
        gaps = [distances_to(own, head.mesh.vertices).max(), distances_to(head.mesh, own.vertices).max()]
        gaps += [np.linalg.norm(place - head.microphones[side]) for side, place in self.microphones.items()]
        return all(gap < SAME_MM for gap in gaps)

    @property
    def step(self) -> float:
        """Hz between the solved frequencies; 0 for given ones."""
        return 0.0 if self.settings.frequencies else float(self.bands[0].frequencies[0])

    @property
    def period(self) -> int:
        """The samples after which its impulse responses would repeat. A large head makes them more than the taps."""
        return round(self.settings.rate / self.step)

    @property
    def progress(self) -> tuple[int, int]:
        """The solves that are done, and all."""
        done = sum(np.count_nonzero(band.done) for band in self.bands)
        return int(done), sum(len(band.frequencies) for band in self.bands)

    @property
    def is_finished(self) -> bool:
        return all(band.done.all() for band in self.bands)

    def bands_of(self, side: str) -> list[BandMesh]:
        return [band for band in self.bands if band.side == side]

    def unsolved(self) -> "Solution":
        """The same meshes, for the present solver to fill in."""
        return replace(self, bands=[band.unsolved() for band in self.bands], solver=solver_name())

    def only(self, ear: str) -> "Solution":
        """That of the "left" or the "right" ear, or for "both" all that it has."""
        if ear == "both":
            return self
        if ear not in self.microphones:
            raise PinnaError(f"the solution has no {ear} ear; solve the head again with `ear='{ear}'`")
        return replace(self, microphones={ear: self.microphones[ear]}, bands=self.bands_of(ear))

    def batch(self) -> StoredSolution:
        """Its stored form, as far as it is solved."""
        return StoredSolution(
            id=np.array([self.name]),
            history=self.history,
            head=self.head_vertices.astype(np.float32),
            settings=json.dumps(asdict(self.settings)),
            solver=self.solver,
            microphones=self.microphones,
            bands=tuple(map(_stored, self.bands)),
        )

    @classmethod
    def of(cls, record: Record) -> "Solution":
        """The reverse of `batch`."""
        stored = record.require(StoredSolution)
        try:
            solution = cls(
                name=str(stored.id[0]),
                head_vertices=stored.head,
                settings=Settings(**json.loads(stored.settings)),
                microphones={side: stored.microphones[side] for side in SIDES if side in stored.microphones},
                bands=list(map(_restored, stored.bands)),
                history=stored.history,
                solver=stored.solver or UNNAMED,
            )
            is_whole = solution._has_every_frequency()
        except (ArithmeticError, LookupError, TypeError, ValueError):
            is_whole = False
        if not is_whole:
            raise PinnaError(f"{record.source} is not a whole surface solution; solve the head again")
        return solution

    def _has_every_frequency(self) -> bool:
        """Whether it has an ear, and each ear's bands hold just what the settings ask for."""
        settings = self.settings
        if not settings.frequencies:
            settings = replace(settings, taps=max(self.period, settings.taps))
        held = [np.concatenate([band.frequencies for band in self.bands_of(side)]) for side in self.microphones]
        return bool(held) and all(np.array_equal(frequencies, settings.solved) for frequencies in held)


def _stored(band: BandMesh) -> StoredBand:
    pressure = band.pressure.copy()  # other threads may be solving on
    return StoredBand(
        side=band.side,
        frequencies=band.frequencies,
        vertices=band.mesh.vertices,
        faces=band.mesh.faces.astype(np.int32),
        flux=band.flux,
        coupling_weight=band.coupling_weight,
        pressure=pressure.view(np.float32).reshape(*pressure.shape, 2),
    )


def _restored(stored: StoredBand) -> BandMesh:
    return BandMesh(
        side=stored.side,
        frequencies=stored.frequencies,
        mesh=Mesh(stored.vertices, stored.faces),
        flux=stored.flux.astype(float),
        coupling_weight=stored.coupling_weight.astype(float),
        pressure=stored.pressure.astype(np.float32).view(np.complex64)[..., 0],
    )
