"""Compares the CUDA kernels with the CPU's, in numba's simulator. That must be chosen before numba loads."""

import os

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"

import numpy as np
import pytest
import torch
import trimesh

import pinna
from pinna.learning.examples import Rendered
from pinna.learning.recipe import Recipe
from pinna.views.cuda import Renderer


def assert_alike(simulated, expected):
    for ours, theirs in zip(simulated, expected, strict=True):
        difference = np.abs(np.asarray(ours).astype(int) - np.asarray(theirs))
        assert np.count_nonzero(theirs) > 10 and difference.max() <= 1, difference.max()


rig, parameters = pinna.template(), next(pinna.sample(1, vary=["all"])).parameters
with np.errstate(all="ignore"):
    assert np.abs(Renderer().vertices(rig, parameters).numpy() - rig.vertices(parameters)).max() < 1e-4

    ball, cameras = trimesh.creation.icosphere(2, 40), pinna.Cameras.standard(3, 24)
    lamps, balls = np.array([[0.3, -0.2, 1.1]] * 3), np.array([ball.vertices, ball.vertices * [1, 0.5, 2.5]])
    expected = zip(*(pinna.rasterise(vertices, ball.faces, cameras, lamps) for vertices in balls))
    assert_alike(Renderer().draw(balls, ball.faces, cameras, lamps), map(np.array, expected))

    for shapes in (balls, torch.as_tensor(balls)):
        with pytest.raises(pinna.PinnaError, match="names a vertex"):
            Renderer().draw(shapes, ball.faces + 1, cameras)
    with pytest.raises(pinna.PinnaError, match="lamps"):
        Renderer().rasterise(ball.vertices, ball.faces, cameras, lamps[:1])

    recipe = Recipe("cnn-reg", views=1, size=32)
    ours, theirs = (Rendered(recipe, device=d).fetch("train", 0, np.array([3]), slice(None)) for d in ("cuda", "cpu"))
    assert_alike((ours.image, ours.depth), (theirs.image, theirs.depth))

sphere = trimesh.creation.icosphere(3, 80)
head = pinna.Head(pinna.Mesh(sphere.vertices, sphere.faces), {"left": np.array([0, 80.0, 0])})
settings = pinna.Settings(frequencies=(500, 3000), keep_mesh=True)
ours, theirs = (pinna.hrtf(head, settings, device=device).values for device in ("cuda", "cpu"))
assert 0 < np.abs(ours / theirs - 1).max() < 2e-3
print("alike")
