"""The smooth part of the boundary operator: spread onto a grid with B-splines, convolved by FFT, and read back."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import float32, uint64
from scipy import fft

from pinna.kernels import kernel
from pinna.solver.panels import Panels, Quadrature
from pinna.solver.split import Split

ORDER = 6  # of the B-splines
_BLOCK = ORDER**3
_MARGIN = 14  # cells over which undoing the B-splines' blur is felt
_kernel = kernel(fastmath=True, error_model="numpy")


def grid_shape(extent: np.ndarray, cell: float) -> np.ndarray:
    return np.floor(extent / cell).astype(int) + ORDER + 1


def padded_shape(shape: np.ndarray) -> list[int]:
    """Large enough that the convolution does not wrap around."""
    return [fft.next_fast_len(2 * int(n) - 2) for n in shape]


@_kernel
def _spline(fraction: float, out: np.ndarray) -> None:
    """out[0], out[1]: the B-spline and its slope at the ORDER nodes around a point this far into its cell."""
    values = out[0]
    values[:] = 0
    values[0] = 1
    for order in range(2, ORDER + 1):
        for n in range(order - 1, -1, -1):
            lower = values[n - 1] if n else 0.0
            out[1, n] = lower - values[n]
            values[n] = ((fraction + order - 1 - n) * lower + (n + 1 - fraction) * values[n]) / (order - 1)


@_kernel
def _blocks(fractions: np.ndarray, dipoles: np.ndarray, charges: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The grid weights (rows, ORDER³) of points with a charge and a dipole. Each point is added to its row."""
    out, w = np.zeros((rows.max() + 1, ORDER, ORDER, ORDER), np.float32), np.empty((3, 2, ORDER))
    for n in range(len(rows)):
        for axis in range(3):
            _spline(fractions[n, axis], w[axis])
        block, d = out[rows[n]], dipoles[n]
        for x in range(ORDER):
            for y in range(ORDER):
                flat = w[0, 0, x] * w[1, 0, y]
                level = charges[n] * flat + d[0] * w[0, 1, x] * w[1, 0, y] + d[1] * w[0, 0, x] * w[1, 1, y]
                for z in range(ORDER):
                    block[x, y, z] += level * w[2, 0, z] + d[2] * flat * w[2, 1, z]
    return out.reshape(-1, _BLOCK)


