"""What an architecture is asked to do, and what it must offer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from pinna.data.cameras import Cameras
from pinna.rig.interface import Rig

CHANCES = 16


@dataclass(frozen=True)
class Task:
    """To recover the parameters in `outputs` (indices) from views. All others have their value in `centre` (144,)."""

    cameras: Cameras
    depth: bool
    outputs: np.ndarray
    centre: np.ndarray
    rig: Rig | None = None  # None where the ears come from a rig that is not at hand


@dataclass(frozen=True)
class Minibatch:
    """Stored views (n, views, size, size), as arrays, tensors or still packed.

    Training adds the true parameters, and each ear's own random numbers (n, CHANCES) from 0 to 1.
    """

    cameras: Cameras
    image: Any
    depth: Any | None = None
    parameters: np.ndarray | None = None
    chances: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: slice) -> "Minibatch":
        present = {name: getattr(self, name) for name in ("image", "depth", "parameters", "chances")}
        return replace(self, **{name: values[rows] for name, values in present.items() if values is not None})


class Body(nn.Module):
    """The learnt part is `layers`, and the body's own buffers are constants that `prepare` sets. Both are stored."""

    layers: nn.Module
    any_cameras = False  # whether it reads views from other cameras than those it was trained with
    stored_dtype = torch.float32

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def prepare(self, ears: Iterable[Minibatch]) -> None:
        """Set the constants before training, from some of its ears if need be."""
        raise NotImplementedError

    def loss(self, ears: Minibatch) -> torch.Tensor:
        """The mean over these ears."""
        raise NotImplementedError

    def answer(self, ears: Minibatch) -> np.ndarray:
        """Parameters (n, 144)."""
        raise NotImplementedError

    def optimiser(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), learning_rate, fused=True)
