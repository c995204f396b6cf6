"""The boundary operator's products on a GPU, as torch's sparse products and FFTs.

The integrals and the B-spline weights are the CPU's own, so no formula is repeated here.
"""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse

from pinna.gpu import gpu
from pinna.solver.far import Far
from pinna.solver.near import Near


def _to_grid(layout: tuple, weights: np.ndarray, panels: int, cells: int) -> sparse.csr_array:
    """Blocks of weights as a matrix (cells, panels)."""
    corners, starts, owners, offsets = layout
    rows = (np.repeat(corners, np.diff(starts))[:, None] + offsets).astype(np.int32)
    return sparse.csr_array(
        (weights.ravel(), (rows.ravel(), np.repeat(owners.astype(np.int32), len(offsets)))), (cells, panels)
    )


def _csr(starts: torch.Tensor, columns: torch.Tensor, values: torch.Tensor, width: int) -> torch.Tensor:
    with warnings.catch_warnings(action="ignore"):  # torch calls the layout a beta
        return torch.sparse_csr_tensor(starts, columns, values, (len(starts) - 1, width), check_invariants=False)


class Operator:
    """Holds one mesh's near and far parts in the GPU's memory."""

    def __init__(self, near: Near, far: Far) -> None:
        self._device, self._far = gpu(), far
        size = len(near.starts) - 1, int(far.shape.prod())
        self._pattern = self._sent(near.starts, np.int32), self._sent(near.columns, np.int32)
        self._terms = self._sent(near.terms).unflatten(0, (2, -1))
        self._spread = self._matrix(_to_grid(*far.sources, *size))
        self._gather = [self._matrix(_to_grid(far.targets[0], weights, *size).T.tocsr()) for weights in far.targets[1]]

    def _sent(self, array: np.ndarray, dtype: type | None = None) -> torch.Tensor:
        return torch.as_tensor(np.ascontiguousarray(array, dtype), device=self._device)

    def _matrix(self, matrix: sparse.csr_array) -> torch.Tensor:
        pattern = self._sent(matrix.indptr, np.int32), self._sent(matrix.indices, np.int32)
        return _csr(*pattern, self._sent(matrix.data), matrix.shape[1])

    def at(self, k: float, coupling: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """K + i c N, whole."""
        shape, spectrum, c = (
            self._far.shape.tolist(),
            self._sent(self._far.at(k, coupling).spectrum),
            self._sent(coupling),
        )
        values = self._terms[:, 0] + k * k * (self._terms[:, 1] + k * k * self._terms[:, 2])
        near = [_csr(*self._pattern, part, len(coupling)) for part in values]

        def product(pressure: np.ndarray) -> np.ndarray:
            p = torch.view_as_real(self._sent(pressure, np.complex64))
            grid = torch.view_as_complex((self._spread @ p).contiguous()).view(shape)
            field = torch.fft.ifftn(torch.fft.fftn(grid, spectrum.shape) * spectrum)[: shape[0], : shape[1], : shape[2]]
            field = torch.view_as_real(field.reshape(-1))
            plain, across = (
                torch.view_as_complex((a @ p + b @ field).contiguous()) for a, b in zip(near, self._gather)
            )
            return (plain + 1j * c * across).cpu().numpy()

        return product
