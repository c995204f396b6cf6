import numpy as np
import pytest
import trimesh

from pinna.geometry.mesh import Mesh


@pytest.fixture
def cube():
    """From −1 to 1 along each axis, in 12 faces."""
    box = trimesh.creation.box([2, 2, 2])
    return Mesh(np.array(box.vertices), np.array(box.faces))


@pytest.fixture
def tetrahedron():
    """The origin and the ends of the three unit vectors. Its faces look along −x, −y, −z and (1, 1, 1)."""
    return Mesh(np.vstack([np.zeros(3), np.eye(3)]), np.array([[0, 3, 2], [0, 1, 3], [0, 2, 1], [1, 2, 3]]))


@pytest.fixture
def together():
    def one_mesh(a, b):
        return Mesh(np.vstack([a.vertices, b.vertices]), np.vstack([a.faces, b.faces + len(a.vertices)]))

    return one_mesh


@pytest.fixture
def volume():
    """Negative if the faces point inward."""
    return lambda mesh: np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6
