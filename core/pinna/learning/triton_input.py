"""From stored pictures to a network's input on a GPU, in one pass over the memory where torch would make nine."""

import torch
import triton
import triton.language as tl

from pinna.data.cameras import DEPTH_OFFSET, DEPTH_STEP, DISTANCE_MM, WHITE

_PIXELS_A_PROGRAM = 64  # with 64 channels, each thread then holds 32 numbers
_GREY_GAIN = tl.constexpr(1 / WHITE)
_DEPTH_GAIN = tl.constexpr(-DEPTH_STEP / DISTANCE_MM)
_DEPTH_SHIFT = tl.constexpr((DEPTH_OFFSET - DISTANCE_MM) / DEPTH_STEP)


@triton.jit
def _standardise(
    image: tl.tensor,
    depth: tl.tensor,
    rows: tl.tensor,
    mean: tl.tensor,
    deviation: tl.tensor,
    inputs: tl.tensor,
    views: tl.constexpr,
    channels: tl.constexpr,
    width: tl.constexpr,
    pixels: tl.constexpr,
    block_channels: tl.constexpr,
    block_pixels: tl.constexpr,
) -> None:
    """Fill `inputs` (n, pixels, width) with (x − mean) / deviation, for the x of `Stacked.channels`."""
    block = tl.program_id(0)
    ear = tl.program_id(1).to(tl.int64)
    channel = tl.arange(0, block_channels)[:, None]
    pixel = block * block_pixels + tl.arange(0, block_pixels)[None, :]
    places = channel * pixels + pixel
    is_real = (channel < channels) & (pixel < pixels)
    start = tl.load(rows + ear) * views * pixels

    x = tl.load(image + start + places, is_real & (channel < views), 0).to(tl.float32) * _GREY_GAIN
    if channels > views:
        stored = tl.load(depth + (start - views * pixels) + places, is_real & (channel >= views), 0).to(tl.float32)
        x = tl.where(stored > 0, (stored + _DEPTH_SHIFT) * _DEPTH_GAIN, x)
    x = (x - tl.load(mean + places, is_real, 0.0)) / tl.load(deviation + places, is_real, 1.0)
    tl.store(inputs + ear * pixels * width + pixel * width + channel, x, (channel < width) & (pixel < pixels))


def standardised(
    image: torch.Tensor,
    depth: torch.Tensor | None,
    rows: torch.Tensor,
    mean: torch.Tensor,
    deviation: torch.Tensor,
    width: int,
    dtype: torch.dtype,
) -> torch.Tensor:
    """(n, width, size, size) with the channels last in memory, for some rows (n,) of the pictures.

    Channels beyond those of `mean` are 0.
    """
    channels, size, _ = mean.shape
    inputs = torch.empty((len(rows), size, size, width), dtype=dtype, device=mean.device)
    programs = triton.cdiv(size**2, _PIXELS_A_PROGRAM), len(rows)
    sizes = image.shape[1], channels, width, size**2, triton.next_power_of_2(width), _PIXELS_A_PROGRAM
    _standardise[programs](image, depth, rows, mean, deviation, inputs, *sizes)
    return inputs.permute(0, 3, 1, 2)
