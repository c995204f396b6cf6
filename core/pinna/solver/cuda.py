"""The products of `near` and `far` on a GPU, as torch's sparse products and FFTs.

The integrals, the grid's weights and the kernel's spectrum are the CPU's own.
"""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse

from pinna.gpu import gpu
from pinna.solver.convolution import periods
from pinna.solver.far import FarField
from pinna.solver.near import NearField, Quadratic
from pinna.solver.sparse import Twin
from pinna.solver.window import distances_on_circle


def _times(matrix: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
    """A real sparse matrix times a complex vector, whose real and imaginary parts go through as two columns."""
    return torch.view_as_complex((matrix @ torch.view_as_real(vector)).contiguous())


def _twin_times(matrices: list[torch.Tensor], coupling: float, vector: torch.Tensor) -> torch.Tensor:
    first, second = matrices
    return _times(first, vector) + 1j * coupling * _times(second, vector)


def _transposed(matrix: Twin, width: int) -> Twin:
    shape = len(matrix.starts) - 1, width
    first, second = (sparse.csr_array((each, matrix.columns, matrix.starts), shape).tocsc() for each in matrix.values)
    return Twin(first.indptr, first.indices, np.array([first.data, second.data]))


class _OnGpu:
    """Sparse rows in the GPU's memory, `width` columns wide, with `values` whose last axis runs over the entries."""

    def __init__(self, starts: np.ndarray, columns: np.ndarray, values: np.ndarray, width: int) -> None:
        self._starts = torch.as_tensor(starts.astype(np.int32), device=gpu())
        self._columns = torch.as_tensor(columns.astype(np.int32), device=self._starts.device)
        self.values = torch.as_tensor(values, device=self._starts.device)
        self._shape = len(starts) - 1, width

    def matrices(self, values: torch.Tensor) -> list[torch.Tensor]:
        """A matrix for each row of values (2, entries)."""
        with warnings.catch_warnings(action="ignore"):  # torch calls the layout a beta
            return [
                torch.sparse_csr_tensor(self._starts, self._columns, each, self._shape, check_invariants=False)
                for each in values
            ]


class GpuLayers:
    """Holds one mesh's near and far fields in the GPU's memory."""

    def __init__(self, near: NearField, far: FarField) -> None:
        self._device = gpu()
        self._far = far
        count = len(far.sources.starts) - 1
        grid_nodes = int(far.grid.shape.prod())

        def sent(quadratic: Quadratic) -> _OnGpu:
            return _OnGpu(*quadratic.pairs, quadratic.coefficients, count)

        self._near = sent(near.on_pressure), sent(near.on_flux)
        spread = _OnGpu(*_transposed(far.sources, grid_nodes), count)
        gather = _OnGpu(*far.targets, grid_nodes)
        self._monopoles, self._dipoles = spread.matrices(spread.values)
        self._gather = gather.matrices(gather.values)

    def _whole_spectrum(self, k: float) -> torch.Tensor:
        """On the whole padded grid, from the one octant that the CPU uses, where each m stands for ±m."""
        parts = torch.as_tensor(self._far.spectrum(k), device=self._device)
        spectrum = torch.complex(parts[:, :, 0], parts[:, :, 1])
        for axis, period in enumerate(periods(self._far.grid.shape).tolist()):
            spectrum.narrow(axis, 1, period // 2 - 1).div_(2)
            spectrum = spectrum.index_select(axis, torch.as_tensor(distances_on_circle(period), device=self._device))
        return spectrum

    def at(self, k: float, coupling: float) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """From p and q to (K + i c N) p − (S + i c K') q, near and far together."""
        nx, ny, nz = self._far.grid.shape.tolist()
        spectrum = self._whole_spectrum(k)
        on_pressure, on_flux = (
            near.matrices(near.values[0] + k * k * (near.values[1] + k * k * near.values[2])) for near in self._near
        )

        def layers(pressure: np.ndarray, flux: np.ndarray) -> np.ndarray:
            p, q = torch.as_tensor(np.array([pressure, flux]), device=self._device)
            sources = (_times(self._dipoles, p) - _times(self._monopoles, q)).view(nx, ny, nz)
            padded_field = torch.fft.ifftn(torch.fft.fftn(sources, spectrum.shape) * spectrum, norm="forward")
            far = _twin_times(self._gather, coupling, padded_field[:nx, :ny, :nz].reshape(-1))
            return (far + _twin_times(on_pressure, coupling, p) - _twin_times(on_flux, coupling, q)).cpu().numpy()

        return layers
