"""Swin-XT: timm's Swin V2 with 2, 3 and 2 blocks."""

import math

import torch
from timm.layers import DropPath
from timm.models.swin_transformer_v2 import SwinTransformerV2, WindowAttention
from torch import nn
from torch.nn.functional import linear, pad, scaled_dot_product_attention

from pinna.learning.attention import Attention
from pinna.learning.stacked import Skipping


def attend_padded(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, bias: torch.Tensor, mask: torch.Tensor
) -> torch.Tensor:
    """What `Attention` does, through torch's fused GPU kernels, which need heads of 8 dimensions."""
    q, k, v = (pad(x.mT, (0, 5)).unflatten(0, (-1, len(mask))).flatten(1, 2) for x in (q, k, v))
    scores = (bias + mask[:, None]).mT.flatten(0, 1)[None].contiguous()
    out = scaled_dot_product_attention(q, k, v, scores, scale=1.0)
    return out[..., :3].reshape(-1, len(bias), *out.shape[-2:-1], 3).mT


class ThinAttention(WindowAttention):
    """timm's attention with the same weights and outputs, for heads of three dimensions."""

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        windows, tokens, _ = x.shape
        offsets = torch.cat((self.q_bias, self.k_bias, self.v_bias))
        qkv = linear(x, self.qkv.weight, offsets).mT.to(torch.float32, memory_format=torch.contiguous_format)
        q, k, v = qkv.reshape(windows, 3, self.num_heads, 3, tokens).unbind(1)
        scale = self.logit_scale.clamp(max=math.log(100)).exp()
        q, k = (u * (f * u.square().sum(2, keepdim=True).clamp_min(1e-24).rsqrt()) for u, f in ((q, scale), (k, 1)))
        table = 16 * self.cpb_mlp(self.relative_coords_table).view(-1, self.num_heads).float().sigmoid()
        bias = table.T.index_select(1, self.relative_position_index.view(tokens, tokens).T.flatten())
        mask = x.new_zeros(1, tokens, tokens) if mask is None else mask
        attend = attend_padded if x.is_cuda else Attention.apply
        out = attend(q, k, v, bias.view(-1, tokens, tokens), mask.float().mT)
        return self.proj(out.reshape(windows, -1, tokens).mT)


def build(channels: int, size: int, outputs: int) -> nn.Module:
    """Pictures are padded so that the last stage has at least 2 × 2 whole tokens."""
    padding = max(-size % 16, 32 - size)
    swin = SwinTransformerV2(
        img_size=size + padding,
        patch_size=4,
        in_chans=channels,
        num_classes=outputs,
        embed_dim=96,
        depths=(2, 3, 2),
        num_heads=(32, 64, 128),
        window_size=8,
    )
    for module in list(swin.modules()):
        if isinstance(module, WindowAttention):
            module.__class__ = ThinAttention
        for name, child in module.named_children():
            if isinstance(child, DropPath):
                setattr(module, name, Skipping(child.drop_prob))
    return nn.Sequential(nn.ZeroPad2d((0, padding, 0, padding)) if padding else nn.Identity(), swin)
