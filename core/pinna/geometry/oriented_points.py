"""Searches among points with normals, as rows (n, 6) of a place and a direction, in a compiled k-d tree.

ICP needs a new tree for every step, as its points move. SciPy's takes twice as long to build and to search in six
dimensions, and it cannot search by place and by direction separately.

Each node holds a run of rows and the box around them. No row in it is nearer to a query than the box is, so a search
passes over the nodes whose boxes are too far away. All is in single precision.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, njit, uint32

from pinna.kernels import kernel

_AXES = 6
_LEAF_ROWS = 16  # a node with more is split; fewer make a deeper tree, and more make longer leaves
_LEAF = 0  # as the number of a node's first child, since the root is nobody's child


class _Tree(NamedTuple):
    rows: np.ndarray  # (n, 6), sorted so that each node's are a run
    indices: np.ndarray  # (n,) of those rows as they were given
    runs: np.ndarray  # (nodes, 2): where a node's rows start and stop
    children: np.ndarray  # (nodes,): the first of its two children, or _LEAF
    lows: np.ndarray  # (nodes, 6): the corners of its box
    highs: np.ndarray


@njit(inline="always")
def _partition(rows: np.ndarray, indices: np.ndarray, start: int, stop: int, axis: int, level: float) -> int:
    """Bring the rows of a run that lie under a level to its front, and give where they end."""
    end = start
    for row in range(start, stop):
        is_under = rows[row, axis] < level
        for column in range(_AXES):  # a swap that is not needed does no harm, and costs less than a branch
            rows[row, column], rows[end, column] = rows[end, column], rows[row, column]
        indices[row], indices[end] = indices[end], indices[row]
        end += is_under
    return end


@kernel(fastmath=True)
def _tree(rows: np.ndarray) -> _Tree:
    """Of at least one row. They are sorted in place. A node is split across the middle of its box's longest side."""
    most_nodes = 2 * len(rows)
    indices = np.arange(len(rows))
    runs = np.empty((most_nodes, 2), np.uint32)
    children = np.zeros(most_nodes, np.uint32)
    lows = np.empty((most_nodes, _AXES), np.float32)
    highs = np.empty((most_nodes, _AXES), np.float32)
    runs[0, 0], runs[0, 1] = 0, len(rows)
    node = 0
    nodes = 1
    while node < nodes:
        start, stop = runs[node, 0], runs[node, 1]
        longest = 0
        for axis in range(_AXES):
            low = high = rows[start, axis]
            for row in range(start, stop):
                low = min(low, rows[row, axis])
                high = max(high, rows[row, axis])
            lows[node, axis], highs[node, axis] = low, high
            if high - low > highs[node, longest] - lows[node, longest]:
                longest = axis
        if stop - start > _LEAF_ROWS:
            middle = (lows[node, longest] + highs[node, longest]) / 2
            split = _partition(rows, indices, start, stop, longest, middle)
            if start < split < stop:  # equal rows cannot be parted
                children[node] = nodes
                runs[nodes, 0], runs[nodes, 1] = start, split
                runs[nodes + 1, 0], runs[nodes + 1, 1] = split, stop
                nodes += 2
        node += 1
    return _Tree(rows, indices, runs[:nodes], children[:nodes], lows[:nodes], highs[:nodes])


@njit(inline="always", fastmath=True)
def _least_square(low: float, high: float) -> float:
    """Of the numbers from `low` to `high`."""
    return min(max(float32(0), low), high) ** 2


@njit(inline="always", fastmath=True)
def _to_box(query: np.ndarray, lows: np.ndarray, highs: np.ndarray, node: int) -> float:
    """The squared distance from a query to a node's box."""
    squared = float32(0)
    for axis in range(_AXES):
        squared += _least_square(lows[node, axis] - query[axis], highs[node, axis] - query[axis])
    return squared


