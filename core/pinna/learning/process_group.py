"""The processes that `torchrun` starts. Each takes a part of every batch, so together they do what one would."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from pinna.errors import PinnaError
from pinna.learning.checkpoints import restart_count
from pinna.learning.model import Minibatch, Model
from pinna.parallel import rank_and_size

_OVER_PIXELS_AND_EARS = 0, 2, 3  # the axes of (ears, channels, height, width) over which batch norm averages
_DEFAULT_MOMENTUM = 0.1  # torch's

Number = float | torch.Tensor


class _AllReduce(torch.autograd.Function):
    """The sum over all processes. Its gradient is the sum of theirs."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor) -> torch.Tensor:
        total = values.clone()
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return _AllReduce.forward(context, gradients[0].contiguous())


class _SyncBatchNorm(nn.BatchNorm2d):
    """Batch norm, y = γ (x − μ) / √(σ² + ε) + β, with μ and σ² over the ears of all processes.

    torch's own SyncBatchNorm needs a GPU.
    """

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return super().forward(x)
        x32 = x.float()
        own_sums = [
            x32.sum(_OVER_PIXELS_AND_EARS),
            x32.square().sum(_OVER_PIXELS_AND_EARS),
            torch.full_like(self.bias, x[:, 0].numel()),
        ]
        total, squares, count = _AllReduce.apply(torch.stack(own_sums).double())
        mean = (total / count).float()
        variance = (squares / count - (total / count) ** 2).clamp_min(0).float()
        with torch.no_grad():
            momentum = self.momentum or _DEFAULT_MOMENTUM
            unbiased_variance = (variance * count / (count - 1)).float()
            self.get_buffer("running_mean").lerp_(mean, momentum)
            self.get_buffer("running_var").lerp_(unbiased_variance, momentum)
            self.get_buffer("num_batches_tracked").add_(1)
        gain = self.weight * (variance + self.eps).rsqrt()
        offset = self.bias - mean * gain
        return (x32 * gain[:, None, None] + offset[:, None, None]).to(x.dtype)


class _Loss(nn.Module):
    """A model's loss as `forward`, which is all that DistributedDataParallel watches."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, ears: Minibatch) -> torch.Tensor:
        return self.model.loss(ears)


class ProcessGroup:
    """One process alone, unless torchrun has started several. Calling `loss` gives the model's."""

    def __init__(self, model: Model, leaves_weights_unused: bool) -> None:
        self.rank, self.size = rank_and_size()
        self._device = model.device
        self.loss: nn.Module = _Loss(model)
        if self.size == 1:
            return
        if not distributed.is_initialized():
            self._connect()
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.__class__ = _SyncBatchNorm
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # newer torch renames broadcast_buffers
            self.loss = DistributedDataParallel(
                self.loss, broadcast_buffers=False, find_unused_parameters=leaves_weights_unused
            )

    def _connect(self) -> None:
        # torchrun keeps its store over restarts, and with it the addresses of processes that have died.
        store, _, _ = next(distributed.rendezvous("env://"))
        fresh_store = distributed.PrefixStore(restart_count(), store)
        backend = "nccl" if self._device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, store=fresh_store, rank=self.rank, world_size=self.size)

    @property
    def is_first(self) -> bool:
        """Whether this is the process that writes the files."""
        return self.rank == 0

    def own_rows(self, count: int) -> slice:
        """This process's ears of a batch of so many."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def backward_pass(self, exchange: bool) -> AbstractContextManager:
        """A context for one forward and backward pass. The gradients so far are averaged only with `exchange`."""
        if isinstance(self.loss, DistributedDataParallel) and not exchange:
            return self.loss.no_sync()
        return nullcontext()

    def total(self, *values: Number) -> list[Number]:
        """Each value's sum over all processes. One alone leaves a tensor unread."""
        if self.size == 1:
            return list(values)
        sums = torch.tensor([float(value) for value in values], dtype=torch.float64, device=self._device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def barrier(self) -> None:
        """Wait until all processes have come here."""
        self.total(0)

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        """Puts into words how torch reports that a process has gone."""
        try:
            yield
        except RuntimeError as error:
            if self.size > 1 and (isinstance(error, distributed.DistError) or "gloo" in str(error).lower()):
                raise PinnaError("another process of this run has died; add `resume=True` to continue") from None
            raise
