"""A network as it is stored. This needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from pinna.data.cameras import POSITIONS, Cameras, check_positions
from pinna.data.fields import GROUP, TEXT, Layout
from pinna.data.record import Record
from pinna.errors import PinnaError

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredNetwork(Record):
    """What `train` gives and `Network.of` takes. Its one `id` is its name.

    `input` holds the channels, the height and the width of an ear's views. The network gives the parameters with the
    indices `outputs`, and the others stay at `centre`. `recipe` is JSON, and `losses` holds the training and the
    validation loss of each epoch. A checkpoint also has its `progress` within the epoch, a digest of its `examples`,
    its `latest` weights, and the optimiser's moments in `adam`.
    """

    kind = "network"
    contents = "a network"
    maker = "train"

    architecture: Annotated[str, Layout("", TEXT)]
    camera_positions: Annotated[np.ndarray, POSITIONS]
    input: Annotated[np.ndarray | None, Layout("3", "1")] = None
    names: Annotated[np.ndarray, Layout("parameters", TEXT)]
    outputs: Annotated[np.ndarray, Layout("outputs", "1")]
    centre: Annotated[np.ndarray, Layout("parameters", "1")]
    normalisation: Annotated[Arrays, Layout(GROUP, "1")] = field(default_factory=dict)
    weights: Annotated[Arrays, Layout(GROUP, "1")] = field(default_factory=dict)
    recipe: Annotated[str | None, Layout("", TEXT)] = None
    losses: Annotated[np.ndarray, Layout("epochs, 2", "1")] = field(default_factory=lambda: np.empty((0, 2)))
    progress: Annotated[np.ndarray | None, Layout("3", "1")] = None
    examples: Annotated[str | None, Layout("", TEXT)] = None
    latest: Annotated[Arrays, Layout(GROUP, "1")] = field(default_factory=dict)
    adam: Annotated[Arrays, Layout(GROUP, "1")] = field(default_factory=dict)

    def check(self) -> None:
        check_positions(self.camera_positions)
        if len(self._input_shape) != 3:
            raise PinnaError("it is not a whole network; train it again")

    @property
    def _input_shape(self) -> tuple[int, ...]:
        if self.input is None:  # as in pinna 0.1, whose networks all standardise each pixel
            return np.shape(self.normalisation.get("mean", ()))
        return tuple(self.input.tolist())

    @property
    def name(self) -> str:
        """Its architecture, and a digest of its weights."""
        return str(self.id[0])

    @property
    def cameras(self) -> Cameras:
        """The cameras that it was trained with."""
        return Cameras(self.camera_positions, self._input_shape[-1])

    @property
    def reads_depth(self) -> bool:
        """Whether it needs depth beside the grey images."""
        return self._input_shape[0] > len(self.camera_positions)
