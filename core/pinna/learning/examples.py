"""Where training gets its ears: from a dataset on disk, or rendered as it goes."""

import hashlib
from functools import partial
from typing import Protocol

import numpy as np

from pinna.data.cameras import MIN_SIZE, Cameras
from pinna.data.ears import Ears
from pinna.data.parameters import DEFAULT, HIGH, LOCATIONS, LOW
from pinna.data.views import Dataset, Views
from pinna.errors import PinnaError
from pinna.files.hdf5 import Reader
from pinna.gpu import own_kernels_on_gpu
from pinna.learning.body import Minibatch
from pinna.learning.devices import choose_device
from pinna.learning.recipe import FLAW_FIELDS, Recipe
from pinna.rig import sampling
from pinna.rig.interface import Rig, default_rig
from pinna.rig.template import template
from pinna.views.flaws import Flaws

STUDY_SHARE = 0.4  # of a mixed recipe's ears


class Examples(Protocol):
    cameras: Cameras
    rig: str
    history: tuple[str, ...]
    bounds: np.ndarray  # (2, 144): the lowest and highest parameters in training
    counts: dict[str, int]  # ears an epoch, in "train" and "validation"
    digest: str  # tells a resumed run that these are the same ears

    def fetch(self, split: str, epoch: int, batch: np.ndarray, share: slice) -> Minibatch:
        """A share of a batch of ascending indices."""


class Stored:
    """A dataset's ears, read from disk when they are needed."""

    def __init__(self, reader: Reader, depth: bool) -> None:
        if not len(reader):
            raise PinnaError(f"{reader.source} holds no ears; check the command that made it")
        first = reader.read(0, 1).require(Dataset)
        if first.parameters is None:
            raise PinnaError(f"{reader.source} has no true parameters to learn; render it from parameters, not meshes")
        if depth and first.depth is None:
            raise PinnaError(f"{reader.source} has no depth; train with `depth=False`")
        self._reader = reader
        self._unused = ("detail",) if depth else ("detail", "depth")
        self.cameras, self.rig, self.history = first.cameras, first.rig, first.history

        digest, splits, extremes = hashlib.sha256(f"{self.cameras} {self.rig}".encode()), reader.splits, []
        for start in range(0, len(reader), 4096):
            stop = min(start + 4096, len(reader))
            ears = reader.pick(range(start, stop), Ears, without=["detail"]).require(Ears)
            if len(trained := ears.parameters[splits[start:stop] == "train"]):
                extremes += [trained.min(0), trained.max(0)]
                digest.update(trained)
        self._rows = {split: np.flatnonzero(splits == split) for split in ("train", "validation")}
        self.counts = {split: len(rows) for split, rows in self._rows.items()}
        if self.counts["train"] < 2 or not self.counts["validation"]:
            raise PinnaError(
                f"{reader.source} has {self.counts['train']} training and {self.counts['validation']} validation ears,"
                " and needs at least 2 and 1; pack more ears, or with another `split`"
            )
        self.bounds, self.digest = np.array([np.min(extremes, 0), np.max(extremes, 0)]), digest.hexdigest()

    def fetch(self, split: str, epoch: int, batch: np.ndarray, share: slice) -> Minibatch:
        views = self._reader.pick(self._rows[split][batch[share]], Views, self._unused).require(Views)
        depth = None if views.depth is None else np.asarray(views.depth)
        return Minibatch(self.cameras, np.asarray(views.image), depth, views.parameters)


class Rendered:
    """New training ears in every epoch, and fixed validation ears in the study's proportion of 1 to 9.

    A mixed recipe makes a network for any use. Its batches have fewer or smaller views at times, half of its ears are
    free of flaws, and some are the study's. The others vary more or less widely, and beyond what the rig can make.
    """

    def __init__(self, recipe: Recipe, rig: Rig | None = None, device: str = "auto") -> None:
        self._rig, self._recipe = rig or default_rig(), recipe
        self._distribution = sampling.Distribution(recipe.vary, recipe.spread, rig)
        self._study = sampling.Distribution(rig=rig)
        self._flaws = Flaws(**{name: getattr(recipe, name) for name in FLAW_FIELDS})
        self.cameras, self.bounds = Cameras.standard(recipe.views, recipe.size), self._distribution.bounds
        if recipe.mixed:
            self.bounds = np.sort(np.vstack([self.bounds, self._study.bounds]), 0)[[0, -1]]
        self.rig = self.digest = self._rig.digest
        self._renderer = None
        # A cascade reads its views on the host, and flaws are drawn there.
        if recipe.arch != "cascade" and self._rig is template() and not self._flaws and own_kernels_on_gpu(device):
            from pinna.views.cuda import Renderer

            choose_device(device)
            self._renderer = Renderer()
        self.history: tuple[str, ...] = ()
        self.counts = {"train": recipe.ears, "validation": max(recipe.ears // 9, 1)}

    def _some_cameras(self, random: np.random.Generator) -> Cameras:
        views = random.choice([25, 9, 3, 1], p=[0.45, 0.25, 0.17, 0.13])
        size = self.cameras.size // random.choice([1, 2, 4], p=[0.65, 0.2, 0.15])
        return Cameras.standard(min(views, len(self.cameras)), max(int(size), MIN_SIZE))

    def _ear(self, stream: int, index: int, random: np.random.Generator) -> tuple[np.ndarray, bool]:
        """Its parameters, and whether it gets lumps."""
        place = self._recipe.seed, index, index + 1, stream
        if not self._recipe.mixed:
            return self._distribution.draw(*place)[0], False
        if random.random() < STUDY_SHARE:
            return self._study.draw(*place)[0], False
        ear = DEFAULT + random.uniform(0.3, 1.4) * (self._distribution.draw(*place)[0] - DEFAULT)
        odd = random.random() < 0.4
        return np.clip(ear + odd * LOCATIONS * random.normal(0, random.uniform(0, 1.5), len(ear)), LOW, HIGH), odd

    def fetch(self, split: str, epoch: int, batch: np.ndarray, share: slice) -> Minibatch:
        stream, first = (
            (sampling.TRAINING, epoch * self.counts[split]) if split == "train" else (sampling.VALIDATION, 0)
        )
        numbers, mixed = (first + batch[share]).tolist(), self._recipe.mixed
        randoms = [np.random.default_rng([self._recipe.seed, stream, number]) for number in numbers]
        cameras = self._some_cameras(np.random.default_rng([stream, first + batch[0], 1])) if mixed else self.cameras
        parameters, lumpy = map(np.array, zip(*map(partial(self._ear, stream), numbers, randoms)))
        if self._renderer:
            image, depth = self._renderer.draw(
                self._renderer.vertices(template(), parameters), self._rig.faces, cameras
            )
            return Minibatch(cameras, image, depth, parameters)
        pictures = []
        for vertices, lumps, random in zip(self._rig.vertices(parameters), lumpy, randoms):
            flaws = self._flaws if not mixed else self._flaws.some(random) if random.random() < 0.5 else Flaws()
            shape = _with_lumps(vertices, random) if lumps else vertices
            pictures.append(flaws.capture(shape, self._rig.faces, cameras, random))
        images, depths = zip(*pictures)
        return Minibatch(cameras, images, depths, parameters)


def _with_lumps(vertices: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An ear bent by a few waves about 20 mm long, as far as real ears lie from the rig's nearest."""
    waves, phases = random.normal(0, 0.2, (3, 12)).astype(np.float32), random.uniform(0, 7, 12).astype(np.float32)
    return vertices + np.sin(vertices.astype(np.float32) @ waves + phases) @ random.normal(0, 0.2, (12, 3))
