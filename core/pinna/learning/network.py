"""A network with everything that it needs to turn stored views into parameters, and its file form."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import nn

from pinna.errors import PinnaError
from pinna.files.batch import Batch
from pinna.learning.architectures import architecture
from pinna.rig.parameters import DEFAULT, HIGH, LOW, NAMES, REACH
from pinna.views.cameras import DEPTH_OFFSET, DEPTH_STEP, DISTANCE_MM, Cameras

# Pixels that hardly vary are not amplified beyond this standard deviation: 8 grey levels, and 0.5 mm of depth.
GREY_FLOOR, DEPTH_FLOOR = 8 / 255, 0.5 / DISTANCE_MM


def choose_device(name: str = "auto") -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise PinnaError("torch finds no CUDA device; check the driver, or use --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def fast_dtype(device: torch.device) -> torch.dtype:
    """The 16-bit type that the hardware multiplies natively, or float32 where it has none."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    features = torch.cpu.get_capabilities()
    return torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else torch.float32


def mixed_precision(device: torch.device) -> AbstractContextManager:
    dtype = fast_dtype(device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


def arrays(group: str, tensors: Mapping[str, torch.Tensor]) -> dict[str, np.ndarray]:
    """Copies of tensors as the datasets of one HDF5 group."""
    return {f"{group}/{name}": tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def tensors(group: str, datasets: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    """The reverse of `arrays`."""
    return {
        name.split("/")[1]: torch.as_tensor(value) for name, value in datasets.items() if name.startswith(f"{group}/")
    }


class Network(nn.Module):
    """Standardised views in, and out the parameters in `outputs` (indices), each in units of its default range.

    All other parameters keep the value that they have in `centre` (144,).
    """

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(
        self, arch: str, cameras: Cameras, depth: bool, rig: str, outputs: np.ndarray, centre: np.ndarray
    ) -> None:
        super().__init__()
        self.arch, self.cameras, self.depth, self.rig = arch, cameras, depth, rig
        self.outputs, self.centre = outputs, centre
        self.name = arch
        shape = len(cameras) * (1 + depth), cameras.size, cameras.size
        self.body = architecture(arch).build(shape[0], cameras.size, len(outputs))
        self.register_buffer("mean", torch.zeros(shape), persistent=False)
        self.register_buffer("deviation", torch.ones(shape), persistent=False)

    def channels(self, image: np.ndarray, depth: np.ndarray | None) -> torch.Tensor:
        """The study's input (n, channels, size, size): grey from 0 to 1, then depth as 1 − z / r, background 0."""
        device, views = self.mean.device, image.shape[1]
        x = torch.empty((len(image), *self.mean.shape), device=device)
        x[:, :views].copy_(torch.from_numpy(image).to(device)).div_(255)
        if self.depth:
            z = x[:, views:].copy_(torch.from_numpy(depth).to(device))
            z.addcmul_(z.sign(), z.new_tensor((DEPTH_OFFSET - DISTANCE_MM) / DEPTH_STEP)).mul_(
                -DEPTH_STEP / DISTANCE_MM
            )
        return x

    def standardise_like(self, views: Iterable[tuple[np.ndarray, np.ndarray | None]]) -> None:
        """Set each pixel's mean and deviation from some ears. A millimetre is otherwise 0.5 % of the input's range."""
        count, total, squares = 0, torch.zeros_like(self.mean).double(), torch.zeros_like(self.mean).double()
        for image, depth in views:
            for x in self.channels(image, depth):
                count, total, squares = count + 1, total.add_(x), squares.addcmul_(x, x)
        floor = torch.tensor([GREY_FLOOR, DEPTH_FLOOR]).repeat_interleave(len(self.cameras))[: len(total), None, None]
        self.mean.copy_(total / count)
        self.deviation.copy_((squares / count - self.mean**2 + floor.to(total.device) ** 2).sqrt())

    def forward(self, image: np.ndarray, depth: np.ndarray | None) -> torch.Tensor:
        x = self.channels(image, depth).sub_(self.mean).div_(self.deviation)
        return self.body(x.contiguous(memory_format=torch.channels_last)).float()

    def targets(self, parameters: np.ndarray) -> torch.Tensor:
        """What `forward` should give for ears with these parameters (n, 144)."""
        return torch.tensor(
            ((parameters - DEFAULT) / REACH)[:, self.outputs], dtype=torch.float32, device=self.mean.device
        )

    def predict(self, image: np.ndarray, depth: np.ndarray | None) -> np.ndarray:
        """Parameters (n, 144) for stored views (n, views, size, size)."""
        with torch.inference_mode():
            answer = self.eval()(image, depth).cpu().numpy()
        parameters = np.tile(self.centre, (len(answer), 1))
        parameters[:, self.outputs] = DEFAULT[self.outputs] + REACH[self.outputs] * answer
        return np.clip(parameters, LOW, HIGH)

    def place(self, device: torch.device) -> "Network":
        self.to(device)
        self.body.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self

    def batch(self, weights: Mapping[str, np.ndarray], extra: Mapping[str, np.ndarray]) -> Batch:
        """The file form, with the given `weights/` datasets. Its id is the architecture and a digest of them."""
        digest = hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights))).hexdigest()
        shared = {
            "architecture": np.array(self.arch),
            "cameras": self.cameras.positions,
            "names": np.array(NAMES),
            "outputs": self.outputs,
            "centre": self.centre,
            **arrays("normalisation", {"mean": self.mean, "deviation": self.deviation}),
        }
        return Batch(
            "network", {"id": np.array([f"{self.arch}-{digest[:6]}"])}, {**shared, **weights, **extra}, self.rig
        )

    @classmethod
    def of(cls, batch: Batch) -> "Network":
        """From its file form."""
        stored = batch.require("network").shared
        try:
            normalisation = tensors("normalisation", stored)
            channels, size, _ = normalisation["mean"].shape
            cameras = Cameras(stored["cameras"], size)
            network = cls(
                str(stored["architecture"]),
                cameras,
                channels > len(cameras),
                batch.rig,
                stored["outputs"],
                stored["centre"],
            )
            network.body.load_state_dict(tensors("weights", stored))
            network.mean.copy_(normalisation["mean"])
            network.deviation.copy_(normalisation["deviation"])
        except (KeyError, RuntimeError, ValueError):
            raise PinnaError(f"{batch.source} is not a whole network; train it again") from None
        if not all(tensor.isfinite().all() for tensor in (*network.parameters(), *network.buffers())):
            raise PinnaError(f"{batch.source} holds NaN weights; train it again")
        network.name = str(batch.rows["id"][0])
        return network
