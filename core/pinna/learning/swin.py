"""Swin-XT: the study's transformer, which is timm's Swin V2 with 2, 3 and 2 blocks."""

import math
from collections.abc import Callable

import torch
from timm import layers as timm_layers
from timm.models.swin_transformer_v2 import SwinTransformerV2, WindowAttention
from torch import nn
from torch.nn.functional import pad, scaled_dot_product_attention

from pinna.learning.attention import HEAD_DIMENSIONS, Attention
from pinna.learning.stacked import DropPath, Entrance, HasTriton

_LAST_TOKEN_PIXELS = 16  # a side of the last stage's tokens: patches of 4, merged twice
_FUSED_DIMENSIONS = 8  # the smallest head that torch's fused GPU kernels take
# As in timm's own attention:
_MAX_LOGIT_SCALE = math.log(100)
_MAX_BIAS = 16
_LEAST_SQUARED_NORM = 1e-24


def attend_padded(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, bias: torch.Tensor, mask: torch.Tensor
) -> torch.Tensor:
    """What `Attention` does, through torch's fused GPU kernels. The zeros that pad each head change no product."""
    _, heads, _, tokens = q.shape

    def padded(x: torch.Tensor) -> torch.Tensor:
        """(pictures, windows of a picture × heads, tokens, 8)."""
        wide = pad(x.mT, (0, _FUSED_DIMENSIONS - HEAD_DIMENSIONS))
        return wide.unflatten(0, (-1, len(mask))).flatten(1, 2)

    offsets = (bias + mask[:, None]).mT.flatten(0, 1)[None].contiguous()  # (1, windows × heads, query, key)
    outputs = scaled_dot_product_attention(padded(q), padded(k), padded(v), offsets, scale=1.0)
    return outputs[..., :HEAD_DIMENSIONS].reshape(-1, heads, tokens, HEAD_DIMENSIONS).mT


def _with_length(vectors: torch.Tensor, length: torch.Tensor | float) -> torch.Tensor:
    """Vectors (windows, heads, 3, tokens), each scaled to this length."""
    squared_norms = vectors.square().sum(2, keepdim=True).clamp_min(_LEAST_SQUARED_NORM)
    return vectors * (length * squared_norms.rsqrt())


class ThinAttention(HasTriton, WindowAttention):
    """timm's scaled cosine attention, with the same weights and outputs, for heads of three dimensions.

    The score of query i and key j is τ cos(qᵢ, kⱼ) + Bᵢⱼ. Each head learns its τ, up to 100. The continuous position
    bias is B = 16 sigmoid(f(Δ)), where f is a small perceptron and Δ the offset between the two tokens.
    """

    def _position_bias(self, tokens: int) -> torch.Tensor:
        """(heads, key, query)."""
        by_offset = _MAX_BIAS * self.cpb_mlp(self.relative_coords_table).view(-1, self.num_heads).float().sigmoid()
        offset_indices = self.relative_position_index.view(tokens, tokens).T.flatten()
        return by_offset.T.index_select(1, offset_indices).view(-1, tokens, tokens)

    def _kernel(self, device: torch.device) -> Callable[..., torch.Tensor]:
        if self.runs_triton():
            from pinna.learning.triton_attention import attend

            return attend
        return attend_padded if device.type == "cuda" else Attention.apply

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """x and the result: (windows, tokens, channels). mask: (windows of one picture, query, key)."""
        windows, tokens, _ = x.shape
        # All kernels want the tokens along the last axis, and the transposed product gives them so at no cost.
        qkv = (self.qkv.weight @ x.flatten(0, 1).T) + torch.cat((self.q_bias, self.k_bias, self.v_bias))[:, None]
        by_head = qkv.view(3, self.num_heads, HEAD_DIMENSIONS, windows, tokens)
        q, k, v = (part.permute(2, 0, 1, 3) for part in by_head.unbind())
        q = _with_length(q, self.logit_scale.clamp(max=_MAX_LOGIT_SCALE).exp())
        k = _with_length(k, 1)
        if mask is None:
            mask = x.new_zeros(1, tokens, tokens)
        outputs = self._kernel(x.device)(q, k, v, self._position_bias(tokens), mask.float().mT)
        return self.proj(outputs.reshape(windows, -1, tokens).mT)


def build(channels: int, size: int, outputs: int) -> nn.Module:
    """Pictures are padded so that the last stage has whole tokens, and at least 2 × 2 of them."""
    padded_size = _LAST_TOKEN_PIXELS * max(math.ceil(size / _LAST_TOKEN_PIXELS), 2)
    swin = SwinTransformerV2(
        img_size=padded_size,
        patch_size=4,
        in_chans=channels,
        num_classes=outputs,
        embed_dim=96,
        depths=(2, 3, 2),
        num_heads=(32, 64, 128),
        window_size=8,
    )
    swin.patch_embed.proj.__class__ = Entrance
    for module in list(swin.modules()):
        if isinstance(module, WindowAttention):
            module.__class__ = ThinAttention
        for name, child in module.named_children():
            if isinstance(child, timm_layers.DropPath):
                setattr(module, name, DropPath(child.drop_prob))
    margin = padded_size - size
    padding = nn.ZeroPad2d((0, margin, 0, margin)) if margin else nn.Identity()
    return nn.Sequential(padding, swin)
