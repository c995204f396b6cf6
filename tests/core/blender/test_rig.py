import subprocess
from dataclasses import replace

import numpy as np
import pytest

import pinna
from pinna.blender.rig import BlendRig
from pinna.blender.session import blender_python
from pinna.data.parameters import DEFAULT, NAMES, POSE
from pinna.rig.channels import KEY_LABELS, to_channels, to_parameters


def edited(blend, target, statement):
    script = f"import bpy; bpy.ops.wm.open_mainfile(filepath={str(blend)!r}); o = bpy.data.objects; {statement}"
    subprocess.run(
        [blender_python(), "-c", f"{script}; bpy.ops.wm.save_as_mainfile(filepath={str(target)!r})"], check=True
    )
    return BlendRig(target)


def test_keys_have_bezierppms_names():
    assert {
        "Cavum conchae-Depth",
        "Crus inferius anthelicis-Lower crease",
        "Upper helix-Depth",
        "Tragus-Upper dent",
    } < {*KEY_LABELS}


def test_blender_poses_the_export_as_pinna_does(blend, rig, draw):
    exported = BlendRig(blend)
    assert exported.digest == rig.digest and np.array_equal(exported.faces, rig.faces)
    assert list(exported.region_names) == list(rig.region_names) and np.mean(exported.regions == rig.regions) > 0.85
    for group, spread in (("location", 1), ("all", 1), ("all", 3)):
        ears = draw(10, vary=[group], spread=spread)
        assert np.abs(exported.vertices(ears) - rig.vertices(ears)).max() < 0.001


def test_a_saved_pose_reads_back(blend, draw, tmp_path):
    ear = draw(1, vary=["all"])[0]
    BlendRig(blend).save(tmp_path / "posed.blend", ear)
    np.testing.assert_allclose(BlendRig(tmp_path / "posed.blend").saved_pose().parameters[0], ear, atol=1e-3)
    assert [path.name for path in tmp_path.iterdir()] == ["posed.blend"]


def test_an_ear_is_written_on_its_own_rig(blend, rig, tmp_path, monkeypatch):
    (ear,) = pinna.sample(1, vary=["all"])
    monkeypatch.setattr("pinna.rig.interface.template", lambda: replace(rig, keys=-rig.keys))  # as in a later release
    with pytest.warns(pinna.PinnaWarning, match="leaves out side"):
        pinna.write_rig(str(tmp_path / "posed.blend"), replace(ear, side=np.array(["left"])))
    saved = BlendRig(tmp_path / "posed.blend").saved_pose()
    assert saved.rig == rig.digest
    np.testing.assert_allclose(saved.parameters, ear.parameters, atol=1e-3)


def test_a_blender_file_takes_one_ear_of_a_known_rig(tmp_path):
    with pytest.raises(pinna.PinnaError, match="can hold one ear"):
        pinna.write_rig(tmp_path / "ear.blend", pinna.sample(2))
    with pytest.raises(pinna.PinnaError, match="another rig"):
        pinna.write_rig(tmp_path / "ear.blend", replace(next(pinna.sample(1)), rig="0123456789abcdef"))
    assert not any(tmp_path.iterdir())


def test_an_edited_export_is_another_rig(blend, rig, tmp_path):
    assert (
        edited(blend, tmp_path / "a.blend", "o['Mesh'].vertex_groups[0].add([0], 0.5, 'REPLACE')").digest != rig.digest
    )
    looked_at = "bpy.ops.object.mode_set(mode='EDIT'); o['Armature'].data.edit_bones[3].select = True"
    assert edited(blend, tmp_path / "b.blend", looked_at).digest == rig.digest


def test_what_no_parameter_holds_is_named(blend, tmp_path):
    with pytest.raises(pinna.PinnaError, match="Tragus-Bendy"):
        edited(blend, tmp_path / "a.blend", "o['Armature'].pose.bones['Tragus-Bendy'].scale.x = 2").saved_pose()
    with pytest.raises(pinna.PinnaError, match="no bone 'Tragus-End'"):
        edited(blend, tmp_path / "b.blend", "o['Armature'].data.bones['Tragus-End'].name = 'x'")


def test_a_differently_built_rig(other_blend, rig, draw):
    other_blend.with_suffix(".blend.ran").unlink(missing_ok=True)
    other = BlendRig(other_blend)
    rest = other.vertices(DEFAULT)
    assert other.digest != rig.digest and not other_blend.with_suffix(".blend.ran").exists()

    saved = dict(zip(NAMES, other.saved_pose().parameters[0]))
    assert saved["lobulus.start.location.z"] == pytest.approx(0.5, abs=1e-4) and saved["shape.scapha_depth"] == 0.25
    assert saved["lobulus.start.rotation.z"] == pytest.approx(np.degrees(0.1), abs=1e-3)

    ear = DEFAULT.copy()
    ear[[NAMES.index("lobulus.start.location.y"), NAMES.index("lobulus.end.location.y")]] = 1.5
    shift = other.vertices(ear) - rest
    np.testing.assert_allclose(shift[np.abs(rest[:, 0] + 32) < 0.5] - [0, 1.5, 0], 0, atol=1e-3)
    np.testing.assert_allclose(shift[rest[:, 0] > 0], 0, atol=1e-3)

    ear = DEFAULT.copy()
    ear[POSE] = 1, 2, 3, 0, 0, 90, 1.2, 1.2, 1.2
    np.testing.assert_allclose(other.vertices(ear), 1.2 * rest[:, [1, 0, 2]] * [-1, 1, 1] + [1, 2, 3], atol=1e-3)
    ear = draw(1, vary=["all"])[0]
    np.testing.assert_allclose(to_parameters(to_channels(ear, other.bones), other.bones), ear, atol=1e-4)
    with pytest.raises(pinna.PinnaError, match="no shape key"):
        other.vertices(ear)
    assert np.isfinite(other.vertices(draw(1, vary=["all"], rig=other))).all()
