"""The training loop. It can stop between any two reports, and continues from a checkpoint to the same result."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from pinna.aliases import Note
from pinna.data.network import StoredNetwork
from pinna.errors import PinnaError, warn
from pinna.files import store
from pinna.gpu import within_memory
from pinna.learning.architectures import architecture
from pinna.learning.body import CHANCES, Minibatch, Task
from pinna.learning.devices import choose_device, fast_dtype
from pinna.learning.examples import Examples
from pinna.learning.network import Network, arrays, tensors
from pinna.learning.recipe import Recipe, recipe_of
from pinna.learning.team import Team
from pinna.parallel import cores, ordered_map
from pinna.rig.interface import Rig, find_rig

PREPARING_EARS = 256
CPU_PART_BYTES = 1 << 30
CHECKPOINT_SECONDS = 300
CHECKPOINT_SHARE = 0.03  # of the time; epochs shorter than this allows share a checkpoint
_PREFETCH_PIXELS = 600 << 20


@dataclass(frozen=True)
class Report:
    """How far a run has come. `validation` is set when an epoch has just ended."""

    epoch: int  # from 1
    ears: int  # trained on so far, in all epochs
    loss: float  # this epoch's mean so far
    validation: float | None = None


class Training:
    """One run. Iterate over `steps()`, then take `result()`."""

    def __init__(
        self,
        examples: Examples,
        recipe: Recipe,
        device: str = "auto",
        history: tuple[str, ...] = (),
        rig: Rig | None = None,
        note: Note = warn,
    ) -> None:
        low, high = examples.bounds
        if (low == high).all():
            raise PinnaError("all training ears are the same, so there is nothing to learn; use a `spread` above 0")
        self.examples, self.recipe, self.device = examples, recipe, choose_device(device, note)
        self.history = examples.history + history
        torch.manual_seed(int(np.random.SeedSequence([recipe.seed, 0]).generate_state(1)[0]))
        task = Task(examples.cameras, recipe.depth, np.flatnonzero(low < high), low, find_rig(examples.rig, rig))
        self.network = Network(recipe.arch, task, examples.rig).place(self.device)
        self.body = self.network.body
        if recipe.mixed and not self.body.any_cameras:
            raise PinnaError(f"{recipe.arch} reads one set of cameras, and `mixed` has several; use `arch='cascade'`")
        self.team = Team(self.body)
        if min(recipe.batch_size, examples.counts["train"]) < self.team.size:
            raise PinnaError(f"{self.team.size} processes need as many ears a batch; raise `batch_size`")
        self.stop_wanted, self._stoppers = False, 0.0
        self.optimiser = self.body.optimiser(recipe.learning_rate)
        self.scaler = torch.GradScaler(self.device.type, enabled=fast_dtype(self.device) == torch.float16)
        self.losses: list[tuple[float, float]] = []  # training and validation, for each finished epoch
        self.done, self.loss_sum = 0, 0.0  # ears of the running epoch, and their summed loss
        self.best: dict[str, np.ndarray] = {}
        self._prepared = False

        self.part = recipe.batch_size + 1
        if need := architecture(recipe.arch).bytes_per_pixel * examples.cameras.size**2:
            room = (
                torch.cuda.get_device_properties().total_memory // 2 if self.device.type == "cuda" else CPU_PART_BYTES
            )
            self.part = max(room // need, 1)

    def _fetched(self, split: str, groups: list[np.ndarray], whole: bool = False) -> Iterator[tuple[int, Minibatch]]:
        """Each batch's size, and this process's share of it or the `whole`."""
        cameras, epoch = self.examples.cameras, len(self.losses)
        fit = max(_PREFETCH_PIXELS // (self.recipe.batch_size * len(cameras) * cameras.size**2), 1)
        threads = min(cores() if self.device.type == "cuda" else cores() // 4 + 1, fit)

        def fetch(batch: np.ndarray) -> tuple[int, Minibatch]:
            share = slice(None) if whole else self.team.share(len(batch))
            chances = np.random.default_rng([self.recipe.seed, epoch, batch.min()]).random((len(batch), CHANCES))
            return len(batch), replace(self.examples.fetch(split, epoch, np.sort(batch), share), chances=chances[share])

        return ordered_map(fetch, groups, threads, threads)

    def _groups(self, indices: np.ndarray) -> list[np.ndarray]:
        """Batches. Batch norm needs two ears and each process one, so fewer join the batch before them."""
        size = self.recipe.batch_size
        return np.split(indices, range(size, len(indices) + 1 - max(self.team.size, 2), size))

    def _parts(self, ears: Minibatch) -> list[Minibatch]:
        return [ears[start : start + self.part] for start in range(0, len(ears), self.part)]

    def _report(self, pending: int = 0, pending_loss: float = 0.0) -> Report:
        done = self.done + pending
        ears = len(self.losses) * self.examples.counts["train"] + done
        return Report(len(self.losses) + 1, ears, (self.loss_sum + pending_loss) / max(done, 1))

    def _train_epoch(self) -> Iterator[Report]:
        epoch, count = len(self.losses), self.examples.counts["train"]
        for group in self.optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * (1 + math.cos(math.pi * epoch / self.recipe.epochs)) / 2
        order = np.random.default_rng([self.recipe.seed, epoch]).permutation(count)
        self.body.train()
        for size, ears in self._fetched("train", self._groups(order[self.done :]) if self.done < count else []):
            self.optimiser.zero_grad()
            seen, total = 0, 0.0
            for part in self._parts(ears):
                seen += len(part)
                with self.team.gradients(shared=seen == len(ears)):
                    loss = self.team.loss(part) * len(part)
                    self.scaler.scale(loss * self.team.size / size).backward()
                total += loss.item()
                if seen < len(ears) and self.team.size == 1:
                    yield self._report(seen, total)
            total, self._stoppers = self.team.total(total, self.stop_wanted)
            if not math.isfinite(total):
                raise PinnaError(f"the loss became NaN in epoch {epoch + 1}; train again with a lower `learning_rate`")
            self.scaler.step(self.optimiser)
            self.scaler.update()
            self.done, self.loss_sum = self.done + size, self.loss_sum + total
            yield self._report()

    def _finish_epoch(self) -> Iterator[Report]:
        self.body.eval()
        count, total = self.examples.counts["validation"], 0.0
        for _, ears in self._fetched(
            "validation", self._groups(np.arange(count))[self.team.rank :: self.team.size], True
        ):
            with torch.no_grad():
                total += sum(self.body.loss(part).item() * len(part) for part in self._parts(ears))
            yield self._report()
        (total,) = self.team.total(total)
        if not math.isfinite(total):
            raise PinnaError("the validation loss became NaN; train again with a lower `learning_rate`")
        report = replace(self._report(), validation=total / count)
        if all(total / count < earlier for _, earlier in self.losses):
            self.best = self.network.weights()
        self.losses.append((report.loss, total / count))
        self.done, self.loss_sum = 0, 0.0
        yield report

    @property
    def may_stop(self) -> bool:
        """Whether `stop_wanted` was set and this is a report at which all processes can stop."""
        return self.stop_wanted if self.team.size == 1 else self._stoppers > 0

    def steps(self, checkpoint: Path | None = None) -> Iterator[Report]:
        """Train to the end, reporting often, and keep the checkpoint file fresh if one is named."""
        with within_memory("lower `batch_size`, use smaller views"):
            yield from self._steps(checkpoint)

    def _steps(self, checkpoint: Path | None) -> Iterator[Report]:
        if not self._prepared:
            count = self.examples.counts["train"]
            groups = self._groups(np.linspace(0, count - 1, min(PREPARING_EARS, count)).astype(int))
            self.body.prepare(ears for _, ears in self._fetched("train", groups, whole=True))
            self._prepared = True
        saved, cost = time.monotonic(), 0.0
        while len(self.losses) < self.recipe.epochs:
            for phase in (self._train_epoch(), self._finish_epoch()):
                for report in phase:
                    wait = CHECKPOINT_SECONDS if report.validation is None else cost / CHECKPOINT_SHARE
                    if checkpoint and not self.team.rank and (now := time.monotonic()) - saved >= wait:
                        store.write(checkpoint, self.checkpoint())
                        saved = time.monotonic()
                        cost = saved - now
                    yield report

    def result(self) -> StoredNetwork:
        """The network of the epoch with the lowest validation loss, in its stored form."""
        stored = self.network.batch(self.best or self.network.weights())
        losses = np.reshape(self.losses, (-1, 2))
        return replace(stored, recipe=self.recipe.to_json(), losses=losses, history=self.history)

    def checkpoint(self) -> StoredNetwork:
        """The result so far, which `predict` can already run, with the state that `resume` needs."""
        state = self.optimiser.state_dict()["state"]
        moments = {f"{index}.{name}": value for index, entry in state.items() for name, value in entry.items()}
        return replace(
            self.result(),
            progress=np.array([self.done, self.loss_sum, self.scaler.get_scale()]),
            examples=self.examples.digest,
            latest=arrays(self.body.layers.state_dict()),
            adam=arrays(moments),
        )

    def resume(self, checkpoint: StoredNetwork) -> None:
        """Take up the state of an earlier run with the same recipe and ears."""
        earlier = recipe_of(checkpoint)
        for name, value in vars(earlier).items():
            if value != getattr(self.recipe, name):
                raise PinnaError(f"{checkpoint.source} was started with {name} {value}; resume with the same options")
        if checkpoint.examples != self.examples.digest:
            raise PinnaError(f"{checkpoint.source} was started on other ears; resume with the same dataset, or none")
        self.network.restore(checkpoint.latest, checkpoint.normalisation)
        state: dict[int, dict[str, torch.Tensor]] = {}
        weights = list(self.body.parameters())
        for key, value in tensors(checkpoint.adam).items():
            index, name = key.split(".")
            # Fused Adam walks raw memory, so each moment must be laid out like its weight.
            laid_out = value if name == "step" else torch.empty_like(weights[int(index)]).copy_(value)
            state.setdefault(int(index), {})[name] = laid_out
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": state})
        done, self.loss_sum, scale = np.asarray(checkpoint.progress).tolist()
        self.scaler = torch.GradScaler(self.device.type, scale, enabled=self.scaler.is_enabled())
        self.done, self.losses = (
            int(done),
            [(training, validation) for training, validation in checkpoint.losses.tolist()],
        )
        self.best = dict(checkpoint.weights)
        self.history = checkpoint.history + self.history[len(self.examples.history) :]
        self._prepared = True
