"""A batch's forward and backward pass as one CUDA graph.

A pass is hundreds of kernels of some microseconds each, and Python takes longer to start them than a GPU to run them.
So they are recorded once, and replayed on the same memory for every batch of that size.
"""

import warnings

import torch

from pinna.learning.model import Minibatch
from pinna.learning.stacked import Batch, Stacked

# Compiling fuses the kernels. It takes up to a minute, which a run of so many steps wins back.
STEPS_WORTH_COMPILING = 10_000
_REHEARSALS = 2  # passes before the recording, in which kernels are compiled and cuDNN tries its own


class Replay:
    """For batches of the size of `example`. The model must be in training mode, and is left as it was."""

    def __init__(self, model: Stacked, example: Minibatch, compiled: bool) -> None:
        self._model = model
        self._weights = list(model.parameters())
        self._layers = torch.compile(model.layers, dynamic=False) if compiled else model.layers
        self._batch: Batch = model.batch(example)
        self._graph = torch.cuda.CUDAGraph()
        buffers = [(buffer, buffer.clone()) for buffer in model.layers.buffers()]
        try:
            # torch's compiler warns of its own affairs.
            with torch.backends.cudnn.flags(enabled=True, benchmark=True), warnings.catch_warnings(action="ignore"):
                self._loss = self._record()
        finally:
            for buffer, before in buffers:
                buffer.copy_(before)
        self._gradients = [weight.grad for weight in self._weights]

    def _pass(self) -> torch.Tensor:
        self._model.zero_grad()
        loss = self._model.loss_of(self._batch, self._layers)
        loss.backward()
        return loss.detach()

    def _record(self) -> torch.Tensor:
        stream = torch.cuda.Stream()  # the default stream cannot be recorded
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(_REHEARSALS):
                self._pass()
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            return self._pass()

    def __call__(self, ears: Minibatch) -> torch.Tensor:
        """The mean loss of these ears, until the next call. The weights get its gradient."""
        for recorded, new in zip(self._batch, self._model.batch(ears)):
            if recorded is not None and new is not None and new is not recorded:
                recorded.copy_(new)
        self._graph.replay()
        for weight, gradient in zip(self._weights, self._gradients):
            weight.grad = gradient
        return self._loss
