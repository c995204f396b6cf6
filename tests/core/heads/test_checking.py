import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import pinna
from pinna.exchange.even_grading import evenly_graded
from pinna.geometry.nearest import nearest_on
from pinna.geometry.validity import is_valid_solid, self_intersections
from pinna.heads.checking import checked
from pinna.solver.grading import graded


@pytest.fixture(scope="module")
def head():
    return pinna.head(pinna.sample(1))


def turned(head, axis, degrees):
    turn = Rotation.from_euler(axis, degrees, degrees=True).apply
    places = sorted(map(turn, head.microphones.values()), key=lambda place: -place[1])
    return pinna.Head(pinna.Mesh(turn(head.mesh.vertices), head.mesh.faces), dict(zip(("left", "right"), places)))


def with_a_nose():
    ball = trimesh.creation.icosphere(4, 80)
    vertices = ball.vertices * (1 + 0.3 * np.exp(-np.sum((ball.vertices - [80, 0, 0]) ** 2, 1, keepdims=True) / 300))
    return pinna.Head(pinna.Mesh(vertices, ball.faces), {"left": np.array([0, 80, 0]), "right": np.array([0, -80, 0])})


@pytest.mark.slow
@pytest.mark.parametrize(("axis", "degrees"), [("z", 180), ("y", 180), ("y", 90), ("y", -90)])
def test_a_head_that_does_not_face_front_is_refused(head, axis, degrees):
    for level in (head, with_a_nose()):
        assert checked(turned(level, "y", 18)).microphones.keys() == {"left", "right"}
        with pytest.raises(pinna.PinnaError, match="faces backward, up or down"):
            checked(turned(level, axis, degrees))


def test_a_ball_with_a_nose_is_turned_outward_and_must_face_front():
    head = with_a_nose()
    notes = []
    solved = checked(replace(head, mesh=head.mesh.inverted()), ear="right", note=notes.append)
    assert notes == ["turned 5,120 faces of head that faced inward"]
    assert list(solved.microphones) == ["right"]
    with pytest.raises(pinna.PinnaError, match="faces backward, up or down"):
        checked(turned(head, "z", 180))


def test_a_microphone_off_the_skin_is_moved_announced_and_stored_where_it_was_solved():
    ball, notes = trimesh.creation.icosphere(3, 80), []
    head = pinna.Head(pinna.Mesh(ball.vertices, ball.faces), {"left": np.array([0, 85.0, 0])})
    found = pinna.hrtf(head, pinna.Settings(frequencies=(500,), keep_mesh=True), note=notes.append)
    assert found.microphones[0] == pytest.approx([0, 80, 0]) and "by 5 mm onto the skin" in notes[0]


@pytest.mark.slow
def test_a_fold_is_repaired_and_overlapping_parts_are_refused(head):
    vertices, notes = head.mesh.vertices.copy(), []
    corner, other, _ = head.mesh.faces[len(head.mesh.faces) - 5000]
    vertices[corner] += 2.2 * (vertices[other] - vertices[corner])
    folded = replace(head, mesh=pinna.Mesh(vertices, head.mesh.faces))
    assert len(self_intersections(folded.mesh))
    repaired = checked(folded, note=notes.append).mesh
    assert is_valid_solid(repaired) and "repaired" in notes[0]
    assert nearest_on(head.mesh, repaired.vertices).distances.max() < 0.3

    neck = trimesh.creation.icosphere(3, 60).apply_translation([0, 0, -110])
    both = trimesh.Trimesh(head.mesh.vertices, head.mesh.faces) + neck
    with pytest.raises(pinna.PinnaError, match=r"cut others.*unite the parts"):
        checked(replace(head, mesh=pinna.Mesh(both.vertices, both.faces)))


@pytest.mark.slow
def test_a_real_head_that_cuts_itself_is_repaired(data):
    mesh = pinna.read_mesh(data / "people/heads/P0067.ply")
    microphones = json.loads((data / "people/heads/microphones.json").read_text())["P0067"]
    repaired = checked(pinna.Head(mesh, microphones)).mesh
    assert len(self_intersections(mesh)) == 14
    assert is_valid_solid(repaired)
    assert nearest_on(mesh, repaired.vertices).distances.max() < 0.3


@pytest.mark.slow
def test_long_faces_beside_a_crease_are_remeshed_without_bulging(data):
    bust = checked(pinna.Head(pinna.read_mesh(data / "scans/creased_bust.ply"), {"left": np.array([0, 66.2, 0])}))
    microphone = bust.microphones["left"]
    for mesh in (graded(bust.mesh, microphone, 38), evenly_graded(bust.mesh, microphone[None], 38)):
        assert is_valid_solid(mesh) and nearest_on(bust.mesh, mesh.vertices)[0].max() < 1.5
