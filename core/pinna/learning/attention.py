"""Dot-product attention for heads of three dimensions, on a CPU.

For one head in one window, with a query qᵢ, a key kⱼ and a value vⱼ for each token, a position bias B and a mask M:

    sⱼᵢ = kⱼ · qᵢ + Bⱼᵢ + Mⱼᵢ        scores
    eⱼᵢ = exp(sⱼᵢ − maxⱼ sⱼᵢ)        numerators of the softmax
    Zᵢ = Σⱼ eⱼᵢ                      its denominators
    oᵢ = Σⱼ eⱼᵢ vⱼ / Zᵢ              outputs

Matrix products are all overhead at that size, and the scores of one 256 px ear fill 33 MB. Here each head's scores
stay in the first-level cache, and the backward pass makes them again. Queries run along the last axis, so the inner
loops over i vectorise.
"""

from typing import Any

import numpy as np
import torch
from numba import float32, int32, njit

from pinna.kernels import kernel
from pinna.parallel import ordered_map

HEAD_DIMENSIONS = 3  # the kernels spell these out as x, y and z
_LEAST_EXPONENT = -60  # e⁻⁶⁰ is nothing beside the largest numerator, 1, and is still a normal float32
_BELOW_ANY_SCORE = -1e30
_LOG2_E = 1.442695041
_LN_2 = 0.6931471806
_EXPONENT_BIAS = 127  # of float32
_MANTISSA_BITS = 23

_kernel = kernel(fastmath=True, error_model="numpy")


@njit(inline="always", fastmath=True)
def _exp(x: float) -> float:
    """eˣ for x ≤ 0, to float32's precision, in a form that vectorises.

    Range reduction: eˣ = 2ⁿ eʳ, with n = round(x / ln 2) and r = x − n ln 2. eʳ is Taylor's series up to r⁶ by
    Horner's rule, and 2ⁿ is written straight into the exponent of a float.
    """
    x = max(x, float32(_LEAST_EXPONENT))
    n = np.floor(x * float32(_LOG2_E) + float32(0.5))
    r = x - n * float32(_LN_2)
    series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
    series = float32(1) + r * (float32(1) + r * (float32(0.5) + r * (float32(1 / 6) + r * series)))
    biased_exponent = int32(int32(n) + int32(_EXPONENT_BIAS))
    power_of_two = np.int32(biased_exponent << int32(_MANTISSA_BITS)).view(np.float32)
    return series * power_of_two


@_kernel
def _numerators(
    q: np.ndarray, k: np.ndarray, bias: np.ndarray, mask: np.ndarray, e: np.ndarray, highest: np.ndarray
) -> None:
    """Fill e (key, query) with eⱼᵢ = exp(sⱼᵢ − maxⱼ sⱼᵢ). q and k are (3, tokens), and `highest` is room to work in."""
    tokens = len(e)
    highest[:] = _BELOW_ANY_SCORE
    for j in range(tokens):
        kx, ky, kz = k[0, j], k[1, j], k[2, j]
        for i in range(tokens):
            e[j, i] = kx * q[0, i] + ky * q[1, i] + kz * q[2, i] + bias[j, i] + mask[j, i]
            highest[i] = max(highest[i], e[j, i])
    for j in range(tokens):
        for i in range(tokens):
            e[j, i] = _exp(e[j, i] - highest[i])


@_kernel
def _forward(qkv: tuple, bias: np.ndarray, mask: np.ndarray, heads: np.ndarray, outputs: np.ndarray) -> None:
    """oᵢ = Σⱼ eⱼᵢ vⱼ / Zᵢ for these heads in every window. `outputs` must start as zeros."""
    queries, keys, values = qkv
    tokens = queries.shape[3]
    e = np.empty((tokens, tokens), np.float32)
    highest = np.empty(tokens, np.float32)
    denominators = np.empty(tokens, np.float32)
    for head in heads:
        for window in range(len(queries)):
            _numerators(queries[window, head], keys[window, head], bias[head], mask[window % len(mask)], e, highest)
            v = values[window, head]
            ox, oy, oz = outputs[window, head, 0], outputs[window, head, 1], outputs[window, head, 2]
            denominators[:] = 0
            for j in range(tokens):
                vx, vy, vz = v[0, j], v[1, j], v[2, j]
                for i in range(tokens):
                    denominators[i] += e[j, i]
                    ox[i] += e[j, i] * vx
                    oy[i] += e[j, i] * vy
                    oz[i] += e[j, i] * vz
            for i in range(tokens):
                denominator = denominators[i]
                ox[i], oy[i], oz[i] = ox[i] / denominator, oy[i] / denominator, oz[i] / denominator


