"""Where training gets its ears: from a dataset on disk, or rendered as it goes."""

import hashlib
from typing import NamedTuple, Protocol

import numpy as np

from pinna.errors import PinnaError
from pinna.files.hdf5 import Reader
from pinna.learning.recipe import Recipe
from pinna.rig import sampling
from pinna.rig.interface import Rig, default_rig
from pinna.views.cameras import Cameras
from pinna.views.rasteriser import rasterise


class Ears(NamedTuple):
    image: np.ndarray
    depth: np.ndarray | None
    parameters: np.ndarray


class Examples(Protocol):
    cameras: Cameras
    rig: str
    history: tuple[str, ...]
    bounds: np.ndarray  # (2, 144): the lowest and highest parameters in training
    counts: dict[str, int]  # ears an epoch, in "train" and "validation"
    digest: str  # tells a resumed run that these are the same ears

    def fetch(self, split: str, epoch: int, indices: np.ndarray) -> Ears: ...


class Stored:
    """A dataset's ears, read from disk when they are needed."""

    def __init__(self, reader: Reader, depth: bool) -> None:
        if not len(reader):
            raise PinnaError(f"{reader.source} holds no ears; check the command that made it")
        first = reader.read(0, 1).require("dataset")
        if "parameters" not in first.rows:
            raise PinnaError(f"{reader.source} has no true parameters to learn; render it from parameters, not meshes")
        if depth and "depth" not in first.rows:
            raise PinnaError(f"{reader.source} has no depth; train with --no-depth")
        self._reader, self._names = reader, ("image", "parameters", *["depth"] * depth)
        self.cameras, self.rig, self.history = first.cameras, first.rig, first.history

        digest, splits, extremes = hashlib.sha256(f"{self.cameras} {self.rig}".encode()), [], []
        for start in range(0, len(reader), 4096):
            rows = reader.read(start, min(start + 4096, len(reader)), ("parameters", "split")).rows
            splits.append(rows["split"])
            if len(trained := rows["parameters"][rows["split"] == "train"]):
                extremes += [trained.min(0), trained.max(0)]
                digest.update(trained)
        self._rows = {split: np.flatnonzero(np.concatenate(splits) == split) for split in ("train", "validation")}
        self.counts = {split: len(rows) for split, rows in self._rows.items()}
        if self.counts["train"] < 2 or not self.counts["validation"]:
            raise PinnaError(
                f"{reader.source} has {self.counts['train']} training and {self.counts['validation']} validation ears,"
                " and needs at least 2 and 1; pack more ears, or with another --split"
            )
        self.bounds, self.digest = np.array([np.min(extremes, 0), np.max(extremes, 0)]), digest.hexdigest()

    def fetch(self, split: str, epoch: int, indices: np.ndarray) -> Ears:
        rows = self._reader.pick(self._rows[split][indices], self._names).rows
        return Ears(
            np.asarray(rows["image"]), np.asarray(rows["depth"]) if "depth" in rows else None, rows["parameters"]
        )


class Rendered:
    """New training ears in every epoch, and fixed validation ears in the study's proportion of 1 to 9."""

    def __init__(self, recipe: Recipe, rig: Rig | None = None) -> None:
        self._rig, self._seed = rig or default_rig(), recipe.seed
        self._distribution = sampling.Distribution(recipe.vary, recipe.spread, rig)
        self.cameras, self.bounds = Cameras.standard(recipe.views, recipe.size), self._distribution.bounds
        self.rig = self.digest = self._rig.digest
        self.history: tuple[str, ...] = ()
        self.counts = {"train": recipe.ears, "validation": max(recipe.ears // 9, 1)}

    def fetch(self, split: str, epoch: int, indices: np.ndarray) -> Ears:
        stream, first = (
            (sampling.TRAINING, epoch * self.counts[split]) if split == "train" else (sampling.VALIDATION, 0)
        )
        parameters = np.vstack(
            [self._distribution.draw(self._seed, i, i + 1, stream) for i in (first + indices).tolist()]
        )
        image, depth = zip(*(rasterise(v, self._rig.faces, self.cameras) for v in self._rig.vertices(parameters)))
        return Ears(np.array(image), np.array(depth), parameters)
