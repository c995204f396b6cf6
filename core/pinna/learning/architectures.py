"""The architectures that `train` offers. An entry in `ARCHITECTURES` is all that a new one needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn

from pinna.data.cameras import Cameras
from pinna.errors import check_choice
from pinna.learning import cascade, stacked
from pinna.learning.cnn import cnn_reg
from pinna.learning.model import Model, Task


@dataclass(frozen=True)
class Architecture:
    """How to build a model, and all that training and prediction need to know of it.

    The defaults suit a network that torch runs on the stacked views.
    """

    build: Callable[[Task], Model]
    # The options of `Recipe` whose defaults are not the study's.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # It reads the views of any cameras, and not only of those that it was trained with.
    any_cameras: bool = False

    # What training holds for each pixel of one view. Where this is given, the ears of a batch must not affect each
    # other, and a batch that would not fit in memory is worked through in parts.
    bytes_per_pixel: int = 0
    # It reads its views with numpy, so they must not be rendered into a GPU's memory.
    reads_on_host: bool = False
    # A batch may leave some weights without a gradient, which the processes of torchrun must then look for.
    leaves_weights_unused: bool = False
    # It is a `Stacked` whose layers never wait for the GPU, so that a pass through them can be recorded and replayed.
    replays: bool = False
    # Whoever trains it on a CPU is told how long the study's recipe would take there.
    trains_slowly_on_cpu: bool = True

    # How many ears prediction gives it together: from their cameras, its device, and whether refinement follows.
    ears_at_once: Callable[[Cameras, torch.device, bool], int] = stacked.ears_at_once
    # One minibatch keeps all cores busy. Otherwise prediction runs several side by side.
    uses_all_cores: bool = True
    # It makes and frees tensors of many megabytes, which the C library may keep unless it is told not to.
    frees_large_blocks: bool = True


def swin_xt(channels: int, size: int, outputs: int) -> nn.Module:
    from pinna.learning import swin  # timm takes seconds to import

    return swin.build(channels, size, outputs)


ARCHITECTURES = {
    "cnn-reg": Architecture(partial(stacked.Stacked, cnn_reg), replays=True),
    "swin-xt": Architecture(partial(stacked.Stacked, swin_xt), bytes_per_pixel=3000, replays=True),
    "cascade": Architecture(
        cascade.Cascade,
        defaults={"epochs": 12, "ears": 3600, "learning_rate": 0.01},
        any_cameras=True,
        reads_on_host=True,
        leaves_weights_unused=True,
        trains_slowly_on_cpu=False,
        ears_at_once=cascade.ears_at_once,
        uses_all_cores=False,
        frees_large_blocks=False,
    ),
}


def architecture(name: str) -> Architecture:
    check_choice("architecture", name, ARCHITECTURES)
    return ARCHITECTURES[name]
