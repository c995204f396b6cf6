import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pinna.geometry.oriented_points import nearest_within, opposite_pairs, oriented
from pinna.geometry.point_sampling import even_directions

POINTS = np.random.default_rng(0).uniform(0, 10, (900, 3))
NORMALS = even_directions(len(POINTS))


@pytest.mark.parametrize("limit", [0.01, 1.5, 100])
def test_the_nearest_rows_are_those_of_a_full_search(limit):
    queries, targets = oriented(POINTS[::3], 2 * NORMALS[::3]), oriented(POINTS[1::3], 2 * NORMALS[1::3])
    distances = cdist(queries, targets)
    found, nearest = nearest_within(limit, queries, targets)
    assert np.array_equal(found, np.flatnonzero(distances.min(1) < limit))
    assert np.array_equal(nearest, distances.argmin(1)[found])


def test_targets_may_be_all_alike_or_none():
    rows = oriented(np.zeros((100, 3)), np.ones((100, 3)))
    assert len(nearest_within(1, rows, rows)[0]) == 100 and not len(nearest_within(1, rows, rows[:0])[0])


@pytest.mark.parametrize("distance", [1e-6, 2])
def test_opposite_pairs_are_those_of_a_full_search(distance):
    expected = np.argwhere(np.triu((cdist(POINTS, POINTS) <= distance) & (NORMALS @ NORMALS.T < -0.1)))
    assert sorted(opposite_pairs(POINTS, NORMALS, distance, -0.1).tolist()) == expected.tolist()
