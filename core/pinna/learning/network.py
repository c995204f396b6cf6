"""A network with everything that it needs to turn stored views into parameters, and its file form."""

import hashlib
from collections.abc import Mapping

import numpy as np
import torch

from pinna.data.network import StoredNetwork
from pinna.data.parameters import HIGH, LOW, NAMES
from pinna.data.record import Record
from pinna.errors import PinnaError
from pinna.files import store
from pinna.gpu import within_memory
from pinna.learning.architectures import architecture
from pinna.learning.body import Minibatch, Task
from pinna.learning.recipe import SHIPPED
from pinna.rig.interface import Rig, find_rig


def arrays(tensors: Mapping[str, torch.Tensor]) -> dict[str, np.ndarray]:
    """Copies of tensors, as they are stored."""
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    """The reverse of `arrays`."""
    return {name: torch.as_tensor(values) for name, values in arrays.items()}


class Network:
    """An architecture's body, for ears of the rig with this digest."""

    def __init__(self, arch: str, task: Task, rig: str) -> None:
        self.arch, self.task, self.rig, self.name = arch, task, rig, arch
        self.body = architecture(arch).build(task)

    def predict(self, ears: Minibatch) -> np.ndarray:
        """Parameters (n, 144)."""
        with torch.inference_mode(), within_memory("use fewer or smaller views"):
            return np.clip(self.body.eval().answer(ears), LOW, HIGH)

    def place(self, device: torch.device) -> "Network":
        with within_memory("stop what else runs there"):
            self.body.to(device)
        return self

    def weights(self) -> dict[str, np.ndarray]:
        """Copies of its weights, as they are stored."""
        state = self.body.layers.state_dict()
        return arrays({k: v.to(self.body.stored_dtype) if v.is_floating_point() else v for k, v in state.items()})

    def restore(self, weights: Mapping[str, np.ndarray], normalisation: Mapping[str, np.ndarray]) -> None:
        """Take stored weights and constants."""
        self.body.layers.load_state_dict(tensors(weights))
        constants = tensors(normalisation)
        for name, buffer in self.body.named_buffers(recurse=False):
            buffer.copy_(constants[name])

    def batch(self, weights: Mapping[str, np.ndarray]) -> StoredNetwork:
        """The stored form, with the given weights. Its id is the architecture and a digest of them."""
        digest = hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights))).hexdigest()
        cameras = self.task.cameras
        return StoredNetwork(
            id=np.array([f"{self.arch}-{digest[:6]}"]),
            rig=self.rig,
            architecture=self.arch,
            camera_positions=cameras.positions,
            input=np.array([len(cameras) * (1 + self.task.depth), cameras.size, cameras.size]),
            names=np.array(NAMES),
            outputs=self.task.outputs,
            centre=self.task.centre,
            normalisation=arrays(dict(self.body.named_buffers(recurse=False))),
            weights=weights,
        )

    @classmethod
    def of(cls, batch: Record, rig: Rig | None = None) -> "Network":
        """From its stored form. A cascade needs its rig, unless that is a built-in one."""
        stored = batch.require(StoredNetwork)
        try:
            task = Task(stored.cameras, stored.reads_depth, stored.outputs, stored.centre, find_rig(stored.rig, rig))
            network = cls(stored.architecture, task, stored.rig)
            network.restore(stored.weights, stored.normalisation)
        except (KeyError, RuntimeError, ValueError, IndexError):
            raise PinnaError(f"{batch.source} is not a whole network; train it again") from None
        if not all(tensor.isfinite().all() for tensor in network.body.state_dict().values()):
            raise PinnaError(f"{batch.source} holds NaN weights; train it again")
        network.name = stored.name
        return network

    @classmethod
    def shipped(cls) -> "Network":
        """The cascade that comes with pinna."""
        return cls.of(store.first(SHIPPED))
