"""Cardinal B-splines, which carry sources from the surface onto a regular grid, and fields back. See `far`.

A point u, in cells from the grid's corner, touches the ORDER³ nodes m from ⌊u⌋ on. With M the B-spline on [0, ORDER],

    W_m(u) = Π M(u − m + ORDER − 1)  over the three axes.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from pinna.kernels import kernel

ORDER = 6  # a higher one is more accurate on the same grid, and costs ORDER³ for each point
BLOCK = ORDER**3
MARGIN = 14  # cells beyond the grid at which the kernel is sampled, since undoing the blur is felt that far
_FILTER_PERIODS = 4  # the filter that undoes it is computed on a circle of so many times the samples, so as not to wrap

_kernel = kernel(fastmath=True, error_model="numpy")


@_kernel
def _spline(fraction: float, values: np.ndarray, gradient: np.ndarray) -> None:
    """Fill in M and M' at t = fraction + ORDER − 1 − n for the nodes n, by the recursion of Cox and de Boor:

    M_o(t) = (t M_{o−1}(t) + (o − t) M_{o−1}(t − 1)) / (o − 1),    M_o'(t) = M_{o−1}(t) − M_{o−1}(t − 1).
    """
    values[:] = 0
    values[0] = 1
    for order in range(2, ORDER + 1):
        for node in range(order - 1, -1, -1):
            at_t = values[node - 1] if node else 0.0
            one_before = values[node]
            gradient[node] = at_t - one_before
            values[node] = ((fraction + order - 1 - node) * at_t + (node + 1 - fraction) * one_before) / (order - 1)


@_kernel
def _block_weights(fractions: np.ndarray, monopoles: np.ndarray, dipoles: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """(blocks, BLOCK): Σ (monopole W_m + dipole·∇W_m) over the points of each block, at each of its nodes m."""
    out = np.zeros((blocks.max() + 1, ORDER, ORDER, ORDER), np.float32)
    value = np.empty((3, ORDER))
    gradient = np.empty((3, ORDER))
    for point in range(len(blocks)):
        for axis in range(3):
            _spline(fractions[point, axis], value[axis], gradient[axis])
        block = out[blocks[point]]
        dipole_x, dipole_y, dipole_z = dipoles[point, 0], dipoles[point, 1], dipoles[point, 2]
        for x in range(ORDER):
            for y in range(ORDER):
                in_plane = value[0, x] * value[1, y]
                in_plane_dipole = dipole_x * gradient[0, x] * value[1, y] + dipole_y * value[0, x] * gradient[1, y]
                by_value = monopoles[point] * in_plane + in_plane_dipole
                by_gradient = dipole_z * in_plane
                for z in range(ORDER):
                    block[x, y, z] += by_value * value[2, z] + by_gradient * gradient[2, z]
    return out.reshape(-1, BLOCK)


class Blocks(NamedTuple):
    """Where the blocks of a sparse matrix between panels and nodes lie. Nodes are numbered as in the flattened grid.

    The occupied cell c has the blocks from starts[c] up to starts[c + 1]. Its block b links the panel panels[b] with
    the nodes first_nodes[c] + offsets.
    """

    first_nodes: np.ndarray
    starts: np.ndarray
    panels: np.ndarray
    offsets: np.ndarray


class Stencils:
    """How points on panels meet a grid of `shape` nodes. The points of one panel in one cell share a block.

    `places` (n, 3) are in cells from the grid's corner, and `panel_of_points` (n,) ascends.
    """

    def __init__(self, places: np.ndarray, panel_of_points: np.ndarray, shape: np.ndarray) -> None:
        cells = np.floor(places).astype(np.int64)
        self._fractions = places - cells

        panel_count = panel_of_points[-1] + 1
        node_of_points = np.ravel_multi_index(tuple(cells.T), tuple(shape))
        keys, self._block_of_points = np.unique(node_of_points * panel_count + panel_of_points, return_inverse=True)
        node_of_blocks, panel_of_blocks = np.divmod(keys, panel_count)
        first_nodes, starts = np.unique(node_of_blocks, return_index=True)
        cube = np.indices([ORDER] * 3).reshape(3, -1)
        offsets = np.ravel_multi_index(tuple(cube), tuple(shape))
        self.blocks = Blocks(first_nodes, np.r_[starts, len(keys)], panel_of_blocks, offsets)

    def monopole_weights(self) -> np.ndarray:
        """(blocks, BLOCK): Σ W_m over each block's points."""
        monopoles = np.ones(len(self._fractions))
        return _block_weights(self._fractions, monopoles, np.zeros_like(self._fractions), self._block_of_points)

    def dipole_weights(self, dipoles: np.ndarray) -> np.ndarray:
        """(blocks, BLOCK): Σ dipole·∇W_m over each block's points, for `dipoles` (n, 3). The gradient is per cell."""
        return _block_weights(self._fractions, np.zeros(len(dipoles)), dipoles, self._block_of_points)


def distances_on_circle(length: int) -> np.ndarray:
    """(length,): how far each index of a periodic axis lies from index 0."""
    return np.minimum(np.arange(length), length - np.arange(length))


@cache
def deconvolving_transform(nodes: int, padded: int) -> np.ndarray:
    """The matrix (padded // 2 + 1, nodes + MARGIN) from an even kernel's samples g_m on one axis to its spectrum.

    Spreading and gathering each blur by B(θ) = Σ M(m + ORDER/2) cos(mθ). The filter s with the spectrum 1/B² undoes
    both. It is applied before the kernel is cut to the grid, so that the cut leaves no ringing:

        g̃_j = s_j g_0 + Σ (s_{j−m} + s_{j+m}) g_m  over m > 0.

    The result is the DFT of g̃ on a circle of `padded` nodes. That is real and even, so only its first half is given.
    """
    samples = nodes + MARGIN
    period = _FILTER_PERIODS * samples
    spline = np.empty(ORDER)
    _spline(0.0, spline, np.empty(ORDER))
    from_peak = np.arange(ORDER) + 1 - ORDER // 2
    blur = np.cos(2 * np.pi * np.outer(np.arange(period), from_peak) / period) @ spline
    sharpening = fft.ifft(blur**-2.0).real

    j = np.minimum(distances_on_circle(padded), nodes)[:, None]  # no two nodes lie further apart
    m = np.arange(samples)
    mirrored = np.where(m > 0, sharpening[j + m], 0)
    return fft.rfft(sharpening[j - m] + mirrored, axis=0).real
