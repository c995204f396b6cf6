"""An Ewald split of the Green's function into a short-range part and a smooth one:

    G = exp(ikr) / 4πr = ψ(r) / 4πr + G_smooth(r).

G_smooth is G averaged over a ball of the cutoff radius R, with a weight w(s) at the distance s from its centre. By the
mean-value property of the Helmholtz equation, that average is a multiple of G wherever r > R. It is scaled to equal G
there, so the screening function ψ ends at R, and it is real:

    ψ(r) = Ψ(r) / Ψ(0),    Ψ(r) = ∫ w(s) s sin(k (s − r)) / k ds  from r to R.

Ewald's own weight is a Gaussian. This one is a Kaiser-Bessel window that falls to 0: w = I₀(β √(1 − s²/R²)) − 1.

ψ is replaced by a quadratic in k², ψ₀ + k² ψ₁ + k⁴ ψ₂, so that the near field's integrals serve a whole band of
frequencies. `far` takes whatever that leaves of G, so the split stays exact at every k.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import uint64
from scipy.integrate import cumulative_simpson

from pinna.geometry.vectors import inlined

# R and β together set how much of the smooth part the grid cannot hold. The near pairs grow as R².
CUTOFF_CELLS = 3.0
KAISER_BETA = 8.9
POWERS = 3  # of k², from 0. The kernels of `galerkin` and `collocation` are written for three.
NODES = 0, 0.5, 0.95  # the values of k² / k_max² at which the quadratic equals ψ
VALUE, SLOPE, LAPLACIAN = range(3)  # the functions in `regular_parts`
INTERVALS = 2048  # of the tables from r = 0 to R
_CANCELLING_SAMPLES = 16  # this near to r = 0, the differences in `regular_parts` lose too many digits


@inlined
def table_row(r: float, cutoff: float) -> int:
    """The nearest row of `regular_parts`."""
    return uint64(r * (INTERVALS / cutoff) + 0.5) if r < cutoff else uint64(INTERVALS + 1)


def _screening(k: float, r: np.ndarray) -> np.ndarray:
    """(3, radii): ψ, ψ' and ψ'' at evenly spaced r from 0 to R.

    With A = ∫ w s sin(ks)/k ds and B = ∫ w s cos(ks) ds from r to R,

        Ψ = A cos(kr) − B sin(kr)/k,    Ψ' = −A k sin(kr) − B cos(kr),    Ψ'' = w r − k² Ψ.
    """

    def up_to_cutoff(integrand: np.ndarray) -> np.ndarray:
        return cumulative_simpson(integrand[::-1], dx=r[1], initial=0)[::-1]

    window = np.i0(KAISER_BETA * np.sqrt(1 - (r / r[-1]) ** 2)) - 1
    sine_over_k = r * np.sinc(k * r / np.pi)  # which also holds at k = 0
    cosine = np.cos(k * r)
    a = up_to_cutoff(window * r * sine_over_k)
    b = up_to_cutoff(window * r * cosine)
    psi = a * cosine - b * sine_over_k
    first_derivative = -b * cosine - k * k * a * sine_over_k
    second_derivative = window * r - k * k * psi
    return np.array([psi, first_derivative, second_derivative]) / psi[0]


@dataclass(frozen=True)
class EwaldSplit:
    """For a grid with cells of `cell` mm, and wavenumbers up to `k_max` per mm."""

    cell: float
    k_max: float

    @property
    def cutoff(self) -> float:
        """R in mm."""
        return CUTOFF_CELLS * self.cell

    @cached_property
    def _radii(self) -> np.ndarray:
        return np.linspace(0, self.cutoff, INTERVALS + 1)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """(POWERS, 3, radii): ψ₀, ψ₁ and ψ₂, each with its first two derivatives, by interpolation in k²."""
        k_squared = np.array(NODES) * self.k_max**2
        at_nodes = [_screening(k, self._radii) for k in np.sqrt(k_squared)]
        vandermonde = np.vander(k_squared, increasing=True)
        return np.tensordot(np.linalg.inv(vandermonde), at_nodes, 1)

    @cached_property
    def regular_parts(self) -> np.ndarray:
        """(INTERVALS + 2, 3, POWERS): the VALUE g, the SLOPE g'/r and the LAPLACIAN Δg, for each power of k².

        g is ψ/r less its singular part, 1/r − k² r/2. So g = u/r with u = ψ − 1 + k² r²/2, and

            g'/r = (u' r − u) / r³,    Δg = u''/r.

        The rows run from r = 0 to R. One more, of zeros, stands for all that lies beyond.
        """
        r = self._radii[_CANCELLING_SAMPLES:]
        u, du, ddu = self._coefficients[..., _CANCELLING_SAMPLES:].swapaxes(0, 1).copy()  # each (POWERS, radii)
        u[0] -= 1
        u[1] += r * r / 2
        du[1] += r
        ddu[1] += 1
        table = np.stack([(u / r).T, ((du * r - u) / r**3).T, (ddu / r).T], axis=1)
        from_zero = np.pad(table, ((_CANCELLING_SAMPLES, 0), (0, 0), (0, 0)), "edge")
        return np.concatenate([from_zero, np.zeros_like(table[:1])])

    def smooth(self, k: float, r: np.ndarray) -> np.ndarray:
        """G_smooth = (cos(kr) − ψ + i sin(kr)) / 4πr, at any distances r in mm. At r = 0 it is (−ψ' + ik) / 4π."""
        radii = self._radii
        psi, psi_derivative, _ = np.tensordot((k * k) ** np.arange(POWERS), self._coefficients, 1)
        inside = np.r_[-psi_derivative[0], (np.cos(k * radii) - psi)[1:] / radii[1:]]
        outside = np.cos(k * r) / np.maximum(r, self.cutoff)
        real = np.where(r < self.cutoff, np.interp(r, radii, inside), outside)
        imaginary = k * np.sinc(k * r / np.pi)
        return (real + 1j * imaginary) / (4 * np.pi)

    def smooth_derivatives(self, k: float, r: np.ndarray) -> np.ndarray:
        """(radii, 2): g'/r and g'' − g'/r of g = G_smooth, roughly, at evenly spaced r from 0."""
        first = np.gradient(self.smooth(k, r), r)
        first[0] = 0
        second = np.gradient(first, r)
        slope = np.r_[second[0], first[1:] / r[1:]]
        return np.stack([slope, second - slope], axis=1)
