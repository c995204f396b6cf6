"""Convolves a grid with a radial kernel whose waves are all longer than two cells.

The grid is padded with zeros to a period of L ≈ 2n nodes on each axis, since the head has no periodic images. The
kernel is even, so with θ = 2πm/L and the nodes j and l counted from the grid's centre,

    φ_j = Σ_m ĝ_m Σ_l (cos θj cos θl + sin θj sin θl) σ_l.

The even part of σ meets only the cosines, and the odd part only the sines. Over three axes that makes eight small,
real transforms. As matrix products they skip the padding and the waves that the kernel lacks, and so take a fraction of
an FFT's time.
"""

from collections.abc import Callable

import numpy as np

from pinna.kernels import kernel
from pinna.solver.window import MARGIN, deconvolving_transform

_kernel = kernel(fastmath=True, error_model="numpy")


def periods(shape: np.ndarray) -> np.ndarray:
    """(3,): L for a grid of this shape. The kernel is even, so ±(n − 1) may share a node."""
    return 2 * shape - 2


def _waves(nodes: int) -> np.ndarray:
    """(2, nodes, nodes / 2): cos θj and sin θj, for m from 0 to L/2 and the nodes of the upper half."""
    phases = np.outer(np.pi * np.arange(nodes) / (nodes - 1), np.arange(nodes // 2) + 1 / 2)
    return np.array([np.cos(phases), np.sin(phases)], np.float32)


@_kernel
def _sums_and_differences(octants: np.ndarray) -> None:
    """In place on (8, values): the butterflies a + b and a − b over each axis, to even and odd parts or back."""
    for bit in (4, 2, 1):
        for octant in range(8):
            if not octant & bit:
                upper, lower = octants[octant], octants[octant + bit]
                for at in range(len(upper)):
                    upper[at], lower[at] = upper[at] + lower[at], upper[at] - lower[at]


@_kernel
def _exchange(grid: np.ndarray, octants: np.ndarray, to_octants: bool) -> None:
    """Copy a complex grid to its `octants` (8, x, y, real and imaginary, z), counted from its centre, or back."""
    _, half_x, half_y, _, half_z = octants.shape
    for octant in range(8):
        for x in range(half_x):
            for y in range(half_y):
                line = grid[half_x - 1 - x if octant & 4 else half_x + x, half_y - 1 - y if octant & 2 else half_y + y]
                half = line[half_z - 1 :: -1] if octant & 1 else line[half_z:]
                real, imag = octants[octant, x, y, 0], octants[octant, x, y, 1]
                for z in range(np.uint64(half_z)):
                    if to_octants:
                        real[z], imag[z] = half[z].real, half[z].imag
                    else:
                        half[z] = complex(real[z], imag[z])


@_kernel
def _filter(
    part: np.ndarray, along_x: np.ndarray, along_y: np.ndarray, along_z: np.ndarray, spectrum: np.ndarray
) -> None:
    """In place on one even or odd `part` (x, y, 2, z), with the `spectrum` (m_x, m_y, 2, m_z) within its ball."""
    half_x, half_y, _, half_z = part.shape
    slabs = along_x @ part.reshape(half_x, -1)
    for m_x in range(len(slabs)):
        radius = np.sqrt(1 - (m_x / len(slabs)) ** 2)
        waves_y = along_y[: int(np.ceil(radius * len(along_y)))]
        waves_z = along_z[: int(np.ceil(radius * len(along_z)))]
        slab = slabs[m_x].reshape(half_y, 2 * half_z)
        lines = waves_y @ slab
        modes = lines.reshape(-1, half_z) @ waves_z.T
        for m_y in range(len(waves_y)):
            real, imag = modes[2 * m_y], modes[2 * m_y + 1]
            gain_real, gain_imag = spectrum[m_x, m_y, 0], spectrum[m_x, m_y, 1]
            for m_z in range(len(real)):
                a, b = real[m_z], imag[m_z]
                real[m_z] = a * gain_real[m_z] - b * gain_imag[m_z]
                imag[m_z] = a * gain_imag[m_z] + b * gain_real[m_z]
        np.dot(modes, waves_z, lines.reshape(-1, half_z))
        np.dot(waves_y.T, lines, slab)
    np.dot(along_x.T, slabs, part.reshape(half_x, -1))


class Convolution:
    """On a grid of `shape` (3,) nodes, each an even number. It is fastest if the first axis is the longest."""

    def __init__(self, shape: np.ndarray) -> None:
        self.shape = shape
        self._waves = [_waves(int(nodes)) for nodes in shape]
        x, y, z = np.ogrid[tuple(slice(nodes + MARGIN) for nodes in shape)]
        self._squared_distances = (x * x + y * y + z * z).astype(np.int32)  # in cells, of one octant of the kernel

    def spectrum(self, kernel_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """ĝ as (m_x, m_y, 2, m_z), with the blur of `window` undone. `kernel_at` takes distances in cells.

        It holds the factors of the inverse transform: 1/L on each axis, and 2 for each m that stands for ±m.
        """
        samples = kernel_at(np.sqrt(np.arange(self._squared_distances[-1, -1, -1] + 1)))
        parts = []
        for values in (samples.real, samples.imag):
            part = values.astype(np.float32).take(self._squared_distances)
            for nodes, period in zip(self.shape.tolist(), periods(self.shape).tolist()):
                copies = np.r_[1, np.full(nodes - 2, 2), 1][:, None]
                transform = (copies / period * deconvolving_transform(nodes, period)).astype(np.float32)
                part = np.tensordot(part, transform, (0, 1))  # transforms the first axis, and makes it the last
            parts.append(part)
        return np.stack(parts, axis=2)

    def apply(self, grid: np.ndarray, spectrum: np.ndarray) -> None:
        """Replace σ by φ."""
        half_x, half_y, half_z = self.shape // 2
        octants = np.empty((8, half_x, half_y, 2, half_z), np.float32)
        _exchange(grid, octants, True)
        _sums_and_differences(octants.reshape(8, -1))
        for part, is_odd in zip(octants, np.ndindex(2, 2, 2)):
            _filter(part, *(waves[odd] for waves, odd in zip(self._waves, is_odd)), spectrum)
        _sums_and_differences(octants.reshape(8, -1))
        _exchange(grid, octants, False)
