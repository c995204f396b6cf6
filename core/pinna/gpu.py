"""Where pinna's own kernels run. Under NUMBA_ENABLE_CUDASIM=1, "cuda" means numba's simulator, for tests."""

import os
from typing import TYPE_CHECKING

from pinna.errors import PinnaError

if TYPE_CHECKING:
    import torch

SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


def own_kernels_on_gpu(device: str) -> bool:
    """Only if asked for: "auto" keeps to the CPU, since none of them has passed on a real GPU."""
    return device == "cuda" and gpu() is not None


def gpu() -> "torch.device":
    import torch

    if SIMULATED:
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise PinnaError("torch finds no CUDA device; check the driver, or use --device cpu")
    return torch.device("cuda", torch.cuda.current_device())
