"""The study's way: all views stacked as the channels of one picture, and a Huber loss on the parameters."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import huber_loss

from pinna.data.cameras import DEPTH_OFFSET, DEPTH_STEP, DISTANCE_MM, WHITE, Cameras
from pinna.data.parameters import DEFAULT, REACH
from pinna.learning.devices import mixed_precision
from pinna.learning.model import Minibatch, Model, Task

# Added in quadrature to each pixel's standard deviation, so that pixels which hardly vary are not amplified.
GREY_FLOOR = 8 / WHITE
DEPTH_FLOOR = 0.5 / DISTANCE_MM
# Of one view, over all ears that are predicted together. More make larger matrix products, and need more memory.
_PIXELS_AT_ONCE = {"cpu": 1 << 16, "cuda": 1 << 20}


def ears_at_once(cameras: Cameras, device: torch.device, refine: bool) -> int:
    return max(_PIXELS_AT_ONCE[device.type] // cameras.size**2, 1)


class DropPath(nn.Module):
    """Stochastic depth: in training, an ear's branch x is dropped with probability p, and else becomes x / (1 − p).

    Each ear brings its own random number in `draws` (n,), so it does not matter how a batch is split.
    """

    def __init__(self, probability: float) -> None:
        super().__init__()
        self.probability = probability
        self.draws = torch.ones(())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return x
        gains = (self.draws >= self.probability) / (1 - self.probability)
        other_axes = (1,) * (x.ndim - 1)
        return x * gains.to(x).view(-1, *other_axes)


def _tensor(pictures: Any, device: torch.device) -> torch.Tensor:
    if not isinstance(pictures, torch.Tensor):
        pictures = torch.from_numpy(np.asarray(pictures))
    return pictures.to(device)


class Stacked(Model):
    """`build` takes channels, size and outputs, and gives the layers.

    Their input is standardised pixel by pixel, and their outputs are (parameter − default) / default range.
    """

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, build: Callable[[int, int, int], nn.Module], task: Task) -> None:
        super().__init__(task)
        size = task.cameras.size
        self.layers = build(task.channels, size, len(task.outputs))
        self.layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.register_buffer("mean", torch.zeros(task.channels, size, size))
        self.register_buffer("deviation", torch.ones(task.channels, size, size))

    def channels(self, ears: Minibatch) -> torch.Tensor:
        """The study's input (n, channels, size, size): grey from 0 to 1, then depth, with the background at 0.

        Depth z goes in as 1 − z / r, where r is the cameras' nominal distance. It is stored as c with
        z = offset + step c, so that is −(c + (offset − r) / step) step / r wherever c is not 0.
        """
        views = len(ears.cameras)
        x = torch.empty((len(ears), *self.mean.shape), device=self.device)
        x[:, :views].copy_(_tensor(ears.image, self.device)).div_(WHITE)
        if self.task.depth:
            depth = x[:, views:].copy_(_tensor(ears.depth, self.device))
            foreground = depth.sign()
            depth.addcmul_(foreground, depth.new_tensor((DEPTH_OFFSET - DISTANCE_MM) / DEPTH_STEP))
            depth.mul_(-DEPTH_STEP / DISTANCE_MM)
        return x

    def prepare(self, ears: Iterable[Minibatch]) -> None:
        """Set each pixel's mean and deviation. A millimetre is otherwise 0.5 % of the input's range."""
        count = 0
        total = torch.zeros_like(self.mean, dtype=torch.float64)
        squares = torch.zeros_like(total)
        for minibatch in ears:
            for x in self.channels(minibatch):
                count += 1
                total.add_(x)
                squares.addcmul_(x, x)
        self.mean.copy_(total / count)
        variance = squares / count - self.mean**2
        floors = torch.tensor([GREY_FLOOR, DEPTH_FLOOR]).repeat_interleave(len(self.task.cameras))
        floors = floors[: self.task.channels, None, None].to(total)
        self.deviation.copy_((variance + floors**2).sqrt())

    def forward(self, ears: Minibatch) -> torch.Tensor:
        x = self.channels(ears).sub_(self.mean).div_(self.deviation)
        return self.layers(x.contiguous(memory_format=torch.channels_last)).float()

    def loss(self, ears: Minibatch) -> torch.Tensor:
        if ears.draws is not None:
            drop_paths = (module for module in self.modules() if isinstance(module, DropPath))
            for drop_path, draws in zip(drop_paths, torch.from_numpy(ears.draws.T).to(self.device)):
                drop_path.draws = draws
        with mixed_precision(self.device):
            answers = self(ears)
        targets = ((ears.parameters - DEFAULT) / REACH)[:, self.task.outputs]
        return huber_loss(answers, answers.new_tensor(targets))

    def answer(self, ears: Minibatch) -> np.ndarray:
        outputs = self.task.outputs
        parameters = np.tile(self.task.centre, (len(ears), 1))
        parameters[:, outputs] = DEFAULT[outputs] + REACH[outputs] * self(ears).cpu().numpy()
        return parameters
