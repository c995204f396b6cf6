"""How training's ears are grouped into batches, fetched ahead, and divided among processes and to fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch

from pinna.learning.architectures import architecture
from pinna.learning.examples import Examples
from pinna.learning.model import DRAWS_PER_EAR, Minibatch
from pinna.learning.process_group import ProcessGroup
from pinna.learning.recipe import Recipe
from pinna.learning.resident import Resident, fits_on
from pinna.parallel import cores, ordered_map

PREPARING_EARS = 256  # from which a model takes its constants; more give steadier ones, and delay the start
CPU_PART_BYTES = 1 << 30  # what one pass through a model may hold on a CPU; on a GPU, it gets half of the memory
_PREFETCH_PIXELS = 600 << 20  # of all batches that are fetched at once, at 3 bytes each
_CORES_A_FETCHER = 4  # on a CPU, where the model needs most of them


class Batches:
    """The minibatches of one process. Each follows from the seed, the epoch and its place alone."""

    def __init__(
        self, examples: Examples, recipe: Recipe, group: ProcessGroup, device: torch.device, may_stay: bool
    ) -> None:
        """With `may_stay`, a dataset that fits in the device's memory is kept there."""
        self._examples = examples
        self._recipe = recipe
        self._group = group
        cameras = examples.cameras

        is_resident = may_stay and fits_on(device, examples, recipe.depth)
        self._source = Resident(examples, recipe.depth, device) if is_resident else examples
        self._on_gpu = is_resident or examples.on_gpu
        batch_pixels = recipe.batch_size * len(cameras) * cameras.size**2
        spare_cores = cores() if device.type == "cuda" else cores() // _CORES_A_FETCHER + 1
        self._threads = min(spare_cores, max(_PREFETCH_PIXELS // batch_pixels, 1))

        self._part_ears: int | None = None
        bytes_an_ear = architecture(recipe.arch).bytes_per_pixel * cameras.size**2
        if bytes_an_ear:
            room = torch.cuda.get_device_properties().total_memory // 2 if device.type == "cuda" else CPU_PART_BYTES
            self._part_ears = max(room // bytes_an_ear, 1)

    def _grouped(self, indices: np.ndarray) -> list[np.ndarray]:
        """Into batches. Batch norm needs two ears and each process one, so fewer join the batch before them."""
        if not len(indices):
            return []
        size = self._recipe.batch_size
        fewest = max(self._group.size, 2)
        return np.split(indices, range(size, len(indices) - fewest + 1, size))

    def _fetch(self, split: str, epoch: int, batch: np.ndarray, rows: slice = slice(None)) -> Minibatch:
        draws = np.random.default_rng([self._recipe.seed, epoch, batch.min()]).random((len(batch), DRAWS_PER_EAR))
        return replace(self._source.fetch(split, epoch, np.sort(batch), rows), draws=draws[rows])

    def _ahead[Fetched](self, fetch: Callable[[np.ndarray], Fetched], batches: list[np.ndarray]) -> Iterator[Fetched]:
        """On threads, unless the pictures are on a GPU. Its queue then lets the host run ahead."""
        return map(fetch, batches) if self._on_gpu else ordered_map(fetch, batches, self._threads, self._threads)

    def _whole(self, split: str, epoch: int, batches: list[np.ndarray]) -> Iterator[Minibatch]:
        return self._ahead(lambda batch: self._fetch(split, epoch, batch), batches)

    def preparing(self) -> Iterator[Minibatch]:
        """Training ears from all over the first epoch, the same in every process."""
        count = self._examples.counts["train"]
        indices = np.linspace(0, count - 1, min(PREPARING_EARS, count)).astype(int)
        return self._whole("train", 0, self._grouped(indices))

    def training(self, epoch: int, ears_done: int) -> Iterator[tuple[int, Minibatch]]:
        """The rest of an epoch, shuffled: each batch's size, and this process's ears of it."""

        def fetch(batch: np.ndarray) -> tuple[int, Minibatch]:
            return len(batch), self._fetch("train", epoch, batch, self._group.own_rows(len(batch)))

        order = np.random.default_rng([self._recipe.seed, epoch]).permutation(self._examples.counts["train"])
        return self._ahead(fetch, self._grouped(order[ears_done:]))

    def validation(self, epoch: int) -> Iterator[Minibatch]:
        """This process's batches, which the processes take in turns."""
        batches = self._grouped(np.arange(self._examples.counts["validation"]))
        return self._whole("validation", epoch, batches[self._group.rank :: self._group.size])

    def fit_whole(self) -> bool:
        """Whether a batch of the recipe's size fits in memory."""
        return self._part_ears is None or self._recipe.batch_size <= self._part_ears

    def parts(self, ears: Minibatch) -> list[Minibatch]:
        """A minibatch in parts that each fit in memory."""
        size = self._part_ears or len(ears)
        return [ears[start : start + size] for start in range(0, len(ears), size)]
