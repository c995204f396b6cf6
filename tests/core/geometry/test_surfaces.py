import igl
import numpy as np
import pytest

from pinna.geometry.clipping import clipped
from pinna.geometry.mesh import Mesh
from pinna.geometry.normals import area_normals, face_areas
from pinna.geometry.repair import mended
from pinna.geometry.resurfacing import icosphere, resurfaced, shrink_wrapped
from pinna.geometry.topology import compact
from pinna.geometry.validity import is_valid_solid, self_intersections


def radii(mesh):
    return np.linalg.norm(mesh.vertices, axis=1)


def test_an_icosphere_is_a_valid_unit_ball(volume):
    sphere = icosphere(4)
    assert len(sphere.faces) == 20 * 4**4
    assert is_valid_solid(sphere)
    np.testing.assert_allclose(radii(sphere), 1)
    assert volume(sphere) == pytest.approx(4 / 3 * np.pi, rel=0.003)


def test_a_cube_is_clipped_exactly_at_a_plane(cube):
    top = clipped(cube, cube.vertices[:, 2] - 0.5)
    assert set(top.vertices[:, 2]) == {0.5, 1}
    assert face_areas(top.vertices, top.faces).sum() == pytest.approx(4 + 4 * 2 * 0.5)
    np.testing.assert_allclose(area_normals(top.vertices, top.faces).sum(0), [0, 0, 4], atol=1e-12)
    assert [len(loop) for loop in igl.boundary_loop_all(top.faces)] == [8]


def test_a_clipped_sphere_has_the_area_of_its_zone():
    sphere = icosphere(4)
    zone = clipped(sphere, 0.3 - np.abs(sphere.vertices[:, 2]))
    assert face_areas(zone.vertices, zone.faces).sum() == pytest.approx(2 * np.pi * 0.6, rel=0.003)
    assert len(igl.boundary_loop_all(zone.faces)) == 2


def test_clipping_through_vertices_or_nowhere_leaves_faces_with_an_area(cube):
    cut = clipped(cube, cube.vertices[:, 2] + 1)
    assert face_areas(cut.vertices, cut.faces).min() > 0
    np.testing.assert_array_equal(clipped(cube, np.ones(8)).faces, cube.faces)


def test_shrink_wrapping_finds_an_ellipsoid_among_stray_points():
    semi_axes = np.array([100, 75, 90])
    centre = np.array([5, 0, 25])
    points = icosphere(5).vertices * semi_axes
    points[::50] *= 1.4
    skin = shrink_wrapped(points + centre, centre)
    np.testing.assert_allclose(np.linalg.norm((skin.vertices - centre) / semi_axes, axis=1), 1, atol=0.01)


def test_resurfacing_spans_a_hole_and_drops_inner_parts(together):
    ball = icosphere(3).scaled(20)
    with_hole = compact(ball.vertices, ball.faces[ball.centres[:, 2] > -17])
    surface = resurfaced(together(with_hole, icosphere(1).scaled(5)), voxel=2)
    assert is_valid_solid(surface)
    np.testing.assert_allclose(radii(surface)[surface.vertices[:, 2] > -12], 20, atol=0.5)  # a quarter of a voxel
    assert surface.vertices[:, 2].min() == pytest.approx(-17, abs=1)


def test_a_fold_is_mended_where_it_is():
    ball = icosphere(3).scaled(20)
    vertices = ball.vertices.copy()
    corner, other, _ = ball.faces[100]
    vertices[corner] += 2.2 * (vertices[other] - vertices[corner])
    folded = Mesh(vertices, ball.faces)
    assert len(self_intersections(folded))

    repaired, deviation = mended(folded)
    assert is_valid_solid(repaired)
    assert 0 < deviation < 1.5
    far = np.linalg.norm(ball.vertices - ball.vertices[corner], axis=1) > 15
    np.testing.assert_array_equal(repaired.vertices[far], ball.vertices[far])
    np.testing.assert_array_equal(mended(folded, self_intersections(folded))[0].vertices, repaired.vertices)


def test_a_valid_solid_needs_no_mending_and_overlapping_ones_are_beyond_it(together):
    ball = icosphere(2).scaled(20)
    same, deviation = mended(ball)
    assert deviation == 0
    np.testing.assert_array_equal(same.vertices, ball.vertices)
    assert mended(together(ball, Mesh(ball.vertices + 10, ball.faces))) is None
