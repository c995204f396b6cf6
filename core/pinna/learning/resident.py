"""A dataset in a GPU's memory. Unpacking and sending a batch takes many times as long as learning from it."""

import numpy as np
import torch

from pinna.learning.examples import Examples
from pinna.learning.model import Minibatch, Picked
from pinna.parallel import ordered_map

_EARS_AT_ONCE = 4  # that a thread unpacks; their arrays stay small enough for the C library to use again


def fits_on(device: torch.device, examples: Examples, depth: bool) -> bool:
    """Whether a dataset's training and validation ears take at most half of a GPU's free memory."""
    if device.type != "cuda" or not examples.repeats:
        return False
    bytes_a_pixel = 3 if depth else 1
    pixels = sum(examples.counts.values()) * len(examples.cameras) * examples.cameras.size**2
    free, _ = torch.cuda.mem_get_info(device)
    return pixels * bytes_a_pixel <= free // 2


class Resident:
    """All ears of some examples that are the same in every epoch, in their stored encoding."""

    def __init__(self, examples: Examples, depth: bool, device: torch.device) -> None:
        self._cameras = examples.cameras
        self._starts = {"train": 0, "validation": examples.counts["train"]}
        shape = sum(examples.counts.values()), len(self._cameras), self._cameras.size, self._cameras.size
        self._image = torch.empty(shape, dtype=torch.uint8, device=device)
        self._depth = torch.empty(shape, dtype=torch.uint16, device=device) if depth else None

        def upload(task: tuple[str, int]) -> np.ndarray:
            split, first = task
            batch = np.arange(first, min(first + _EARS_AT_ONCE, examples.counts[split]))
            ears = examples.fetch(split, 0, batch, slice(None))
            start = self._starts[split] + first
            self._image[start : start + len(ears)].copy_(torch.from_numpy(ears.image))
            if self._depth is not None:
                self._depth[start : start + len(ears)].copy_(torch.from_numpy(ears.depth))
            assert ears.parameters is not None
            return ears.parameters

        tasks = [(split, first) for split in self._starts for first in range(0, examples.counts[split], _EARS_AT_ONCE)]
        self._parameters = np.vstack(list(ordered_map(upload, tasks)))

    def fetch(self, split: str, epoch: int, batch: np.ndarray, rows: slice) -> Minibatch:
        """As `Examples.fetch`. No picture is copied."""
        picked = self._starts[split] + batch[rows]
        depth = None if self._depth is None else Picked(self._depth, picked)
        return Minibatch(self._cameras, Picked(self._image, picked), depth, self._parameters[picked])
