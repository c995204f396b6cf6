"""What can be known of a network's file without torch."""

from pathlib import Path

from pinna.data.batch import Batch
from pinna.data.cameras import Cameras

SHIPPED = Path(__file__).with_name("shipped.h5")


def input_of(network: Batch) -> tuple[Cameras, bool]:
    """The cameras that it was trained with, and whether it reads depth."""
    stored = network.shared
    channels, size, _ = stored["input"].tolist() if "input" in stored else stored["normalisation/mean"].shape
    return Cameras(stored["cameras"], size), channels > len(stored["cameras"])
