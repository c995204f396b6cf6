"""Muon (Jordan et al., 2024): gradient descent with momentum, whose steps are made nearly orthogonal matrices.

torch's own always multiplies in bfloat16, which a processor without it emulates tens of times more slowly.
"""

import math
from collections.abc import Iterable

import torch

from pinna.learning.devices import fast_dtype

# Jordan's a, b and c. Five rounds take all singular values above 0.002 to between 0.7 and 1.2, which is near enough.
_COEFFICIENTS = 3.4445, -4.7750, 2.0315
_ROUNDS = 5
_LEAST_NORM = 1e-7  # so that a gradient of 0 gives a step of 0


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """About U Vᵀ for a matrix U S Vᵀ, by Newton-Schulz iteration from X = matrix / |matrix|:

    A = X Xᵀ        X ← a X + (b A + c A²) X
    """
    if len(matrix) > matrix.shape[1]:  # A is the smaller for the transpose
        return orthogonalised(matrix.T).T
    a, b, c = _COEFFICIENTS
    x = (matrix / matrix.norm().clamp_min(_LEAST_NORM)).to(fast_dtype(matrix.device))
    for _ in range(_ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """For each weight W (rows, columns) with the gradient g, Nesterov's momentum μ and the learning rate η:

    m ← μ m + (1 − μ) g        W ← W − η √max(1, rows / columns) orthogonalised(μ m + (1 − μ) g)
    """

    def __init__(self, weights: Iterable[torch.Tensor], learning_rate: float, momentum: float) -> None:
        super().__init__(weights, {"lr": learning_rate})
        self._momentum = momentum

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (settings,) = self.param_groups
        for weight in settings["params"]:
            if weight.grad is None:
                continue
            # Checkpoints know m by this name.
            moment = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
            moment.lerp_(weight.grad, 1 - self._momentum)
            direction = orthogonalised(weight.grad.lerp(moment, self._momentum))
            rows, columns = weight.shape
            weight.sub_(direction, alpha=settings["lr"] * math.sqrt(max(1, rows / columns)))
