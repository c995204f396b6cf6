"""The operations on points that fitting rests on."""

import numpy as np
import pytest
import trimesh

import pinna
from pinna.geometry.height_field import height_field
from pinna.geometry.nearest import nearest_on
from pinna.geometry.outliers import faces_without_spikes, without_strays
from pinna.geometry.point_sampling import VoxelGrid, even_directions, sample_surface
from pinna.geometry.surface_walk import SurfaceWalk
from pinna.geometry.tangent_planes import tangent_planes


@pytest.fixture(scope="module")
def ball():
    sphere = trimesh.creation.icosphere(3)
    return pinna.Mesh(np.array(sphere.vertices), np.array(sphere.faces))


def test_samples_are_uniform_by_area():
    vertices = np.array([[0, 0, 0], [0, 1, 0], [1, 0, 0], [-3, 0, 0.0]])
    points, normals = sample_surface(vertices, np.array([[0, 2, 1], [0, 1, 3]]), 4000)
    assert np.mean(points[:, 0] > 0) == 0.25 and np.allclose(normals, [0, 0, 1])
    assert points.mean(0) == pytest.approx([-2 / 3, 1 / 3, 0], abs=0.03)


def test_a_voxel_gives_the_mean_of_its_points():
    points = np.array([[0, 0, 0], [0.5, 0, 0], [0, 0, 3.0]])
    assert VoxelGrid(points, 1).means(points).tolist() == [[0.25, 0, 0], [0, 0, 3]]


def test_a_height_field_holds_the_nearest_point():
    top, cells = height_field(np.array([[0.5, 1, -0.5], [0.5, 2, -0.5]]), np.eye(3), 1.0, 2)
    assert top.tolist() == [[-np.inf, -np.inf], [2, -np.inf]] and cells.tolist() == [2, 2]


def test_planes_give_a_spheres_normals_and_spacing():
    radial = even_directions(2000)
    planes = tangent_planes(radial, least_width=0)
    votes = np.where(radial[:, 1] > 0, np.sum(planes.normals * radial, 1), 0)  # one half does not know its side
    assert np.sum(planes.oriented_normals(votes) * radial, 1).min() > 0.999
    assert planes.spacing == pytest.approx(np.sqrt(4 * np.pi / 2000), rel=0.05)


def test_planes_are_those_of_the_weighted_covariances():
    points = np.random.default_rng(0).normal(1000, [5, 3, 0.3], (300, 3))
    planes = tangent_planes(points, least_width=1)
    for point, near in enumerate(points[planes.neighbours]):
        _, axes = np.linalg.eigh(np.cov(near.T, aweights=planes.weights[point], bias=True))
        assert abs(axes[:, 0] @ planes.normals[point]) == pytest.approx(1)
    assert np.isfinite(tangent_planes(np.arange(30.0)[:, None] * [1, 0, 0], 1).normals).all()  # a line has no plane


def test_strays_and_spikes_go(ball):
    assert np.array_equal(without_strays(np.vstack([ball.vertices, [3, 0, 0]])), ball.vertices)
    spiked = ball.vertices.copy()
    spiked[100] *= 2
    kept = faces_without_spikes(pinna.Mesh(spiked, ball.faces))
    assert np.array_equal(kept, ball.faces[(ball.faces != 100).all(1)])


def test_on_a_convex_mesh_a_walk_ends_at_the_nearest_point(ball):
    points = 1.2 * even_directions(200)
    walk = SurfaceWalk(ball.faces, len(ball.vertices))
    faces, barycentric = walk.nearest(ball.vertices, points, walk.start_faces(ball.vertices, points + 0.3))
    feet = np.einsum("nk,nkj->nj", barycentric, ball.vertices[ball.faces[faces]])
    assert feet == pytest.approx(nearest_on(ball, points).points, abs=1e-7)
