import numpy as np
import pytest

from pinna.errors import PinnaError
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import area_normals, face_areas, face_normals, vertex_normals
from pinna.geometry.topology import adjacency, compact, largest_part, neighbour_mean, outward, welded
from pinna.geometry.validity import is_valid_solid, self_intersections, topology_fault


def test_extent_centres_and_scale(tetrahedron):
    assert tetrahedron.scaled(3).extent == 3
    np.testing.assert_allclose(tetrahedron.scaled(3).centres, [[0, 1, 1], [1, 0, 1], [1, 1, 0], [1, 1, 1]])


def test_a_mirror_image_is_flipped_in_y_and_still_faces_outward(tetrahedron, volume):
    mirrored = tetrahedron.mirrored()
    np.testing.assert_array_equal(mirrored.vertices, [[0, 0, 0], [1, 0, 0], [0, -1, 0], [0, 0, 1]])
    assert volume(mirrored) == pytest.approx(1 / 6)
    assert volume(tetrahedron.inverted()) == pytest.approx(-1 / 6)


@pytest.mark.parametrize(
    ("vertices", "faces", "words"),
    [
        (np.zeros((3, 2)), [[0, 1, 2]], "three coordinates"),
        (np.zeros((0, 3)), [], "no vertices"),
        (np.zeros((4, 3)), [[0, 1, 2, 3]], "give triangles"),
        (np.zeros((3, 3)), [[0.0, 1, 2]], "whole numbers"),
        (np.zeros((3, 3)), [[0, 1, 3]], "not among"),
        (np.zeros((3, 3)), [[0, 1, -1]], "not among"),
    ],
)
def test_faces_must_fit_their_vertices(vertices, faces, words):
    with pytest.raises(PinnaError, match=words):
        Mesh(vertices, np.array(faces))


def test_normals_and_areas(tetrahedron):
    arrays = tetrahedron.vertices, tetrahedron.faces
    np.testing.assert_allclose(area_normals(*arrays), np.vstack([-np.eye(3), np.ones(3)]) / 2)
    np.testing.assert_allclose(face_areas(*arrays), [0.5, 0.5, 0.5, 3**0.5 / 2])
    np.testing.assert_allclose(face_normals(*arrays), np.vstack([-np.eye(3), np.ones(3) / 3**0.5]))
    # Weighted by area, the three faces at a vertex add up to the opposite of the fourth.
    np.testing.assert_allclose(vertex_normals(*arrays), np.vstack([-np.ones(3) / 3**0.5, np.eye(3)]), atol=1e-12)


def test_a_face_with_no_area_has_no_normal():
    line = np.outer([0.0, 1, 2], [1, 0, 0])
    faces = np.array([[0, 1, 2]])
    assert not area_normals(line, faces).any()
    assert not face_normals(line, faces).any()
    assert not vertex_normals(line, faces).any()


def test_compact_drops_unused_vertices_and_keeps_their_order(tetrahedron):
    face = compact(tetrahedron.vertices, np.array([[3, 1, 2]], np.int32))
    np.testing.assert_array_equal(face.vertices, np.eye(3))
    np.testing.assert_array_equal(face.faces, [[2, 0, 1]])


def test_welding_joins_equal_positions_alone(tetrahedron):
    corners = tetrahedron.vertices[tetrahedron.faces].reshape(-1, 3)
    corners[3] = -0.0
    loose = Mesh(corners, np.arange(12).reshape(4, 3))
    joined = welded(loose)
    np.testing.assert_array_equal(joined.vertices, tetrahedron.vertices[[0, 3, 2, 1]])
    np.testing.assert_array_equal(joined.vertices[joined.faces], corners.reshape(4, 3, 3))
    assert is_valid_solid(joined)

    corners[3] = 1e-12
    assert len(welded(loose).vertices) == 5


def test_the_largest_part_is_that_with_the_most_area(cube, tetrahedron, together):
    large = Mesh(tetrahedron.vertices * 10 + 5, tetrahedron.faces)
    np.testing.assert_array_equal(largest_part(together(cube, large)).vertices, large.vertices)


def test_each_part_is_wound_outward(cube, tetrahedron, together, volume):
    both = together(cube, Mesh(tetrahedron.vertices + 5, tetrahedron.faces).inverted())
    both.faces[:5] = both.faces[:5, ::-1].copy()
    assert volume(outward(both)) == pytest.approx(8 + 1 / 6)


def test_neighbours_on_a_square():
    faces = np.array([[0, 1, 2], [0, 2, 3]])
    np.testing.assert_array_equal(adjacency(faces).toarray(), [[0, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 1], [1, 0, 1, 0]])
    np.testing.assert_allclose(neighbour_mean(faces) @ np.array([0.0, 3, 6, 9]), [6, 3, 4, 3])


def test_faults_of_topology_are_named(cube, tetrahedron, together):
    assert topology_fault(cube) is None
    assert topology_fault(Mesh(cube.vertices, cube.faces[:0])) == "is a point cloud"
    assert "not closed: 3 edges" in topology_fault(Mesh(cube.vertices, cube.faces[1:]))

    on_one_edge = welded(together(tetrahedron, Mesh(tetrahedron.vertices * [-1, -1, 1], tetrahedron.faces)))
    assert "1 edges have more than two faces" in topology_fault(on_one_edge)
    on_one_vertex = welded(together(tetrahedron, tetrahedron.scaled(-1).inverted()))
    assert "pinched at 1 vertices" in topology_fault(on_one_vertex)
    assert not is_valid_solid(on_one_vertex)


def test_the_faces_that_cut_others_are_found(tetrahedron, together):
    def with_copy(shift):
        return together(tetrahedron, Mesh(tetrahedron.vertices + shift, tetrahedron.faces))

    # The copy's three upright faces pass through the slanted face of the first.
    assert list(self_intersections(with_copy(0.25))) == [3, 4, 5, 6]
    assert not is_valid_solid(with_copy(0.25))
    assert is_valid_solid(with_copy(0.34))
