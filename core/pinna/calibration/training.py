"""Fits the restoration's network to the landscapes of ears that scanners have spoiled in many ways."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse

from pinna.calibration.flaws import FLAWS
from pinna.calibration.landscapes import Landscape
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import dots
from pinna.restoration.controls import ANCHORS, CONTROLS, Controls, controls_of
from pinna.restoration.network import LAYERS, Restorer, answer, layout_of
from pinna.restoration.relief import OCCLUSION_FEATURE, Relief, bounded
from pinna.rig.template import Template

WIDTH = 32
STEPS = 1000
BATCH = 9
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05
CANAL_ERROR_MM = 1.5  # an SD
UNSPOILED_SHARE = 0.5  # of the examples, which are an ear's first
ECONOMY = 0.3  # dB² per mm² of any move, so that skin which does not matter stays on the scan
LEAST_SPREAD = 2e-3  # of a control's weight at a vertex; smaller ones are dropped for speed


class Examples(NamedTuple):
    """Some versions of one ear, in mm: their `features` (n, c, k), the room in the `flesh` and the `air` (n, v), and
    the `gaps` (n, v + 3): the moves and the shift that would take each to the first version."""

    features: np.ndarray
    flesh: np.ndarray
    air: np.ndarray
    gaps: np.ndarray


class Lesson(NamedTuple):
    """An ear's `examples`, and a `landscape` whose changes start from the first of them."""

    examples: Examples
    landscape: Landscape


def examples_of(rig: Template, vertices: np.ndarray, seed: int) -> Examples:
    """An ear's `vertices` (v, 3), and then the same with each flaw.

    A fit's canal can lie some mm beside the true one. So each flawed ear's canal also slides along its skin, and the
    network has to find the place for the microphone from the shape.
    """
    controls = controls_of(rig)
    random = np.random.default_rng(seed)

    def example(ear: Relief, gaps: np.ndarray) -> Examples:
        return Examples(controls.features(ear), ear.flesh, ear.air, gaps)

    first = Relief(Mesh(vertices, rig.faces))
    rows = [example(first, np.zeros(len(vertices) + 3))]
    for flaw in FLAWS:
        displacement = controls.free[:, None] * flaw(first, controls, random)
        flawed = Relief(Mesh(vertices + displacement, rig.faces))
        slide = controls.displacement(flawed, np.zeros(len(vertices)), random.normal(0, CANAL_ERROR_MM, 3))
        slid = Relief(Mesh(flawed.mesh.vertices + slide, rig.faces))
        rows.append(example(slid, -np.r_[dots(displacement, flawed.directions), slide[controls.canal]]))
    return Examples(*(np.array(column, np.float32) for column in zip(*rows)))


def _tensor(values: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(values, dtype=torch.long if np.asarray(values).dtype.kind == "i" else torch.float32)


class _Spread(torch.autograd.Function):
    """Values (n, c) times the transpose of a SciPy sparse matrix."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor, matrix: sparse.csr_array) -> torch.Tensor:
        context.matrix = matrix
        return _tensor(matrix @ values.detach().numpy().T).T

    @staticmethod
    def backward(context: Any, slope: torch.Tensor) -> tuple[torch.Tensor, None]:  # type: ignore[override]
        return _tensor(context.matrix.T @ slope.numpy().T).T, None


def _spreading(controls: Controls) -> sparse.csr_array:
    """(v, c): `Controls.spread` as a matrix."""
    matrix = controls.spread(np.eye(CONTROLS))
    return sparse.csr_array(np.where(matrix > LEAST_SPREAD, matrix, 0).astype(np.float32))


def _random_weights(inputs: int) -> dict[str, torch.Tensor]:
    shapes_and_sds = {
        "input": ((inputs, WIDTH), 0.6 / inputs**0.5),
        "embedding": ((ANCHORS, WIDTH), 0.3),
        "own": ((LAYERS, WIDTH, WIDTH), 0.6 / WIDTH**0.5),
        "context": ((LAYERS, WIDTH, WIDTH), 0.6 / WIDTH**0.5),
        "bias": ((LAYERS, WIDTH), 0),
        "output": ((WIDTH,), 0.01),
        "microphone": ((WIDTH,), 0),
        "offset": ((WIDTH, 3), 0),
    }
    return {name: (sd * torch.randn(shape)).requires_grad_() for name, (shape, sd) in shapes_and_sds.items()}


def trained(rig: Template, lessons: list[Lesson], hold: float = 0.0, seed: int = 0) -> Restorer:
    """The network with the lowest mean `dtf`, as the landscapes tell it. Each lesson is drawn as often.

    `hold`, in dB² per mm², keeps the skin on the scan where cameras see it freely.
    """
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    controls = controls_of(rig)
    spreading = _spreading(controls)
    areas = _tensor(controls.blur.areas / controls.blur.areas.sum())
    features = np.vstack([lesson.examples.features[0] for lesson in lessons])
    scaling = {"mean": features.mean(0), "sd": features.std(0)}
    fixed = {name: _tensor(values) for name, values in (layout_of(controls) | scaling).items()}
    weights = _random_weights(features.shape[1])

    def drawn() -> tuple[Examples, Landscape]:
        lesson = lessons[random.integers(len(lessons))]
        row = 0 if random.random() < UNSPOILED_SHARE else random.integers(1, len(lesson.examples.gaps))
        return Examples(*(values[row] for values in lesson.examples)), Landscape(*map(_tensor, lesson.landscape))

    optimiser = torch.optim.AdamW(weights.values(), weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, STEPS, pct_start=0.15)
    for _ in range(STEPS):
        examples, landscapes = zip(*(drawn() for _ in range(BATCH)))
        inputs, flesh, air, gaps = (_tensor(np.array(column)) for column in zip(*examples))
        at_controls, shifts = answer(fixed | weights, inputs)
        moves = bounded(_Spread.apply(at_controls, spreading), flesh, air)
        changes = torch.cat([moves, shifts], dim=1) - gaps
        squares = torch.stack([each.squared_score(change, areas) for each, change in zip(landscapes, changes)])
        in_plain_sight = (1 - inputs[..., OCCLUSION_FEATURE]) ** 2
        penalties = ECONOMY * moves**2 @ areas + hold * (in_plain_sight * at_controls**2).mean(1)
        optimiser.zero_grad()
        (squares + penalties).sqrt().mean().backward()
        optimiser.step()
        schedule.step()
    return Restorer(rig.digest, scaling | {name: values.detach().numpy() for name, values in weights.items()})