@kernel(fastmath=True)
def _nearest(queries: np.ndarray, tree: _Tree, limit: float) -> np.ndarray:
    """For each query, the index of the nearest row within the limit, or −1. The nearer child is searched first."""
    rows, indices, runs, children, lows, highs = tree
    nearest = np.full(len(queries), -1)
    waiting = np.empty(len(runs), np.uint32)  # a stack of nodes, and the squared distances to their boxes
    to_waiting = np.empty(len(runs), np.float32)
    for n in range(len(queries)):
        query = queries[n]
        bound = float32(limit * limit)
        waiting[0], to_waiting[0] = 0, 0
        count = 1
        while count:
            count -= 1
            node, to_node = waiting[count], to_waiting[count]
            while to_node < bound and children[node] != _LEAF:
                node, far = children[node], uint32(children[node] + 1)
                to_node, to_far = _to_box(query, lows, highs, node), _to_box(query, lows, highs, far)
                if to_far < to_node:
                    node, far, to_node, to_far = far, node, to_far, to_node
                waiting[count], to_waiting[count] = far, to_far
                count += to_far < bound
            if to_node >= bound:
                continue
            for row in range(runs[node, 0], runs[node, 1]):
                squared = float32(0)
                for axis in range(_AXES):
                    squared += (query[axis] - rows[row, axis]) ** 2
                if squared < bound:
                    bound = squared
                    nearest[n] = indices[row]
    return nearest


@njit(inline="always", fastmath=True)
def _may_oppose(lows: np.ndarray, highs: np.ndarray, a: int, b: int, distance: float, cosine: float) -> bool:
    """Whether two boxes can hold points within the distance whose unit normals have n_a · n_b < cosine.

    As |n_a + n_b|² = 2 + 2 n_a · n_b, the sum of those normals is short.
    """
    apart = summed = float32(0)
    for axis in range(3):
        apart += _least_square(lows[a, axis] - highs[b, axis], highs[a, axis] - lows[b, axis])
        summed += _least_square(lows[a, axis + 3] + lows[b, axis + 3], highs[a, axis + 3] + highs[b, axis + 3])
    return apart <= distance * distance and summed < 2 + 2 * cosine


@kernel(fastmath=True)
def _opposite_pairs(tree: _Tree, distance: float, cosine: float) -> np.ndarray:
    """Their indices, one after the other. Each leaf searches for all of its rows at once."""
    rows, indices, runs, children, lows, highs = tree
    pairs = []
    waiting = np.empty(len(runs), np.uint32)  # a stack of nodes
    for leaf in range(len(runs)):
        waiting[0] = 0
        count = int(children[leaf] == _LEAF)
        while count:
            count -= 1
            node = waiting[count]
            if not _may_oppose(lows, highs, leaf, node, distance, cosine):
                continue
            if children[node] != _LEAF:
                waiting[count], waiting[count + 1] = children[node], children[node] + 1
                count += 2
                continue
            for a in range(runs[leaf, 0], runs[leaf, 1]):
                for b in range(runs[node, 0], min(runs[node, 1], a)):
                    if _may_oppose(rows, rows, a, b, distance, cosine):  # a row is its own box
                        pairs.append(min(indices[a], indices[b]))
                        pairs.append(max(indices[a], indices[b]))
    return np.array(pairs)


def oriented(points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The rows (n, 6) of points and directions (n, 3)."""
    return np.ascontiguousarray(np.hstack([points, directions], dtype=np.float32))


def nearest_within(limit: float, queries: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the queries that have a target within the limit, and those of their nearest targets."""
    if not len(targets):
        return np.empty(0, int), np.empty(0, int)
    nearest = _nearest(np.ascontiguousarray(queries), _tree(targets.copy()), float(limit))
    found = np.flatnonzero(nearest >= 0)
    return found, nearest[found]


def opposite_pairs(points: np.ndarray, normals: np.ndarray, distance: float, cosine: float) -> np.ndarray:
    """The pairs (m, 2) of indices a < b of points within a `distance`, whose unit normals have n_a · n_b < `cosine`."""
    return _opposite_pairs(_tree(oriented(points, normals)), float(distance), float(cosine)).reshape(-1, 2)
