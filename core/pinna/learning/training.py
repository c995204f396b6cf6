"""The training loop. It can stop between any two reports, and continues from a checkpoint to the same result."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace

import numpy as np
import torch

from pinna.aliases import Note
from pinna.data.network import StoredNetwork
from pinna.errors import PinnaError, warn
from pinna.files.shield import uninterrupted
from pinna.gpu import own_kernels_on_gpu, within_memory
from pinna.learning.architectures import ARCHITECTURES, architecture
from pinna.learning.batches import Batches
from pinna.learning.devices import choose_device, fast_dtype, why_no_triton
from pinna.learning.examples import Examples
from pinna.learning.model import Minibatch, Task
from pinna.learning.network import Network, arrays, tensors
from pinna.learning.process_group import Number, ProcessGroup
from pinna.learning.recipe import Recipe
from pinna.learning.replay import STEPS_WORTH_COMPILING, Replay
from pinna.learning.reports import TrainingPlan, TrainingReport
from pinna.learning.stacked import Stacked, allow_triton
from pinna.learning.tally import Tally
from pinna.rig.interface import Rig, find_rig


def _untrained_network(examples: Examples, recipe: Recipe, rig: Rig | None) -> Network:
    """For the parameters that vary among the training ears, with random weights that follow from the seed."""
    low, high = examples.bounds
    if (low == high).all():
        raise PinnaError("all training ears are the same, so there is nothing to learn; use a `spread` above 0")
    if recipe.mixed and not architecture(recipe.arch).any_cameras:
        able = " or ".join(f"`arch='{name}'`" for name, each in ARCHITECTURES.items() if each.any_cameras)
        raise PinnaError(f"{recipe.arch} reads one set of cameras, and `mixed` has several; use {able}")
    task = Task(examples.cameras, recipe.depth, np.flatnonzero(low < high), low, find_rig(examples.rig, rig))
    torch.manual_seed(int(np.random.SeedSequence([recipe.seed, 0]).generate_state(1)[0]))
    return Network(recipe.arch, task, examples.rig)


def _moments(optimiser: torch.optim.Optimizer) -> dict[str, np.ndarray]:
    """An optimiser's state, by names such as "3.exp_avg" for that of weight 3."""
    state = optimiser.state_dict()["state"]
    return arrays({f"{index}.{name}": value for index, entry in state.items() for name, value in entry.items()})


def _restore_moments(optimiser: torch.optim.Optimizer, moments: dict[str, torch.Tensor]) -> None:
    """The reverse of `_moments`."""
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, value in moments.items():
        index, name = key.split(".")
        if name != "step":  # fused Adam walks raw memory, so each moment must be laid out like its weight
            value = torch.empty_like(weights[int(index)]).copy_(value)
        state.setdefault(int(index), {})[name] = value
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})


