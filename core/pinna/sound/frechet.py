"""The Fréchet audio distance, on the frames of any pretrained audio encoder that `transformers` loads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pinna.errors import PinnaError

EMBEDDER = "openai/whisper-tiny"
LEAST_SECONDS = 0.5
_SECONDS = 10  # at a time, for a model with no length of its own


@dataclass(frozen=True)
class Moments:
    """Of embeddings: their number, sum and sum of outer products."""

    count: int
    total: np.ndarray
    outer: np.ndarray

    @classmethod
    def pooled(cls, parts: Sequence["Moments"]) -> "Moments":
        return cls(*(sum(values[1:], values[0]) for values in zip(*((p.count, p.total, p.outer) for p in parts))))

    @property
    def root(self) -> np.ndarray:
        """Of the covariance, which a few short clips leave singular."""
        values, vectors = np.linalg.eigh(
            (self.outer - np.outer(self.total, self.total) / self.count) / (self.count - 1)
        )
        return vectors * np.sqrt(values.clip(0))


def fad(a: Moments, b: Moments) -> float:
    """‖μa − μb‖² + tr(Σa + Σb − 2 (Σa Σb)^½). The last trace is the nuclear norm of the roots' product."""
    if np.array_equal(a.outer, b.outer):  # rounding would leave about 1e-13
        return 0.0
    x, y, shift = a.root, b.root, a.total / a.count - b.total / b.count
    return max(float(shift @ shift + np.sum(x * x) + np.sum(y * y) - 2 * np.linalg.norm(x.T @ y, "nuc")), 0.0)


class Embedder:
    """A model on Hugging Face or in a folder. Only safetensors weights are read, and none of the model's code runs."""

    def __init__(self, name: str = EMBEDDER) -> None:
        try:
            import transformers
        except ImportError:
            raise PinnaError("FAD needs the extra `fad`; install it with pip install '.[fad]'") from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
            model = transformers.AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
            self.name, self.rate = name, int(self._extractor.sampling_rate)
        except (OSError, ValueError, AttributeError):
            raise PinnaError(
                f"cannot load {name} as an audio model; check the name and the network, or give a folder"
            ) from None
        self._encoder = (model.get_encoder() if model.config.is_encoder_decoder else model).eval().float()

    def moments(self, samples: np.ndarray) -> Moments:
        """Of the last layer's frames, for samples at its rate. Frames of the silence that Whisper pads with go."""
        import torch

        fixed, parts = getattr(self._extractor, "n_samples", 0), []
        for some in np.array_split(samples, -(-len(samples) // (fixed or _SECONDS * self.rate))):
            with torch.inference_mode():
                frames = self._encoder(**self._extractor(some, sampling_rate=self.rate, return_tensors="pt"))[0][0]
            kept = frames[: len(frames) * len(some) // fixed if fixed else None].double().numpy()
            parts.append(Moments(len(kept), kept.sum(0), kept.T @ kept))
        return Moments.pooled(parts)
