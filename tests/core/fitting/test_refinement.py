import numpy as np
import pytest

import pinna
from pinna.data.cameras import stored_depth
from pinna.data.parameters import DEFAULT
from pinna.fitting.depth_points import DepthPoints, depth_noise
from pinna.fitting.refinement import refine

CAMERAS = pinna.Cameras.standard()


def error(rig, truth, depth):
    """The Hausdorff distance that is left after refining from the template."""
    parameters = refine(DEFAULT, depth, CAMERAS, rig)
    return pinna.distance(*(pinna.Mesh(rig.vertices(ear), rig.faces) for ear in (parameters, truth)))["hausdorff"]


def depth_of(rig, ear, factor=1.0):
    positions = CAMERAS.positions.copy()
    positions[:, 2] *= factor
    return pinna.rasterise(rig.vertices(ear), rig.faces, pinna.Cameras(positions, 256))[1]


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1, 1.1, np.linspace(0.9, 1.1, 25)])
def test_exact_depth_gives_the_ear_back_wherever_the_cameras_stood(rig, draw, factor):
    assert max(error(rig, ear, depth_of(rig, ear, factor)) for ear in draw(3)) < 0.01


@pytest.mark.slow
def test_noise_is_averaged_away(rig, draw):
    (ear,) = draw(1)
    depth = pinna.millimetres(depth_of(rig, ear))
    assert error(rig, ear, stored_depth(depth + np.random.default_rng(0).normal(0, 0.3, depth.shape))) < 0.4


@pytest.mark.slow
def test_an_ear_beyond_the_networks_parameters_gets_all_of_them(rig, draw):
    (ear,) = draw(1, vary=["all"])
    assert error(rig, ear, depth_of(rig, ear)) < 0.01


def test_one_ear_comes_back_from_nine_views(rig, draw):
    (ear,) = draw(1)
    cameras = pinna.Cameras.standard(9, 128)
    depth = pinna.rasterise(rig.vertices(ear), rig.faces, cameras)[1]
    assert np.abs(rig.vertices(refine(DEFAULT, depth, cameras, rig)) - rig.vertices(ear)).max() < 0.01


def test_the_noise_of_a_curved_surface_is_measured():
    bowl = 190 + np.linspace(-3, 3, 256) ** 2 + np.random.default_rng(0).normal(0, 0.3, (2, 256, 256))
    assert depth_noise(stored_depth(bowl)) == pytest.approx(0.3, rel=0.03)


@pytest.mark.parametrize("column", range(3))
def test_points_follow_their_cameras_as_the_derivatives_say(column):
    pixels = DepthPoints.of(stored_depth(np.full((25, 256, 256), 190.0)), CAMERAS, 100)
    nudge = np.zeros((25, 3))
    nudge[:, column] = 1e-3
    slope = (pixels.unprojected(nudge).points - pixels.unprojected(-nudge).points) / 2e-3
    assert pixels.unprojected(0 * nudge).derivatives[column] == pytest.approx(slope, abs=1e-6)


def test_empty_views_leave_the_answer_alone(rig):
    assert np.array_equal(refine(DEFAULT, np.zeros((25, 256, 256), np.uint16), CAMERAS, rig), DEFAULT)
