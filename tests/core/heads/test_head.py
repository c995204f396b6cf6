import igl
import numpy as np
import pytest
import trimesh

import pinna
from pinna.data.joining import regroup
from pinna.geometry.nearest import distances_to, nearest_on
from pinna.geometry.resurfacing import icosphere
from pinna.geometry.topology import compact
from pinna.geometry.validity import is_valid_solid
from pinna.heads import skulls
from pinna.solver.grading import graded
from pinna.solver.panels import Panels


def assert_good(head):
    solid, microphones = trimesh.Trimesh(head.mesh.vertices, head.mesh.faces, process=False), head.microphones
    assert is_valid_solid(head.mesh) and solid.is_volume and solid.euler_number == 2
    assert microphones["left"] == pytest.approx(-microphones["right"], abs=1e-6) and microphones["left"][1] > 50
    assert nearest_on(head.mesh, list(microphones.values()))[0].max() < 1e-6


@pytest.mark.slow
def test_drawn_ears_give_valid_heads():
    for ear in regroup(pinna.sample(4, 8, ["all"]), 1):
        notes = []
        assert_good(pinna.head([ear], note=notes.append))
        assert "mirrored" in notes[-1]


def test_two_ears_keep_their_shapes_on_a_head_of_the_given_size(rig, draw):
    head = pinna.head(pinna.sample(2), width=160, depth=190, height=230)
    assert_good(head)
    assert np.ptp(head.mesh.vertices, axis=0)[::2] == pytest.approx([190, 230], abs=1)
    for ear, sign in zip(rig.vertices(draw(2)), (1, -1)):
        placed = (ear - ear[np.linalg.norm(rig.rest, axis=1).argmin()] + [0, 73, 0]) * [1, sign, 1]
        assert nearest_on(head.mesh, placed[::50])[0].max() < 1e-6
    with pytest.raises(pinna.PinnaError, match="one or two ears"):
        pinna.head(pinna.sample(3))
    with pytest.raises(pinna.PinnaError, match="there are none"):
        pinna.head([])


def as_scanned(mesh, scan):
    x, _, z = mesh.vertices[mesh.faces].T
    return {
        "closed": mesh,
        "open": pinna.Mesh(mesh.vertices, mesh.faces[(z > -65).all(0)]),
        "cloud": pinna.Mesh(mesh.vertices, mesh.faces[:0]),
        "face": compact(mesh.vertices, mesh.faces[(x > -35).all(0)]),
    }[scan]


def fit_to(seen, true):
    """The left ear of a `true` head, as if it had been fitted to a turned scan in cm."""
    turn = trimesh.transformations.random_rotation_matrix(np.array([0.3, 0.5, 0.9])) @ np.diag([0.1, 0.1, 0.1, 1])
    transform = turn @ trimesh.transformations.translation_matrix(true.microphones["left"])
    (ear,) = pinna.sample(1)
    return ear.as_type(
        pinna.Fits,
        side=np.array(["left"]),
        transform=transform[None],
        seating=np.array(["head"]),
        residual=np.zeros(1),
        coverage=np.ones(1),
        uncovered=np.array([""]),
        head=np.array([pinna.ScannedHead(vertices=seen.vertices @ turn[:3, :3].T, faces=seen.faces)]),
    )


@pytest.mark.slow
@pytest.mark.parametrize("scan", ["closed", "open", "cloud", "face"])
def test_a_scans_own_head_is_used_if_it_is_whole(scan):
    true = pinna.head(pinna.sample(1), depth=170)
    notes = []
    head = pinna.head([fit_to(as_scanned(true.mesh, scan), true)], note=notes.append)
    assert_good(head)
    assert ("smooth head" in notes[0]) == (scan == "face")
    assert np.ptp(head.mesh.vertices[:, 0]) == pytest.approx(skulls.Size().depth if scan == "face" else 170, abs=2)


@pytest.mark.slow
def test_a_very_fine_scan_is_thinned_and_keeps_its_skin_and_ears(rig):
    true = pinna.head(pinna.sample(1))
    fine = pinna.Mesh(*igl.upsample(true.mesh.vertices, true.mesh.faces, 2))
    notes = []
    head, from_coarse = (pinna.head([fit_to(seen, true)], note=notes.append) for seen in (fine, true.mesh))
    assert_good(head)
    assert f"thinned from {len(fine.faces):,}" in notes[0] and len(head.mesh.faces) < len(fine.faces) / 8
    skin, coarse_skin = (
        pinna.Mesh(made.mesh.vertices - made.microphones["left"], made.mesh.faces) for made in (head, from_coarse)
    )
    assert np.percentile(nearest_on(skin, coarse_skin.vertices).distances, 99.9) < 0.1
    left_ear = rig.vertices(next(pinna.sample(1)).parameters[0])
    assert distances_to(skin, left_ear - left_ear[np.linalg.norm(rig.rest, axis=1).argmin()]).max() < 1e-6


def test_where_a_thinned_scan_cuts_itself_it_is_mended():
    ball = icosphere(5).scaled(20)
    folded = ball.vertices.copy()
    patch = np.flatnonzero(np.linalg.norm(folded - folded[0], axis=1) < 1.5)
    folded[patch] += np.random.default_rng(0).normal(0, 0.5, (len(patch), 3))
    scan = pinna.Mesh(folded, ball.faces)
    skull, is_own_surface = skulls.closed(scan, is_thinned=True)
    assert not is_valid_solid(scan) and is_own_surface and is_valid_solid(skull)


@pytest.mark.slow
def test_grading_is_fine_at_the_ear_and_stays_on_the_skin():
    head = pinna.head(pinna.sample(1))
    mesh = graded(head.mesh, head.microphones["left"], 30)
    panels = Panels(mesh)
    near = np.linalg.norm(panels.centres - head.microphones["left"], axis=1) < 20
    assert is_valid_solid(mesh) and len(panels) < len(head.mesh.faces) / 2
    assert np.median(panels.longest[near]) < 3 and np.median(nearest_on(head.mesh, panels.centres[near])[0]) < 0.04


@pytest.mark.slow
def test_the_poses_location_moves_the_ear_on_the_head():
    def head_with(location):
        return pinna.head([pinna.parameter_batch(["ear"], np.r_[location, pinna.DEFAULT[3:]][None])])

    usual, moved = head_with([0, 0, 0]), head_with([-4, 2, 6])
    assert_good(moved)
    assert moved.microphones["left"] - usual.microphones["left"] == pytest.approx([0, 2, 0])
    assert (moved.mesh.vertices.max(0) - usual.mesh.vertices.max(0))[::2] == pytest.approx([4, -6], abs=0.01)
