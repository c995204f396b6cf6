"""Cascaded regression with known cameras: a short chain of learnt stages, each of which corrects the ear so far.

A stage reads how the views differ from the ear with parameters p at the probes, as x, and a small perceptron f turns
this into a move m. For the k parameters that its chain recovers,

    m = f(x) σ / √k        p ← p + m M⁻¹

where σ is the typical difference in mm, and M is a metric in which |m| is about the skin's RMS displacement in mm. x is
in units of σ too, so one stage serves coarse and fine steps alike. Nothing is solved, and no derivative of the rig is
taken, once training has started.

Stored weights depend on these constants and on what the probes read. Register any change as a new architecture.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from pinna.data.cameras import Cameras
from pinna.data.parameters import DEFAULT, HIGH, LOCATIONS, LOW, REACH
from pinna.errors import PinnaError
from pinna.learning.cascade_inputs import CONDITIONS, SUMMARIES, Estimate, Observation, observe, summary
from pinna.learning.model import Minibatch, Model, Task
from pinna.learning.muon import Muon
from pinna.views.probes import COUNT, FEATURES, Probes, probes_of

STAGE_WIDTH = 224  # the size of a stored network grows with it
GATE_WIDTH = 32
# The stage of each step. Where more than the study's locations vary, an ear first takes the narrow steps, which move
# those alone, and keeps their answer if the gate finds that it explains the views.
NARROW_STEPS = 0, 1, 2, 2
WIDE_STEPS = 0, 1, 2, 3, 3, 4, 4
IDLE_MM = 0.02  # what a wrong parameter costs for each of its default ranges, even if it moves no skin
FINE_MM = 0.01  # errors well above this count by their logarithm, so that hard ears do not drown out easy ones
MOMENTUM = 0.9

_PIXELS_AT_ONCE = 16 << 20  # of all views of the ears that one thread predicts together; this bounds its memory
_EARS_AT_ONCE = 64
_REFINED_AT_ONCE = 2  # refining takes far longer, and small tasks spread it evenly over the threads


def ears_at_once(cameras: Cameras, device: torch.device, refine: bool) -> int:
    within_memory = max(_PIXELS_AT_ONCE // (len(cameras) * cameras.size**2), 1)
    return min(within_memory, _REFINED_AT_ONCE if refine else _EARS_AT_ONCE)


class Stage(nn.Module):
    """A perceptron with a linear path beside one gated linear unit (SwiGLU). c are the conditions, with which x starts:

        h = W₁ x        (u, v) = W₂ (h, c)        f(x) = W₃ (h, u silu(v))

    One condition is constant and stands in for biases, so that every weight is a matrix, as Muon needs.
    """

    def __init__(self, inputs: int, outputs: int, width: int = STAGE_WIDTH) -> None:
        super().__init__()
        self.enter = nn.Linear(inputs, width, bias=False)
        self.mix = nn.Linear(width + CONDITIONS, 2 * width, bias=False)
        self.leave = nn.Linear(2 * width, outputs, bias=False)
        nn.init.zeros_(self.leave.weight)  # an untrained stage leaves the ear as it is

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        h = self.enter(x)
        u, v = self.mix(torch.cat([h, x[:, :CONDITIONS]], 1)).chunk(2, 1)
        return self.leave(torch.cat([h, u * silu(v)], 1))


class Chain(nn.Module):
    """The stages that recover one set of parameters (indices). `steps` holds the stage of each step."""

    def __init__(self, outputs: np.ndarray, steps: tuple[int, ...]) -> None:
        super().__init__()
        self.outputs = outputs
        self.steps = steps
        self.metric_name = f"metric_{len(outputs)}"  # of the cascade's buffer that holds its M
        inputs = CONDITIONS + FEATURES * COUNT + len(outputs)
        self.stages = nn.ModuleList(Stage(inputs, len(outputs)) for _ in set(steps))


class Step(NamedTuple):
    """One step of a chain, for some ears."""

    start: np.ndarray  # (n, 144): the parameters before it
    move: torch.Tensor  # (n, k) mm: m


def _chains(outputs: np.ndarray) -> list[Chain]:
    """The narrow chain if all locations are among the outputs, and the wide one unless they are the only ones."""
    locations = np.flatnonzero(LOCATIONS)
    narrow = Chain(locations, NARROW_STEPS)  # made in any case, as the random weights of the wide one follow its own
    if np.array_equal(outputs, locations):
        return [narrow]
    wide = Chain(outputs, WIDE_STEPS)
    return [narrow, wide] if np.isin(locations, outputs).all() else [wide]


class Cascade(Model):
    """One chain, or two with a gate that sends ears from the first to the second."""

    stored_dtype = torch.float16
    layers: nn.ModuleList  # the chains, then the gate
    faces: torch.Tensor  # those of the rig that are its probes

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        if task.rig is None:
            raise PinnaError("a cascade needs the rig that made its ears; name the .blend with `rig`")
        self.rig = task.rig
        self.chains = _chains(task.outputs)
        self.has_gate = len(self.chains) > 1
        self.layers = nn.ModuleList(self.chains)
        if self.has_gate:
            self.layers.append(Stage(CONDITIONS + SUMMARIES, 1, GATE_WIDTH))
        self.register_buffer("faces", torch.zeros(COUNT, dtype=torch.int64))
        for chain in self.chains:
            self.register_buffer(chain.metric_name, torch.eye(len(chain.outputs), dtype=torch.float64))
        self._probes: Probes | None = None

    def prepare(self, ears: Iterable[Minibatch]) -> None:
        """Choose the probes, and find each chain's metric.

        With the template's Jacobian J (3v, 144) and the default ranges on the diagonal of R, a change δ in units of
        those ranges has the squared size δᵀGδ, where G = RJᵀJR / v + IDLE_MM² I. Then M = R⁻¹ √G, over the chain's
        own parameters.
        """
        self.faces.copy_(torch.from_numpy(probes_of(self.rig).faces))
        displacements = self.rig.jacobian(DEFAULT).reshape(-1, len(DEFAULT)) * REACH
        gram = 3 * displacements.T @ displacements / len(displacements) + IDLE_MM**2 * np.eye(len(DEFAULT))
        for chain in self.chains:
            eigenvalues, eigenvectors = np.linalg.eigh(gram[np.ix_(chain.outputs, chain.outputs)])
            root = (eigenvectors * np.sqrt(eigenvalues)) @ eigenvectors.T
            self.get_buffer(chain.metric_name).copy_(torch.from_numpy(root / REACH[chain.outputs, None]))

    def optimiser(self, learning_rate: float) -> torch.optim.Optimizer:
        """Neighbouring probes say nearly the same, which slows Adam. Muon's orthogonal steps do not mind."""
        return Muon(self.parameters(), learning_rate, MOMENTUM)

    def _metric(self, chain: Chain) -> np.ndarray:
        """M (k, k)."""
        return self.get_buffer(chain.metric_name).cpu().numpy()

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _pictures(self, ears: Minibatch) -> list[np.ndarray]:
        return list(ears.depth if self.task.depth and ears.depth is not None else ears.image)

    def _first_estimate(self, cameras: Cameras, pictures: list[np.ndarray]) -> Estimate:
        """The default ear, seen from where the cameras are said to stand."""
        start = self.task.centre.copy()
        start[self.task.outputs] = DEFAULT[self.task.outputs]
        distance_offsets = np.zeros((len(pictures), len(cameras))) if self.task.depth else None
        return Estimate(cameras, pictures, np.tile(start, (len(pictures), 1)), distance_offsets)

    def _observe(self, estimate: Estimate) -> Observation:
        if self._probes is None:  # `faces` is set only after the model has been built
            self._probes = Probes(self.rig, self.faces.cpu().numpy())
        return observe(self._probes, estimate)

    def _improve(self, estimate: Estimate, chain: Chain) -> list[Step]:
        """Take the estimate through a chain's steps. No gradient flows from one step to the next."""
        inverse_metric = np.linalg.inv(self._metric(chain))
        steps = []
        for stage in chain.steps:
            start = estimate.parameters
            seen = self._observe(estimate)
            so_far = np.arcsinh((start - DEFAULT) / REACH)[:, chain.outputs]
            x = self._tensor(np.hstack([seen.conditions, seen.features.reshape(len(start), -1), so_far]))
            move = chain.stages[stage](x) * self._tensor(seen.scale / np.sqrt(len(chain.outputs)))
            moved = start.copy()
            moved[:, chain.outputs] += move.detach().cpu().numpy() @ inverse_metric
            estimate.parameters = np.clip(moved, LOW, HIGH)
            steps.append(Step(start, move))
        return steps

    def _gate(self, estimate: Estimate) -> torch.Tensor:
        """(n,): the log odds that the narrow chain's estimate is the right one."""
        seen = self._observe(estimate)
        x = self._tensor(np.hstack([seen.conditions, summary(seen, estimate.parameters)]))
        return self.layers[-1](x)[:, 0]

    def _chain_losses(self, estimate: Estimate, chain: Chain, truth: np.ndarray) -> torch.Tensor:
        """(n,): the mean over the chain's steps of ln(1 + |m − (p* − p) M| / FINE_MM), for true parameters p*."""
        metric = self._metric(chain)
        errors_mm = []
        for start, move in self._improve(estimate, chain):
            right_move = (truth - start)[:, chain.outputs] @ metric
            errors_mm.append((move - self._tensor(right_move)).norm(dim=1))
        return torch.log1p(torch.stack(errors_mm) / FINE_MM).mean(dim=0)

    def loss(self, ears: Minibatch) -> torch.Tensor:
        """Each ear counts in the first chain that could recover it. The gate learns which, by cross-entropy."""
        assert ears.parameters is not None
        pictures = self._pictures(ears)
        first = self.chains[0]
        beyond_first = np.setdiff1d(self.task.outputs, first.outputs)
        suits_first = (ears.parameters == DEFAULT)[:, beyond_first].all(axis=1)

        # All ears take the first chain, since the gate must also see what it makes of the others.
        estimate = self._first_estimate(ears.cameras, pictures)
        total = self._chain_losses(estimate, first, ears.parameters) @ self._tensor(suits_first)
        if self.has_gate:
            log_odds = self._gate(estimate)
            total = total + binary_cross_entropy_with_logits(log_odds, self._tensor(suits_first), reduction="sum")

        rows = np.flatnonzero(~suits_first)
        if len(rows):
            estimate = self._first_estimate(ears.cameras, [pictures[row] for row in rows])
            total = total + self._chain_losses(estimate, self.chains[-1], ears.parameters[rows]).sum()
        return total / len(ears)

    def answer(self, ears: Minibatch) -> np.ndarray:
        pictures = self._pictures(ears)
        estimate = self._first_estimate(ears.cameras, pictures)
        self._improve(estimate, self.chains[0])
        if not self.has_gate:
            return estimate.parameters

        rows = np.flatnonzero(self._gate(estimate).cpu().numpy() < 0)
        if len(rows):
            wide = self._first_estimate(ears.cameras, [pictures[row] for row in rows])
            self._improve(wide, self.chains[-1])
            estimate.parameters[rows] = wide.parameters
        return estimate.parameters
