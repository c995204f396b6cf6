"""Where training gets its ears: from a dataset on disk, or rendered as it goes."""

import hashlib
from typing import Protocol

import numpy as np

from pinna.data.cameras import Cameras
from pinna.data.ears import Ears
from pinna.data.views import Dataset, Views
from pinna.errors import PinnaError
from pinna.files.hdf5 import Reader
from pinna.gpu import own_kernels_on_gpu
from pinna.learning import augmentation
from pinna.learning.architectures import architecture
from pinna.learning.devices import choose_device
from pinna.learning.model import Minibatch
from pinna.learning.recipe import Recipe
from pinna.rig import sampling
from pinna.rig.interface import Rig, default_rig
from pinna.rig.template import Template

TRAINING_PER_VALIDATION = 9  # rendered ears, as in the study's 72 to 8
_ROWS_AT_ONCE = 4096  # whose parameters are in memory while a dataset is surveyed


class Examples(Protocol):
    """Ears with their true parameters, for "train" and for "validation"."""

    cameras: Cameras
    rig: str  # its digest
    history: tuple[str, ...]
    bounds: np.ndarray  # (2, 144): the lowest and highest parameters in training
    counts: dict[str, int]  # ears an epoch, in each split
    digest: str  # tells a resumed run that these are the same ears
    repeats: bool  # every epoch has the same ears
    on_gpu: bool  # the pictures are made there

    def fetch(self, split: str, epoch: int, batch: np.ndarray, rows: slice) -> Minibatch:
        """Some rows of a batch, which holds ascending indices into the split."""


def _range_of(parameters: np.ndarray) -> np.ndarray:
    """The lowest and the highest (2, 144) of rows (n, 144)."""
    return np.array([parameters.min(axis=0), parameters.max(axis=0)])


class Stored:
    """A dataset's ears, read from disk when they are needed."""

    repeats = True
    on_gpu = False

    def __init__(self, reader: Reader, depth: bool) -> None:
        if not len(reader):
            raise PinnaError(f"{reader.source} holds no ears; check the command that made it")
        first = reader.read(0, 1).require(Dataset)
        if first.parameters is None:
            raise PinnaError(f"{reader.source} has no true parameters to learn; render it from parameters, not meshes")
        if depth and first.depth is None:
            raise PinnaError(f"{reader.source} has no depth; train with `depth=False`")
        self._reader = reader
        self._unread = ("detail",) if depth else ("detail", "depth")
        self.cameras = first.cameras
        self.rig = first.rig
        self.history = first.history

        splits = reader.splits
        self._rows = {split: np.flatnonzero(splits == split) for split in ("train", "validation")}
        self.counts = {split: len(rows) for split, rows in self._rows.items()}
        if self.counts["train"] < 2 or not self.counts["validation"]:
            raise PinnaError(
                f"{reader.source} has {self.counts['train']} training and {self.counts['validation']} validation ears,"
                " and needs at least 2 and 1; pack more ears, or split them otherwise"
            )
        self.bounds, self.digest = self._survey(splits == "train")

    def _survey(self, is_training: np.ndarray) -> tuple[np.ndarray, str]:
        """The range of the training ears' parameters, and a digest of them with the cameras and the rig."""
        digest = hashlib.sha256(f"{self.cameras} {self.rig}".encode())
        ranges = []
        for start in range(0, len(is_training), _ROWS_AT_ONCE):
            stop = min(start + _ROWS_AT_ONCE, len(is_training))
            ears = self._reader.pick(range(start, stop), Ears, without=["detail"]).require(Ears)
            parameters = ears.parameters[is_training[start:stop]]
            if len(parameters):
                ranges.append(_range_of(parameters))
                digest.update(parameters)
        return _range_of(np.vstack(ranges)), digest.hexdigest()

    def fetch(self, split: str, epoch: int, batch: np.ndarray, rows: slice) -> Minibatch:
        views = self._reader.pick(self._rows[split][batch[rows]], Views, self._unread).require(Views)
        depth = None if views.depth is None else np.asarray(views.depth)
        return Minibatch(self.cameras, np.asarray(views.image), depth, views.parameters)


