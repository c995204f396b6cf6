"""CNN-Reg: the study's convolutional network, a small residual one."""

from itertools import pairwise

import torch
from torch import nn

from pinna.learning.stacked import Entrance

WIDTHS = 32, 64, 128, 512  # the channels of each stage


def _convolution(inputs: int, outputs: int, stride: int = 1, kind: type[nn.Conv2d] = nn.Conv2d) -> nn.Module:
    """Over 3 × 3 pixels, with batch norm."""
    return nn.Sequential(kind(inputs, outputs, 3, stride, padding=1), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    """x ↦ relu(x + conv(relu(conv(x))))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # Stored weights are named after this attribute.
        self.body = nn.Sequential(_convolution(width, width), nn.ReLU(inplace=True), _convolution(width, width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + self.body(x))


def cnn_reg(channels: int, size: int, outputs: int) -> nn.Module:
    """Four stages that each halve the picture and add a residual block, then the mean over the picture."""
    stages = [
        nn.Sequential(
            _convolution(before, after, 2, nn.Conv2d if stage else Entrance), nn.ReLU(inplace=True), Residual(after)
        )
        for stage, (before, after) in enumerate(pairwise((channels, *WIDTHS)))
    ]
    return nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(WIDTHS[-1], outputs))
