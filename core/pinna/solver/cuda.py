"""The products of `near` and `far` on a GPU, as torch's sparse products and FFTs.

The integrals, the B-spline weights and the kernel's spectrum are the CPU's own.
"""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse

from pinna.gpu import gpu
from pinna.solver.far import FarField
from pinna.solver.near import NearField
from pinna.solver.splines import Blocks


def _nodes_by_panels(blocks: Blocks, weights: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Blocks of weights as a matrix of the shape (nodes, panels)."""
    first_node_of_blocks = np.repeat(blocks.first_nodes, np.diff(blocks.starts))
    rows = (first_node_of_blocks[:, None] + blocks.offsets).astype(np.int32)
    columns = np.repeat(blocks.panels.astype(np.int32), len(blocks.offsets))
    return sparse.csr_array((weights.ravel(), (rows.ravel(), columns)), shape)


def _csr(starts: torch.Tensor, columns: torch.Tensor, values: torch.Tensor, width: int) -> torch.Tensor:
    with warnings.catch_warnings(action="ignore"):  # torch calls the layout a beta
        return torch.sparse_csr_tensor(starts, columns, values, (len(starts) - 1, width), check_invariants=False)


def _times(matrix: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
    """A real sparse matrix times a complex vector, whose real and imaginary parts go through as two columns."""
    return torch.view_as_complex((matrix @ torch.view_as_real(vector)).contiguous())


class GpuOperator:
    """Holds one mesh's near and far fields in the GPU's memory."""

    def __init__(self, near: NearField, far: FarField) -> None:
        self._device = gpu()
        self._far = far
        self._starts = self._sent(near.pairs.starts, np.int32)
        self._columns = self._sent(near.pairs.columns, np.int32)
        self._coefficients = self._sent(near.coefficients)

        shape = int(far.shape.prod()), len(near.pairs.starts) - 1
        self._spread = self._sent_matrix(_nodes_by_panels(far.sources, far.source_weights, shape))
        self._gather_value = self._sent_matrix(_nodes_by_panels(far.targets, far.value_weights, shape).T)
        self._gather_derivative = self._sent_matrix(_nodes_by_panels(far.targets, far.derivative_weights, shape).T)

    def _sent(self, array: np.ndarray, dtype: type | None = None) -> torch.Tensor:
        return torch.as_tensor(np.ascontiguousarray(array, dtype), device=self._device)

    def _sent_matrix(self, matrix: sparse.sparray) -> torch.Tensor:
        rows = matrix.tocsr()
        starts = self._sent(rows.indptr, np.int32)
        columns = self._sent(rows.indices, np.int32)
        return _csr(starts, columns, self._sent(rows.data), rows.shape[1])

    def at(self, k: float, coupling: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """The product with K + i c N, near and far together. `coupling` (f,) holds each row's c, in mm."""
        nx, ny, nz = self._far.shape.tolist()
        spectrum = self._sent(self._far.spectrum(k))
        c = self._sent(coupling)
        constant, by_k2, by_k4 = self._coefficients.unbind(1)
        near_values = constant + k * k * (by_k2 + k * k * by_k4)
        near_double = _csr(self._starts, self._columns, near_values[0], len(coupling))
        near_hypersingular = _csr(self._starts, self._columns, near_values[1], len(coupling))

        def product(pressure: np.ndarray) -> np.ndarray:
            p = self._sent(pressure, np.complex64)
            sources = _times(self._spread, p).view(nx, ny, nz)
            padded_field = torch.fft.ifftn(torch.fft.fftn(sources, spectrum.shape) * spectrum)
            field = padded_field[:nx, :ny, :nz].reshape(-1)
            double = _times(near_double, p) + _times(self._gather_value, field)
            hypersingular = _times(near_hypersingular, p) + _times(self._gather_derivative, field)
            return (double + 1j * c * hypersingular).cpu().numpy()

        return product