class Training:
    """One run. Iterate over `steps()`, then take `result()`.

    `history` is added to that of the examples. `stop` tells whether this process has been asked to stop.
    """

    def __init__(
        self,
        examples: Examples,
        recipe: Recipe,
        device: str = "auto",
        history: tuple[str, ...] = (),
        rig: Rig | None = None,
        note: Note = warn,
        stop: Callable[[], bool] | None = None,
    ) -> None:
        self.examples = examples
        self.recipe = recipe
        self.network = _untrained_network(examples, recipe, rig).place(choose_device(device, note))
        self.model = self.network.body
        self.group = ProcessGroup(self.model, self.network.architecture.leaves_weights_unused)
        if min(recipe.batch_size, examples.counts["train"]) < self.group.size:
            raise PinnaError(f"{self.group.size} processes need as many ears a batch; raise `batch_size`")
        self.plan = self._plan()
        self.losses: list[tuple[float, float]] = []  # training and validation, for each finished epoch

        takes_shortcuts = self._takes_shortcuts(device)
        with within_memory("stop what else runs there"):
            self._batches = Batches(examples, recipe, self.group, self.model.device, takes_shortcuts)
        self._optimiser = self.model.optimiser(recipe.learning_rate)
        # float16 would round small gradients to 0, unless the loss is scaled up.
        self._scaler = torch.GradScaler(self.model.device.type, enabled=fast_dtype(self.model.device) == torch.float16)
        self._earlier_history = examples.history
        self._own_history = history
        self._stop = stop
        self._group_stops = False
        self._note = note
        self._tally = Tally()  # of the running epoch
        self._replays = takes_shortcuts and self._switch_to_triton() and self._can_replay()
        self._replay: Replay | None = None
        self._best_weights: dict[str, np.ndarray] = {}
        self._buffers_before_batch: list[torch.Tensor] = []  # while a batch's gradients are not yet applied

    def _plan(self) -> TrainingPlan:
        return TrainingPlan(
            arch=self.recipe.arch,
            weights=sum(weight.numel() for weight in self.model.parameters()),
            device=str(self.model.device),
            processes=self.group.size,
            epochs=self.recipe.epochs,
            training_ears=self.examples.counts["train"],
            validation_ears=self.examples.counts["validation"],
            cameras=self.examples.cameras,
            is_slow=self.model.device.type == "cpu" and self.network.architecture.trains_slowly_on_cpu,
        )

    def _takes_shortcuts(self, device: str) -> bool:
        """Whether the dataset may stay on the GPU, Triton's kernels serve, and passes are replayed."""
        is_on_gpu = self.model.device.type == "cuda"
        return is_on_gpu and own_kernels_on_gpu(device) and not self.network.architecture.reads_on_host

    def _switch_to_triton(self) -> bool:
        """Returns whether it could."""
        if obstacle := why_no_triton():
            self._note(f"{obstacle}, so this trains with torch's stock kernels")
            return False
        allow_triton(self.model)
        return True

    def _can_replay(self) -> bool:
        return self.network.architecture.replays and self.group.size == 1 and self._batches.fit_whole()

    @property
    def _epoch(self) -> int:
        """The one that is running, from 0."""
        return len(self.losses)

    def _is_asked_to_stop(self) -> bool:
        return self._stop is not None and bool(self._stop())

    @property
    def should_stop(self) -> bool:
        """Whether a process has been asked to stop, and this is a report at which all of them can."""
        return self._is_asked_to_stop() if self.group.size == 1 else self._group_stops

    def report(self, pending_ears: int = 0, pending_loss: float = 0.0) -> TrainingReport:
        """How far it has come, with the part of a batch whose gradients are still being summed."""
        ears = self._tally.ears + pending_ears
        mean_loss = self._tally.mean(pending_ears, pending_loss)
        if not math.isfinite(mean_loss):
            raise PinnaError(
                f"the loss became NaN in epoch {self._epoch + 1}; train again with a lower `learning_rate`"
            )
        return TrainingReport(self.plan, self._epoch + 1, self._epoch * self.plan.training_ears + ears, mean_loss)

    def _sum_gradients(self, ears: Minibatch, batch_size: int) -> Generator[TrainingReport, None, Number]:
        """Find the gradient of a whole batch's mean loss. Returns the summed loss of this process's ears."""
        self._optimiser.zero_grad()
        seen = 0
        loss_sum: Number = 0.0
        for part in self._batches.parts(ears):
            seen += len(part)
            is_last = seen == len(ears)
            with self.group.backward_pass(exchange=is_last):
                loss = self.group.loss(part) * len(part)
                # The exchange takes the mean over the processes, where their sum is wanted.
                self._scaler.scale(loss * self.group.size / batch_size).backward()
            loss_sum += loss.detach().double()
            if not is_last and self.group.size == 1:
                yield self.report(seen, float(loss_sum))
        return loss_sum

    def _recorded(self, ears: Minibatch) -> Replay:
        """The replay for batches like this, which the first of them records."""
        if self._replay is None:
            assert isinstance(self.model, Stacked)
            steps_left = (self.plan.total_ears - self.report().ears) // len(ears)
            compiled = steps_left >= STEPS_WORTH_COMPILING
            if compiled:
                self._note("compiling the network for this GPU, which can take a minute the first time")
            self._replay = Replay(self.model, ears, compiled)
        return self._replay

    def _apply_gradients(self, batch_size: int, loss_sum: Number) -> None:
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._tally.add(batch_size, loss_sum)
        self._buffers_before_batch = []

    def _train_batch(self, ears: Minibatch, batch_size: int) -> Iterator[TrainingReport]:
        """One step. Its end is not interrupted, since half of that would be no state to resume from."""
        if self._replays and batch_size == self.recipe.batch_size:
            replay = self._recorded(ears)
            with uninterrupted():
                self._apply_gradients(batch_size, replay(ears).double() * batch_size)
        else:
            self._buffers_before_batch = [buffer.clone() for buffer in self.model.layers.buffers()]
            own_loss = yield from self._sum_gradients(ears, batch_size)
            loss_sum, stop_requests = self.group.total(own_loss, self._is_asked_to_stop())
            self._group_stops = bool(stop_requests)
            with uninterrupted():
                self._apply_gradients(batch_size, loss_sum)
        yield self.report()

    def _train_epoch(self) -> Iterator[TrainingReport]:
        """The learning rate follows cosine annealing: η (1 + cos(π e / E)) / 2 in epoch e of E."""
        annealed = self.recipe.learning_rate * (1 + math.cos(math.pi * self._epoch / self.recipe.epochs)) / 2
        for settings in self._optimiser.param_groups:
            settings["lr"] = annealed
        self.model.train()
        for batch_size, ears in self._batches.training(self._epoch, self._tally.ears):
            yield from self._train_batch(ears, batch_size)
        self._tally.total()

    def _validate_epoch(self) -> Iterator[TrainingReport]:
        self.model.eval()
        own_loss: Number = 0.0
        for ears in self._batches.validation(self._epoch):
            with torch.no_grad():
                own_loss += sum(self.model.loss(part).double() * len(part) for part in self._batches.parts(ears))
            yield self.report()
        (loss_sum,) = map(float, self.group.total(own_loss))
        if not math.isfinite(loss_sum):
            raise PinnaError("the validation loss became NaN; train again with a lower `learning_rate`")
        validation = loss_sum / self.plan.validation_ears
        report = replace(self.report(), validation=validation)
        with uninterrupted():
            if all(validation < earlier for _, earlier in self.losses):
                self._best_weights = self.network.weights()
            self.losses.append((report.loss, validation))
            self._tally = Tally()
        yield report

    def steps(self) -> Iterator[TrainingReport]:
        """Train to the end, reporting often."""
        with within_memory("lower `batch_size`, use smaller views"):
            if self._epoch == 0 and self._tally.ears == 0:
                self.model.prepare(self._batches.preparing())
            while self._epoch < self.recipe.epochs:
                yield from self._train_epoch()
                yield from self._validate_epoch()

    def abandon_batch(self) -> None:
        """Undo what an interrupted batch has left in the model: batch norm's running statistics."""
        for buffer, earlier in zip(self.model.layers.buffers(), self._buffers_before_batch):
            buffer.copy_(earlier)

    def result(self) -> StoredNetwork:
        """The network of the epoch with the lowest validation loss, in its stored form."""
        return replace(
            self.network.stored(self._best_weights or self.network.weights()),
            recipe=self.recipe.to_json(),
            losses=np.reshape(self.losses, (-1, 2)),
            history=self._earlier_history + self._own_history,
        )

    def checkpoint(self) -> StoredNetwork:
        """The result so far, which `predict` can already run, with the state that `resume` needs."""
        loss_sum = self._tally.total()
        self.report()  # refuses a loss of NaN, so that the last sound checkpoint stays
        return replace(
            self.result(),
            progress=np.array([self._tally.ears, loss_sum, self._scaler.get_scale()]),
            examples=self.examples.digest,
            latest=arrays(self.model.layers.state_dict()),
            adam=_moments(self._optimiser),
        )

    def resume(self, checkpoint: StoredNetwork) -> None:
        """Take up the state of an earlier run with the same recipe and ears."""
        options = self.recipe.options()
        for name, value in Recipe.from_json(str(checkpoint.recipe)).options().items():
            if value != options[name]:
                raise PinnaError(f"{checkpoint.source} was started with {name} {value}; resume with the same options")
        if checkpoint.examples != self.examples.digest:
            raise PinnaError(f"{checkpoint.source} was started on other ears; resume with the same dataset, or none")
        self.network.restore(checkpoint.latest, checkpoint.normalisation)
        _restore_moments(self._optimiser, tensors(checkpoint.adam))
        ears_done, loss_sum, loss_scale = np.asarray(checkpoint.progress).tolist()
        self._tally = Tally(int(ears_done), loss_sum)
        self._scaler = torch.GradScaler(self.model.device.type, loss_scale, enabled=self._scaler.is_enabled())
        self.losses = [(training, validation) for training, validation in checkpoint.losses.tolist()]
        self._best_weights = dict(checkpoint.weights)
        self._earlier_history = checkpoint.history
