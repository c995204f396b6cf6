"""What a training run is asked to do."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from pinna.errors import PinnaError
from pinna.views.flaws import Flaws

FLAW_OPTIONS = tuple(flaw.name for flaw in fields(Flaws))
# These describe the ears that are rendered when there is no dataset.
RENDERING_OPTIONS = ("ears", "views", "size", "vary", "spread", "mixed", *FLAW_OPTIONS)


@dataclass(frozen=True)
class Recipe:
    """The options of `train`, with the study's values as their defaults."""

    arch: str
    epochs: int = 800
    batch_size: int = 32
    learning_rate: float = 1e-3
    depth: bool = True
    seed: int = 0
    ears: int = 7200
    views: int = 25
    size: int = 256
    vary: tuple[str, ...] = ("location",)
    spread: float = 1.0
    mixed: bool = False
    flaws: Flaws = field(default_factory=Flaws)

    def __post_init__(self) -> None:
        if self.epochs < 1 or min(self.batch_size, self.ears) < 2 or not 0 < self.learning_rate < math.inf:
            raise PinnaError("training needs an epoch, two ears a batch and a learning rate above 0; raise them")
        if self.seed < 0:
            raise PinnaError(f"the seed is {self.seed}; give a whole number from 0 up")

    def options(self) -> dict[str, Any]:
        """By the names under which they are stored, where each flaw is an option of its own."""
        options = asdict(self)
        flaws = options.pop("flaws")
        return options | flaws

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Recipe:
        """The reverse of `options`. Those that are missing get their defaults."""
        flaws = {name: value for name, value in options.items() if name in FLAW_OPTIONS}
        others = {name: value for name, value in options.items() if name not in FLAW_OPTIONS}
        if "vary" in others:
            others["vary"] = tuple(others["vary"])
        return cls(**others, flaws=Flaws(**flaws))

    def to_json(self) -> str:
        return json.dumps(self.options(), default=lambda numpy_number: numpy_number.item())

    @classmethod
    def from_json(cls, text: str) -> Recipe:
        return cls.of(json.loads(text))
