"""The processes that `torchrun` starts. Each takes a share of every batch, so together they do what one would."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from pinna.errors import PinnaError
from pinna.learning.body import Body, Minibatch
from pinna.parallel import rank_and_size


class _Summed(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: torch.Tensor) -> torch.Tensor:
        distributed.all_reduce(total := values.clone())
        return total

    @staticmethod
    def backward(context: Any, *slopes: torch.Tensor) -> torch.Tensor:
        return _Summed.forward(context, slopes[0].contiguous())


class _TeamNorm(nn.BatchNorm2d):
    """Batch norm over the whole batch. torch's SyncBatchNorm needs a GPU."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return super().forward(x)
        wide = x.float()
        sums = torch.stack(
            [wide.sum((0, 2, 3)), wide.square().sum((0, 2, 3)), torch.full_like(self.bias, x[:, 0].numel())]
        )
        total, squares, count = _Summed.apply(sums.double())
        mean, variance = (total / count).float(), (squares / count - (total / count) ** 2).clamp_min(0).float()
        with torch.no_grad():
            for name, now in (("running_mean", mean), ("running_var", variance * count / (count - 1))):
                self.get_buffer(name).lerp_(now.float(), self.momentum or 0.1)
            self.get_buffer("num_batches_tracked").add_(1)
        gain = self.weight * (variance + self.eps).rsqrt()
        return (wide * gain[:, None, None] + (self.bias - mean * gain)[:, None, None]).to(x.dtype)


class _Loss(nn.Module):
    def __init__(self, body: Body) -> None:
        super().__init__()
        self.body = body

    def forward(self, ears: Minibatch) -> torch.Tensor:
        return self.body.loss(ears)


class Team:
    """One process alone, unless torchrun has started several."""

    def __init__(self, body: Body) -> None:
        self.rank, self.size = rank_and_size()
        self._device = body.device
        self.loss: nn.Module = _Loss(body)
        if self.size == 1:
            return
        if not distributed.is_initialized():
            # torchrun keeps its store over restarts, and with it the addresses of processes that have died.
            store = next(distributed.rendezvous("env://"))[0]
            fresh = distributed.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), store)
            backend = "nccl" if body.device.type == "cuda" else "gloo"
            distributed.init_process_group(backend, store=fresh, rank=self.rank, world_size=self.size)
        for module in body.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.__class__ = _TeamNorm
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # newer torch renames broadcast_buffers
            self.loss = DistributedDataParallel(
                self.loss, broadcast_buffers=False, find_unused_parameters=body.any_cameras
            )

    def share(self, count: int) -> slice:
        """This process's ears of a batch."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def gradients(self, shared: bool) -> Any:
        """A context for one forward and backward pass, whose gradients are exchanged only if `shared`."""
        return self.loss.no_sync() if isinstance(self.loss, DistributedDataParallel) and not shared else nullcontext()

    def total(self, *values: float) -> list[float]:
        """Each value's sum over all processes."""
        if self.size == 1:
            return list(values)
        distributed.all_reduce(sums := torch.tensor(values, dtype=torch.float64, device=self._device))
        return sums.tolist()

    @contextmanager
    def together(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            if self.size > 1 and (isinstance(error, distributed.DistError) or "gloo" in str(error).lower()):
                raise PinnaError("another process of this run has died; add `resume` to continue") from None
            raise