@_kernel
def _backward(
    qkv: tuple,
    bias: np.ndarray,
    mask: np.ndarray,
    heads: np.ndarray,
    d_outputs: np.ndarray,
    outputs: np.ndarray,
    gradients: tuple,
) -> None:
    """Backpropagation through the attention of these heads. With dx for the loss's gradient by x, and gᵢ = doᵢ / Zᵢ:

        dvⱼ = Σᵢ eⱼᵢ gᵢ
        dsⱼᵢ = eⱼᵢ (gᵢ · vⱼ − gᵢ · oᵢ)
        dkⱼ = Σᵢ dsⱼᵢ qᵢ
        dqᵢ = Σⱼ dsⱼᵢ kⱼ
        dBⱼᵢ = the sum of dsⱼᵢ over all windows

    `gradients` receives dq, dk, dv and dB, and must start as zeros.
    """
    queries, keys, values = qkv
    d_queries, d_keys, d_values, d_bias = gradients
    tokens = queries.shape[3]
    e = np.empty((tokens, tokens), np.float32)
    ds = e  # each row of ds takes the place of that of e, which keeps all of it in the cache
    highest = np.empty(tokens, np.float32)
    denominators = np.empty(tokens, np.float32)
    g = np.empty((HEAD_DIMENSIONS, tokens), np.float32)
    g_dot_o = np.empty(tokens, np.float32)
    for head in heads:
        for window in range(len(queries)):
            q, k, v = queries[window, head], keys[window, head], values[window, head]
            dq, dk, dv = d_queries[window, head], d_keys[window, head], d_values[window, head]
            _numerators(q, k, bias[head], mask[window % len(mask)], e, highest)

            denominators[:] = 0
            for j in range(tokens):
                for i in range(tokens):
                    denominators[i] += e[j, i]
            g_dot_o[:] = 0
            for axis in range(HEAD_DIMENSIONS):
                for i in range(tokens):
                    g[axis, i] = d_outputs[window, head, axis, i] / denominators[i]
                    g_dot_o[i] += g[axis, i] * outputs[window, head, axis, i]

            for j in range(tokens):
                row = e[j]
                vx, vy, vz = v[0, j], v[1, j], v[2, j]
                x = y = z = float32(0)
                for i in range(tokens):
                    x, y, z = x + row[i] * g[0, i], y + row[i] * g[1, i], z + row[i] * g[2, i]
                    row[i] *= vx * g[0, i] + vy * g[1, i] + vz * g[2, i] - g_dot_o[i]  # from eⱼᵢ to dsⱼᵢ
                dv[0, j], dv[1, j], dv[2, j] = x, y, z

                d_bias_row = d_bias[head, j]
                x = y = z = float32(0)
                for i in range(tokens):
                    x, y, z = x + row[i] * q[0, i], y + row[i] * q[1, i], z + row[i] * q[2, i]
                    d_bias_row[i] += row[i]
                dk[0, j], dk[1, j], dk[2, j] = x, y, z

            for j in range(tokens):
                kx, ky, kz = k[0, j], k[1, j], k[2, j]
                for i in range(tokens):
                    dq[0, i] += ds[j, i] * kx
                    dq[1, i] += ds[j, i] * ky
                    dq[2, i] += ds[j, i] * kz


def _over_heads(compiled: Any, inputs: tuple[torch.Tensor, ...], *arrays: Any) -> None:
    """Run a kernel on torch's number of threads. Each has its own heads, so no two write to one place."""
    q, k, v, bias, mask = (tensor.detach().numpy() for tensor in inputs)
    threads = torch.get_num_threads()
    heads_by_thread = np.array_split(np.arange(len(bias)), threads)
    list(ordered_map(lambda heads: compiled((q, k, v), bias, mask, heads, *arrays), heads_by_thread, threads))


class Attention(torch.autograd.Function):
    """The outputs o, from q, k, v, the bias and the mask, all in float32.

    q, k, v and o: (windows, heads, 3, tokens). bias: (heads, key, query). mask: (windows of one picture, key, query).
    """

    @staticmethod
    def forward(context: Any, *inputs: torch.Tensor) -> torch.Tensor:
        inputs = tuple(tensor.contiguous() for tensor in inputs)
        outputs = torch.zeros_like(inputs[0])
        _over_heads(_forward, inputs, outputs.numpy())
        context.save_for_backward(*inputs, outputs)
        return outputs

    @staticmethod
    def backward(context: Any, *d_outputs: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        q, k, v, bias, mask, outputs = context.saved_tensors
        gradients = [torch.zeros_like(tensor) for tensor in (q, k, v, bias)]
        _over_heads(
            _backward,
            (q, k, v, bias, mask),
            d_outputs[0].contiguous().numpy(),
            outputs.detach().numpy(),
            tuple(gradient.numpy() for gradient in gradients),
        )
        return *gradients, None  # the mask has none
