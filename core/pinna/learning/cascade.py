"""A network that uses the known cameras: a short chain of learnt stages, each of which corrects the ear so far.

A stage reads how the views differ from that ear at the probes, and a small perceptron turns this into a change of
the parameters. Input and output are both in units of the typical difference, so one stage serves coarse and fine
steps alike. Nothing is solved, and no derivative of the rig is taken, once training has started.

Stored weights depend on these constants and on what the probes read. Register any change as a new architecture.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from pinna.data.cameras import Cameras
from pinna.data.parameters import DEFAULT, HIGH, LOCATIONS, LOW, REACH
from pinna.errors import PinnaError
from pinna.learning.body import Body, Minibatch, Task
from pinna.views.probes import COUNT, FEATURES, Probes, probes_of

WIDTH = 224
# The stage of each step. Where more than the study's locations vary, an ear first takes the narrow steps, which move
# those alone, and keeps their answer if the gate finds that it explains the views.
NARROW_STEPS, WIDE_STEPS = (0, 1, 2, 2), (0, 1, 2, 3, 3, 4, 4)
IDLE_MM = 0.02  # what a wrong parameter costs for each of its default ranges, even if it moves no skin
FINE_MM = 0.01  # errors well above this count by their logarithm, so that hard ears do not drown out easy ones
_CONDITIONS, _SUMMARY = 10, 9


class Stage(nn.Module):
    """One input is constant, so that every weight is a matrix."""

    def __init__(self, inputs: int, outputs: int, width: int = WIDTH) -> None:
        super().__init__()
        self.enter = nn.Linear(inputs, width, bias=False)
        self.mix = nn.Linear(width + _CONDITIONS, 2 * width, bias=False)
        self.leave = nn.Linear(2 * width, outputs, bias=False)
        nn.init.zeros_(self.leave.weight)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """The first inputs are the conditions."""
        plain = self.enter(x)
        value, gate = self.mix(torch.cat([plain, x[:, :_CONDITIONS]], 1)).chunk(2, 1)
        return self.leave(torch.cat([plain, value * silu(gate)], 1))


@dataclass
class Guess:
    """Some ears as the cascade has them so far. `setbacks` is None where the pictures are images, not depth."""

    cameras: Cameras
    pictures: list[np.ndarray]
    parameters: np.ndarray
    setbacks: np.ndarray | None


class Chain(nn.Module):
    """The stages that recover one set of parameters (indices)."""

    def __init__(self, outputs: np.ndarray, steps: tuple[int, ...]) -> None:
        super().__init__()
        self.outputs, self.steps = outputs, steps
        inputs = _CONDITIONS + FEATURES * COUNT + len(outputs)
        self.stages = nn.ModuleList(Stage(inputs, len(outputs)) for _ in set(steps))


class Cascade(Body):
    any_cameras = True
    stored_dtype = torch.float16
    faces: torch.Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        if task.rig is None:
            raise PinnaError("a cascade needs the rig that made its ears; name the .blend with `rig`")
        self.rig, locations = task.rig, np.flatnonzero(LOCATIONS)
        only = np.array_equal(task.outputs, locations)
        self.chains = [Chain(locations, NARROW_STEPS)] * bool(np.isin(locations, task.outputs).all())
        self.chains += [Chain(task.outputs, WIDE_STEPS)] * (not only)
        self.gate_layers = [Stage(_CONDITIONS + _SUMMARY, 1, 32)] * (len(self.chains) - 1)
        self.layers = nn.ModuleList([*self.chains, *self.gate_layers])
        self.register_buffer("faces", torch.zeros(COUNT, dtype=torch.int64))
        for chain in self.chains:
            self.register_buffer(f"metric_{len(chain.outputs)}", torch.eye(len(chain.outputs), dtype=torch.float64))
        self._probes: Probes | None = None

    def _metric(self, chain: Chain) -> np.ndarray:
        """Turns a change of the chain's parameters into a vector whose length is the skin's RMS move in mm."""
        return self.get_buffer(f"metric_{len(chain.outputs)}").cpu().numpy()

    def prepare(self, ears: Iterable[Minibatch]) -> None:
        self.faces.copy_(torch.from_numpy(probes_of(self.rig).faces))
        moves = self.rig.jacobian(DEFAULT).reshape(-1, len(DEFAULT)) * REACH
        form = 3 * moves.T @ moves / len(moves) + IDLE_MM**2 * np.eye(len(DEFAULT))
        for chain in self.chains:
            values, vectors = np.linalg.eigh(form[np.ix_(chain.outputs, chain.outputs)])
            root = vectors * np.sqrt(values) @ vectors.T / REACH[chain.outputs, None]
            self.get_buffer(f"metric_{len(chain.outputs)}").copy_(torch.from_numpy(root))

    def optimiser(self, learning_rate: float) -> torch.optim.Optimizer:
        """Neighbouring probes say nearly the same, which slows Adam. Muon's orthogonal steps do not mind."""
        return torch.optim.Muon(self.parameters(), learning_rate, weight_decay=0.0, momentum=0.9)

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _start(self, cameras: Cameras, pictures: list[np.ndarray]) -> Guess:
        start = self.task.centre.copy()
        start[self.task.outputs] = DEFAULT[self.task.outputs]
        setbacks = np.zeros((len(pictures), len(cameras))) if self.task.depth else None
        return Guess(cameras, pictures, np.tile(start, (len(pictures), 1)), setbacks)

    def _look(self, guess: Guess) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Conditions (n, 10), the probes' values (n, 3, probes) near 1 in size, and the unit of both in mm (n, 1)."""
        self._probes = self._probes or Probes(self.rig, self.faces.cpu().numpy())
        cameras, reading = (
            guess.cameras,
            self._probes.read(guess.parameters, guess.pictures, guess.cameras, guess.setbacks),
        )
        values, scale = reading.values, reading.scales[:, None]
        pixel, axes = np.mean(cameras.positions[:, 2] / cameras.focal), cameras.matrices[:, 2, :3]
        conditions = np.zeros((len(scale), _CONDITIONS))
        conditions[:, :3] = 2, np.log(len(cameras)) - 2, np.log(pixel)
        conditions[:, 3:5] = np.c_[np.log(scale) + 1, np.log1p(pixel**2 / scale)]
        if guess.setbacks is None:
            return conditions, 2 * np.arcsinh(values / scale[..., None]), scale
        # Setbacks that one shift of the ear explains say where it is, and the rest whether they can be trusted.
        shift = guess.setbacks @ axes @ np.linalg.inv(axes.T @ axes + 0.05 * np.eye(3))
        stray = np.sqrt(np.mean((guess.setbacks - shift @ axes.T) ** 2, 1, keepdims=True))
        conditions[:, 5:] = np.c_[4 * np.arcsinh(shift / (scale + 4 * stray)), np.log1p(stray / scale), np.log1p(stray)]
        gap, agreeing, air = values.transpose(1, 0, 2)
        gap = 2 * np.arcsinh(gap / scale) * np.minimum(4 * agreeing, 1)
        return conditions, np.stack([gap, 2 * (agreeing - 0.7) * (agreeing + air > 0), 2 * air - 0.2], 1), scale

    def _steps(self, chain: Chain, guess: Guess) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
        """Improve the guess. Each step gives the parameters before it, and its move in the chain's metric."""
        outputs, metric = chain.outputs, self._metric(chain)
        inverse = np.linalg.inv(metric)
        for stage in chain.steps:
            (conditions, values, scale), before = self._look(guess), guess.parameters
            so_far = np.arcsinh((before - DEFAULT) / REACH)[:, outputs]
            x = self._tensor(np.hstack([conditions, values.reshape(len(values), -1), so_far]))
            move = chain.stages[stage](x) * self._tensor(scale / np.sqrt(len(outputs)))
            guess.parameters = before.copy()
            guess.parameters[:, outputs] += move.detach().cpu().numpy() @ inverse
            guess.parameters = np.clip(guess.parameters, LOW, HIGH)
            yield before, move

    def _gate(self, guess: Guess) -> torch.Tensor:
        """Above 0 where the narrow steps' answer is the right one."""
        conditions, values, _ = self._look(guess)
        sizes = np.quantile(np.abs(values[:, 0]), [0.5, 0.75, 0.9, 0.97], axis=1).T
        reach = np.abs((guess.parameters - DEFAULT)[:, LOCATIONS])
        summary = [np.log(sizes + 0.05), values.mean(2), np.log(reach.mean(1) + 0.05), np.log(reach.max(1) + 0.05)]
        return self.gate_layers[0](self._tensor(np.column_stack([conditions, *summary])))[:, 0]

    def _pictures(self, ears: Minibatch) -> list[np.ndarray]:
        return list(ears.depth if self.task.depth and ears.depth is not None else ears.image)

    def loss(self, ears: Minibatch) -> torch.Tensor:
        assert ears.parameters is not None
        pictures, total = self._pictures(ears), self._tensor(np.zeros(()))
        others = np.setdiff1d(self.task.outputs, self.chains[0].outputs)
        narrow = (ears.parameters == DEFAULT)[:, others].all(1)
        for chain, counted in zip(self.chains, (narrow, ~narrow)):
            rows = np.arange(len(ears)) if chain is self.chains[0] else np.flatnonzero(counted)
            if not len(rows):
                continue
            guess, metric = self._start(ears.cameras, [pictures[row] for row in rows]), self._metric(chain)
            for before, move in self._steps(chain, guess):
                error = (move - self._tensor((ears.parameters[rows] - before)[:, chain.outputs] @ metric)).norm(dim=1)
                total = total + torch.log1p(error / FINE_MM) @ self._tensor(counted[rows]) / len(chain.steps)
            if self.gate_layers and chain is self.chains[0]:
                total = total + binary_cross_entropy_with_logits(
                    self._gate(guess), self._tensor(narrow), reduction="sum"
                )
        return total / len(ears)

    def answer(self, ears: Minibatch) -> np.ndarray:
        pictures = self._pictures(ears)
        rows, parameters = np.arange(len(ears)), np.empty((len(ears), len(DEFAULT)))
        for chain in self.chains:
            guess = self._start(ears.cameras, [pictures[row] for row in rows])
            for _ in self._steps(chain, guess):
                pass
            parameters[rows] = guess.parameters
            if chain is self.chains[-1] or not len(rows := rows[self._gate(guess).cpu().numpy() < 0]):
                break
        return parameters
