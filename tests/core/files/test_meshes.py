import json
import struct

import DracoPy
import numpy as np
import pytest
import trimesh

import pinna
from pinna.files.mesh_reading import mesh_batch
from pinna.files.mesh_writing import WRITABLE, write_meshes


@pytest.mark.parametrize("form", WRITABLE)
def test_every_format_gives_the_same_ear_back(tmp_path, rig, form):
    pinna.write_mesh(tmp_path / f"ear.{form}", pinna.Mesh(rig.rest, rig.faces))
    mesh = pinna.read_mesh(tmp_path / f"ear.{form}", "cm")
    assert len(mesh.vertices) == len(rig.rest)
    np.testing.assert_allclose(mesh.vertices[mesh.faces], (1 if form == "glb" else 10) * rig.rest[rig.faces], atol=1e-4)


def test_a_mirrored_mesh_still_points_outward():
    ball = trimesh.creation.icosphere().apply_translation([0, 5, 0])
    other = pinna.Mesh(ball.vertices, ball.faces).mirrored()
    assert trimesh.Trimesh(other.vertices, other.faces).volume == pytest.approx(ball.volume)
    assert other.vertices[:, 1].max() < 0


def test_ids_neither_collide_nor_leave_the_folder(tmp_path, rig):
    ears = pinna.Meshes(id=np.array(["a", "A", "a", "../up", ""]), vertices=np.array([rig.rest] * 5), faces=rig.faces)
    write_meshes(tmp_path / "ears", [ears])
    assert len({path.name.lower() for path in (tmp_path / "ears").iterdir()}) == 5
    assert [path.name for path in tmp_path.iterdir()] == ["ears"]


@pytest.mark.parametrize("form", ["ply", "stl", "glb"])
def test_cut_off_files_are_refused(tmp_path, rig, form):
    path = tmp_path / f"ear.{form}"
    pinna.write_mesh(path, pinna.Mesh(rig.rest, rig.faces))
    path.write_bytes(path.read_bytes()[:200_000])
    with pytest.raises(pinna.PinnaError, match="again"):
        pinna.read_mesh(path)


def test_a_mesh_with_nothing_but_nan_is_refused(tmp_path):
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
        size = np.array(extents[:-2].split(" x "), float)
        size = 1000 * size[[0, 2, 1]] if name.endswith("glb") else size
        assert np.ptp(mesh.vertices, axis=0) == pytest.approx(size, rel=1e-5)


def y_up(vertices):
    return vertices[:, [0, 2, 1]] * [1, 1, -1]


def glb(tree, data=b""):
    text = json.dumps({"asset": {"version": "2.0"}, **tree}).encode()
    text, data = text + b" " * (-len(text) % 4), data + bytes(-len(data) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def test_our_glb_is_in_metres_with_y_up(tmp_path, rig):
    pinna.write_mesh(path := tmp_path / "ear.glb", pinna.Mesh(rig.rest, rig.faces))
    assert trimesh.load_mesh(path, process=False).vertices == pytest.approx(y_up(rig.rest) / 1000, abs=1e-7)


@pytest.mark.parametrize(
    ("stored", "units"),
    [
        (lambda v: y_up(v) / 1000, None),
        (lambda v: y_up(v) / 1000, "m"),
        (lambda v: v, None),
        (lambda v: v / 10, "cm"),
        (lambda v: v / 1000, None),
    ],
    ids=["standard", "with its unit", "pinna 0.2", "its fit of a scan in cm", "and in m"],
)
def test_glb_files_of_others_and_of_the_last_release(tmp_path, rig, stored, units):
    trimesh.Trimesh(stored(rig.rest), rig.faces, process=False).export(path := tmp_path / "ear.glb")
    assert pinna.read_mesh(path, units).vertices == pytest.approx(rig.rest, abs=1e-4)


def test_draco_is_decoded_and_other_compression_is_named(tmp_path, rig):
    data = DracoPy.encode(np.float32(y_up(rig.rest) / 1000), np.uint32(rig.faces), quantization_bits=16)
    draco, position = "KHR_draco_mesh_compression", {"attributes": {"POSITION": 0}}
    tree = {
        "extensionsRequired": [draco],
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{**position, "indices": 1, "extensions": {draco: {"bufferView": 0, **position}}}]}],
        "accessors": [
            {"componentType": 5126, "type": "VEC3", "count": len(rig.rest)},
            {"componentType": 5125, "type": "SCALAR", "count": rig.faces.size},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "buffers": [{"byteLength": len(data)}],
    }
    (path := tmp_path / "ear.glb").write_bytes(glb(tree, data))
    assert pinna.distance(pinna.read_mesh(path), pinna.Mesh(rig.rest, rig.faces))["hausdorff"] < 0.002
    path.write_bytes(glb(tree | {"extensionsRequired": ["EXT_meshopt_compression"]}, data))
    with pytest.raises(pinna.PinnaError, match="EXT_meshopt_compression"):
        pinna.read_mesh(path)


