"""The solver on a real GPU, against the CPU."""

import numpy as np
import pytest
import torch
from spheres import ball

import pinna

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]


@pytest.mark.parametrize("keep_mesh", [False, True])
@pytest.mark.parametrize("admittance", [0, 0.3])
def test_the_gpu_gives_the_cpus_responses(keep_mesh, admittance):
    settings = pinna.Settings(highest=6000, keep_mesh=keep_mesh, admittance={"hair": admittance})
    ours, theirs = (pinna.hrtf(ball(4), settings, positions="median", device=each).values for each in ("cuda", "cpu"))
    assert 0 < np.linalg.norm(ours - theirs) < 5e-3 * np.linalg.norm(theirs)


def test_the_gpu_gives_the_cpus_gradient():
    settings = pinna.Settings(frequencies=(900, 3000))
    solved = [pinna.DifferentiableHrtf(ball(4), settings, "left", "median", each) for each in ("cuda", "cpu")]
    ours, theirs = (each.gradient(solved[1].hrtf.values).vertices for each in solved)
    assert 0 < np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs)
