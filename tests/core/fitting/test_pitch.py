import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import pinna
from pinna.fitting.cloud import Scan
from pinna.fitting.pitch import frankfurt_elevation
from pinna.geometry.resurfacing import icosphere


def nose_up(points, degrees):
    return Rotation.from_euler("y", -degrees, degrees=True).apply(np.array(points))


def elevation(vector):
    return np.degrees(np.arctan2(vector[2], vector[0]))


def test_a_ball_has_no_face():
    assert frankfurt_elevation(100 * icosphere(7).vertices) is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["P0039", "P0067", "P0067_torso"])
def test_a_face_gives_its_authors_pitch_however_it_is_tilted(data, name):
    points = Scan(pinna.read_mesh(data / f"people/heads/{name}.ply")).points
    found = [frankfurt_elevation(nose_up(points, tilt)) - tilt for tilt in (0, 18, -11)]
    assert np.ptp(found) < 1 and np.abs(found).max() < 6  # the files' origins lie up to 6 mm above the canals


@pytest.mark.slow
@pytest.mark.parametrize(("tilt", "keep_pitch", "expected"), [(-11, False, -13.7), (18, True, 0)])
def test_a_files_axes_count_only_if_that_is_asked(data, tilt, keep_pitch, expected):
    """In its own file, FABIAN looks 2.7° down by its face, and 4.5° by HUTUBS's frame."""
    head = pinna.read_mesh(data / "ears/raw/berlin_head.ply")
    scan = pinna.Mesh(nose_up(head.vertices, tilt), head.faces)
    (fit,) = pinna.fit(scan, "left", detail=False, keep_pitch=keep_pitch)
    assert elevation(fit.transform[:3, 0]) == pytest.approx(expected, abs=1)
