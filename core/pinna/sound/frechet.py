"""The Fréchet audio distance (FAD), on the frames of any pretrained audio encoder that `transformers` loads.

Each sound's embeddings are taken as a Gaussian of the mean μ and the covariance Σ. The squared Fréchet, or
2-Wasserstein, distance between two of those is

    FAD = ‖μa − μb‖² + tr Σa + tr Σb − 2 tr (Σa Σb)^½.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pinna.errors import PinnaError

EMBEDDER = "openai/whisper-tiny"
LEAST_SECONDS = 0.5  # 25 of Whisper's frames
_SECONDS_AT_ONCE = 10  # for a model with no length of its own


@dataclass(frozen=True)
class Moments:
    """Of embeddings x (d,): their `count`, the `total` Σ x, and `outer` (d, d), which is Σ x xᵀ. Such sums pool."""

    count: int
    total: np.ndarray
    outer: np.ndarray

    @classmethod
    def of(cls, embeddings: np.ndarray) -> Moments:
        """Of (frames, d)."""
        return cls(len(embeddings), embeddings.sum(0), embeddings.T @ embeddings)

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.count + other.count, self.total + other.total, self.outer + other.outer)

    @staticmethod
    def pooled(parts: Sequence[Moments]) -> Moments:
        return sum(parts[1:], parts[0])

    def mean(self) -> np.ndarray:
        return self.total / self.count

    def covariance_factor(self) -> np.ndarray:
        """R (d, d) with R Rᵀ = Σ. It comes from eigenvectors, since a few short clips leave Σ singular."""
        covariance = (self.outer - np.outer(self.total, self.total) / self.count) / (self.count - 1)
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        return eigenvectors * np.sqrt(eigenvalues.clip(0))


def fad(a: Moments, b: Moments) -> float:
    """With Σ = R Rᵀ, tr Σ is the sum of R's squares, and tr (Σa Σb)^½ that of the singular values of Raᵀ Rb."""
    shift = a.mean() - b.mean()
    if not shift.any() and a.count == b.count and np.array_equal(a.outer, b.outer):
        return 0.0  # rounding would leave about 1e-13
    factor_a = a.covariance_factor()
    factor_b = b.covariance_factor()
    cross_trace = np.linalg.norm(factor_a.T @ factor_b, "nuc")
    distance = shift @ shift + np.sum(factor_a**2) + np.sum(factor_b**2) - 2 * cross_trace
    return max(float(distance), 0.0)


class Embedder:
    """A model on Hugging Face or in a folder. Only safetensors weights are read, and none of the model's code runs."""

    def __init__(self, name: str = EMBEDDER) -> None:
        try:
            import transformers
        except ImportError:
            raise PinnaError("FAD needs the extra 'fad'; install it with pip install '.[fad]'") from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.name = name
        try:
            self._extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
            model = transformers.AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
            self.rate = int(self._extractor.sampling_rate)
        except OSError, ValueError, AttributeError:
            raise PinnaError(
                f"cannot load {name} as an audio model; check the name and the network, or give a folder"
            ) from None
        encoder = model.get_encoder() if model.config.is_encoder_decoder else model
        self._encoder = encoder.eval().float()
        self._padded_length = getattr(self._extractor, "n_samples", 0)  # Whisper pads every input to 30 s

    def embeddings(self, samples: np.ndarray) -> np.ndarray:
        """The last layer's frames (frames, d) for one input at its rate, without those of the padding."""
        import torch

        with torch.inference_mode():
            inputs = self._extractor(samples, sampling_rate=self.rate, return_tensors="pt")
            last_layer = self._encoder(**inputs)[0]
        (frames,) = last_layer
        if self._padded_length:
            frames = frames[: len(frames) * len(samples) // self._padded_length]
        return frames.double().numpy()

    def moments(self, samples: np.ndarray) -> Moments:
        """Of a sound (n,) of any length at its rate, which is cut into as few equal inputs as the model allows."""
        longest = self._padded_length or _SECONDS_AT_ONCE * self.rate
        parts = np.array_split(samples, math.ceil(len(samples) / longest))
        return Moments.pooled([Moments.of(self.embeddings(part)) for part in parts])
