"""What a training run is asked to do."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from pinna.data.network import StoredNetwork
from pinna.errors import PinnaError

SHIPPED = Path(__file__).with_name("shipped.h5")


@dataclass(frozen=True)
class Recipe:
    """The defaults are the study's: Adam, Huber loss, and cosine annealing over all epochs."""

    arch: str
    epochs: int = 800
    batch_size: int = 32
    learning_rate: float = 1e-3
    depth: bool = True
    seed: int = 0
    # These describe the ears that are rendered when there is no dataset.
    ears: int = 7200
    views: int = 25
    size: int = 256
    vary: tuple[str, ...] = ("location",)
    spread: float = 1.0
    mixed: bool = False
    jitter: float = 0.0
    distance_error: float = 0.0
    lamp_jitter: float = 0.0
    depth_noise: float = 0.0
    holes: float = 0.0

    def __post_init__(self) -> None:
        if self.epochs < 1 or min(self.batch_size, self.ears) < 2 or not 0 < self.learning_rate < float("inf"):
            raise PinnaError("training needs an epoch, two ears a batch and a learning rate above 0; raise them")

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        fields = json.loads(text)
        return cls(**{**fields, "vary": tuple(fields["vary"])})


FLAW_FIELDS = ("jitter", "distance_error", "lamp_jitter", "depth_noise", "holes")
RENDERING_FIELDS = ("ears", "views", "size", "vary", "spread", "mixed", *FLAW_FIELDS)


def checkpoint_of(output: Path) -> Path:
    return output.with_name(f"{output.stem}.checkpoint.h5")


def recipe_of(checkpoint: StoredNetwork) -> Recipe:
    if checkpoint.progress is None:
        raise PinnaError(f"{checkpoint.source} is a finished network, not a checkpoint; train without `resume`")
    return Recipe.from_json(str(checkpoint.recipe))
