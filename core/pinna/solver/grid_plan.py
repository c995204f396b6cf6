"""Picks the grid on which a mesh is solved fastest, and estimates the work and the memory.

Smaller cells shorten the cutoff, which leaves fewer near pairs, but they enlarge the FFT. The model below is fixed, and
not timed on the machine at hand, so that every machine picks the same grid.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from pinna.solver.ewald import CUTOFF_CELLS, EwaldSplit
from pinna.solver.far import grid_shape, padded_shape
from pinna.solver.panels import RULE_POINTS, Panels
from pinna.solver.solver import RESTART, SUB_TRIANGLE_CELLS

# The largest cell that is tried. Fewer cells to a wave would be faster, and less accurate.
CELLS_PER_WAVE = 4.5
LEAST_CELLS_ACROSS = 16  # the head's longest side, which bounds the cell for long waves
# The other cells that are tried, each smaller than the one before.
CANDIDATES = 16
CANDIDATE_RATIO = 0.9

SAMPLED_PANELS = 400  # about so many have their neighbours counted, and stand for all
EXTRA_PAIRS_PER_PANEL = 60  # an allowance for those that `near` keeps beyond the cutoff, because panels have a size

# The time of one product with the operator.
NS_PER_NODE = 10  # of the padded grid, for the FFTs
NS_PER_POINT = 40  # of the quadrature, for spreading
NS_PER_PAIR = 0.7  # for the sparse product
WORK_GROWTH_MM = 4  # a solve counts as 1 + this × k products, since short waves take more iterations

# The memory that all threads on one mesh share.
SHARED_BYTES_PER_PAIR = 28  # six coefficients and a column
SHARED_BYTES_PER_POINT = 400  # mostly the weights for spreading
SHARED_BYTES_PER_PANEL = 3000  # mostly the weights for gathering, and the preconditioner's static entries
# The memory of each thread.
COMPLEX_BYTES = 8
THREAD_BYTES_PER_NODE = 40  # the kernel's spectrum, and the FFT's arrays
THREAD_VECTORS = RESTART + 80  # the basis of GMRES, and an allowance for the LU factors and working copies


def _near_pairs(panels: Panels, cells: np.ndarray) -> np.ndarray:
    """For each size of cell, about how many entries the near field has."""
    sample = panels.centres[:: len(panels) // SAMPLED_PANELS + 1]
    in_sample = cKDTree(sample).count_neighbors(cKDTree(panels.centres), CUTOFF_CELLS * cells)
    return in_sample * len(panels) / len(sample) + EXTRA_PAIRS_PER_PANEL * len(panels)


def _quadrature_points(panels: Panels, cells: np.ndarray) -> np.ndarray:
    """For each size of cell, how many points `Panels.quadrature` gives."""
    cuts = np.ceil(panels.longest / (SUB_TRIANGLE_CELLS * cells[:, None]))
    return RULE_POINTS * np.sum(cuts**2, axis=1)


@dataclass(frozen=True)
class GridPlan:
    """The `split` for the cheapest grid, and estimates for it.

    `cost` is the work of one solve, relative to that of other plans. `shared_bytes` are needed once for the mesh, and
    `thread_bytes` for each thread that solves on it.
    """

    split: EwaldSplit
    cost: float
    shared_bytes: int
    thread_bytes: int

    @classmethod
    def of(cls, panels: Panels, k_max: float) -> "GridPlan":
        """For wavenumbers up to `k_max` per mm."""
        extent = np.ptp(panels.corners.reshape(-1, 3), axis=0)
        wavelength = 2 * np.pi / k_max
        largest_cell = min(wavelength / CELLS_PER_WAVE, extent.max() / LEAST_CELLS_ACROSS)
        cells = largest_cell * CANDIDATE_RATIO ** np.arange(CANDIDATES)

        nodes = np.array([np.prod(padded_shape(grid_shape(extent, cell)), dtype=float) for cell in cells])
        points = _quadrature_points(panels, cells)
        pairs = _near_pairs(panels, cells)
        nanoseconds = NS_PER_NODE * nodes + NS_PER_POINT * points + NS_PER_PAIR * pairs
        best = nanoseconds.argmin()

        shared_bytes = (
            SHARED_BYTES_PER_PAIR * pairs[best]
            + SHARED_BYTES_PER_POINT * points[best]
            + SHARED_BYTES_PER_PANEL * len(panels)
        )
        thread_bytes = THREAD_BYTES_PER_NODE * nodes[best] + COMPLEX_BYTES * (
            pairs[best] + THREAD_VECTORS * len(panels)
        )
        return cls(
            split=EwaldSplit(float(cells[best]), k_max),
            cost=float(nanoseconds[best] * (1 + WORK_GROWTH_MM * k_max)),
            shared_bytes=int(shared_bytes),
            thread_bytes=int(thread_bytes),
        )
