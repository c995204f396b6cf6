"""Where work runs. Under NUMBA_ENABLE_CUDASIM=1, "cuda" means numba's simulator, for tests."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pinna.errors import PinnaError, check_choice

if TYPE_CHECKING:
    import numpy as np
    import torch

DEVICES = "auto", "cpu", "cuda"
SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


def own_kernels_on_gpu(device: str) -> bool:
    """Only if asked for: "auto" keeps them off, since none of them has passed on a real GPU."""
    check_choice("device", device, DEVICES)
    return device == "cuda" and gpu() is not None


def why_no_gpu() -> str | None:
    """What keeps torch from computing on the current GPU. A build may see one for which it has no kernels."""
    import torch

    if not torch.cuda.is_available():
        return "torch finds no CUDA device"
    try:
        with warnings.catch_warnings(action="ignore"):  # torch says the same, in many lines
            torch.ones(2, device="cuda").add(1).cpu()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot use this GPU ({str(error).strip().splitlines()[0]})"
    return None


def why_no_numba_cuda() -> str | None:
    """What keeps numba from compiling for a GPU that torch can use."""
    if not SIMULATED and find_spec("numba_cuda") is None:
        return "the extra 'cuda' is not installed"
    from numba import cuda

    return None if cuda.is_available() else "numba finds no CUDA compiler, which the extra 'cuda' brings"


def gpu() -> torch.device:
    import torch

    if SIMULATED:
        return torch.device("cpu")
    if reason := why_no_gpu():
        raise PinnaError(f"{reason}; install a driver and a torch that suit the GPU, or use `device='cpu'`")
    return torch.device("cuda", torch.cuda.current_device())


def sent(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """An array as a tensor on a device. It goes through pinned memory, or the host would wait for the GPU."""
    import torch

    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


@contextmanager
def within_memory(remedy: str) -> Iterator[None]:
    """Puts into words how torch and numba report that memory has run out."""
    try:
        yield
    except PinnaError:
        raise
    except Exception as error:
        torch = sys.modules.get("torch")
        text = str(error)
        of_torch = torch is not None and isinstance(error, torch.OutOfMemoryError)
        if of_torch or any(words in text for words in ("CUDA error: out of memory", "OUT_OF_MEMORY", "ALLOC_FAILED")):
            raise PinnaError(f"the GPU is out of memory; {remedy}, or use `device='cpu'`") from None
        if "DefaultCPUAllocator" in text:
            raise PinnaError(f"out of memory; {remedy}") from None
        raise