class Stencils:
    """How panels meet the grid: a block of weights for each panel and cell that share a point, sorted by cell."""

    def __init__(self, places: np.ndarray, owners: np.ndarray, shape: np.ndarray) -> None:
        corners, count = np.floor(places).astype(np.int64), owners[-1] + 1
        keys, self._rows = np.unique(
            np.ravel_multi_index(tuple(corners.T), tuple(shape)) * count + owners, return_inverse=True
        )
        cells, starts = np.unique(keys // count, return_index=True)
        offsets = np.ravel_multi_index(tuple(np.indices([ORDER] * 3).reshape(3, -1)), tuple(shape))
        self.layout, self._fractions = (cells, np.r_[starts, len(keys)], keys % count, offsets), places - corners

    def weights(self, dipoles: np.ndarray, charges: np.ndarray) -> np.ndarray:
        return _blocks(self._fractions, dipoles, charges, self._rows)


@_kernel
def _spread(layout: tuple, weights: np.ndarray, p: np.ndarray, grid: np.ndarray) -> None:
    cells, starts, owners, offsets = layout
    real, imaginary = np.zeros(_BLOCK, np.float32), np.zeros(_BLOCK, np.float32)
    for cell in range(len(cells)):
        for row in range(starts[cell], starts[cell + 1]):
            w, a, b = weights[row], p[owners[row]].real, p[owners[row]].imag
            for n in range(len(w)):
                real[n] += a * w[n]
                imaginary[n] += b * w[n]
        for n in range(len(offsets)):
            at = uint64(2 * (cells[cell] + offsets[n]))
            grid[at] += real[n]
            grid[at + uint64(1)] += imaginary[n]
        real[:], imaginary[:] = 0, 0


@_kernel
def _gather(layout: tuple, weights: tuple, coupling: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The field plus i × coupling × its normal derivative."""
    (cells, starts, owners, offsets), (plain, across) = layout, weights
    out, real, imaginary = (
        np.empty(len(owners), np.complex64),
        np.empty(_BLOCK, np.float32),
        np.empty(_BLOCK, np.float32),
    )
    for cell in range(len(cells)):
        for n in range(len(offsets)):
            at = uint64(2 * (cells[cell] + offsets[n]))
            real[n], imaginary[n] = grid[at], grid[at + uint64(1)]
        for row in range(starts[cell], starts[cell + 1]):
            u, v, c = plain[row], across[row], coupling[owners[row]]
            a = b = float32(0)
            for n in range(len(u)):
                a, b = a + u[n] * real[n] - c * v[n] * imaginary[n], b + u[n] * imaginary[n] + c * v[n] * real[n]
            out[owners[row]] = complex(a, b)
    return out


@cache
def _transform(cells: int, padded: int) -> np.ndarray:
    """(padded // 2 + 1, cells + _MARGIN): from an even kernel's samples to its spectrum, less both B-splines' blur."""
    count, wide = cells + _MARGIN, 4 * (cells + _MARGIN)
    nodes = np.arange(ORDER) + 1 - ORDER // 2
    _spline(0.0, spline := np.empty((2, ORDER)))
    blur = np.cos(2 * np.pi * np.outer(np.arange(wide), nodes) / wide) @ spline[0]
    sharpen, offsets = fft.ifft(blur**-2.0).real, np.minimum(np.arange(padded), padded - np.arange(padded))
    rows, columns = np.minimum(offsets, cells)[:, None], np.arange(count)
    return fft.rfft(sharpen[rows - columns] + sharpen[rows + columns] * (columns > 0), axis=0).real


@dataclass(frozen=True)
class FarMatrix:
    """K + i c N of the smooth kernel at one frequency."""

    far: "Far"
    spectrum: np.ndarray
    coupling: np.ndarray

    def __matmul__(self, p: np.ndarray) -> np.ndarray:
        far, field = self.far, np.zeros(self.far.shape, np.complex64)
        _spread(*far.sources, p, field.reshape(-1).view(np.float32))
        for axis in (0, 1, 2):  # one at a time, so that no transform runs along padding alone
            field = fft.fft(field, self.spectrum.shape[axis], axis, overwrite_x=True)
        field *= self.spectrum
        for axis in (2, 1, 0):
            field = fft.ifft(field, axis=axis, overwrite_x=True)[(slice(None),) * axis + (slice(far.shape[axis]),)]
        return _gather(*far.targets, self.coupling, field.ravel().view(np.float32))


class Far:
    def __init__(self, panels: Panels, quadrature: Quadrature, split: Split) -> None:
        low, cell = panels.corners.min((0, 1)), split.cell
        self.split, self.shape = split, grid_shape(panels.corners.max((0, 1)) - low, cell)
        dipoles, owners = panels.normals / cell, quadrature.owners
        sources = Stencils(np.maximum(quadrature.points - low, 0) / cell, owners, self.shape)
        targets = Stencils(np.maximum(panels.centres - low, 0) / cell, np.arange(len(panels)), self.shape)
        self.sources = sources.layout, sources.weights(dipoles[owners] * quadrature.weights[:, None], 0.0 * owners)
        ones = np.ones(len(panels))
        self.targets = targets.layout, (targets.weights(0 * dipoles, ones), targets.weights(dipoles, 0 * ones))
        x, y, z = np.ogrid[tuple(slice(n + _MARGIN) for n in self.shape)]
        self._squares = (x * x + y * y + z * z).astype(np.int32)

    def at(self, k: float, coupling: np.ndarray) -> FarMatrix:
        values = self.split.smooth(k, self.split.cell * np.sqrt(np.arange(self._squares[-1, -1, -1] + 1)))
        # In double precision, since undoing the blur magnifies rounding at the shortest waves.
        parts, padded = np.array([values.real, values.imag])[:, self._squares], padded_shape(self.shape)
        for cells, length in zip(self.shape, padded):
            parts = np.tensordot(parts, _transform(int(cells), length), (1, 1))
        spectrum = (parts[0] + 1j * parts[1]).astype(np.complex64)
        for axis, length in enumerate(padded):
            spectrum = spectrum.take(np.minimum(np.arange(length), length - np.arange(length)), axis)
        return FarMatrix(self, spectrum, coupling)
