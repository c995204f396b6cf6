"""Networks from stacked views (n, channels, size, size) to parameters (n, outputs), registered by name."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import nn

from pinna.errors import PinnaError


@dataclass(frozen=True)
class Architecture:
    """`build` takes channels, size and outputs.

    `bytes_per_pixel` is what training holds for each pixel of a view. Where it is given, ears do not affect each
    other within a batch, and a batch that would not fit is worked through in parts.
    """

    build: Callable[[int, int, int], nn.Module]
    bytes_per_pixel: int = 0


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


ARCHITECTURES = {"cnn-reg": Architecture(cnn_reg), "swin-xt": Architecture(swin_xt, bytes_per_pixel=10_000)}


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise PinnaError(f"there is no architecture {name!r}; choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]
