"""The steps of a fit, each on a problem with a known answer."""

from dataclasses import replace
from types import SimpleNamespace

import igl
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import lsq_linear

import pinna
from pinna.data.parameters import DEFAULT, GROUPS, PARAMETERS, POSE, POSE_LOCATION, POSE_ROTATION
from pinna.fitting import locating
from pinna.fitting.cloud import cloud_of
from pinna.fitting.conjugate_gradients import solve_sparse
from pinna.fitting.elastic import surface_of
from pinna.fitting.gauss_newton import RIGID_MASK, Matches, Prior, step
from pinna.fitting.least_squares import solve_within_bounds
from pinna.fitting.matching import POINT_TO_POINT_WEIGHT, Matcher, Pairing
from pinna.fitting.parsimony import parsimonious
from pinna.fitting.registration import PLACING, place
from pinna.geometry.point_sampling import sample_surface
from pinna.rig.bones import pose_with_derivatives


def test_an_unknown_leaves_its_bound_again_once_another_is_held():
    matrix = np.array([[1, 0.9], [0.9, 1]])
    unbounded = np.array([-0.1, 3])  # both pass a bound, but with the second at 1 the first is best at −0.1 + 0.9 × 2
    found = solve_within_bounds(matrix, matrix @ unbounded, np.array([0, -1.0]), np.array([5, 1.0]))
    assert found == pytest.approx([1.7, 1])


@pytest.mark.parametrize("seed", range(5))
def test_bounds_are_solved_as_on_the_whole_problem(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(40, 30)) * np.geomspace(1, 100, 30)
    gaps = random.normal(size=40)
    high = np.r_[0, np.inf, np.full(28, 0.02)]  # the first is held, and the second has no bounds
    expected = lsq_linear(rows[:, 1:], gaps, (-high[1:], high[1:]), method="bvls").x
    assert solve_within_bounds(rows.T @ rows, rows.T @ gaps, -high, high) == pytest.approx([0, *expected], abs=1e-9)


def test_a_step_weighs_its_matches_against_the_prior_and_keeps_clearances(rig):
    def along_x(gap, weight):
        return Matches(np.array([[0]]), np.ones((1, 1)), np.eye(3)[:1], np.array([gap]), np.array([weight]))

    free = np.arange(len(DEFAULT)) == 0  # the pose's location along x
    problem = DEFAULT, rig.jacobian(DEFAULT), along_x(gap=2.0, weight=3.0), Prior(DEFAULT, np.eye(len(DEFAULT))), free
    assert step(*problem).parameters == pytest.approx(DEFAULT + 1.5 * free, abs=1e-5)
    assert step(*problem, clearances=along_x(gap=1.0, weight=1e3)).parameters[0] == pytest.approx(1.5, abs=1e-5)
    assert step(*problem, clearances=along_x(gap=4.0, weight=1e3)).parameters[0] == pytest.approx(4, abs=0.05)


def test_conjugate_gradients_solve_a_thin_plate(rig):
    membrane = -igl.cotmatrix(rig.rest.astype(float), rig.faces)
    system = sparse.identity(len(rig.rest)) + membrane @ membrane
    assert np.abs(solve_sparse(system, system @ rig.rest, 1e-8) - rig.rest).max() < 1e-4
    assert not solve_sparse(system, np.zeros(rig.rest.shape), 1e-8).any()


def test_the_poses_derivatives_are_the_rigs(rig):
    parameters = DEFAULT.copy()
    parameters[POSE] = 2, -1, 3, 25, -40, 10, 0.9, 1.1, 1.2
    matrix, derivatives = pose_with_derivatives(parameters)
    rest = np.c_[rig.rest, np.ones(len(rig.rest))]
    np.testing.assert_allclose(rest @ matrix.T, rig.vertices(parameters), atol=1e-4)
    np.testing.assert_allclose(np.tensordot(rest, derivatives, (1, 2)), rig.jacobian(parameters)[..., POSE], atol=1e-4)


