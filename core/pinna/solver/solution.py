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
from pinna.solver.admittance import REGIONS
from pinna.solver.bands import Band, planned_bands
from pinna.solver.elements import Constant, Linear
from pinna.solver.identity import UNNAMED, solver_name
from pinna.solver.settings import Settings

SAME_MM = 0.02  # two fits of one scan differ in their last digits, and count as one head


@dataclass(frozen=True)
class Solution:
    """The sound pressure on a head's surface, from which the HRTF of any direction follows.

    `head_vertices` (v, 3) are those of the head that was given, by which it is known again. `microphones` has a point
    (3,) for each side. Both are in mm, in the head frame. Each ear has one of the `bands`, or in a file of format
    version 1 several, in ascending order.
    """

    name: str
    head_vertices: np.ndarray
    settings: Settings
    microphones: dict[str, np.ndarray]
    bands: list[Band]
    history: tuple[str, ...] = ()
    solver: str = field(default_factory=solver_name)

    @classmethod
    def planned(cls, head: Head, settings: Settings, note: Note = warn) -> Solution:
        """The meshes for a checked head, with nothing solved."""
        bands = planned_bands(head, settings, note)
        return cls(head.name, head.mesh.vertices, settings, head.microphones, bands, head.history)

    def is_of(self, head: Head, settings: Settings) -> bool:
        """Whether it was planned for these settings, at any rate and taps, and for this head to within SAME_MM."""
        if settings.sampled_like(self.settings) != self.settings or head.microphones.keys() != self.microphones.keys():
            return False
        own = Mesh(self.head_vertices, np.empty((0, 3), int))
        gaps = [distances_to(own, head.mesh.vertices).max(), distances_to(head.mesh, own.vertices).max()]
        gaps += [np.linalg.norm(place - head.microphones[side]) for side, place in self.microphones.items()]
        return all(gap < SAME_MM for gap in gaps)

    @property
    def progress(self) -> tuple[int, int]:
        """The solves that are done, and an estimate of all, which is exact for a finished ear."""
        done = [np.count_nonzero(band.done) for band in self.bands]
        planned = [len(band.frequencies) for band in self.bands]
        usual = [0 if band.done.all() else band.usual_solves for band in self.bands]
        return int(sum(done)), int(np.maximum(planned, usual).sum())

    @property
    def is_finished(self) -> bool:
        return all(band.done.all() for band in self.bands)

    def bands_of(self, side: str) -> list[Band]:
        return [band for band in self.bands if band.side == side]

    def unsolved(self) -> Solution:
        """Each ear's finest mesh, for the present solver to fill in."""
        bands = [
            Band.planned(self.settings, side, self.bands_of(side)[-1].mesh, microphone)
            for side, microphone in self.microphones.items()
        ]
        return replace(self, bands=bands, solver=solver_name())

    def sampled_like(self, settings: Settings) -> Solution:
        """For responses with the rate and the taps of these settings."""
        return replace(self, settings=self.settings.sampled_like(settings))

    def only(self, ear: str) -> Solution:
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
    def of(cls, record: Record) -> Solution:
        """The reverse of `batch`."""
        stored = record.require(StoredSolution)
        try:
            settings = Settings(**{"admittance": ()} | json.loads(stored.settings))  # version 1 has none
            solution = cls(
                name=str(stored.id[0]),
                head_vertices=stored.head,
                settings=settings,
                microphones={side: stored.microphones[side] for side in SIDES if side in stored.microphones},
                bands=[_restored(band, settings) for band in stored.bands],
                history=stored.history,
                solver=stored.solver or UNNAMED,
            )
            is_whole = solution._has_every_frequency()
        except ArithmeticError, LookupError, PinnaError, TypeError, ValueError:
            is_whole = False
        if not is_whole:
            raise PinnaError(f"{record.source} is not a whole surface solution; solve the head again")
        return solution

    def _has_every_frequency(self) -> bool:
        """Whether it has an ear, and each ear's bands hold the given frequencies, or else reach the highest."""
        settings = self.settings
        for side in self.microphones:
            held = np.concatenate([band.frequencies for band in self.bands_of(side)])
            if settings.frequencies and not np.array_equal(held, np.unique(settings.frequencies)):
                return False
            if len(np.unique(held)) < len(held) or not (held > 0).all():
                return False
            if not settings.frequencies and held.max() < min(settings.highest, settings.rate / 2):
                return False
        return bool(self.microphones)


def _stored(band: Band) -> StoredBand:
    return StoredBand(
        side=band.side,
        frequencies=band.frequencies,
        rounds=band.rounds,
        vertices=band.mesh.vertices,
        faces=band.mesh.faces.astype(np.int32),
        flux=band.flux,
        regions=band.regions,
        pressure=band.pressure.view(np.float32).reshape(*band.pressure.shape, 2),
    )


def _restored(stored: StoredBand, settings: Settings) -> Band:
    mesh = Mesh(stored.vertices, stored.faces.astype(np.int64))
    regions = np.zeros(len(stored.flux), np.int8) if stored.regions is None else stored.regions
    if not np.isin(regions, range(len(REGIONS))).all():
        raise ValueError
    return Band(
        settings,
        stored.side,
        elements=Constant(mesh) if len(stored.flux) == len(mesh.faces) else Linear(mesh),
        flux=stored.flux.astype(float),
        regions=regions.astype(np.int8),
        frequencies=stored.frequencies,
        rounds=np.zeros(len(stored.frequencies), int) if stored.rounds is None else stored.rounds,
        pressure=stored.pressure.astype(np.float32).view(np.complex64)[..., 0],
    )
