"""A regular grid around a surface, and the weights that link the surface's basis functions φ with its nodes m:

    V_m = ∫ φ W_m dS  for a layer of monopoles,    D_m = ∫ φ ∂W_m/∂n dS  for one of dipoles.

W_m is the window of `window`.
"""

from dataclasses import dataclass

import numpy as np
from numba import float32

from pinna.geometry.vectors import minus
from pinna.kernels import kernel
from pinna.solver.panels import Samples
from pinna.solver.sparse import Twin
from pinna.solver.window import WIDTH, stencils

NEGLIGIBLE = 1e-4  # of a basis function's area: smaller weights, in the corners of its box, are left out


def grid_shape(extent: np.ndarray, cell: float) -> np.ndarray:
    """(3,): the even numbers of nodes of a grid around a box of `extent` (3,) mm, with room for the window."""
    nodes = np.floor(extent / cell).astype(int) + WIDTH
    return nodes + nodes % 2


@kernel(fastmath=True, error_model="numpy")
def _weights(basis: tuple, normals: np.ndarray, stencil: tuple, boxes: tuple, shape: np.ndarray, per_mm: float) -> Twin:
    """Sum V and D over each basis function's points, in the box of nodes that they touch."""
    point_starts, points, point_weights = basis
    first_nodes, values, slopes = stencil
    lows, sizes = boxes
    most = (sizes[:, 0] * sizes[:, 1] * sizes[:, 2]).sum()
    starts = np.zeros(len(lows) + 1, np.int64)
    columns = np.empty(most, np.uint32)
    weights = np.empty((2, most), np.float32)
    entry = 0
    for row in range(len(lows)):
        size_x, size_y, size_z = sizes[row]
        monopoles = np.zeros((size_x, size_y, size_z), np.float32)
        dipoles = np.zeros((size_x, size_y, size_z), np.float32)
        area = 0.0
        for at in range(point_starts[row], point_starts[row + 1]):
            point = points[at]
            weight = float32(point_weights[at])
            area += weight
            w, dw, normal = values[point], slopes[point], normals[point]
            x0, y0, z0 = minus(first_nodes[point], lows[row])
            for x in range(WIDTH):
                for y in range(WIDTH):
                    in_plane = weight * w[0, x] * w[1, y]
                    slope_in_plane = weight * (normal[0] * dw[0, x] * w[1, y] + normal[1] * w[0, x] * dw[1, y])
                    by_slope = normal[2] * in_plane
                    node = np.uint64(x0 + x), np.uint64(y0 + y)
                    for z in range(WIDTH):
                        monopoles[node[0], node[1], np.uint64(z0 + z)] += in_plane * w[2, z]
                        dipoles[node[0], node[1], np.uint64(z0 + z)] += slope_in_plane * w[2, z] + by_slope * dw[2, z]

        for x, y, z in np.ndindex(monopoles.shape):
            if max(monopoles[x, y, z], abs(dipoles[x, y, z])) > NEGLIGIBLE * area:
                columns[entry] = ((lows[row, 0] + x) * shape[1] + lows[row, 1] + y) * shape[2] + lows[row, 2] + z
                weights[0, entry] = monopoles[x, y, z]
                weights[1, entry] = dipoles[x, y, z] * per_mm
                entry += 1
        starts[row + 1] = entry
    return Twin(starts, columns[:entry].copy(), weights[:, :entry].copy())


@dataclass(frozen=True, eq=False)
class Grid:
    """`shape` (3,) nodes that are `cell` mm apart, for a surface whose bounding box starts at `corner` (3,).

    Both are in the order of `axes`, which has the longest side first.
    """

    axes: np.ndarray
    corner: np.ndarray
    cell: float
    shape: np.ndarray

    @classmethod
    def around(cls, points: np.ndarray, cell: float) -> Grid:
        extent = np.ptp(points, axis=0)
        axes = np.argsort(-extent, kind="stable")
        return cls(axes, points.min(0)[axes], cell, grid_shape(extent[axes], cell))

    def weights(self, samples: Samples) -> Twin:
        """V and D, with a row for each basis function and a column for each node of the flattened grid."""
        places = np.maximum(samples.points.take(self.axes, axis=1) - self.corner, 0) / self.cell
        first_nodes, values, slopes = stencils(places)
        basis = samples.basis
        lows = np.minimum.reduceat(first_nodes[basis.indices], basis.indptr[:-1])
        sizes = np.maximum.reduceat(first_nodes[basis.indices], basis.indptr[:-1]) - lows + WIDTH
        return _weights(
            (basis.indptr.astype(np.int64), basis.indices.astype(np.int64), basis.data),
            samples.normals.take(self.axes, axis=1).astype(np.float32),
            (first_nodes, values, slopes),
            (lows, sizes),
            self.shape,
            1 / self.cell,
        )
