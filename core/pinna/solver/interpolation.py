"""The pressure on the skin at any frequency, from a few solved ones, by minimal rational interpolation.

A node at the path length d from the source turns its phase by about k d. That is taken out first: u = p exp(−ikd).
The pressure of a negative k is the conjugate, so the lowest solves count twice, and 0 Hz lies between them.

If the equation were (A − k B) u = b, the blend Σ α_i u_i with Σ α_i = 1 would leave the residual B Σ α_i (k_i − k) u_i.
So each k takes the α that makes this sum least. With the Gram matrix Γ_ij = ⟨u_i, u_j⟩ and v_i = 1 / (k − k_i),

    α_i = v_i (Γ⁻¹ v)_i / vᵀ Γ⁻¹ v,    and the sum's norm is    ρ(k) = 1 / √(vᵀ Γ⁻¹ v).

The blend is exact at each k_i, and finds the ear's resonances between them, since all nodes share those.
"""

from functools import cached_property

import numpy as np

DETOUR = 1.25  # sound creeps around the head, so its path is longer than the straight line
MIRRORED = 2  # the lowest solves that also count as their conjugates
NOISE = 1e-3  # the solves' relative error, which the blend must not magnify
_TINY = 1e-12  # per mm; keeps v finite at a solved wavenumber


def _blend(gram: np.ndarray, solved: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """α (wanted, solved) and ρ (wanted,)."""
    v = 1 / (wanted[:, None] - solved + _TINY)
    shares = v * np.linalg.solve(gram, v.T).T
    totals = shares.sum(1).real
    return shares / totals[:, None], 1 / np.sqrt(totals)


class Interpolant:
    """Through the `pressure` (m, n) at the `wavenumbers` (m,), on nodes at the `distances` (n,) from the source.

    The norm of a pressure p is ‖`weights` × p‖.
    """

    def __init__(
        self, wavenumbers: np.ndarray, pressure: np.ndarray, distances: np.ndarray, weights: np.ndarray
    ) -> None:
        self._paths = (DETOUR * distances).astype(np.float32)
        self._weights = weights
        self._count = len(wavenumbers)
        self._lowest = np.argsort(wavenumbers)[:MIRRORED]
        self._wavenumbers = np.r_[wavenumbers, -wavenumbers[self._lowest]]
        unturned = pressure * self._turns(wavenumbers).conj()
        self._unturned = np.vstack([unturned, unturned[self._lowest].conj()])

    def _turns(self, wavenumbers: np.ndarray) -> np.ndarray:
        """(m, n): exp(ikd)."""
        phases = np.outer(wavenumbers.astype(np.float32), self._paths)
        return np.cos(phases) + 1j * np.sin(phases)

    @cached_property
    def _gram(self) -> np.ndarray:
        weighted = self._unturned.astype(complex) * self._weights
        gram = weighted.conj() @ weighted.T
        return gram + NOISE**2 * np.diag(gram.diagonal())

    def at(self, wavenumbers: np.ndarray) -> np.ndarray:
        """(m, n): the pressure at some wavenumbers."""
        blend, _ = _blend(self._gram, self._wavenumbers, wavenumbers)
        return blend.astype(np.complex64) @ self._unturned * self._turns(wavenumbers)

    def pulled_back(self, wavenumbers: np.ndarray, loads: np.ndarray) -> np.ndarray:
        """The transpose of `at`: loads (solved, n) that give the same Re Σ load × pressure as these (m, n) do."""
        blend, _ = _blend(self._gram, self._wavenumbers, wavenumbers)
        on_unturned = blend.T.astype(np.complex64) @ (loads * self._turns(wavenumbers))
        direct, mirrored = np.split(on_unturned, [self._count])
        direct[self._lowest] += mirrored.conj()
        return direct * self._turns(self._wavenumbers[: self._count]).conj()

    def errors(self, wavenumbers: np.ndarray) -> np.ndarray:
        """(m,): the estimated norm of its error at some wavenumbers.

        The error is about ρ times the delay of whatever the blend misses. That factor is measured at each solve, by
        leaving it out and blending it from the others. Between two solves, the larger of their factors counts.
        """
        ascending = np.argsort(self._wavenumbers[: self._count])
        factors = np.array([self._error_per_residual(left_out) for left_out in ascending])
        above = np.searchsorted(self._wavenumbers[ascending], wavenumbers).clip(1, self._count - 1)
        return np.maximum(factors[above - 1], factors[above]) * _blend(self._gram, self._wavenumbers, wavenumbers)[1]

    def _error_per_residual(self, left_out: int) -> float:
        others = np.delete(np.arange(len(self._gram)), left_out)
        gram = self._gram[np.ix_(others, others)]
        blend, residual = _blend(gram, self._wavenumbers[others], self._wavenumbers[[left_out]])
        difference = np.insert(blend[0], left_out, -1)
        return np.sqrt((difference.conj() @ self._gram @ difference).real) / residual[0]
