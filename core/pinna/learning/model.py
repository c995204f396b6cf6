"""What an architecture's model is asked to do, and what it must offer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from pinna.data.cameras import Cameras
from pinna.rig.interface import Rig

DRAWS_PER_EAR = 16  # random numbers in training; each `DropPath` of a model takes one


@dataclass(frozen=True)
class Task:
    """To recover some of the rig's parameters from the views of these cameras."""

    cameras: Cameras
    depth: bool  # whether depth is read beside the grey images
    outputs: np.ndarray  # the indices of the parameters to recover
    centre: np.ndarray  # (144,): the values of all other parameters
    rig: Rig | None = None  # None where the ears come from a rig that is not at hand

    @property
    def channels(self) -> int:
        """The pictures of one ear: an image for each camera, and as many again for depth."""
        return 2 * len(self.cameras) if self.depth else len(self.cameras)


@dataclass(frozen=True)
class Picked:
    """Some ears of a dataset's pictures, which stay where they are."""

    pictures: torch.Tensor  # (all ears, views, size, size)
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Picked:
        return Picked(self.pictures, self.rows[rows])


@dataclass(frozen=True)
class Minibatch:
    """The ears that go through a model together.

    `image` and `depth` are (n, views, size, size) in their stored encoding: as arrays, tensors, `Picked` or still
    packed. Training adds the true `parameters` (n, 144), and each ear's own random numbers from 0 to 1 as `draws`
    (n, DRAWS_PER_EAR).
    """

    cameras: Cameras
    image: Any
    depth: Any | None = None
    parameters: np.ndarray | None = None
    draws: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: slice) -> Minibatch:
        per_ear = {name: getattr(self, name) for name in ("image", "depth", "parameters", "draws")}
        return replace(self, **{name: values[rows] for name, values in per_ear.items() if values is not None})


class Model(nn.Module):
    """The learnt part is `layers`, and the model's own buffers are constants that `prepare` sets. Both are stored."""

    layers: nn.Module
    stored_dtype = torch.float32  # of the weights in a file

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def prepare(self, ears: Iterable[Minibatch]) -> None:
        """Set the constants before training, from some of its ears if need be."""

    def loss(self, ears: Minibatch) -> torch.Tensor:
        """The mean over these ears."""
        raise NotImplementedError

    def answer(self, ears: Minibatch) -> np.ndarray:
        """Parameters (n, 144)."""
        raise NotImplementedError

    def optimiser(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), learning_rate, fused=True)
