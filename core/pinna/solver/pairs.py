"""Finds the pairs of panels that lie near each other, as the pattern of a sparse matrix."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from pinna.geometry.vectors import dot, minus
from pinna.kernels import kernel

_GROUP = 64  # consecutive panels that share a bounding box; more make fewer boxes to test, but looser ones
_LEAF = 4  # panels at most that `local_order` leaves in any order


class Pairs(NamedTuple):
    """Compressed sparse rows: row i has the ascending `columns` from starts[i] up to starts[i + 1]."""

    starts: np.ndarray
    columns: np.ndarray

    def pattern(self) -> sparse.csr_array:
        """As a square matrix that is true at each pair."""
        count = len(self.starts) - 1
        parts = np.ones(len(self.columns), bool), self.columns.view(np.int32), self.starts.astype(np.int32)
        return sparse.csr_array(parts, (count, count))

    def rows(self) -> np.ndarray:
        """(pairs,): the row of each."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.uint32), np.diff(self.starts))

    def only(self, entries: np.ndarray) -> Pairs:
        """Some of them, by their ascending indices."""
        return Pairs(np.searchsorted(entries, self.starts), self.columns[entries])

    def transposed_rows(self, is_wanted: np.ndarray) -> tuple[Pairs, np.ndarray]:
        """The pairs (j, i) for the rows i that are wanted, and the indices of the pairs (i, j) that they come from."""
        rows = self.rows()
        entries = np.flatnonzero(is_wanted[rows])
        entries = entries[np.argsort(self.columns[entries], kind="stable")]
        return Pairs(np.searchsorted(self.columns[entries], np.arange(len(self.starts))), rows[entries]), entries


class _Boxes(NamedTuple):
    """Box b holds the panels from starts[b] up to starts[b + 1], whose largest reach is reach[b]."""

    starts: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    reach: np.ndarray


@kernel(fastmath=True, error_model="numpy")
def _search(
    centres: np.ndarray,
    row_reach: np.ndarray,
    reach: np.ndarray,
    boxes: _Boxes,
    starts: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Fill in `starts` and, unless it is empty, `columns`. A box that is out of reach is skipped whole."""
    box_starts, lows, highs, box_reach = boxes
    for i in range(len(centres)):
        entry = starts[i]
        for box in range(len(lows)):
            squared_gap = 0.0
            for axis in range(3):
                squared_gap += max(lows[box, axis] - centres[i, axis], centres[i, axis] - highs[box, axis], 0.0) ** 2
            if squared_gap < (row_reach[i] + box_reach[box]) ** 2:
                for j in range(box_starts[box], box_starts[box + 1]):
                    apart = minus(centres[i], centres[j])
                    if dot(apart, apart) < (row_reach[i] + reach[j]) ** 2:
                        if len(columns):
                            columns[entry] = j
                        entry += 1
        starts[i + 1] = entry


def pairs_within(centres: np.ndarray, row_reach: np.ndarray, reach: np.ndarray) -> Pairs:
    """The pairs (i, j) of `centres` (f, 3) less than row_reach[i] + reach[j] apart. It is fastest in `local_order`."""
    firsts = np.arange(0, len(centres), _GROUP)
    boxes = _Boxes(
        starts=np.r_[firsts, len(centres)],
        lows=np.minimum.reduceat(centres, firsts),
        highs=np.maximum.reduceat(centres, firsts),
        reach=np.maximum.reduceat(reach, firsts),
    )
    starts = np.zeros(len(centres) + 1, np.int64)
    _search(centres, row_reach, reach, boxes, starts, np.empty(0, np.uint32))  # only counts
    columns = np.empty(starts[-1], np.uint32)
    _search(centres, row_reach, reach, boxes, starts, columns)
    return Pairs(starts, columns)


def local_order(centres: np.ndarray) -> np.ndarray:
    """(f,): an order in which points that lie together stay together, that of the leaves of a k-d tree."""
    return cKDTree(centres, leafsize=_LEAF).indices
