"""Dot-product attention for heads of three dimensions, on a GPU. `attention.py` has the notation.

torch's fused kernels write out the gradient of the scores, which is 2 GB for a batch of 256 px ears. Here a program
takes one head through many windows that share a mask, so B + M and the sum dB never leave its registers. Each head is
padded with zeros to the least that the matrix units multiply.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl

_PROGRAMS = 1024  # about so many fill a large GPU. Each adds its own dB to the sum, so more are slower
_LEAST_SIDE = 16  # of a matrix in `tl.dot`
_PADDED = tl.constexpr(_LEAST_SIDE)
_DIMENSIONS = tl.constexpr(3)


@triton.jit
def _places(head: tl.tensor, windows: int, tokens: tl.constexpr, side: tl.constexpr) -> tuple:
    """Where a head's (16, side) numbers lie for the first window, and which of them are not padding."""
    axis = tl.arange(0, _PADDED)[:, None]
    token = tl.arange(0, side)[None, :]
    return (head * _DIMENSIONS + axis) * windows * tokens + token, (axis < _DIMENSIONS) & (token < tokens)


@triton.jit
def _pairs(tokens: tl.constexpr, side: tl.constexpr) -> tuple:
    """Where each pair (query, key) lies in a matrix (key, query), and which of them are not padding."""
    query = tl.arange(0, side)[:, None]
    key = tl.arange(0, side)[None, :]
    return key * tokens + query, (query < tokens) & (key < tokens)


@triton.jit
def _offsets(bias: tl.tensor, mask: tl.tensor, masks: int, tokens: tl.constexpr, side: tl.constexpr) -> tl.tensor:
    """B + M (query, key) for this program's head and windows. Keys that are padding get no weight."""
    pairs, is_pair = _pairs(tokens, side)
    own_bias = tl.load(bias + tl.program_id(0) * tokens * tokens + pairs, is_pair, 0.0)
    own_mask = tl.load(mask + tl.program_id(1) % masks * tokens * tokens + pairs, is_pair, 0.0)
    return tl.where(tl.arange(0, side)[None, :] < tokens, own_bias + own_mask, float("-inf"))


@triton.jit
def _numerators(q: tl.tensor, k: tl.tensor, offsets: tl.tensor) -> tl.tensor:
    """eᵢⱼ = exp(sᵢⱼ − maxⱼ sᵢⱼ), as (query, key)."""
    scores = tl.dot(tl.trans(q), k, offsets)
    log2_e = 1.4426950408889634
    return tl.exp2(scores * log2_e - tl.max(scores, 1)[:, None] * log2_e)


@triton.jit
def _forward(
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    bias: tl.tensor,
    mask: tl.tensor,
    outputs: tl.tensor,
    windows: int,
    masks: int,
    tokens: tl.constexpr,
    side: tl.constexpr,
) -> None:
    """oᵢ = Σⱼ eᵢⱼ vⱼ / Zᵢ."""
    offsets = _offsets(bias, mask, masks, tokens, side)
    first, is_real = _places(tl.program_id(0), windows, tokens, side)
    for window in range(tl.program_id(1), windows, tl.num_programs(1)):
        places = first + window * tokens
        q = tl.load(queries + places, is_real, 0.0)
        k = tl.load(keys + places, is_real, 0.0)
        v = tl.load(values + places, is_real, 0.0)
        e = _numerators(q, k, offsets)
        o = tl.dot(e.to(v.dtype), tl.trans(v)) * (1 / tl.sum(e, 1))[:, None]
        tl.store(outputs + places, tl.trans(o.to(v.dtype)), is_real)


