"""The study's way: all views stacked as the channels of one picture, and a Huber loss on the parameters."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import huber_loss

from pinna.data.cameras import DEPTH_OFFSET, DEPTH_STEP, DISTANCE_MM
from pinna.data.parameters import DEFAULT, REACH
from pinna.learning.body import Body, Minibatch, Task
from pinna.learning.devices import mixed_precision

# Pixels that hardly vary are not amplified beyond this standard deviation: 8 grey levels, and 0.5 mm of depth.
GREY_FLOOR, DEPTH_FLOOR = 8 / 255, 0.5 / DISTANCE_MM


class Skipping(nn.Module):
    """Stochastic depth that takes each ear's own random number, so that it does not matter how a batch is split."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share, self.chances = share, torch.ones(())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return x
        return x * ((self.chances >= self.share) / (1 - self.share)).to(x).view(-1, *[1] * (x.ndim - 1))


def _tensor(pictures: Any, device: torch.device) -> torch.Tensor:
    return (pictures if isinstance(pictures, torch.Tensor) else torch.from_numpy(np.asarray(pictures))).to(device)


class Stacked(Body):
    """`build` takes channels, size and outputs, and gives layers whose outputs are in units of the default ranges."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, build: Callable[[int, int, int], nn.Module], task: Task) -> None:
        super().__init__(task)
        channels, size = len(task.cameras) * (1 + task.depth), task.cameras.size
        self.layers = build(channels, size, len(task.outputs))
        self.layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.register_buffer("mean", torch.zeros(channels, size, size))
        self.register_buffer("deviation", torch.ones(channels, size, size))

    def channels(self, ears: Minibatch) -> torch.Tensor:
        """The study's input (n, channels, size, size): grey from 0 to 1, then depth as 1 − z / r, background 0."""
        device, views = self.device, len(ears.cameras)
        x = torch.empty((len(ears), *self.mean.shape), device=device)
        x[:, :views].copy_(_tensor(ears.image, device)).div_(255)
        if self.task.depth:
            z = x[:, views:].copy_(_tensor(ears.depth, device))
            z.addcmul_(z.sign(), z.new_tensor((DEPTH_OFFSET - DISTANCE_MM) / DEPTH_STEP)).mul_(
                -DEPTH_STEP / DISTANCE_MM
            )
        return x

    def prepare(self, ears: Iterable[Minibatch]) -> None:
        """Set each pixel's mean and deviation. A millimetre is otherwise 0.5 % of the input's range."""
        count, total, squares = 0, torch.zeros_like(self.mean).double(), torch.zeros_like(self.mean).double()
        for some in ears:
            for x in self.channels(some):
                count, total, squares = count + 1, total.add_(x), squares.addcmul_(x, x)
        floor = torch.tensor([GREY_FLOOR, DEPTH_FLOOR]).repeat_interleave(len(self.task.cameras))
        self.mean.copy_(total / count)
        self.deviation.copy_((squares / count - self.mean**2 + floor[: len(total), None, None].to(total) ** 2).sqrt())

    def forward(self, ears: Minibatch) -> torch.Tensor:
        x = self.channels(ears).sub_(self.mean).div_(self.deviation)
        return self.layers(x.contiguous(memory_format=torch.channels_last)).float()

    def loss(self, ears: Minibatch) -> torch.Tensor:
        if ears.chances is not None:
            skipping = (module for module in self.modules() if isinstance(module, Skipping))
            for module, chances in zip(skipping, torch.from_numpy(ears.chances.T).to(self.device)):
                module.chances = chances
        with mixed_precision(self.device):
            answer = self(ears)
        return huber_loss(answer, answer.new_tensor(((ears.parameters - DEFAULT) / REACH)[:, self.task.outputs]))

    def answer(self, ears: Minibatch) -> np.ndarray:
        outputs, parameters = self.task.outputs, np.tile(self.task.centre, (len(ears), 1))
        parameters[:, outputs] = DEFAULT[outputs] + REACH[outputs] * self(ears).cpu().numpy()
        return parameters
