"""PNG and OpenEXR files."""

import struct
from pathlib import Path

import numpy as np
import OpenEXR
from PIL import Image, PngImagePlugin

from pinna.data.cameras import MAX_SIZE
from pinna.errors import PinnaError

_EXR_MAGIC = b"v/1\x01"
_LINEAR_GAMMA = struct.pack(">I", 100_000)  # PNG stores gamma × 100,000


def _check_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_SIZE:
        raise PinnaError(f"{path} is {width} × {height} px; views may be {MAX_SIZE} px at most")


def _exr_channels(path: Path) -> dict[str, np.ndarray]:
    """Sizes are checked from the headers, before any memory is taken for pixels."""
    with path.open("rb") as file:
        if file.read(len(_EXR_MAGIC)) != _EXR_MAGIC:
            return {}
    with OpenEXR.File(str(path), header_only=True) as exr:
        for part in exr.parts:
            first_pixel, last_pixel = part.header["dataWindow"]
            width, height = last_pixel - first_pixel + 1
            _check_size(path, width, height)
    with OpenEXR.File(str(path), separate_channels=True) as exr:
        return {
            name: channel.pixels.astype(np.float32) for part in exr.parts for name, channel in part.channels.items()
        }


def read_exr(path: Path) -> dict[str, np.ndarray]:
    """The channels (height, width) of all parts, by name."""
    try:
        channels = _exr_channels(path)
    except OSError, RuntimeError, ValueError:
        channels = {}
    if not channels:
        raise PinnaError(f"{path} is cut off or not OpenEXR; render it again")
    return channels


def _without_layer(name: str) -> str:
    return name.rpartition(".")[2]


def depth_channel(channels: dict[str, np.ndarray], path: Path) -> np.ndarray:
    """The one channel that holds depth: Z, V or Y, alone or in a layer, or else R, G and B if they are equal."""
    for letter in "ZVY":
        with_letter = [name for name in channels if _without_layer(name).upper() == letter]
        candidates = [name for name in with_letter if "depth" in name.lower()] or with_letter
        if len(candidates) == 1:
            return channels[candidates[0]]
    colours = [values for name, values in channels.items() if _without_layer(name) in ("R", "G", "B")]
    if colours and all(np.array_equal(colours[0], other, equal_nan=True) for other in colours):
        return colours[0]
    raise PinnaError(f"{path} has no single depth channel among {', '.join(channels)}; save depth as Z, V or Y")


def read_depth(path: Path) -> np.ndarray:
    """(height, width): the depth channel of an OpenEXR file, in whatever unit it has."""
    return depth_channel(read_exr(path), path)


def write_exr(path: Path, depth: np.ndarray) -> None:
    """Depth (height, width) as the channel Z, in single precision."""
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    with path.open("wb") as file:
        OpenEXR.File(header, {"Z": np.ascontiguousarray(depth, np.float32)}).write(file)


def _linear_from_srgb(values: np.ndarray) -> np.ndarray:
    """The sRGB transfer function, for values from 0 to 1."""
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def read_png(path: Path) -> np.ndarray:
    """Linear grey (height, width) as uint8. Values are decoded only if the file declares sRGB or a gamma."""
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            _check_size(path, *picture.size)
            has_16_bits = picture.mode.startswith("I")
            grey = np.asarray(picture) / 65535 if has_16_bits else np.asarray(picture.convert("L")) / 255
            declared = picture.info
    except OSError, SyntaxError, ValueError, Image.DecompressionBombError:
        raise PinnaError(f"{path} is cut off or not PNG; render it again") from None
    if "srgb" in declared:
        grey = _linear_from_srgb(grey)
    elif declared.get("gamma"):
        grey **= 1 / declared["gamma"]
    return np.rint(255 * grey).astype(np.uint8)


def write_png(path: Path, grey: np.ndarray) -> None:
    """Grey (height, width) as uint8, declared to be linear."""
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", _LINEAR_GAMMA)
    Image.fromarray(grey).save(path, "PNG", pnginfo=chunks, compress_level=1)
