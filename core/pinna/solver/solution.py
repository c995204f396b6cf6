"""What is to be solved for a head, what has been, and its file form."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np

from pinna.aliases import Note
from pinna.data.ears import SIDES
from pinna.data.head import Head
from pinna.data.record import Record
from pinna.data.surface import StoredBand, StoredSolution
from pinna.errors import PinnaError, warn
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.heads.checking import check_resolution
from pinna.metrics.distances import distance
from pinna.parallel import ordered_map
from pinna.solver.grading import graded
from pinna.solver.identity import UNNAMED, solver_name
from pinna.solver.near import local_order
from pinna.solver.panels import Panels

RATES = 48000, 44100
LIMITS = {"highest": (1000, 24000), "speed": (300, 400), "fineness": (0.5, 4), "taps": (64, 2048)}
FREQUENCY_LIMITS_HZ = 20, 24000
SAME_MM = 0.02
LEAD_M = 0.3  # all responses are late by the time that sound takes for this, as Mesh2HRTF's are
RINGING_SECONDS = 1e-3  # after the last arrival; a drawn ear's response has then fallen by 38 dB or more
BANDS_HZ = 9000, 15000, 20500, 24000  # each has its own mesh
MICROPHONE_MM = 1.0  # the standard deviation of the patch that stands for it
# Burton and Miller's term keeps the head's inner resonances away, but converges slowly on uneven faces. It can be
# left out near the ear, where that halves the error of the mesh.
UNCOUPLED_MM = 45, 75


@dataclass(frozen=True)
class Settings:
    """Impulse responses of `taps` samples at `rate`, solved up to `highest`, unless `frequencies` are given (all Hz).

    `speed` is that of sound in m/s, and `fineness` divides the edge lengths of the graded meshes.
    """

    rate: int = 48000
    taps: int = 256
    highest: float = 20000.0
    frequencies: tuple[float, ...] = ()
    speed: float = 346.18
    fineness: float = 1.0
    keep_mesh: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "frequencies", tuple(map(float, self.frequencies)))
        for name, (low, high) in LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise PinnaError(f"`{name}` is {getattr(self, name):g}; give {low:g} to {high:g}")
        low, high = FREQUENCY_LIMITS_HZ
        for frequency in self.frequencies:
            if not low <= frequency <= high:
                raise PinnaError(f"`frequencies` has {frequency:g}; give {low} to {high} Hz")
        if self.rate not in RATES:
            raise PinnaError(
                f"`rate` is {self.rate}, and the solver offers 48000 and 44100; players resample as needed"
            )
        if self.taps % 2:
            raise PinnaError(f"`taps` is {self.taps}; give an even number")

    @property
    def step(self) -> float:
        """Hz between the bins of an impulse response; 0 for given frequencies."""
        return 0.0 if self.frequencies else self.rate / self.taps

    @property
    def solved(self) -> np.ndarray:
        if self.frequencies:
            return np.unique(np.array(self.frequencies, float))
        return self.step * np.arange(1, min(int(np.ceil(self.highest / self.step)), self.taps // 2) + 1)

    def for_head(self, mesh: Mesh) -> "Settings":
        """With enough taps for the lead, the way to the furthest skin and back, and the ear's ringing.

        Frequencies at equal steps give a periodic response, so whatever came later would wrap around to its start.
        """
        path = LEAD_M + 2 * np.linalg.norm(mesh.vertices, axis=1).max() / 1000
        needed = (path / self.speed + RINGING_SECONDS) * self.rate
        return self if needed <= self.taps else replace(self, taps=32 * int(np.ceil(needed / 32)))

    def wavenumber(self, frequency: float) -> float:
        """Per mm."""
        return 2 * np.pi * float(frequency) / (1000 * self.speed)


@dataclass(frozen=True, eq=False)
class Part:
    """One ear's mesh for a band. `pressure` (frequencies, faces) is NaN until solved; `Solver` has the rest."""

    side: str
    frequencies: np.ndarray
    mesh: Mesh
    flux: np.ndarray
    shares: np.ndarray
    pressure: np.ndarray

    @cached_property
    def panels(self) -> Panels:
        return Panels(self.mesh)

    @property
    def done(self) -> np.ndarray:
        return np.isfinite(self.pressure).all(1)


def _part(head: Head, side: str, frequencies: np.ndarray, settings: Settings, note: Note) -> Part:
    microphone, wavelength = head.microphones[side], 1000 * settings.speed / frequencies[-1]
    if settings.keep_mesh:
        check_resolution(mesh := head.mesh, microphone, wavelength, note)
    else:
        mesh = graded(head.mesh, microphone[None], wavelength, settings.fineness)
    mesh = Mesh(mesh.vertices, mesh.faces[local_order(mesh.vertices[mesh.faces].mean(1))])
    panels, (_, (face,), (foot,)) = Panels(mesh), nearest_on(mesh, microphone[None])
    flux, shares = (np.arange(len(panels)) == face).astype(float), np.ones(len(panels))
    if not settings.keep_mesh:
        distances = np.linalg.norm(panels.centres - foot, axis=1)
        patch = (distances < 2.5 * MICROPHONE_MM) & (panels.normals @ panels.normals[face] > 0) | (flux > 0)
        flux, shares = (
            patch * np.exp(-0.5 * (distances / MICROPHONE_MM) ** 2),
            np.interp(distances, UNCOUPLED_MM, (0, 1)),
        )
    unsolved = np.full((len(frequencies), len(panels)), np.nan, np.complex64)
    return Part(side, frequencies, mesh, -flux / (flux @ panels.areas), shares, unsolved)


