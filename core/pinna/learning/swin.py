"""Swin-XT: timm's Swin V2 with 2, 3 and 2 blocks."""

import torch
from timm.models.swin_transformer_v2 import SwinTransformerV2, WindowAttention
from torch import nn

_CPU_SCORES = 1 << 19  # attention scores at a time, which fit a core's cache


class GroupedAttention(WindowAttention):
    """timm's attention, a few windows at a time when predicting on a CPU. All at once take 33 MB an ear and step."""

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        attend, (windows, tokens, _) = super().forward, x.shape
        if x.is_cuda or torch.is_grad_enabled():
            return attend(x, mask)
        groups = torch.arange(windows).split(max(_CPU_SCORES // (self.num_heads * tokens**2), 4))
        return torch.cat([attend(x[group], None if mask is None else mask[group % len(mask)]) for group in groups])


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
    for module in swin.modules():
        if isinstance(module, WindowAttention):
            module.__class__ = GroupedAttention
    return nn.Sequential(nn.ZeroPad2d((0, padding, 0, padding)) if padding else nn.Identity(), swin)