@triton.jit
def _backward(
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    bias: tl.tensor,
    mask: tl.tensor,
    d_outputs: tl.tensor,
    d_queries: tl.tensor,
    d_keys: tl.tensor,
    d_values: tl.tensor,
    d_bias: tl.tensor,
    windows: int,
    masks: int,
    tokens: tl.constexpr,
    side: tl.constexpr,
) -> None:
    """With the weights pᵢⱼ = eᵢⱼ / Zᵢ and dpᵢⱼ = doᵢ · vⱼ:

        dsᵢⱼ = pᵢⱼ (dpᵢⱼ − Σⱼ pᵢⱼ dpᵢⱼ)
        dqᵢ = Σⱼ dsᵢⱼ kⱼ        dkⱼ = Σᵢ dsᵢⱼ qᵢ        dvⱼ = Σᵢ pᵢⱼ doᵢ

    dB is the sum of ds over all windows, and must start as zeros.
    """
    offsets = _offsets(bias, mask, masks, tokens, side)
    first, is_real = _places(tl.program_id(0), windows, tokens, side)
    ds_sum = tl.zeros((side, side), tl.float32)
    for window in range(tl.program_id(1), windows, tl.num_programs(1)):
        places = first + window * tokens
        q = tl.load(queries + places, is_real, 0.0)
        k = tl.load(keys + places, is_real, 0.0)
        v = tl.load(values + places, is_real, 0.0)
        do = tl.load(d_outputs + places, is_real, 0.0)
        e = _numerators(q, k, offsets)
        p = e * (1 / tl.sum(e, 1))[:, None]
        dp = tl.dot(tl.trans(do), v)
        ds = p * (dp - tl.sum(p * dp, 1)[:, None])
        ds_sum += ds
        ds = ds.to(q.dtype)
        tl.store(d_queries + places, tl.trans(tl.dot(ds, tl.trans(k)).to(q.dtype)), is_real)
        tl.store(d_keys + places, tl.trans(tl.dot(tl.trans(ds), tl.trans(q)).to(q.dtype)), is_real)
        tl.store(d_values + places, tl.trans(tl.dot(tl.trans(p.to(q.dtype)), tl.trans(do)).to(q.dtype)), is_real)
    pairs, is_pair = _pairs(tokens, side)
    tl.atomic_add(d_bias + tl.program_id(0) * tokens * tokens + pairs, ds_sum, is_pair, sem="relaxed")


def _launch(kernel: Any, inputs: list[torch.Tensor], *others: torch.Tensor) -> None:
    """A head's programs are a multiple of the masks, so that each meets one mask alone."""
    heads, _, windows, tokens = inputs[0].shape
    masks = len(inputs[-1])
    programs_a_head = min(masks * math.ceil(_PROGRAMS / (heads * masks)), windows)
    side = max(triton.next_power_of_2(tokens), _LEAST_SIDE)
    kernel[heads, programs_a_head](*inputs, *others, windows, masks, tokens, side)


@torch.library.custom_op("pinna::attention", mutates_args=())
def _attention(inputs: list[torch.Tensor]) -> torch.Tensor:
    """q, k, v and the result are (heads, 3, windows, tokens), and all tensors are contiguous."""
    outputs = torch.empty_like(inputs[0])
    _launch(_forward, inputs, outputs)
    return outputs


@torch.library.custom_op("pinna::attention_gradients", mutates_args=())
def _gradients(inputs: list[torch.Tensor], d_outputs: torch.Tensor) -> list[torch.Tensor]:
    q, k, v, bias, _ = inputs
    gradients = [torch.empty_like(q), torch.empty_like(k), torch.empty_like(v), torch.zeros_like(bias)]
    _launch(_backward, inputs, d_outputs, *gradients)
    return gradients


# What autograd and torch.compile must know of the two.
_attention.register_fake(lambda inputs: torch.empty_like(inputs[0]))
_gradients.register_fake(lambda inputs, _: [torch.empty_like(tensor) for tensor in inputs[:-1]])
_attention.register_autograd(
    lambda context, d_outputs: [*_gradients(list(context.saved_tensors), d_outputs.contiguous()), None],
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[0]),
)


def attend(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    bias: torch.Tensor,
    mask: torch.Tensor,
    dtype: torch.dtype = torch.bfloat16,
) -> torch.Tensor:
    """What `Attention` does, with products in `dtype` and sums in float32."""
    by_head = [x.permute(1, 2, 0, 3).to(dtype).contiguous() for x in (q, k, v)]
    return _attention([*by_head, bias.contiguous(), mask.contiguous()]).permute(2, 0, 1, 3)
