import numpy as np
import pytest

import pinna
from pinna.geometry.nearest import distances_to
from pinna.heads.torso import has_torso

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bust():
    return pinna.head(pinna.sample(1), shoulder_width=420, shoulder_drop=175)


def test_shoulders_have_their_measurements_and_leave_the_head_as_it_was(bust):
    bare = pinna.head(pinna.sample(1))
    _, y, z = bust.mesh.vertices.T
    assert pinna.is_valid_solid(bust.mesh) and has_torso(bust.mesh) and not has_torso(bare.mesh)
    assert np.ptp(y) == pytest.approx(420, abs=1) and z[np.abs(y - 0.3 * 420) < 1.5].max() == pytest.approx(-175, abs=2)
    assert bust.microphones["left"] == pytest.approx(bare.microphones["left"])
    assert distances_to(bust.mesh, bare.mesh.vertices[bare.mesh.vertices[:, 2] > 0], surface=True).max() < 0.3


def test_shoulders_of_no_human_size_are_refused():
    with pytest.raises(pinna.PinnaError, match="shoulders' drop is 16; give 100 to 260 mm"):
        pinna.head(pinna.sample(1), shoulder_drop=16)


def test_clothes_absorb_unless_they_are_named(bust):
    def solved(head, **settings):
        return pinna.hrtf(head, pinna.Settings(frequencies=(1500,), fineness=0.5, **settings), "left", "median")

    usual, named, rigid = (
        solved(bust),
        solved(bust, admittance={"clothes": 0.3}),
        solved(bust, admittance={"clothes": 0}),
    )
    assert usual.values == pytest.approx(named.values) and np.abs(usual.values - rigid.values).max() > 0.05
    assert "absorbing" in usual.origin and "rigid" in rigid.origin
    assert "rigid" in solved(pinna.head(pinna.sample(1))).origin
    assert [each.region for each in pinna.Settings(admittance={"hair": 0.1}).absorbing] == ["hair", "clothes"]
    assert not pinna.Settings(keep_mesh=True).absorbing


def test_rigid_clothes_stay_rigid_in_a_surface_file(bust, tmp_path):
    settings = pinna.Settings(frequencies=(1500,), fineness=0.5, admittance={"clothes": 0})
    first = pinna.hrtf(bust, settings, "left", "median", surface=tmp_path / "surface.h5")
    again = pinna.hrtf(pinna.load(tmp_path / "surface.h5"), positions="median")
    assert again.values == pytest.approx(first.values, abs=1e-4)
