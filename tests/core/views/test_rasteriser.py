import igl.embree
import numpy as np
import pytest
from scipy.ndimage import maximum_filter, minimum_filter

import pinna
from pinna.files.mesh_reading import mesh_batch
from pinna.views.formulas import EXPOSURE
from pinna.views.subjects import check_visible

SQUARE = np.array([[-1, 0, -1], [1, 0, -1], [1, 0, 1], [-1, 0, 1.0]]), np.array([[0, 1, 2], [0, 2, 3]])


def cast(mesh, cameras):
    """Depth by Embree's ray caster, infinite in the background."""
    origins, directions = cameras.rays()
    caster = igl.embree.EmbreeIntersector()
    caster.init(np.asarray(mesh.vertices, np.float32), np.asarray(mesh.faces, np.int32))
    depth = np.full(directions.shape[:3], np.inf)
    for view, origin in enumerate(origins.astype(np.float32)):
        for pixel in np.ndindex(depth.shape[1:]):
            if hit := caster.intersectRay_first(origin, directions[view][pixel].astype(np.float32)):
                depth[view][pixel] = hit[1]
    return depth


def assert_agrees(mesh, cameras):
    image, stored = pinna.rasterise(mesh.vertices, mesh.faces, cameras)
    expected = np.minimum(cast(mesh, cameras), 1000)
    smooth = maximum_filter(expected, (1, 3, 3)) - minimum_filter(expected, (1, 3, 3)) < 5
    assert (smooth & (expected < 1000)).mean() > 0.03
    assert np.abs(np.nan_to_num(pinna.millimetres(stored), nan=1000) - expected)[smooth].max() < 0.01
    assert np.array_equal(image > 0, stored > 0)


@pytest.mark.parametrize(
    ("views", "size"),
    [(3, 101), pytest.param(9, 256, marks=pytest.mark.slow), pytest.param(1, 600, marks=pytest.mark.slow)],
)
def test_depth_agrees_with_a_ray_caster(rig, draw, views, size):
    assert_agrees(pinna.Mesh(rig.vertices(draw(1, vary=["all"])[0]), rig.faces), pinna.Cameras.standard(views, size))


@pytest.mark.slow
def test_real_ears_agree_with_a_ray_caster(data):
    for path in sorted(data.glob("ears/aligned/*.ply")):
        assert_agrees(pinna.read_mesh(path), pinna.Cameras.standard(3))
        assert next(pinna.render([mesh_batch(path)])).rig == ""


def test_a_plane_has_no_cracks_and_the_lamps_brightness():
    image, stored = pinna.rasterise(SQUARE[0] * 90 + [0, 10, 0], SQUARE[1], pinna.Cameras.standard(1, 65))
    np.testing.assert_allclose(pinna.millimetres(stored), 190, atol=0.004)
    image, _ = pinna.rasterise(SQUARE[0] * 5, SQUARE[1], pinna.Cameras.standard(1, 65))
    assert image[0, 32, 32] == pytest.approx(255 * EXPOSURE, abs=1)


def test_up_is_row_zero_and_front_is_left():
    _, stored = pinna.rasterise(SQUARE[0] * 5 + [36, 0, 18], SQUARE[1], pinna.Cameras.standard(1))
    focal = 128 / np.tan(np.radians(19.8))
    expected = 127.5 - focal * np.array([18, 36]) / 200
    np.testing.assert_allclose(np.argwhere(stored[0]).mean(0), expected, atol=0.5)


def test_cameras_are_numbered_as_in_the_field():
    assert pinna.Cameras.standard(3).positions[:, :2].tolist() == [[45, 0], [90, 0], [135, -25]]
    assert pinna.Cameras.standard().rays()[0][10] == pytest.approx([0, 128.56, 153.21], abs=0.01)


@pytest.mark.parametrize(
    ("scale", "shift", "word"), [(0.001, 0, "speck"), (0.1, 0, "speck"), (1, 300, "miss"), (10, 0, "large")]
)
def test_meshes_out_of_frame_are_refused(rig, scale, shift, word):
    with pytest.raises(pinna.PinnaError, match=rf"{word}.*`fit\(\)`"):
        check_visible(rig.rest * scale + shift, rig.faces, pinna.Cameras.standard(), "ear")
