"""The study's way: all views stacked as the channels of one picture, and a Huber loss on the parameters."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import huber_loss, pad

from pinna.data.cameras import DEPTH_OFFSET, DEPTH_STEP, DISTANCE_MM, WHITE, Cameras
from pinna.data.parameters import DEFAULT, REACH
from pinna.gpu import sent
from pinna.learning.devices import mixed_precision
from pinna.learning.model import Minibatch, Model, Picked, Task

# Added in quadrature to each pixel's standard deviation, so that pixels which hardly vary are not amplified.
GREY_FLOOR = 8 / WHITE
DEPTH_FLOOR = 0.5 / DISTANCE_MM
# Of one view, over all ears that are predicted together. More make larger matrix products, and need more memory.
_PIXELS_AT_ONCE = {"cpu": 1 << 16, "cuda": 1 << 20}
_CHANNEL_MULTIPLE = 8  # cuDNN's matrix kernels need this of their input, and first copy any other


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


class HasTriton:
    """A module with a Triton kernel, which serves within `mixed_precision` once training has allowed it."""

    may_use_triton = False

    def runs_triton(self) -> bool:
        return self.may_use_triton and torch.is_autocast_enabled("cuda")


def allow_triton(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, HasTriton):
            module.may_use_triton = True


class Entrance(nn.Conv2d):
    """A first convolution that passes over channels beyond its own, so that a GPU's input can be padded."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        spare = x.shape[1] - self.in_channels
        weight = pad(self.weight, (0, 0, 0, 0, 0, spare)) if spare else self.weight
        return self._conv_forward(x, weight, self.bias)


class Batch(NamedTuple):
    """A minibatch as tensors on a model's device."""

    image: torch.Tensor  # (n or more, views, size, size)
    depth: torch.Tensor | None
    rows: torch.Tensor  # (n,): its own among those pictures
    targets: torch.Tensor | None  # (n, outputs)
    draws: torch.Tensor | None  # (n, DRAWS_PER_EAR)


def _tensor(pictures: Any, device: torch.device) -> torch.Tensor:
    if isinstance(pictures, Picked):
        return pictures.pictures
    return pictures.to(device) if isinstance(pictures, torch.Tensor) else sent(np.asarray(pictures), device)


def _own(pictures: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """A batch's rows, which ascend. torch cannot index 16-bit numbers without a sign, but it can their bytes."""
    return pictures if len(pictures) == len(rows) else pictures.view(torch.uint8)[rows].view(pictures.dtype)


class Stacked(HasTriton, Model):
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
        has_entrance = any(isinstance(module, Entrance) for module in self.layers.modules())
        self._padded_channels = task.channels + (-task.channels % _CHANNEL_MULTIPLE if has_entrance else 0)

    def batch(self, ears: Minibatch) -> Batch:
        device = self.device
        rows = ears.image.rows if isinstance(ears.image, Picked) else np.arange(len(ears))
        targets = None
        if ears.parameters is not None:
            targets = sent(((ears.parameters - DEFAULT) / REACH)[:, self.task.outputs].astype(np.float32), device)
        return Batch(
            image=_tensor(ears.image, device),
            depth=_tensor(ears.depth, device) if self.task.depth else None,
            rows=sent(rows, device),
            targets=targets,
            draws=None if ears.draws is None else sent(ears.draws, device),
        )

    def channels(self, batch: Batch) -> torch.Tensor:
        """The study's input (n, channels, size, size): grey from 0 to 1, then depth, with the background at 0.

        Depth z goes in as 1 − z / r, where r is the cameras' nominal distance. It is stored as c with
        z = offset + step c, so that is −(c + (offset − r) / step) step / r wherever c is not 0.
        """
        views = len(self.task.cameras)
        x = torch.empty((len(batch.rows), *self.mean.shape), device=self.device)
        x[:, :views].copy_(_own(batch.image, batch.rows)).div_(WHITE)
        if batch.depth is not None:
            depth = x[:, views:].copy_(_own(batch.depth, batch.rows))
            foreground = depth.sign()
            depth.add_(foreground, alpha=(DEPTH_OFFSET - DISTANCE_MM) / DEPTH_STEP)
            depth.mul_(-DEPTH_STEP / DISTANCE_MM)
        return x

    def prepare(self, ears: Iterable[Minibatch]) -> None:
        """Set each pixel's mean and deviation. A millimetre is otherwise 0.5 % of the input's range."""
        count = 0
        total = torch.zeros_like(self.mean, dtype=torch.float64)
        squares = torch.zeros_like(total)
        for minibatch in ears:
            for x in self.channels(self.batch(minibatch)):
                count += 1
                total.add_(x)
                squares.addcmul_(x, x)
        self.mean.copy_(total / count)
        variance = squares / count - self.mean**2
        floors = torch.tensor([GREY_FLOOR, DEPTH_FLOOR]).repeat_interleave(len(self.task.cameras))
        floors = floors[: self.task.channels, None, None].to(total)
        self.deviation.copy_((variance + floors**2).sqrt())

    def standardised(self, batch: Batch) -> torch.Tensor:
        """The layers' input, with the channels last in memory."""
        if self.runs_triton():
            from pinna.learning.triton_input import standardised

            pictures = batch.image, batch.depth, batch.rows
            return standardised(*pictures, self.mean, self.deviation, self._padded_channels, torch.bfloat16)
        x = self.channels(batch).sub_(self.mean).div_(self.deviation)
        return x.contiguous(memory_format=torch.channels_last)

    def loss_of(self, batch: Batch, layers: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        """`loss`, through its own layers or a compiled form of them. The host waits for nothing here."""
        assert batch.targets is not None
        if batch.draws is not None:
            drop_paths = (module for module in self.modules() if isinstance(module, DropPath))
            for drop_path, draws in zip(drop_paths, batch.draws.T):
                drop_path.draws = draws
        with mixed_precision(self.device):
            answers = layers(self.standardised(batch))
        return huber_loss(answers.float(), batch.targets)

    def loss(self, ears: Minibatch) -> torch.Tensor:
        return self.loss_of(self.batch(ears), self.layers)

    def answer(self, ears: Minibatch) -> np.ndarray:
        outputs = self.task.outputs
        answers = self.layers(self.standardised(self.batch(ears)))
        parameters = np.tile(self.task.centre, (len(ears), 1))
        parameters[:, outputs] = DEFAULT[outputs] + REACH[outputs] * answers.cpu().numpy()
        return parameters
