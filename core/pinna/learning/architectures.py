"""The networks that `train` offers, registered by name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import nn

from pinna.errors import PinnaError
from pinna.learning.body import Body, Task
from pinna.learning.cascade import Cascade
from pinna.learning.stacked import Stacked


@dataclass(frozen=True)
class Architecture:
    """`recipe` holds its defaults where they are not the study's.

    `bytes_per_pixel` is what training holds for each pixel of a view. Where it is given, ears do not affect each
    other within a batch, and a batch that would not fit is worked through in parts.
    """

    build: Callable[[Task], Body]
    bytes_per_pixel: int = 0
    recipe: dict[str, Any] = field(default_factory=dict)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_convolution(width, width, 1), nn.ReLU(inplace=True), _convolution(width, width, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + self.body(x))


def _convolution(before: int, after: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(before, after, 3, stride, padding=1), nn.BatchNorm2d(after))


def cnn_reg(channels: int, size: int, outputs: int) -> nn.Module:
    """Four stages that each halve the picture and add a residual block, then the mean over the picture."""
    widths = (channels, 32, 64, 128, 512)
    stages = [
        nn.Sequential(_convolution(before, after, 2), nn.ReLU(inplace=True), Residual(after))
        for before, after in pairwise(widths)
    ]
    return nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], outputs))


def swin_xt(channels: int, size: int, outputs: int) -> nn.Module:
    from pinna.learning import swin  # timm takes seconds to import

    return swin.build(channels, size, outputs)


ARCHITECTURES = {
    "cnn-reg": Architecture(partial(Stacked, cnn_reg)),
    "swin-xt": Architecture(partial(Stacked, swin_xt), bytes_per_pixel=3000),
    "cascade": Architecture(Cascade, recipe={"epochs": 12, "ears": 3600, "learning_rate": 0.01}),
}


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise PinnaError(f"there is no architecture {name!r}; choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]
