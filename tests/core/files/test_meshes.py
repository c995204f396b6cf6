import numpy as np
import pytest
import trimesh

import pinna
from pinna.files.meshes import WRITABLE, write_meshes


@pytest.mark.parametrize("form", WRITABLE)
def test_every_format_gives_the_same_ear_back(tmp_path, rig, form):
    pinna.write_mesh(tmp_path / f"ear.{form}", pinna.Mesh(rig.rest, rig.faces))
    mesh = pinna.read_mesh(tmp_path / f"ear.{form}", "cm")
    assert len(mesh.vertices) == len(rig.rest)
    np.testing.assert_allclose(mesh.vertices[mesh.faces], 10 * rig.rest[rig.faces], atol=1e-4)


def test_a_mirrored_mesh_still_points_outward():
    ball = trimesh.creation.icosphere().apply_translation([0, 5, 0])
    other = pinna.Mesh(ball.vertices, ball.faces).mirrored()
    assert trimesh.Trimesh(other.vertices, other.faces).volume == pytest.approx(ball.volume)
    assert other.vertices[:, 1].max() < 0


def test_ids_neither_collide_nor_leave_the_folder(tmp_path, rig):
    ears = [(name, pinna.Mesh(rig.rest, rig.faces)) for name in ("a", "A", "a", "../up", "")]
    write_meshes(tmp_path / "ears", ears)
    assert len({path.name.lower() for path in (tmp_path / "ears").iterdir()}) == 5
    assert [path.name for path in tmp_path.iterdir()] == ["ears"]


@pytest.mark.parametrize("form", ["ply", "stl", "glb"])
def test_cut_off_files_are_refused(tmp_path, rig, form):
    path = tmp_path / f"ear.{form}"
    pinna.write_mesh(path, pinna.Mesh(rig.rest, rig.faces))
    path.write_bytes(path.read_bytes()[:200_000])
    with pytest.raises(pinna.PinnaError, match="again"):
        pinna.read_mesh(path)


def test_nan_is_refused(tmp_path):
    (tmp_path / "bad.obj").write_text("v 0 0 0\nv 1 nan 0\nv 0 1 0\nf 1 2 3\n")
    with pytest.raises(pinna.PinnaError, match="NaN"):
        pinna.read_mesh(tmp_path / "bad.obj")


def test_other_programs_meshes(data):
    """The folder's own notes give triangles and extents."""
    rows = [
        line.split(" | ") for line in (data / "formats/SOURCES.md").read_text().splitlines() if line.count(" | ") == 7
    ]
    assert len(rows[1:]) == 18
    for name, *_, counts, extents in rows[1:]:
        mesh = pinna.read_mesh(data / "formats" / name[2:])
        assert len(mesh.faces) == int(counts.split("/")[1]), name
        assert np.ptp(mesh.vertices, axis=0) == pytest.approx([float(x) for x in extents[:-2].split(" x ")], rel=1e-5)
