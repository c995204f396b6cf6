"""Splits the Green's function G = exp(ikr) / 4πr into a short part and a smooth one, as Ewald did for crystals.

Averaging G over a small ball changes it only inside that ball. With a Kaiser bump as the weight, the average is smooth
enough for a grid, and the rest, ψ(r) / 4πr, is real and ends at the ball's radius. The short part is kept as a
quadratic in k², so that its integrals serve a whole band of frequencies. The smooth part is whatever remains, so the
split is exact at every k.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.integrate import cumulative_simpson

REACH = 3.5  # the ball's radius, in grid cells
SHARPNESS = 8.0  # Kaiser's β. With REACH it sets how much of the smooth part the grid cannot hold.
TERMS = 3
SAMPLES = 2048


@dataclass(frozen=True)
class Split:
    """For a grid with cells of `cell` mm, and wavenumbers up to `top` per mm."""

    cell: float
    top: float

    @property
    def radius(self) -> float:
        return REACH * self.cell

    def _psi(self, k: float, r: np.ndarray) -> np.ndarray:
        """ψ(r) ∝ ∫ w(s) s sin(k (s − r)) ds from r to the radius, and its first two derivatives."""
        bump = r * (np.i0(SHARPNESS * np.sqrt(1 - (r / r[-1]) ** 2)) - 1)
        sine, cosine = r * np.sinc(k * r / np.pi), np.cos(k * r)
        with_sine, with_cosine = (
            cumulative_simpson((bump * f)[::-1], dx=r[1], initial=0)[::-1] for f in (sine, cosine)
        )
        psi = with_sine * cosine - with_cosine * sine
        return np.array([psi, -with_cosine * cosine - k * k * with_sine * sine, bump - k * k * psi]) / psi[0]

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Radii, and (TERMS, 3, radii): ψ, ψ' and ψ'' for each power of k²."""
        r, nodes = np.linspace(0, self.radius, SAMPLES + 1), np.array([0, 0.4, 0.9]) * self.top**2
        inverse = np.linalg.inv(np.vander(nodes, increasing=True))
        return r, np.tensordot(inverse, [self._psi(k, r) for k in np.sqrt(nodes)], 1)

    @cached_property
    def table(self) -> np.ndarray:
        """(radii, 2, TERMS): R'/r and R'' − R'/r, where R is ψ/r less its singular part, 1/r − k² r/2."""
        r, terms = self._terms
        terms = terms.copy()
        terms[0, 0] -= 1
        terms[1] += np.array([r * r / 2, r, np.ones_like(r)])
        (value, slope, curve), r = terms[..., 16:].transpose(1, 0, 2), r[16:]  # nearer in, they cancel too much
        first = (slope * r - value) / r**3
        return (
            np.pad(np.array([first, curve / r - 3 * first]), ((0, 0), (0, 0), (16, 1)), "edge")
            .transpose(2, 0, 1)
            .copy()
        )

    def smooth(self, k: float, r: np.ndarray) -> np.ndarray:
        """G less the short part, at any distances."""
        radii, terms = self._terms
        psi, slope, _ = np.tensordot((k * k) ** np.arange(TERMS), terms, 1)
        inside = np.r_[-slope[0], (np.cos(k * radii) - psi)[1:] / radii[1:]]
        real = np.where(r < self.radius, np.interp(r, radii, inside), np.cos(k * r) / np.maximum(r, self.radius))
        return (real + 1j * k * np.sinc(k * r / np.pi)) / (4 * np.pi)
