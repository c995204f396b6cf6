import igl
import igl.predicates
import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import pinna
from pinna.data.parameters import CURVES, DEFAULT, KEYS, NAMES, POSE, REACH
from pinna.rig.anthropometry import measure

# Mean and SD in CIPIC, then in HUTUBS.
POPULATIONS = {
    "d1": [(18.9, 2.0), (18.2, 1.7)],
    "d2": [(6.8, 1.3), (10.0, 1.2)],
    "d3": [(15.5, 2.6), (17.5, 2.0)],
    "d4": [(14.8, 3.5), (21.0, 2.5)],
    "d5": [(64.0, 5.6), (61.4, 4.1)],
    "d6": [(29.1, 2.7), (29.8, 2.7)],
    "d7": [(5.4, 1.5), (6.4, 1.5)],
    "d8": [(9.8, 1.8), (11.4, 1.4)],
    "rotation": [(23.3, 7.6), (10.4, 5.0)],
    "flare": [(27.8, 7.4), (25.3, 7.9)],
}


def moved(rig, name, amount):
    parameters = DEFAULT.copy()
    parameters[NAMES.index(name)] += amount
    return rig.vertices(parameters) - rig.rest


def test_is_a_disc_of_well_shaped_outward_triangles(rig):
    mesh = trimesh.Trimesh(rig.rest, rig.faces, process=False)
    assert 18_000 < len(mesh.faces) < 22_000
    assert mesh.euler_number == 1 and mesh.is_winding_consistent
    assert len(igl.boundary_loop_all(mesh.faces)) == 1
    assert np.degrees(mesh.face_angles.min()) > 15
    assert mesh.vertex_normals[rig.region_names[rig.regions] == "scalp", 1].min() > 0
    assert np.linalg.norm(rig.rest, axis=1).min() < 1e-6
    assert np.bincount(rig.regions).min() > 50


def test_measures_like_an_average_ear(rig):
    for name, value in measure(rig.rest).items():
        assert any(abs(value - mean) <= sd for mean, sd in POPULATIONS[name]), (name, value)


def test_helix_overhangs_the_scapha(rig):
    """Seen from the side, some of the scapha lies more than a millimetre behind the helix's edge."""
    region = rig.region_names[rig.regions]
    scapha = rig.rest[region == "scapha"]
    camera = pinna.Cameras(np.array([[90, 0, 200, 24.0]]), 1024)
    depth = pinna.millimetres(pinna.rasterise(rig.rest, rig.faces, camera)[1][0])
    x, y, z = (scapha @ camera.matrices[0, :, :3].T + camera.matrices[0, :, 3]).T
    row, column = np.rint(camera.focal * np.array([y, x]) / z + 511.5).astype(int)
    hidden = depth[row, column] < z - 1.5
    assert cKDTree(scapha[~hidden, ::2]).query(scapha[hidden, ::2])[0].max() > 1 and hidden.mean() > 0.2


def test_defaults_give_the_template(rig):
    assert len(set(NAMES)) == 144
    np.testing.assert_allclose(rig.vertices(DEFAULT), rig.rest, atol=1e-4)


@pytest.mark.parametrize("curve", CURVES)
def test_curve_parameters_move_their_own_ridge(rig, curve):
    region = rig.region_names[rig.regions]
    own = region == ("helix" if curve.startswith("helix") else curve)
    far = cKDTree(rig.skeleton.points[CURVES.index(curve)]).query(rig.rest)[0] > 25
    rim = igl.boundary_loop(rig.faces.astype(np.int64))
    for name in (name for name in NAMES if name.startswith(curve + ".")):
        shift = np.linalg.norm(moved(rig, name, REACH[NAMES.index(name)]), axis=1)
        # A turn about the ridge levers the flesh beside it further than the ridge itself.
        assert shift[own].max() > max(0.02, 0.8 * shift.max() * (".location." in name)), name
        assert shift[far].max() < 0.2 * shift.max(), name
        assert shift[rim].max() < 0.02, name
    for end, place in zip(("start", "end"), rig.ends[CURVES.index(curve)]):
        above = np.linalg.norm(rig.rest - place, axis=1).argmin()
        for axis in "xyz":
            assert np.linalg.norm(moved(rig, f"{curve}.{end}.location.{axis}", 1)[above]) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("key", KEYS)
def test_shape_keys_move_the_part_that_they_name(rig, key):
    shift = np.linalg.norm(moved(rig, f"shape.{key}", 1), axis=1)
    named = np.isin(rig.region_names[rig.regions], [name for name in rig.region_names if name in key])
    assert shift[named].max() > max(0.7, 0.7 * shift.max())
    assert np.mean(shift > 0.3 * shift.max()) < 0.2


def test_pose_scales_then_turns_then_moves(rig):
    parameters = DEFAULT.copy()
    parameters[POSE] = 1, 2, 3, 0, 0, 90, 2, 1, 0.5
    x, y, z = rig.rest.T
    np.testing.assert_allclose(rig.vertices(parameters), np.c_[1 - y, 2 + 2 * x, 3 + z / 2], atol=1e-4)


def test_jacobian_matches_differences(rig, draw):
    ear, chosen = draw(1, vary=["all"])[0], np.arange(0, len(rig.rest), 17)
    steps = 1e-4 * np.eye(144)
    expected = (rig.vertices(ear + steps) - rig.vertices(ear - steps))[:, chosen] / 2e-4
    np.testing.assert_allclose(rig.jacobian(ear, chosen), np.moveaxis(expected, 0, -1), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("group", ["location", "all"])
def test_drawn_ears_neither_fold_nor_cut_themselves(rig, draw, group):
    faces = rig.faces.astype(np.int64)
    face_neighbours = igl.triangle_triangle_adjacency(faces)[0]
    for vertices in rig.vertices(draw(150, vary=[group], seed=5)):
        assert not igl.predicates.find_self_intersections(vertices, faces, True)[0]
        normals = igl.per_face_normals(vertices, faces)
        assert np.einsum("fk,fek->fe", normals, normals[face_neighbours])[face_neighbours >= 0].min() > -0.5


def test_is_as_supple_as_the_study_asks(rig, draw):
    template = pinna.Mesh(rig.rest, rig.faces)
    scores = [pinna.distance(template, pinna.Mesh(vertices, rig.faces)) for vertices in rig.vertices(draw(200))]
    assert np.mean([score["hausdorff"] for score in scores]) >= 1.0
    assert np.mean([score["mean"] for score in scores]) >= 0.4


def test_all_varies_like_people(rig, draw):
    measures = [measure(vertices) for vertices in rig.vertices(draw(300, vary=["all"]))]
    for name, populations in POPULATIONS.items():
        deviations = [sd for _, sd in populations]
        assert 0.5 * min(deviations) < np.std([ear[name] for ear in measures]) < 1.25 * max(deviations), name


def test_an_ear_in_any_pose_can_be_measured(rig):
    for turn in Rotation.random(200, 0).as_matrix():
        assert np.isfinite(list(measure(rig.rest @ turn.T).values())).all()