@dataclass(frozen=True)
class Solution:
    """The sound pressure on a head's surface, from which the HRTF of any direction follows."""

    name: str
    head: np.ndarray  # the vertices of the head that was given
    settings: Settings
    microphones: dict[str, np.ndarray]
    parts: list[Part]
    history: tuple[str, ...] = ()
    solver: str = field(default_factory=solver_name)

    @classmethod
    def planned(cls, head: Head, settings: Settings, note: Note = warn) -> "Solution":
        """The meshes for a checked head, with nothing solved."""
        frequencies = settings.for_head(head.mesh).solved
        bands = np.split(frequencies, np.searchsorted(frequencies, () if settings.keep_mesh else BANDS_HZ, "right"))
        wanted = [(side, band) for side in head.microphones for band in bands if len(band)]
        said: dict[str, None] = {}
        parts = list(ordered_map(lambda part: _part(head, *part, settings, said.setdefault), wanted))
        for text in said:
            note(text)
        return cls(head.name, head.mesh.vertices, settings, head.microphones, parts, head.history)

    def is_of(self, head: Head, settings: Settings) -> bool:
        """Whether it was planned for this head. Two fits of one scan differ in their last digits, and count as one."""
        if settings != self.settings or head.microphones.keys() != self.microphones.keys():
            return False
        ours, theirs = (Mesh(vertices, head.mesh.faces[:0]) for vertices in (self.head, head.mesh.vertices))
        moves = [float(np.linalg.norm(place - head.microphones[side])) for side, place in self.microphones.items()]
        return all(gap < SAME_MM for gap in (distance(ours, theirs)["hausdorff"], *moves))

    @property
    def step(self) -> float:
        """Hz between the solved frequencies; 0 for given ones."""
        return 0.0 if self.settings.frequencies else float(self.parts[0].frequencies[0])

    def unsolved(self) -> "Solution":
        """The same meshes, for the present solver to fill in."""
        parts = [replace(part, pressure=np.full_like(part.pressure, np.nan)) for part in self.parts]
        return replace(self, parts=parts, solver=solver_name())

    def only(self, ear: str) -> "Solution":
        if ear not in ("both", *self.microphones):
            raise PinnaError(f"the solution has no {ear} ear; solve the head again with `ear='{ear}'`")
        microphones = {side: place for side, place in self.microphones.items() if ear in (side, "both")}
        return replace(self, microphones=microphones, parts=[part for part in self.parts if part.side in microphones])

    @property
    def progress(self) -> tuple[int, int]:
        """The solves that are done, and all."""
        return sum(int(part.done.sum()) for part in self.parts), sum(len(part.frequencies) for part in self.parts)

    def batch(self) -> StoredSolution:
        """Its stored form, as far as it is solved."""
        return StoredSolution(
            id=np.array([self.name]),
            history=self.history,
            head=self.head.astype(np.float32),
            settings=json.dumps(asdict(self.settings)),
            solver=self.solver,
            microphones=self.microphones,
            bands=tuple(map(_stored, self.parts)),
        )

    @classmethod
    def of(cls, batch: Record) -> "Solution":
        """The reverse of `batch`."""
        stored = batch.require(StoredSolution)
        parts = list(map(_restored, stored.bands))
        microphones = {side: stored.microphones[side] for side in SIDES if side in stored.microphones}
        try:
            settings = Settings(**json.loads(stored.settings))
            period = settings.taps if settings.frequencies else round(settings.rate / float(parts[0].frequencies[0]))
            solved = replace(settings, taps=max(period, settings.taps)).solved
            for ear in microphones or [""]:
                if not np.array_equal(np.concatenate([p.frequencies for p in parts if p.side == ear]), solved):
                    raise ValueError
        except (ArithmeticError, LookupError, TypeError, ValueError):
            raise PinnaError(f"{batch.source} is not a whole surface solution; solve the head again") from None
        solver = stored.solver or UNNAMED
        return cls(str(stored.id[0]), stored.head, settings, microphones, parts, stored.history, solver)


def _stored(part: Part) -> StoredBand:
    return StoredBand(
        side=part.side,
        frequencies=part.frequencies,
        vertices=part.mesh.vertices,
        faces=part.mesh.faces.astype(np.int32),
        flux=part.flux,
        coupling_weight=part.shares,
        pressure=part.pressure.copy().view(np.float32).reshape(*part.pressure.shape, 2),
    )


def _restored(band: StoredBand) -> Part:
    mesh = Mesh(band.vertices, band.faces)
    pressure = band.pressure.astype(np.float32).view(np.complex64)[..., 0]
    return Part(
        band.side, band.frequencies, mesh, band.flux.astype(float), band.coupling_weight.astype(float), pressure
    )
