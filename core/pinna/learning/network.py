"""A network with everything that it needs to turn stored views into parameters, and its file form."""

import hashlib
from collections.abc import Mapping

import numpy as np
import torch

from pinna.data.network import StoredNetwork
from pinna.data.parameters import HIGH, LOW, NAMES
from pinna.data.record import Record
from pinna.errors import PinnaError
from pinna.gpu import within_memory
from pinna.learning.architectures import architecture
from pinna.learning.model import Minibatch, Task
from pinna.learning.shipped import SHIPPED, read_network
from pinna.rig.interface import Rig, find_rig


def arrays(tensors: Mapping[str, torch.Tensor]) -> dict[str, np.ndarray]:
    """Copies of tensors, as they are stored."""
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def tensors(arrays: Mapping[str, np.ndarray]) -> dict[str, torch.Tensor]:
    """The reverse of `arrays`."""
    return {name: torch.as_tensor(values) for name, values in arrays.items()}


class Network:
    """A network that is ready for `predict`. `Network.of` and `Network.shipped` make one.

    `body` is its torch module, and `task.cameras` are the cameras that it was trained with. `rig` is the digest of the
    rig whose parameters it gives, and `name` is its architecture with a digest of its weights.
    """

    def __init__(self, arch: str, task: Task, rig: str) -> None:
        self.arch = arch
        self.name = arch
        self.task = task
        self.rig = rig
        self.architecture = architecture(arch)
        self.body = self.architecture.build(task)

    @classmethod
    def of(cls, batch: Record, rig: Rig | None = None) -> Network:
        """A network from its stored form.

        batch: what `train` gives, or what `load` reads from its file.
        rig: the rig that it was trained on, unless that is a built-in one. A cascade cannot do without it.
        """
        stored = batch.require(StoredNetwork)
        try:
            task = Task(stored.cameras, stored.reads_depth, stored.outputs, stored.centre, find_rig(stored.rig, rig))
            network = cls(stored.architecture, task, stored.rig)
            network.restore(stored.weights, stored.normalisation)
        except KeyError, RuntimeError, ValueError, IndexError:
            raise PinnaError(f"{batch.source} is not a whole network; train it again") from None
        if not all(tensor.isfinite().all() for tensor in network.body.state_dict().values()):
            raise PinnaError(f"{batch.source} holds NaN weights; train it again")
        network.name = stored.name
        return network

    @classmethod
    def shipped(cls) -> Network:
        """The cascade that comes with pinna."""
        return cls.of(read_network(SHIPPED))

    def place(self, device: torch.device) -> Network:
        """Move it to a torch device, and return it."""
        with within_memory("stop what else runs there"):
            self.body.to(device)
        return self

    def predict(self, ears: Minibatch) -> np.ndarray:
        """Parameters (n, 144) within their limits, unrefined."""
        with torch.inference_mode(), within_memory("use fewer or smaller views"):
            return np.clip(self.body.eval().answer(ears), LOW, HIGH)

    def weights(self) -> dict[str, np.ndarray]:
        """Copies of its weights, as they are stored."""

        def narrowed(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.to(self.body.stored_dtype) if tensor.is_floating_point() else tensor

        return arrays({name: narrowed(tensor) for name, tensor in self.body.layers.state_dict().items()})

    def restore(self, weights: Mapping[str, np.ndarray], normalisation: Mapping[str, np.ndarray]) -> None:
        """Take stored weights and constants."""
        self.body.layers.load_state_dict(tensors(weights))
        constants = tensors(normalisation)
        for name, buffer in self.body.named_buffers(recurse=False):
            buffer.copy_(constants[name])

    def stored(self, weights: Mapping[str, np.ndarray]) -> StoredNetwork:
        """Its stored form, with these weights."""
        digest = hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights))).hexdigest()
        cameras = self.task.cameras
        return StoredNetwork(
            id=np.array([f"{self.arch}-{digest[:6]}"]),
            rig=self.rig,
            architecture=self.arch,
            camera_positions=cameras.positions,
            input=np.array([self.task.channels, cameras.size, cameras.size]),
            names=np.array(NAMES),
            outputs=self.task.outputs,
            centre=self.task.centre,
            normalisation=arrays(dict(self.body.named_buffers(recurse=False))),
            weights=weights,
        )
