"""The training loss of the running epoch."""

import torch

_BATCHES_UNREAD = 32  # to read a loss is to wait for the GPU, which then idles until it is given the next batch


class Tally:
    """The sum of the losses of `ears` ears. On a GPU, `mean` is brought up to date only every so many batches."""

    def __init__(self, ears: int = 0, loss_sum: float = 0.0) -> None:
        self.ears = ears
        self._sum: torch.Tensor | float = loss_sum
        self._batches = 0
        self._read = ears, loss_sum

    def add(self, ears: int, loss_sum: torch.Tensor | float) -> None:
        self.ears += ears
        self._sum = self._sum + loss_sum
        is_on_gpu = isinstance(loss_sum, torch.Tensor) and loss_sum.is_cuda
        if not is_on_gpu or self._batches % _BATCHES_UNREAD == 0:
            self.total()
        self._batches += 1

    def total(self) -> float:
        """The sum, up to date."""
        loss_sum = float(self._sum)
        self._read = self.ears, loss_sum
        return loss_sum

    def mean(self, pending_ears: int = 0, pending_loss: float = 0.0) -> float:
        """As last read, with some more ears and the sum of their losses."""
        ears, loss_sum = self._read
        return (loss_sum + pending_loss) / max(ears + pending_ears, 1)
