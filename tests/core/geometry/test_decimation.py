import numpy as np
import pytest
import trimesh

from pinna.geometry.decimation import decimated
from pinna.geometry.mesh import Mesh
from pinna.geometry.nearest import nearest_on
from pinna.geometry.resurfacing import icosphere
from pinna.geometry.topology import compact
from pinna.geometry.validity import is_valid_solid, topology_fault


def test_a_noisy_ball_keeps_its_radius():
    ball = icosphere(6)
    radii = np.random.default_rng(0).normal(20, 0.02, (len(ball.vertices), 1))
    thinned = decimated(Mesh(ball.vertices * radii, ball.faces), sagitta=0.05, longest=4)
    assert is_valid_solid(thinned) and len(thinned.faces) < len(ball.faces) / 10
    assert np.linalg.norm(thinned.vertices, axis=1).mean() == pytest.approx(20, abs=0.005)
    assert nearest_on(thinned, 20 * ball.vertices[::10]).distances.max() < 0.1


def test_a_box_keeps_its_edges_and_gets_none_that_is_too_long():
    box = trimesh.creation.box((20, 20, 20)).subdivide_to_size(0.5)
    thinned = decimated(Mesh(box.vertices, box.faces), sagitta=0.05, longest=3)
    assert is_valid_solid(thinned) and len(thinned.faces) < len(box.faces) / 5
    assert nearest_on(thinned, box.vertices).distances.max() < 0.1
    assert trimesh.Trimesh(thinned.vertices, thinned.faces).edges_unique_length.max() <= 3


def test_without_limits_a_ring_stays_a_ring_and_a_ball_a_solid():
    torus = trimesh.creation.torus(10, 1, 60, 20)
    for mesh, euler_number in ((Mesh(torus.vertices, torus.faces), 0), (icosphere(2), 2)):
        thinned = decimated(mesh, sagitta=100, longest=100)
        assert topology_fault(thinned) is None and len(thinned.faces) < len(mesh.faces) / 4
        assert len(thinned.vertices) - len(thinned.faces) / 2 == euler_number


def test_a_border_stays():
    ball = icosphere(4)
    cap = compact(ball.vertices, ball.faces[ball.centres[:, 2] > 0])
    thinned = decimated(cap, sagitta=0.01, longest=1)
    assert len(thinned.faces) < len(cap.faces) / 2 and topology_fault(thinned) == topology_fault(cap)
