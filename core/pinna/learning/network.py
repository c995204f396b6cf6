"""A network with everything that it needs to turn stored views into parameters, and its file form."""

import hashlib
from collections.abc import Mapping

import numpy as np
import torch

from pinna.data.batch import Batch
from pinna.data.parameters import HIGH, LOW, NAMES
from pinna.errors import PinnaError
from pinna.files import store
from pinna.gpu import within_memory
from pinna.learning.architectures import architecture
from pinna.learning.body import Ears, Task
from pinna.learning.stored import SHIPPED, input_of
from pinna.rig.interface import Rig, default_rig


def arrays(group: str, tensors: Mapping[str, torch.Tensor]) -> dict[str, np.ndarray]:
    """Copies of tensors as the datasets of one HDF5 group."""
    return {f"{group}/{name}": tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def tensors(group: str, datasets: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    """The reverse of `arrays`."""
    return {
        name.split("/")[1]: torch.as_tensor(value) for name, value in datasets.items() if name.startswith(f"{group}/")
    }


def rig_at_hand(digest: str, rig: Rig | None) -> Rig | None:
    """The given or built-in rig, if it has this digest."""
    return rig if (rig := rig or default_rig()).digest == digest else None


class Network:
    """An architecture's body, for ears of the rig with this digest."""

    def __init__(self, arch: str, task: Task, rig: str) -> None:
        self.arch, self.task, self.rig, self.name = arch, task, rig, arch
        self.body = architecture(arch).build(task)

    def predict(self, ears: Ears) -> np.ndarray:
        """Parameters (n, 144)."""
        with torch.inference_mode(), within_memory("use fewer or smaller views"):
            return np.clip(self.body.eval().answer(ears), LOW, HIGH)

    def place(self, device: torch.device) -> "Network":
        with within_memory("stop what else runs there"):
            self.body.to(device)
        return self

    def weights(self) -> dict[str, np.ndarray]:
        """The `weights/` datasets."""
        state = self.body.layers.state_dict()
        return arrays(
            "weights", {k: v.to(self.body.stored_dtype) if v.is_floating_point() else v for k, v in state.items()}
        )

    def restore(self, stored: Mapping[str, np.ndarray], group: str = "weights") -> None:
        """Take the constants, and the weights in a group, from a file's datasets."""
        self.body.layers.load_state_dict(tensors(group, stored))
        constants = tensors("normalisation", stored)
        for name, buffer in self.body.named_buffers(recurse=False):
            buffer.copy_(constants[name])

    def batch(self, weights: Mapping[str, np.ndarray], extra: Mapping[str, np.ndarray]) -> Batch:
        """The file form, with the given `weights/` datasets. Its id is the architecture and a digest of them."""
        digest = hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights))).hexdigest()
        cameras = self.task.cameras
        shared = {
            "architecture": np.array(self.arch),
            "cameras": cameras.positions,
            "input": np.array([len(cameras) * (1 + self.task.depth), cameras.size, cameras.size]),
            "names": np.array(NAMES),
            "outputs": self.task.outputs,
            "centre": self.task.centre,
            **arrays("normalisation", dict(self.body.named_buffers(recurse=False))),
        }
        return Batch(
            "network", {"id": np.array([f"{self.arch}-{digest[:6]}"])}, {**shared, **weights, **extra}, self.rig
        )

    @classmethod
    def of(cls, batch: Batch, rig: Rig | None = None) -> "Network":
        """From its file form. A cascade needs its rig, unless that is the built-in one."""
        stored = batch.require("network").shared
        try:
            task = Task(*input_of(batch), stored["outputs"], stored["centre"], rig_at_hand(batch.rig, rig))
            network = cls(str(stored["architecture"]), task, batch.rig)
            network.restore(stored)
        except (KeyError, RuntimeError, ValueError, IndexError):
            raise PinnaError(f"{batch.source} is not a whole network; train it again") from None
        if not all(tensor.isfinite().all() for tensor in network.body.state_dict().values()):
            raise PinnaError(f"{batch.source} holds NaN weights; train it again")
        network.name = str(batch.rows["id"][0])
        return network

    @classmethod
    def shipped(cls) -> "Network":
        """The cascade that comes with pinna."""
        return cls.of(store.first(SHIPPED))