def test_a_vertexs_matches_cost_what_its_pairs_do(rig):
    surface = surface_of(rig)
    matcher = Matcher(surface, cloud_of(*sample_surface(1.03 * surface.rest, rig.faces, 40_000)))
    pairing = Pairing(outlier_mm=3, normal_mm=2, stride=2)
    pairs, matches = matcher.pairs(surface.rest, pairing), matcher.matches(surface.rest, pairing)

    def saving(moves):
        """By how much the cost of the pairs exceeds that of the matches."""
        left = pairs.offsets - moves[pairs.vertices]
        costs = np.sum(left * pairs.normals, 1) ** 2 + 2 * POINT_TO_POINT_WEIGHT * np.sum(left**2, 1)
        weights = pairs.weights * surface.importance[pairs.vertices]
        return weights @ costs - matches.weights @ matches.shortfalls(moves) ** 2

    moves = np.random.default_rng(0).normal(size=surface.rest.shape)
    assert saving(moves) == pytest.approx(saving(0 * moves))


def test_later_candidates_are_placed_only_if_the_clear_ears_do_not_suffice(monkeypatch):
    placed = []

    def ranked(scan, agreements, template):
        placed.extend(agreements)
        return [SimpleNamespace(agreement=value) for value in sorted(agreements, reverse=True)]

    monkeypatch.setattr(locating, "_ranked", ranked)
    monkeypatch.setattr(locating, "PLACED_AT_ONCE", 2)
    ears = locating._in_order_of_trial(None, [0.5, 0.7, 0.9, 0.45, 0.8], lambda ear: ear != 0.9, None)
    assert (next(ears).agreement, placed) == (0.7, [0.5, 0.7])
    assert [ear.agreement for ear in ears] == [0.8, 0.5, 0.45] and 0.9 not in placed


def test_rigid_icp_finds_a_pose(rig):
    truth = DEFAULT.copy()
    truth[POSE_LOCATION] = 2, -1, 3
    truth[POSE_ROTATION] = 5, -8, 4
    matcher = Matcher(surface_of(rig), cloud_of(*sample_surface(rig.vertices(truth), rig.faces, 60_000)))
    found = place(matcher, DEFAULT, PLACING, RIGID_MASK)
    assert np.abs(rig.vertices(found) - rig.vertices(truth)).max() < 0.05
    assert matcher.agreement(rig.vertices(found), 1.0) > 0.95 > 0.5 > matcher.agreement(rig.rest, 1.0)


@pytest.mark.parametrize("winding", [1, -1, None])
def test_normals_point_into_the_air_however_the_faces_are_wound(rig, winding):
    points, normals = sample_surface(rig.rest, rig.faces, 40_000)
    cloud = cloud_of(points, winding * normals if winding else None)
    covered = Matcher(surface_of(rig), cloud).coverage(rig.rest).covered
    assert covered.mean() > 0.97


def test_a_vertex_that_is_pushed_through_the_skin_is_a_fault(rig):
    surface = surface_of(rig)
    tip = rig.rest[:, 1].argmax()
    pierced = rig.rest.copy()
    pierced[tip, 1] -= 60
    assert tip in surface.faults(pierced) and not len(surface.faults(rig.rest))


def test_only_groups_that_stand_out_from_the_noise_are_kept():
    groups = np.array([parameter.group for parameter in PARAMETERS])
    noisy = DEFAULT + np.random.default_rng(0).normal(0, 0.01, len(DEFAULT))
    noisy[np.flatnonzero(groups == "rotation")[0]] += 0.1
    simplest = parsimonious(noisy, 0.01**2 * np.eye(len(DEFAULT)))
    for group in GROUPS:
        expected = noisy if group == "rotation" else DEFAULT
        assert simplest[groups == group] == pytest.approx(expected[groups == group])


def test_bad_options_are_refused_before_any_file_is_read(rig):
    with pytest.raises(pinna.PinnaError, match="both set the scale"):
        pinna.fit_scans("missing.ply", units="mm", ear_height=60)
    with pytest.raises(pinna.PinnaError, match="this machine alone"):
        pinna.fit_scans("missing.ply", rig=replace(rig, rest=2 * rig.rest), scheduler="never used")


def test_one_path_is_one_scan(tmp_path):
    (result,) = pinna.fit_scans(str(tmp_path / "missing.ply"))
    assert result.record is None and "cannot read" in str(result.error)
