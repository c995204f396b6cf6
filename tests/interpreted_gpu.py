"""Compares the Triton kernels with the CPU's, in Triton's interpreter. That must be chosen before Triton loads."""

import os

os.environ["TRITON_INTERPRET"] = "1"

from functools import partial

import numpy as np
import torch

from pinna.learning import triton_attention, triton_input
from pinna.learning.attention import Attention
from pinna.learning.examples import Rendered
from pinna.learning.recipe import Recipe
from pinna.learning.training import Training

torch.manual_seed(0)
triton_attention._PROGRAMS = 4  # so that each takes several windows
for windows, masks, tokens in (4, 2, 64), (3, 1, 49), (2, 1, 4):
    *qkv, weights = torch.randn(4, windows, 2, 3, tokens)
    bias, mask = torch.randn(2, tokens, tokens), -100.0 * (torch.rand(masks, tokens, tokens) < 0.3)
    results = []
    for attend in (partial(triton_attention.attend, dtype=torch.float32), Attention.apply):
        leaves = [tensor.clone().requires_grad_() for tensor in (*qkv, bias)]
        outputs = attend(*leaves, mask)
        results.append([outputs, *torch.autograd.grad((outputs * weights).sum(), leaves)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)

for depth in (True, False):
    recipe = Recipe("cnn-reg", views=3, size=10, depth=depth)
    run = Training(Rendered(recipe), recipe, "cpu")
    model, ears = run.model.eval(), run.examples.fetch("train", 0, np.arange(4), slice(None))
    model.prepare([ears])
    batch = model.batch(ears)._replace(rows=torch.tensor([1, 3]))
    ours = triton_input.standardised(*batch[:3], model.mean, model.deviation, 8, torch.float32)
    expected = model.standardised(model.batch(ears))[1::2]
    torch.testing.assert_close(ours[:, : model.task.channels], expected)
    assert not ours[:, model.task.channels :].any()
    torch.testing.assert_close(model.layers(ours), model.layers(expected))
print("alike")
