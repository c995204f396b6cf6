"""PNG and OpenEXR files."""

import struct
from pathlib import Path

import numpy as np
import OpenEXR
from PIL import Image, PngImagePlugin

from pinna.data.cameras import MAX_SIZE
from pinna.errors import PinnaError


def _check_size(path: Path, size: tuple[int, ...] | np.ndarray) -> None:
    if max(size) > MAX_SIZE:
        raise PinnaError(f"{path} is {size[0]} × {size[1]} px; views may be {MAX_SIZE} px at most")


def read_exr(path: Path) -> dict[str, np.ndarray]:
    """The channels of all parts, by name."""
    try:
        with path.open("rb") as file:
            if file.read(4) != b"v/1\x01":
                raise ValueError
        with OpenEXR.File(str(path), header_only=True) as exr:
            for part in exr.parts:
                low, high = part.header["dataWindow"]
                _check_size(path, high - low + 1)
        with OpenEXR.File(str(path), separate_channels=True) as exr:
            channels = {name: c.pixels.astype(np.float32) for part in exr.parts for name, c in part.channels.items()}
    except (OSError, RuntimeError, ValueError):
        channels = {}
    if not channels:
        raise PinnaError(f"{path} is cut off or not OpenEXR; render it again")
    return channels


def depth_channel(channels: dict[str, np.ndarray], path: Path) -> np.ndarray:
    """The one channel that holds depth: Z, V or Y, alone or in a layer, or else R, G and B if they are equal."""
    for letter in "ZVY":
        names = [name for name in channels if name.rsplit(".")[-1].upper() == letter]
        names = [name for name in names if "depth" in name.lower()] or names
        if len(names) == 1:
            return channels[names[0]]
    colours = [values for name, values in channels.items() if name.rsplit(".")[-1] in ("R", "G", "B")]
    if colours and all(np.array_equal(colours[0], other, equal_nan=True) for other in colours):
        return colours[0]
    raise PinnaError(f"{path} has no single depth channel among {', '.join(channels)}; save depth as Z, V or Y")


def write_exr(path: Path, depth: np.ndarray) -> None:
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    with path.open("wb") as file:
        OpenEXR.File(header, {"Z": np.ascontiguousarray(depth, np.float32)}).write(file)


def read_png(path: Path) -> np.ndarray:
    """Linear grey as uint8. Values are decoded only if the file declares sRGB or a gamma."""
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            _check_size(path, picture.size)
            deep = picture.mode.startswith("I")
            grey = np.asarray(picture) / 65535 if deep else np.asarray(picture.convert("L")) / 255
            declared = picture.info
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise PinnaError(f"{path} is cut off or not PNG; render it again") from None
    if "srgb" in declared:
        grey = np.where(grey <= 0.04045, grey / 12.92, ((grey + 0.055) / 1.055) ** 2.4)
    elif declared.get("gamma"):
        grey **= 1 / declared["gamma"]
    return np.rint(255 * grey).astype(np.uint8)


def write_png(path: Path, grey: np.ndarray) -> None:
    linear = PngImagePlugin.PngInfo()
    linear.add(b"gAMA", struct.pack(">I", 100_000))
    Image.fromarray(grey).save(path, "PNG", pnginfo=linear, compress_level=1)
