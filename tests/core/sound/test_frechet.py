from importlib.util import find_spec

import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.stats import ortho_group

import pinna
from pinna.sound.frechet import Moments, fad

needs_embedder = pytest.mark.skipif(find_spec("transformers") is None, reason="the extra `fad` is not installed")


def with_moments(mean, factor, count):
    """Embeddings whose sample mean is exactly `mean`, and whose sample covariance is factor factorᵀ."""
    noise = np.random.default_rng(count).normal(size=(count, len(mean)))
    white, _ = np.linalg.qr(noise - noise.mean(0))
    return Moments.of(mean + np.sqrt(count - 1) * white @ factor.T)


def test_gaussians_with_the_same_axes():
    """Then FAD = ‖μa − μb‖² + Σ (σa − σb)², which is 25 + 1 + 4 + 9 here. One of them is singular."""
    axes = ortho_group.rvs(3, random_state=0)
    a = with_moments([1, 1, 1], axes * [1, 2, 3], 50)
    b = with_moments([4, 5, 1], axes * [2, 4, 0], 70)
    assert fad(a, b) == pytest.approx(39) == fad(b, a)


def test_gaussians_with_different_axes():
    """In the plane, tr (Σa Σb)^½ = √(tr Σa Σb + 2 √det Σa Σb). Deviations of 2 and 1, at 45°, give √(12.5 + 8)."""
    turn = np.array([[1, -1], [1, 1]]) / np.sqrt(2)
    a = with_moments([0, 0], np.diag([2, 1]), 50)
    b = with_moments([0, 0], turn * [2, 1], 70)
    assert fad(a, b) == pytest.approx(5 + 5 - 2 * np.sqrt(20.5))


def test_only_equal_gaussians_are_at_0():
    embeddings = np.random.default_rng(0).normal(1, size=(200, 6))
    assert fad(Moments.of(embeddings), Moments.of(embeddings)) == 0
    assert fad(Moments.of(embeddings), Moments.of(embeddings[::-1].copy())) < 1e-9
    assert fad(Moments.of(embeddings), Moments.of(-embeddings)) == pytest.approx(4 * np.sum(embeddings.mean(0) ** 2))


def by_the_formula(a, b):
    x, y = np.cov(a.T), np.cov(b.T)
    return np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(x + y - 2 * sqrtm(x @ y).real)


def test_fad_follows_its_formula_and_pools():
    a, b = np.random.default_rng(0).normal(size=(2, 200, 6))
    b = 2 * b + 1
    pooled = Moments.pooled([Moments.of(b[:3]), Moments.of(b[3:])])
    assert fad(Moments.of(a), pooled) == pytest.approx(by_the_formula(a, b))
    assert 0 < fad(Moments.of(a), Moments.of(b[:3])) < np.inf


@pytest.fixture(scope="module")
def metrics():
    return pinna.Metrics(["fad"])


@needs_embedder
@pytest.mark.slow
def test_folders_pool_the_frames_of_their_clips(metrics, tmp_path):
    frames = {}
    for name in ("pops", "bees"):
        (tmp_path / name).mkdir()
        parts = []
        for seed in range(2):
            path = tmp_path / name / f"{seed}.wav"
            pinna.write_sound(path, pinna.texture(name, seed=seed, seconds=5, rate=16000))
            parts.append(metrics.embedder.embeddings(pinna.read_sound(path).samples[0]))
        frames[name] = np.vstack(parts)
    assert frames["pops"].shape == (2 * 5 * 50, 384)  # none of the padding to 30 s
    (row,) = pinna.compare_sounds(tmp_path / "pops", tmp_path / "bees", metrics).each_row()
    assert row["fad"] == pytest.approx(by_the_formula(frames["pops"], frames["bees"]), rel=1e-4)


@needs_embedder
@pytest.mark.slow
def test_the_authors_applause_moves_away_as_its_control_does(metrics, data):
    paths = sorted(data.glob("sound/applause/*.wav"))
    anchor, *others = (metrics.features(pinna.read_sound(paths[step])) for step in (0, 1, 5, 10))
    near, middle, far = (metrics.between(anchor, clip)["fad"] for clip in others)
    assert 0 < near < middle < far
