"""Where torch runs, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from pinna.aliases import Note
from pinna.errors import PinnaError, check_choice, warn
from pinna.gpu import DEVICES, gpu, why_no_gpu


def choose_device(name: str = "auto", note: Note = warn) -> torch.device:
    """Under torchrun, each process takes its own GPU. `note` hears why "auto" passes over one."""
    check_choice("device", name, DEVICES)
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if torch.cuda.is_available() and "LOCAL_RANK" in os.environ:
        rank, gpus = int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
        if rank >= gpus:
            raise PinnaError(f"each process needs its own GPU, of {gpus} here; start fewer, or use `device='cpu'`")
        torch.cuda.set_device(rank)
    obstacle = why_no_gpu() if name == "auto" else None
    if obstacle:
        note(f"{obstacle}, so this runs on the CPU")
        return torch.device("cpu")
    return gpu()


def fast_dtype(device: torch.device) -> torch.dtype:
    """The 16-bit type that the hardware multiplies natively, or float32 where it has none."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    features = torch.cpu.get_capabilities()
    return torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else torch.float32


def mixed_precision(device: torch.device) -> AbstractContextManager:
    """A context in which torch multiplies in `fast_dtype`, while the weights stay in float32."""
    dtype = fast_dtype(device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def why_no_triton() -> str | None:
    """What keeps Triton, and with it torch.compile, from the current GPU. Mostly, there is no C compiler."""
    if not torch.cuda.is_bf16_supported(including_emulation=False):
        return "this GPU has no bfloat16"
    try:
        import triton

        triton.runtime.driver.active.get_current_target()
    except Exception as error:  # whatever the compiler or the driver raise
        return f"Triton cannot run ({str(error).strip().splitlines()[0]})"
    return None


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps torch to the calling thread, for work that is already spread over the cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
