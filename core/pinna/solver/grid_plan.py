"""Picks the grid on which a mesh is solved fastest, and estimates the memory.

Smaller cells shorten the cutoff, which leaves fewer near pairs, but they enlarge the convolution. The model below is
fixed, and not timed on the machine at hand, so that every machine picks the same grid.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from pinna.solver.elements import Elements
from pinna.solver.ewald import CUTOFF_CELLS, EwaldSplit
from pinna.solver.grid import grid_shape
from pinna.solver.solver import RESTART

LEAST_CELLS_ACROSS = 16  # the head's longest side, which bounds the cell for long waves
# The cells that are tried, each smaller than the one before.
CANDIDATES = 16
CANDIDATE_RATIO = 0.9

SAMPLED_NODES = 400  # about so many have their neighbours counted, and stand for all
EXTRA_PAIRS_PER_NODE = 40  # an allowance for those that are kept beyond the cutoff, because panels have a size

# The time of one product with the operator, and the products of one frequency with its set-up.
NS_PER_GRID_NODE = 45  # for the convolution
NS_PER_PAIR = 0.7  # for the sparse product
PRODUCTS_PER_SOLVE = 14

# The memory that all threads on one mesh share, at its peak while the mesh is integrated.
SHARED_BYTES_PER_PAIR = 100
SHARED_BYTES_PER_NODE = 9000  # mostly the grid's weights, and the preconditioner's neighbours
# The memory of each thread.
COMPLEX_BYTES = 8
THREAD_BYTES_PER_GRID_NODE = 60  # the kernel's spectrum, and the convolution's arrays
THREAD_VECTORS = RESTART + 80  # the basis of GMRES, and an allowance for the LU factors and working copies


def _near_pairs(nodes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """For each size of cell, about how many entries the near field has."""
    sample = nodes[:: len(nodes) // SAMPLED_NODES + 1]
    in_sample = cKDTree(sample).count_neighbors(cKDTree(nodes), CUTOFF_CELLS * cells)
    return in_sample * len(nodes) / len(sample) + EXTRA_PAIRS_PER_NODE * len(nodes)


@dataclass(frozen=True)
class GridPlan:
    """The `split` for the cheapest grid. `shared_bytes` are needed once, and `thread_bytes` for each thread."""

    split: EwaldSplit
    shared_bytes: int
    thread_bytes: int

    @classmethod
    def of(cls, elements: Elements, k_max: float, solves: int) -> GridPlan:
        """For about so many `solves`, at wavenumbers up to `k_max` per mm."""
        extent = np.ptp(elements.mesh.vertices, axis=0)
        wavelength = 2 * np.pi / k_max
        largest_cell = min(wavelength / elements.cells_per_wave, extent.max() / LEAST_CELLS_ACROSS)
        cells = largest_cell * CANDIDATE_RATIO ** np.arange(CANDIDATES)

        grid_nodes = np.array([np.prod(grid_shape(extent, cell), dtype=float) for cell in cells])
        pairs = _near_pairs(elements.nodes, cells)
        per_product = NS_PER_GRID_NODE * grid_nodes + NS_PER_PAIR * pairs
        best = np.argmin(solves * PRODUCTS_PER_SOLVE * per_product + elements.nanoseconds_per_pair * pairs)

        nodes = len(elements.nodes)
        vectors = COMPLEX_BYTES * (pairs[best] + THREAD_VECTORS * nodes)
        return cls(
            split=EwaldSplit(float(cells[best]), k_max),
            shared_bytes=int(SHARED_BYTES_PER_PAIR * pairs[best] + SHARED_BYTES_PER_NODE * nodes),
            thread_bytes=int(THREAD_BYTES_PER_GRID_NODE * grid_nodes[best] + vectors),
        )
