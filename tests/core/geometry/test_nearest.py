import numpy as np
import pytest
from scipy.spatial.distance import cdist

from pinna.geometry.counterparts import between_counterparts
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import distances_to, encloses, nearest_on, winding_numbers

NO_FACES = np.empty((0, 3), int)


def test_feet_on_a_face_an_edge_and_a_corner_and_from_inside(cube):
    feet = nearest_on(cube, np.array([[3, 0.5, 0.2], [4, 5, 0], [2, 2, 2], [0, 0.1, -0.75]]))
    np.testing.assert_allclose(feet.points, [[1, 0.5, 0.2], [1, 1, 0], [1, 1, 1], [0, 0.1, -1]], atol=1e-12)
    np.testing.assert_allclose(feet.distances, [2, 5, 3**0.5, 0.25])
    assert cube.centres[feet.faces[0], 0] == 1


def test_distances_go_to_vertices_or_to_the_surface(cube):
    above = np.array([[0.0, 0, 2]])
    assert distances_to(cube, above) == pytest.approx(3**0.5)
    assert distances_to(cube, above, surface=True) == pytest.approx(1)
    assert distances_to(Mesh(cube.vertices, NO_FACES), above, surface=True) == pytest.approx(3**0.5)


@pytest.mark.parametrize("sides", [(1, 1, 1), (1, 2, 0), (1, 0, 0)])
def test_the_search_around_counterparts_is_exact(sides):
    random = np.random.default_rng(0)
    others = random.random((500, 3)) * sides
    points = others + random.normal(0, 0.01, others.shape)
    points[:2] += [[0.3, 0.1, 0], [-0.2, -0.2, 0.1]]
    np.testing.assert_allclose(between_counterparts(points, others), cdist(points, others).min(1), atol=1e-12)


def test_unrelated_points_of_the_same_number_get_exact_distances_too():
    points, others = np.random.default_rng(0).random((2, 500, 3))
    assert between_counterparts(points, others) is None
    np.testing.assert_allclose(distances_to(Mesh(others, NO_FACES), points), cdist(points, others).min(1))
    assert not distances_to(Mesh(np.ones((4, 3)), NO_FACES), np.ones((4, 3))).any()


def test_winding_numbers_are_solid_angles(cube):
    points = np.array([[0, 0, 0], [0.9, 0.9, -0.9], [1.1, 0, 0]])
    np.testing.assert_allclose(winding_numbers(cube, points), [1, 1, 0], atol=0.01)
    assert list(encloses(cube, points)) == [True, True, False]
    without_lid = Mesh(cube.vertices, cube.faces[cube.centres[:, 2] < 1])
    assert winding_numbers(without_lid, points[:1]) == pytest.approx(5 / 6, abs=0.01)