@pytest.mark.parametrize("form", WRITABLE)
def test_a_mesh_in_map_coordinates_keeps_its_shape_or_is_refused(tmp_path, rig, form):
    far, path = pinna.Mesh(rig.rest + np.array([391234.5, 5820456.7, 35.2]) * 1000, rig.faces), tmp_path / f"a.{form}"
    if form == "stl":
        with pytest.raises(pinna.PinnaError, match="write PLY or OBJ"):
            pinna.write_mesh(path, far)
    else:
        pinna.write_mesh(path, far, np.full((len(rig.rest), 3), 200, np.uint8))
        assert pinna.distance(pinna.read_mesh(path), far)["hausdorff"] < 1e-4


def test_a_file_with_no_unit_is_in_mm_or_by_its_size_in_metres(tmp_path, rig):
    for divisor in (1, 1000, 10):
        pinna.write_mesh(tmp_path / f"{divisor}.ply", pinna.Mesh(rig.rest / divisor, rig.faces))
    for name, units in (("1.ply", None), ("1000.ply", None), ("10.ply", "cm")):
        assert mesh_batch(tmp_path / name, units).rows["vertices"][0] == pytest.approx(rig.rest, abs=1e-4)
    with pytest.raises(pinna.PinnaError, match="`units`"):
        mesh_batch(tmp_path / "10.ply")


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 3\n4 5 6\n",
        "//X Y Z\n1.5 2 3\n4 5 6\n",
        "2\r\n1.5\t2\t3\t255\r\n\r\n4\t5\t6\t0\r\n",
        "\ufeffx,y,z\n1.5,2,3\n4,5,6",
        "x, y, z\n1.5, 2, 3\nnan, nan, nan\n4, 5, 6\n",
        "X;Y;Z\n1,5;2;3\n4;5;6\n",
        "1,5 2 3\n4 5 6\n",
        "id,Z,Y,X\n7,3,2,1.5\n8,6,5,4\n",
    ],
)
def test_point_clouds_as_programs_save_them(tmp_path, text):
    (path := tmp_path / "cloud.xyz").write_bytes(text.encode())
    assert pinna.read_mesh(path).vertices.tolist() == [[1.5, 2, 3], [4, 5, 6]]


def test_points_that_the_camera_missed_are_left_out_with_their_faces(tmp_path):
    (path := tmp_path / "a.obj").write_text("v 0 nan 0\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nf 2 3 4\n")
    mesh = pinna.read_mesh(path, note=(notes := []).append)
    assert mesh.vertices[mesh.faces].tolist() == [[[0, 0, 0], [1, 0, 0], [0, 1, 0]]] and "1 points" in notes[0]


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("corners", [(3, 4, 5), (4, 3, 5), (5, 3, 4)])  # with 4 first, all could be quads by size
def test_a_binary_ply_that_mixes_polygons(tmp_path, order, corners):
    points = np.random.default_rng(0).random((12, 3))
    polygons = np.split(np.arange(12), np.cumsum(corners)[:-1])
    header = f"ply\nformat binary_{'little' if order == '<' else 'big'}_endian 1.0\nelement vertex 12\n"
    header += "".join(f"property double {axis}\n" for axis in "xyz")
    header += "element face 3\nproperty list uchar int vertex_indices\nproperty uchar red\nend_header\n"
    faces = b"".join(struct.pack(f"{order}B{len(polygon)}iB", len(polygon), *polygon, 0) for polygon in polygons)
    (path := tmp_path / "a.ply").write_bytes(header.encode() + points.astype(f"{order}f8").tobytes() + faces)
    mesh = pinna.read_mesh(path)
    fans = [[polygon[0], polygon[n - 1], polygon[n]] for polygon in polygons for n in range(2, len(polygon))]
    assert np.array_equal(mesh.vertices, points) and mesh.faces.tolist() == fans