class Rendered:
    """New training ears in every epoch, and the same validation ears. Each follows from the seed and its number."""

    repeats = False

    def __init__(self, recipe: Recipe, rig: Rig | None = None, device: str = "auto") -> None:
        self._recipe = recipe
        self._rig = rig or default_rig()
        self._distribution = sampling.Distribution(recipe.vary, recipe.spread, self._rig)
        self._study = sampling.Distribution(rig=self._rig)
        self.cameras = Cameras.standard(recipe.views, recipe.size)
        self.rig = self._rig.digest
        self.digest = self._rig.digest
        self.history: tuple[str, ...] = ()
        self.counts = {"train": recipe.ears, "validation": max(recipe.ears // TRAINING_PER_VALIDATION, 1)}
        self.bounds = self._distribution.bounds
        if recipe.mixed:
            self.bounds = _range_of(np.vstack([self.bounds, self._study.bounds]))

        needs_host = architecture(recipe.arch).reads_on_host or recipe.flaws or recipe.mixed
        self.on_gpu = isinstance(self._rig, Template) and not needs_host and own_kernels_on_gpu(device)
        if self.on_gpu:
            from pinna.views.cuda import Renderer

            choose_device(device)  # under torchrun, this makes the process's own GPU the current one
            self._gpu_renderer = Renderer()

    def _drawn(self, distribution: sampling.Distribution, stream: int, number: int) -> np.ndarray:
        return distribution.draw(self._recipe.seed, number, number + 1, stream)[0]

    def _ear(self, stream: int, number: int, random: np.random.Generator) -> augmentation.Ear:
        if not self._recipe.mixed:
            return augmentation.Ear(self._drawn(self._distribution, stream, number))
        if random.random() < augmentation.STUDY_PROBABILITY:
            return augmentation.Ear(self._drawn(self._study, stream, number))
        return augmentation.varied(self._drawn(self._distribution, stream, number), random)

    def _cameras(self, stream: int, first_number: int) -> Cameras:
        """Those of a whole batch, which are the same in every process."""
        if not self._recipe.mixed:
            return self.cameras
        return augmentation.some_cameras(self.cameras, np.random.default_rng([stream, first_number, 1]))

    def fetch(self, split: str, epoch: int, batch: np.ndarray, rows: slice) -> Minibatch:
        stream = sampling.TRAINING if split == "train" else sampling.VALIDATION
        earlier_ears = epoch * self.counts["train"] if split == "train" else 0
        numbers = (earlier_ears + batch[rows]).tolist()
        cameras = self._cameras(stream, earlier_ears + batch[0])
        randoms = [np.random.default_rng([self._recipe.seed, stream, number]) for number in numbers]
        ears = [self._ear(stream, number, random) for number, random in zip(numbers, randoms)]
        parameters = np.array([ear.parameters for ear in ears])

        if self.on_gpu:
            assert isinstance(self._rig, Template)
            on_gpu = self._gpu_renderer.vertices(self._rig, parameters)
            image, depth = self._gpu_renderer.draw(on_gpu, self._rig.faces, cameras)
            return Minibatch(cameras, image, depth, parameters)

        pictures = []
        for ear, vertices, random in zip(ears, self._rig.vertices(parameters), randoms):
            flaws = self._recipe.flaws
            if self._recipe.mixed:
                flaws = augmentation.some_flaws(flaws, random)
            if ear.is_lumpy:
                vertices = augmentation.with_lumps(vertices, random)
            pictures.append(flaws.capture(vertices, self._rig.faces, cameras, random))
        images, depths = zip(*pictures)
        return Minibatch(cameras, images, depths, parameters)
