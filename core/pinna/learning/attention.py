"""Attention for heads of three dimensions, on a CPU.

Matrix products are all overhead at that size, and the scores of one 256 px ear fill 33 MB. Here each head's scores
stay in the first-level cache, and the backward pass makes them again.
"""

from typing import Any

import numpy as np
import torch
from numba import float32, int32, njit

from pinna.kernels import kernel
from pinna.parallel import ordered_map

_kernel = kernel(fastmath=True, error_model="numpy")


@njit(inline="always", fastmath=True)
def _exp(x: float) -> float:
    """For x ≤ 0, to float32's precision, in a form that vectorises."""
    x = max(x, float32(-60))
    whole = np.floor(x * float32(1.442695041) + float32(0.5))
    r = x - whole * float32(0.6931471806)
    series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
    series = float32(1) + r * (float32(1) + r * (float32(0.5) + r * (float32(1 / 6) + r * series)))
    return series * np.int32(int32(int32(whole) + int32(127)) << int32(23)).view(np.float32)


@_kernel
def _weights(q: np.ndarray, k: np.ndarray, bias: np.ndarray, mask: np.ndarray, p: np.ndarray, top: np.ndarray) -> None:
    """p[key, query]: the softmax's numerators. Queries run along the last axis, so no loop sums across SIMD lanes."""
    tokens = len(p)
    top[:] = -1e30
    for j in range(tokens):
        a, b, c = k[0, j], k[1, j], k[2, j]
        for i in range(tokens):
            p[j, i] = a * q[0, i] + b * q[1, i] + c * q[2, i] + bias[j, i] + mask[j, i]
            top[i] = max(top[i], p[j, i])
    for j in range(tokens):
        for i in range(tokens):
            p[j, i] = _exp(p[j, i] - top[i])


@_kernel
def _forward(qkv: tuple, bias: np.ndarray, mask: np.ndarray, heads: np.ndarray, out: np.ndarray) -> None:
    queries, keys, values = qkv
    tokens = queries.shape[3]
    p, total = np.empty((tokens, tokens), np.float32), np.empty(tokens, np.float32)
    for head in heads:
        for window in range(len(queries)):
            _weights(queries[window, head], keys[window, head], bias[head], mask[window % len(mask)], p, total)
            v, total[:] = values[window, head], 0
            x, y, z = out[window, head, 0], out[window, head, 1], out[window, head, 2]
            for j in range(tokens):
                a, b, c = v[0, j], v[1, j], v[2, j]
                for i in range(tokens):
                    total[i] += p[j, i]
                    x[i] += p[j, i] * a
                    y[i] += p[j, i] * b
                    z[i] += p[j, i] * c
            for i in range(tokens):
                x[i], y[i], z[i] = x[i] / total[i], y[i] / total[i], z[i] / total[i]


@_kernel
def _backward(
    qkv: tuple, bias: np.ndarray, mask: np.ndarray, heads: np.ndarray, slope: np.ndarray, out: np.ndarray, into: tuple
) -> None:
    (queries, keys, values), (by_queries, by_keys, by_values, by_bias) = qkv, into
    tokens = queries.shape[3]
    p, total = np.empty((tokens, tokens), np.float32), np.empty(tokens, np.float32)
    g, mean = np.empty((3, tokens), np.float32), np.empty(tokens, np.float32)
    for head in heads:
        for window in range(len(queries)):
            q, k, v, dq = queries[window, head], keys[window, head], values[window, head], by_queries[window, head]
            _weights(q, k, bias[head], mask[window % len(mask)], p, total)
            total[:], mean[:] = 0, 0
            for j in range(tokens):
                for i in range(tokens):
                    total[i] += p[j, i]
            for axis in range(3):
                for i in range(tokens):
                    g[axis, i] = slope[window, head, axis, i] / total[i]
                    mean[i] += g[axis, i] * out[window, head, axis, i]
            for j in range(tokens):
                a, b, c, row, db = v[0, j], v[1, j], v[2, j], p[j], by_bias[head, j]
                x = y = z = float32(0)
                for i in range(tokens):
                    x, y, z = x + row[i] * g[0, i], y + row[i] * g[1, i], z + row[i] * g[2, i]
                    row[i] *= a * g[0, i] + b * g[1, i] + c * g[2, i] - mean[i]
                by_values[window, head, 0, j], by_values[window, head, 1, j], by_values[window, head, 2, j] = x, y, z
                x = y = z = float32(0)
                for i in range(tokens):
                    x, y, z = x + row[i] * q[0, i], y + row[i] * q[1, i], z + row[i] * q[2, i]
                    db[i] += row[i]
                by_keys[window, head, 0, j], by_keys[window, head, 1, j], by_keys[window, head, 2, j] = x, y, z
            for j in range(tokens):
                a, b, c = k[0, j], k[1, j], k[2, j]
                for i in range(tokens):
                    dq[0, i] += p[j, i] * a
                    dq[1, i] += p[j, i] * b
                    dq[2, i] += p[j, i] * c


def _over_heads(kernel: Any, inputs: tuple[torch.Tensor, ...], *rest: Any) -> None:
    q, k, v, bias, mask = (tensor.detach().numpy() for tensor in inputs)
    threads = torch.get_num_threads()
    shares = np.array_split(np.arange(len(bias)), threads)
    list(ordered_map(lambda heads: kernel((q, k, v), bias, mask, heads, *rest), shares, threads))


class Attention(torch.autograd.Function):
    """softmax(qᵀk + bias + mask) v, all in float32.

    q, k, v and the result: (windows, heads, 3, tokens). bias: (heads, key, query). mask: (windows of one picture, key,
    query).
    """

    @staticmethod
    def forward(context: Any, *inputs: torch.Tensor) -> torch.Tensor:
        inputs = tuple(tensor.contiguous() for tensor in inputs)
        out = torch.zeros_like(inputs[0])
        _over_heads(_forward, inputs, out.numpy())
        context.save_for_backward(*inputs, out)
        return out

    @staticmethod
    def backward(context: Any, *slopes: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        *inputs, out = context.saved_tensors
        into = [torch.zeros_like(tensor) for tensor in inputs[:4]]
        arrays = slopes[0].contiguous().numpy(), out.detach().numpy(), tuple(tensor.numpy() for tensor in into)
        _over_heads(_backward, tuple(inputs), *arrays)
        return *into, None
